"""One-way latency of an active message, beside ucx_perftest, a bare cache line and raw UCP."""

import math
import sys
from dataclasses import dataclass
from pathlib import Path

import jobs
import report
from libraries import peer_prefix

PERFTEST_PEER = "mpich"  # its environment has UCX's tools
SHARED_MEMORY, OVER_UCX, RAW_UCP, PERFTEST = "shared memory", "UCX", "raw UCP", "ucx_perftest"
MESSAGE, ONE_LINE, TWO_LINES = "am:8", "oneline:8", "twolines:8"

# ucx_perftest's server listens on every interface, so it gets a network of its own.
PRIVATE_NETWORK = ["unshare", "--user", "--map-root-user", "--net"]
PERFTEST_CONFIGURATIONS = {
    "posix": ("posix,self", ["-s", "8"]),
    "sysv": ("sysv,self", ["-s", "8"]),
}


@dataclass(frozen=True)
class Comparison:
    path: str  # Weft's
    title: str
    library: str
    row: str
    limit: float  # of Weft's time over the other's

    @property
    def target(self) -> str:
        return f"{'below' if self.limit == 1 else 'at most'} {self.limit:.1f}"

    def is_met_by(self, ratio: float) -> bool:
        return ratio < 1 if self.limit == 1 else ratio <= self.limit


COMPARISONS = (
    Comparison(SHARED_MEMORY, "ucx_perftest's ucp_am_lat", PERFTEST, MESSAGE, 1.0),
    Comparison(SHARED_MEMORY, "one cache line for both ways", SHARED_MEMORY, ONE_LINE, 1.5),
    Comparison(SHARED_MEMORY, "one cache line for each way", SHARED_MEMORY, TWO_LINES, 1.5),
    Comparison(OVER_UCX, "raw UCP", RAW_UCP, MESSAGE, 1.1),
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

    def command(program: str, round_trips: int) -> list[str]:
        counts = ["--batches", str(batches), "--round-trips", str(round_trips)]
        return [*launcher, str(build / "bench" / program), *counts]

    rows = [MESSAGE, ONE_LINE, TWO_LINES]
    found = [jobs.Contender(SHARED_MEMORY, "", command("am_latency", 1000), {}, "Weft", 2, rows)]
    found += _perftest_contenders(launcher, batches * 1000)
    if (build / "bench" / "ucp_latency").exists():
        over_ucx = {"WEFT_TRANSPORT": "ucx"}
        found.append(jobs.Contender(OVER_UCX, "", command("am_latency", 50), over_ucx, "Weft", 2, [MESSAGE]))
        found.append(jobs.Contender(RAW_UCP, "", command("ucp_latency", 50), {}, "UCP", 2, [MESSAGE]))
    else:
        print(f"raw UCP is left out: {build} has no bench/ucp_latency", file=sys.stderr)
    return found


def _line(comparison: Comparison, ran: list[jobs.Contender]) -> list[str]:
    ours = [job.series(MESSAGE) for job in ran if job.library == comparison.path]
    theirs = [job.series(comparison.row) for job in ran if job.library == comparison.library]
    if not ours or not theirs:
        return [comparison.path, "-", comparison.title, "-", "-", comparison.target, "not run"]
    ratio = 1 / report.speedup(ours[0], report.fastest(theirs))
    # Rounded up, so that a ratio just over its limit does not look equal to it.
    shown = f"{math.ceil(ratio * 100) / 100:.2f}"
    result = "met" if comparison.is_met_by(ratio) else "**missed**"
    times = [report.cell(ours), comparison.title, report.cell(theirs)]
    return [comparison.path, *times, shown, comparison.target, result]


def table(ran: list[jobs.Contender]) -> str:
    heading = ["active message over", "Weft", "against", "its time", "ratio", "target", "result"]
    return report.markdown([heading, *(_line(comparison, ran) for comparison in COMPARISONS)])
