"""The comparisons that bench/compare offers. Each runs its rounds and prints its tables."""

import argparse
import os
import platform
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import apps
import gpu
import jobs
import latency
import mpi_rows
import plots
import pytorch
import start_up
from libraries import PEERS, Library, Setting, all_libraries, cuda_aware_openmpi, weft
from rows import CROWDED_KINDS, KINDS, NETWORK_KINDS, Kinds, Row, parse_rows

ROOT = Path(__file__).resolve().parent.parent
ABI_PEERS = ("mpich", "openmpi")
SPREAD = "the median over the rounds, ± half the interquartile range"
HIGHER_IS_BETTER = "A ratio is the other's time over Weft's, as the median over the rounds. Higher is better."
Options = argparse.Namespace


def install(*groups: str) -> None:
    if groups:
        subprocess.run([ROOT / "scripts" / "setup", *groups], stdout=sys.stderr, check=True)


def install_peers(names: Iterable[str]) -> None:
    peers = {name for name in names if name in PEERS}
    install(*sorted(peers | ({"mpich"} if "impi" in peers else set())))  # Intel MPI needs its headers


def chosen_libraries(options: Options, ranks: int, setting: Setting = Setting.NODE) -> list[Library]:
    return [each for each in all_libraries(options.build, ranks, setting) if each.name in options.only]


def print_heading(subject: str, options: Options) -> None:
    model = re.search(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    machine = f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} CPUs"
    print(f"\n## {subject}\n\n{machine}; {options.rounds} interleaved rounds.\n")


def print_settings(contenders: Iterable[jobs.Contender]) -> None:
    lines = []
    for contender in contenders:
        variables = [f"{name}={value}" for name, value in contender.environment.items()]
        command = shlex.join([*variables, "mpiexec", *contender.command[1 : contender.command.index("-n")]])
        version = contender.outputs[0].version.split(", package")[0]
        lines.append(f"- {version} ({contender.configuration}): `{command.replace(str(Path.home()), '~')}`")
    print(*dict.fromkeys(lines), sep="\n", flush=True)


def _compare_rows(
    options: Options, name: str, usual: Kinds, ranks: int, setting: Setting
) -> mpi_rows.Results:
    install_peers(options.only)
    kinds = usual if options.rows is None else parse_rows(options.rows, usual)
    programs = {
        each.name: mpi_rows.build_program(each, options.folder) for each in chosen_libraries(options, ranks)
    }
    arguments = ["--seconds", str(options.seconds), "--memory", options.memory]
    arguments += ["--distances"] if ranks == 2 and setting != Setting.CROWDED else []
    has_floors = ranks == 2 and setting == Setting.NODE
    results, translated = mpi_rows.Results(kinds), mpi_rows.Results(kinds)
    ran: list[jobs.Contender] = []

    for has_threads, rows in mpi_rows.heats(kinds):
        entries: list[tuple[jobs.Contender, list[Row], mpi_rows.Results]] = []
        for library in chosen_libraries(options, ranks, Setting.THREADS if has_threads else setting):
            # A floor is measured right after its row, and in Weft's job.
            wants_floors = has_floors and library.name == "weft"
            own_rows = [
                each for row in rows for each in [row, *(mpi_rows.floor_rows(row) if wants_floors else [])]
            ]
            runs = [(library, list(dict.fromkeys(own_rows)), results)]
            if options.abis and library.name in ABI_PEERS:
                host = replace(weft(options.build, setting), title=f"{library.title}'s ABI")
                runs.append((host, rows, translated))
            for runner, its_rows, store in runs:
                names = [row.argument for row in its_rows]
                made = runner.contenders(programs[library.name], ranks, arguments, names)
                entries += [(contender, its_rows, store) for contender in made]
        print(f"{rows[0].title} to {rows[-1].title}", file=sys.stderr)
        jobs.run_rounds([entry[0] for entry in entries], options.rounds, options.time_limit)
        if "weft" in options.only:
            jobs.add_missing_pairs(entries[0][0], [entry[0] for entry in entries[1:]], options.time_limit)
        for contender, its_rows, store in entries:
            store.add(contender, its_rows)
            ran += [contender] if store is results else []

    print_heading(name, options)
    print(mpi_rows.table(results))
    print(f"\nMicroseconds: {SPREAD}, under the library's best configuration.\n{HIGHER_IS_BETTER}\n")
    if has_floors and "weft" in options.only and (floors := mpi_rows.floors_table(results)):
        print(floors, end="\n\n")
    if results.is_comparison():
        if set(KINDS["collectives"]) <= set(results.rows()):
            print(mpi_rows.collectives_grid(results), end="\n\n")
        print(mpi_rows.summary(results, target=None if setting == Setting.NETWORK else 2), end="\n\n")
    if options.abis:
        print(mpi_rows.abi_table(results, translated), end="\n\n")
    print_settings(ran)
    return results


