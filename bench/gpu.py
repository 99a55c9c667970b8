"""Messages between GPU buffers, beside cudaMemcpy and CUDA-aware Open MPI."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Optional

import jobs
import report
from libraries import Library
from report import WEFT, Series
from rows import KIB, MIB, Row

OPEN_MPI = "Open MPI"
COPY = "copy"
COPY_SHARE = 0.95  # of cudaMemcpy's bandwidth, from COPY_SHARE_BYTES up
COPY_SHARE_BYTES = 64 * MIB
LATENCY_BYTES = 4 * KIB  # up to here the target is a lower latency than Open MPI's


@dataclass(frozen=True)
class Sizes:
    messages: tuple[int, ...]
    halos: tuple[int, ...]

    def rows(self) -> list[Row]:
        return [
            *(Row("pingpong", size) for size in self.messages),
            *(Row("halo", size) for size in self.halos),
        ]

    def arguments(self, library: str) -> list[str]:
        """The copies need no MPI, so only Weft's job makes them."""
        copies = [Row(COPY, size) for size in self.messages if library == WEFT]
        return [row.argument for row in self.rows() + copies]


TIMED = Sizes((8, 4 * KIB, 256 * KIB, 4 * MIB, 64 * MIB, 256 * MIB), (4 * KIB, 64 * KIB))
SIMULATED = Sizes((8, 4 * KIB, 256 * KIB), (256,))


def cuda_flags(build: Path) -> tuple[list[str], list[str]]:
    """What compiles and links the program with the CUDA runtime that Weft's build found."""
    cache = (build / "CMakeCache.txt").read_text()
    found = re.search(r"^CUDA_cudart_LIBRARY:\w+=(/.*)$", cache, re.MULTILINE)
    if not found:
        raise jobs.JobError(f"the GPU rows need CUDA, but {build} was built without it")
    folder = Path(found[1]).parent
    return ["-DWEFT_HAVE_CUDA", f"-I{folder.parent / 'include'}"], [found[1], f"-Wl,-rpath,{folder}"]


def contenders(library: Library, program: Path, sizes: Sizes, options: list[str]) -> list[jobs.Contender]:
    return library.contenders(program, 2, ["--memory", "device", *options], sizes.arguments(library.title))


def check(contender: jobs.Contender, simulator: Path, time_limit_seconds: float) -> str:
    """Runs a job with --check on two simulated GPUs, and returns a line that says so."""
    command = [str(simulator), "--devices", "2", *contender.command]
    text = jobs.run(command, contender.environment, time_limit_seconds)
    jobs.parse_output(text, contender.version_pattern, contender.ranks, [])
    for row in contender.rows:
        if f"{row} correct" not in text.splitlines():
            raise jobs.JobError(f"'{row}' was not checked in:\n{text}")
    return f"- {contender.library} ({contender.configuration}): {', '.join(contender.rows)}"


def _series(ran: list[jobs.Contender], library: str, row: Row) -> list[Series]:
    return [job.series(row.argument) for job in ran if job.library == library and row.argument in job.rows]


def _ratio(ours: Series, others: list[Series]) -> Optional[float]:
    return report.speedup(ours, report.fastest(others)) if others else None


def _verdict(row: Row, copy_ratio: Optional[float], peer_ratio: Optional[float]) -> list[str]:
    if row.operation == "pingpong" and (row.size or 0) >= COPY_SHARE_BYTES:
        target, met = f"{COPY_SHARE} of the copy", None if copy_ratio is None else copy_ratio >= COPY_SHARE
    elif row.operation == "pingpong" and (row.size or 0) <= LATENCY_BYTES:
        target, met = "ahead of Open MPI", None if peer_ratio is None else peer_ratio > 1
    else:
        return ["-", "-"]
    return [target, {None: "not run", True: "met", False: "**missed**"}[met]]


def _line(row: Row, ran: list[jobs.Contender]) -> list[str]:
    (ours,) = _series(ran, WEFT, row)
    copies = _series(ran, WEFT, Row(COPY, row.size)) if row.operation == "pingpong" else []
    peers = _series(ran, OPEN_MPI, row)
    gigabytes_per_second = (row.size or 0) / median(ours.times) / 1000
    cells = [row.title, report.cell([ours]), f"{gigabytes_per_second:.1f}"]
    for others in (copies, peers):
        ratio = _ratio(ours, others)
        # Rounded down, so that a ratio just short of its target does not look equal to it.
        cells += (
            ["-", "-"] if ratio is None else [report.cell(others), f"{math.floor(ratio * 100) / 100:.2f}"]
        )
    return cells + _verdict(row, _ratio(ours, copies), _ratio(ours, peers))


def table(ran: list[jobs.Contender], sizes: Sizes) -> str:
    heading = ["row", WEFT, "GB/s", "cudaMemcpy", "ratio", OPEN_MPI, "ratio", "target", "result"]
    return report.markdown([heading, *(_line(row, ran) for row in sizes.rows())])
