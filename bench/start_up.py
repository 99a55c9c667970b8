"""Times jobs that start, allreduce and finish."""

import re
import statistics
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import jobs
from libraries import Library

SOURCE = Path(__file__).resolve().with_suffix(".c")
HEADING = (
    "| ranks | library | seconds | over Weft's | MiB for each rank | descriptors |\n|---|---|---|---|---|---|"
)


@dataclass
class Entry:
    """One library at one size."""

    job: jobs.Contender
    seconds: list[float] = field(default_factory=list)
    kibibytes: int = 0
    descriptors: int = 0
    failure: str = ""

    def run(self, time_limit_seconds: float) -> None:
        start = time.monotonic()
        try:
            text = jobs.run(self.job.command, self.job.environment, time_limit_seconds)
        except jobs.JobError as error:
            print(error, file=sys.stderr)
            self.failure = str(error).partition(":")[0]
            return
        self.seconds.append(time.monotonic() - start)
        costs = re.search(
            rf"^costs {self.job.ranks} (\d+) (\d+) {self.job.version_pattern}", text, re.MULTILINE
        )
        if not costs:
            raise jobs.JobError(f"another library or another size ran:\n{text}")
        self.kibibytes, self.descriptors = int(costs[1]), int(costs[2])

    def row(self, wefts: "Entry") -> str:
        front = f"| {self.job.ranks} | {self.job.library} |"
        if self.failure or wefts.failure:
            return f"{front} {self.failure or 'no ratio'} | | | |"
        ratio = statistics.median(ours / weft for ours, weft in zip(self.seconds, wefts.seconds))
        seconds = statistics.median(self.seconds)
        return f"{front} {seconds:.3g} | {ratio:.1f} | {self.kibibytes / 1024:.2f} | {self.descriptors} |"


def make_entry(library: Library, ranks: int, folder: str) -> Entry:
    program = Path(folder) / library.name
    jobs.run([*library.compiler, "-O2", str(SOURCE), "-o", str(program), *library.link_flags], {}, 300)
    return Entry(library.contenders(program, ranks, [], [])[0])


def rows(
    libraries: list[Library], ranks: int, folder: str, rounds: int, time_limit_seconds: float
) -> list[str]:
    """The first library is Weft."""
    entries = [make_entry(each, ranks, folder) for each in libraries]
    for first in (index % len(entries) for index in range(rounds)):
        for entry in entries[first:] + entries[:first]:
            if not entry.failure:
                entry.run(time_limit_seconds)
    return [entry.row(entries[0]) for entry in entries]
