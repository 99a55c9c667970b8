"""Whole applications from Debian, unchanged, on Weft and on the Open MPI that they were built for."""

import math
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

import jobs
import report
from report import WEFT, Series

OWN_MPI = "Open MPI 4"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
MELT = """
lattice fcc 0.8442
region cell block 0 {side} 0 {side} 0 {side}
create_box 1 cell
create_atoms 1 box
mass 1 1
velocity all create 1.44 4099 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1 1
fix motion all nve
thermo_style custom step etotal
run {steps}
"""


@dataclass(frozen=True)
class Application:
    title: str
    command: list[str]
    files: dict[str, str]
    # Takes the output and the folder. Gives a result that does not depend on the MPI, or NaN.
    result: Callable[[str, Path], float]


def _last_energy(output: str, _: Path) -> float:
    found = re.search(r"(\S+) *\nLoop time", output)
    return float(found[1]) if found else math.nan


def _norm_of_solution(_: str, folder: Path) -> float:
    text = (folder / "hpccoutf.txt").read_text()
    (folder / "hpccoutf.txt").unlink()
    summary = dict(re.findall(r"(?m)^(\w+)=(.*)$", text))
    return float(summary["HPL_Xnorm1"]) if summary.get("Success") == "1" else math.nan


def _lammps(side: int, steps: int) -> Application:
    command = ["lmp", "-in", "melt", "-log", "none"]
    files = {"melt": MELT.format(side=side, steps=steps)}
    return Application(f"LAMMPS, {4 * side**3:,} atoms", command, files, _last_energy)


def _hpcc(ranks: int) -> Application:
    text = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text()
    text = re.sub(r"(?m)^\d+( +Ps)$", r"1\1", text)
    text = re.sub(r"(?m)^\d+( +Qs)$", rf"{ranks}\1", text)
    return Application("hpcc", ["hpcc"], {"hpccinf.txt": text}, _norm_of_solution)


def _launchers(build: Path, ranks: int) -> dict[str, list[str]]:
    bind = "core" if ranks <= len(os.sched_getaffinity(0)) else "none"
    own = ["mpiexec.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", bind]
    own += ["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]
    return {WEFT: [str(build / "bin" / "mpiexec"), "-n", str(ranks)], OWN_MPI: [*own, "-n", str(ranks)]}


def _time(
    application: Application, launchers: dict[str, list[str]], folder: Path, rounds: int, time_limit: float
) -> list[Series]:
    for name, text in application.files.items():
        (folder / name).write_text(text)
    series = [Series(name, "", []) for name in launchers]
    results = []
    for index in range(rounds):
        for each in series[:: 1 if index % 2 == 0 else -1]:
            start = time.monotonic()
            output = jobs.run(
                [*launchers[each.library], *application.command], ONE_THREAD, time_limit, folder
            )
            each.times.append(time.monotonic() - start)
            results.append(application.result(output, folder))
            # Molecular dynamics is chaotic, but keeps its energy.
            if not math.isclose(results[-1], results[0], rel_tol=1e-2):
                raise jobs.JobError(f"{application.title} on {each.library}: wrong result in:\n{output}")
    return series


def compare(build: Path, ranks: int, folder: Path, rounds: int, time_limit_seconds: float) -> str:
    """A table of whole runs, from the launcher's start to its end."""
    lines = [["application", WEFT, OWN_MPI, "ratio"]]
    for application in (_lammps(side=5, steps=10000), _lammps(side=16, steps=200), _hpcc(ranks)):
        ours, theirs = _time(application, _launchers(build, ranks), folder, rounds, time_limit_seconds)
        ratio = report.format_ratio(report.speedup(ours, theirs))
        lines.append([application.title, report.cell([ours]), report.cell([theirs]), ratio])
    return report.markdown(lines)
