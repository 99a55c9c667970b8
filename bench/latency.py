"""One-way latency of an active message, beside ucx_perftest, a bare cache line and raw UCP."""

import math
import sys
from dataclasses import dataclass
from pathlib import Path

import jobs
import report
from libraries import peer_prefix
from rows import KIB, MIB, Row

PERFTEST_PEER = "mpich"  # its environment has UCX's tools
SHARED_MEMORY, OVER_UCX, PERFTEST = "am_latency", "ucp_latency", "ucx_perftest"
MESSAGE = "am:8"

# ucx_perftest's server listens on every interface, so it gets a network of its own.
PRIVATE_NETWORK = ["unshare", "--user", "--map-root-user", "--net"]
PERFTEST_CONFIGURATIONS = {
    "posix": ("posix,self", ["-s", "8"]),
    "sysv": ("sysv,self", ["-s", "8"]),
}


@dataclass(frozen=True)
class Comparison:
    title: str
    ours: tuple[str, str]  # a program and one of its rows
    against: str
    theirs: tuple[str, str]
    limit: float  # of Weft's time over the other's

    @property
    def target(self) -> str:
        return f"{'below' if self.limit == 1 else 'at most'} {self.limit:.1f}"

    def is_met_by(self, ratio: float) -> bool:
        return ratio < 1 if self.limit == 1 else ratio <= self.limit


def _on_one_node(against: str, theirs: tuple[str, str], limit: float) -> Comparison:
    return Comparison("active message 8 B", (SHARED_MEMORY, MESSAGE), against, theirs, limit)


def _over_ucx(name: str, row: Row) -> Comparison:
    title = f"{Row(name, row.size).title} over UCX"
    return Comparison(title, (OVER_UCX, row.argument), "raw UCP", (OVER_UCX, f"am:{row.size}"), 1.1)


COMPARISONS = (
    _on_one_node("ucx_perftest's ucp_am_lat", (PERFTEST, MESSAGE), 1.0),
    _on_one_node("one cache line for both ways", (SHARED_MEMORY, "oneline:8"), 1.5),
    _on_one_node("one cache line for each way", (SHARED_MEMORY, "twolines:8"), 1.5),
    _over_ucx("active message", Row("weft-am", 8)),
    *(_over_ucx("MPI", Row("weft-mpi", size)) for size in (8, 4 * KIB, 16 * KIB, 64 * KIB, MIB)),
)


def _perftest_contenders(launcher: list[str], round_trips: int) -> list[jobs.Contender]:
    try:
        jobs.run([*PRIVATE_NETWORK, "true"], {}, time_limit_seconds=30)
    except (jobs.JobError, OSError) as error:
        print(f"ucx_perftest is left out, for want of a private network: {error}", file=sys.stderr)
        return []
    wrapper = [sys.executable, str(Path(__file__).with_name("perftest.py"))]
    program = [str(peer_prefix(PERFTEST_PEER) / "bin" / "ucx_perftest"), "-n", str(round_trips)]
    command = [*PRIVATE_NETWORK, *launcher, *wrapper, *program]
    return [
        jobs.Contender(PERFTEST, name, command + options, {"UCX_TLS": transports}, PERFTEST, 2, [MESSAGE])
        for name, (transports, options) in PERFTEST_CONFIGURATIONS.items()
    ]


def contenders(build: Path, seconds: float) -> list[jobs.Contender]:
    """All run under Weft's launcher, and so are pinned alike."""
    launcher = [str(build / "bin" / "mpiexec"), "-n", "2"]
    batches = max(8, round(seconds / 0.5e-3))

    def job(program: str, round_trips: int, environment: dict[str, str], library: str) -> jobs.Contender:
        counts = ["--batches", str(batches), "--round-trips", str(round_trips)]
        command = [*launcher, str(build / "bench" / program), *counts]
        sides = {side for comparison in COMPARISONS for side in (comparison.ours, comparison.theirs)}
        rows = sorted(row for owner, row in sides if owner == program)
        return jobs.Contender(program, "", command, environment, library, 2, rows)

    found = [job(SHARED_MEMORY, 1000, {}, "Weft"), *_perftest_contenders(launcher, batches * 1000)]
    if (build / "bench" / OVER_UCX).exists():
        found.append(job(OVER_UCX, 25, {"WEFT_TRANSPORT": "ucx"}, "UCP"))
    else:
        print(f"raw UCP is left out: {build} has no bench/{OVER_UCX}", file=sys.stderr)
    return found


def _line(comparison: Comparison, ran: list[jobs.Contender]) -> list[str]:
    ours, theirs = (
        [job.series(row) for job in ran if job.library == program]
        for program, row in (comparison.ours, comparison.theirs)
    )
    if not ours or not theirs:
        return [comparison.title, "-", comparison.against, "-", "-", comparison.target, "not run"]
    ratio = 1 / report.speedup(ours[0], report.fastest(theirs))
    # Rounded up, so that a ratio just over its limit does not look equal to it.
    shown = f"{math.ceil(ratio * 100) / 100:.2f}"
    result = "met" if comparison.is_met_by(ratio) else "**missed**"
    times = [report.cell(ours), comparison.against, report.cell(theirs)]
    return [comparison.title, *times, shown, comparison.target, result]


def table(ran: list[jobs.Contender]) -> str:
    heading = ["row", "Weft", "against", "its time", "ratio", "target", "result"]
    return report.markdown([heading, *(_line(comparison, ran) for comparison in COMPARISONS)])