def node(options: Options) -> None:
    """One rank for each core, beside the machine's floors."""
    for ranks in options.ranks or [2]:
        results = _compare_rows(options, f"{ranks} ranks on one node", KINDS, ranks, Setting.NODE)
        if options.plots:
            plots.draw(results, options.plots)


def crowded(options: Options) -> None:
    """More ranks than cores."""
    for ranks in options.ranks or [8, 32]:
        _compare_rows(options, f"{ranks} ranks that share the cores", CROWDED_KINDS, ranks, Setting.CROWDED)


def network(options: Options) -> None:
    """Each rank as a node of its own, over UCX's TCP on the loopback interface."""
    for ranks in options.ranks or [2]:
        _compare_rows(options, f"{ranks} nodes over TCP", NETWORK_KINDS, ranks, Setting.NETWORK)


def whole_jobs(options: Options) -> None:
    """Jobs that start, allreduce and finish."""
    install_peers(options.only)
    print_heading("Start-up", options)
    print(start_up.HEADING)
    for ranks in options.ranks or [2, 16, 64, 256]:
        libraries = chosen_libraries(options, ranks)
        print(
            *start_up.rows(libraries, ranks, options.folder, options.rounds, options.time_limit),
            sep="\n",
            flush=True,
        )


def applications(options: Options) -> None:
    """Debian's LAMMPS and hpcc, on Weft and on their own MPI."""
    install("debian-apps")
    for ranks in options.ranks or [2]:
        text = apps.compare(options.build, ranks, Path(options.folder), options.rounds, options.time_limit)
        print_heading(f"Applications with {ranks} ranks", options)
        print(f"{text}\n\nSeconds: {SPREAD}.\n{HIGHER_IS_BETTER}")


def active_messages(options: Options) -> None:
    """Active messages beside ucx_perftest, a bare cache line and raw UCP."""
    install_peers([latency.PERFTEST_PEER])
    contenders = latency.contenders(options.build, options.seconds)
    jobs.run_rounds(contenders, options.rounds, options.time_limit)
    print_heading("Active messages", options)
    print(latency.table(contenders))
    print(f"\nMicroseconds one way: {SPREAD}.")
    print("The ratio is Weft's time over the other, as the median over the rounds. Lower is better.\n")
    print(*sorted({f"- {contender.outputs[0].version}" for contender in contenders}), sep="\n")


def _gpu_contenders(options: Options) -> list[jobs.Contender]:
    sizes = gpu.SIMULATED if options.simulate else gpu.TIMED
    mode = ["--check"] if options.simulate else ["--seconds", str(options.seconds)]
    # Weft's own copy of the program, so that a machine with a GPU needs no CUDA toolkit.
    contenders = gpu.contenders(weft(options.build), options.build / "bench" / "weft_bench", sizes, mode)
    if "openmpi" in options.only:
        flags = gpu.cuda_flags(options.build)
        install_peers(["openmpi"])
        peer = cuda_aware_openmpi()
        contenders += gpu.contenders(peer, mpi_rows.build_program(peer, options.folder, *flags), sizes, mode)
    return contenders


def gpu_buffers(options: Options) -> None:
    """Messages between GPU buffers, beside cudaMemcpy and CUDA-aware Open MPI."""
    contenders = _gpu_contenders(options)
    if options.simulate:
        simulator = options.build / "bin" / "gpusim"
        checked = [gpu.check(contender, simulator, options.time_limit) for contender in contenders]
        print("These rows are correct on two simulated GPUs. Nothing was timed.\n", *checked, sep="\n")
        return
    jobs.run_rounds(contenders, options.rounds, options.time_limit)
    print_heading(f"2 ranks on {contenders[0].outputs[0].memory}", options)
    print(gpu.table(contenders, gpu.TIMED))
    print(f"\nMicroseconds (ping-pong: one way): {SPREAD}.\n{HIGHER_IS_BETTER}\n")
    print_settings(contenders)


def torch_backend(options: Options) -> None:
    """PyTorch's allreduce and DDP, beside Gloo and the peers through mpi4py."""
    install_peers(options.only)
    install("pytorch")
    jobs.run(["cmake", "--build", str(options.build), "--target", "python_tree"], {}, time_limit_seconds=1800)
    for ranks in options.ranks or [2]:
        contenders = pytorch.contenders(
            options.build, chosen_libraries(options, ranks)[1:], ranks, options.seconds
        )
        jobs.run_rounds(contenders, options.rounds, options.time_limit)
        print_heading(f"PyTorch with {ranks} ranks", options)
        print(pytorch.table(contenders))
        print(f"\nMicroseconds: {SPREAD}.\n{HIGHER_IS_BETTER}\n")
        for version in dict.fromkeys(each.outputs[0].version.split(", package")[0] for each in contenders):
            print(f"- {version}")


SUITES = {
    "node": node,
    "crowded": crowded,
    "network": network,
    "start-up": whole_jobs,
    "apps": applications,
    "am": active_messages,
    "gpu": gpu_buffers,
    "pytorch": torch_backend,
}
WITH_ROWS = ("node", "crowded", "network")
