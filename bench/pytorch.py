"""PyTorch's allreduce and DDP on CPU tensors: Weft's backend beside Gloo and the MPI libraries."""

import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Optional

import report
from jobs import Contender
from libraries import Library, cache_folder, peer_prefix
from rows import Row

ENVIRONMENT = cache_folder() / "apps" / "pytorch"
PROGRAM = Path(__file__).with_name("pytorch_rank.py")
TYPES = ("float32", "bfloat16")
SIZES = [4**power for power in range(1, 15)]  # 4 B to 256 MiB


class Line(NamedTuple):
    argument: str
    title: str
    target: Optional[float]  # how many times as fast as Gloo


LINES = [
    line
    for dtype in TYPES
    for line in (
        *(Line(f"allreduce:{dtype}:{size}", f"{Row('allreduce', size).title}, {dtype}", 3) for size in SIZES),
        Line(f"tables:{dtype}", f"DDP step of tables, {dtype}", 1.3),
        Line(f"layers:{dtype}", f"DDP step of layers, {dtype}", None),
    )
]


def contenders(build: Path, peers: list[Library], ranks: int, seconds: float) -> list[Contender]:
    rows = [line.argument for line in LINES]
    common = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    common |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(cache_folder() / "bytecode")}

    def options(backend: str) -> list[str]:
        return [str(PROGRAM), "--backend", backend, "--seconds", str(seconds)]

    torchrun = [str(ENVIRONMENT / "bin/torchrun"), "--standalone", "--nproc-per-node", str(ranks)]
    settings = {**common, "PYTHONPATH": str(build / "python")}
    jobs = [
        Contender(name.title(), "default", [*torchrun, *options(name), *rows], settings, name, ranks, rows)
        for name in ("weft", "gloo")
    ]
    for peer in peers:
        libmpi = min((peer_prefix(peer.name) / "lib").glob("libmpi.so.*"), key=lambda path: len(path.name))
        for job in peer.contenders(ENVIRONMENT / "bin/python", ranks, options("mpi4py"), rows):
            jobs.append(replace(job, environment={**job.environment, **common, "MPI4PY_LIBMPI": str(libmpi)}))
    return jobs


def table(jobs: list[Contender]) -> str:
    """The first two jobs are Weft's and Gloo's."""

    def ratio_of(ours: report.Series, theirs: report.Series) -> float:
        return math.floor(report.speedup(ours, theirs) * 100) / 100

    lines = [["row", "Weft", "Gloo", "ratio", "target", *(["best MPI", "ratio"] if jobs[2:] else [])]]
    for line in LINES:
        weft, gloo, *peers = (job.series(line.argument) for job in jobs)
        ratio = ratio_of(weft, gloo)
        target = f"{line.target:g}: {report.verdict(ratio, line.target)}" if line.target else "-"
        cells = [line.title, report.cell([weft]), report.cell([gloo]), f"{ratio:.2f}", target]
        if peers:
            best = report.fastest(peers)
            cells += [f"{report.cell([best])} ({best.library})", f"{ratio_of(weft, best):.2f}"]
        lines.append(cells)
    return report.markdown(lines)
