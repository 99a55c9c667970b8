"""Runs the benchmark program, and checks what it says of itself."""

import contextlib
import math
import os
import random
import re
import shlex
import signal
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

from report import Series, are_alike, paired_ratios


class JobError(Exception):
    pass


@dataclass(frozen=True)
class Output:
    version: str
    microseconds: dict[str, float]  # by the row's name
    memory: str = "host"  # or the name of a GPU
    distances: dict[str, float] = field(default_factory=dict)  # as in a Series, by the row's name


def _stop(process: "subprocess.Popen[str]") -> None:
    # SIGTERM first: it lets a launcher end ranks that have left its process group.
    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(timeout=5)


def run(
    command: list[str], environment: dict[str, str], time_limit_seconds: float, folder: Optional[Path] = None
) -> str:
    """Returns the output of a command that succeeds within the limit."""
    with subprocess.Popen(
        command,
        cwd=folder,
        env={**os.environ, **environment},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            output, _ = process.communicate(timeout=time_limit_seconds)
        except subprocess.TimeoutExpired:
            raise JobError(f"no end after {time_limit_seconds:g} s: {shlex.join(command)}") from None
        finally:
            if process.returncode is None:
                _stop(process)
    if process.returncode != 0:
        raise JobError(f"exit code {process.returncode}: {shlex.join(command)}\n{output}")
    return output


def _only_value(text: str, key: str, pattern: str) -> str:
    values: list[str] = re.findall(rf"^{re.escape(key)} ({pattern})$", text, re.MULTILINE)
    # Under a foreign launcher every rank is a job of its own, and every line comes several times.
    if len(values) != 1:
        raise JobError(f"expected one '{key}' line but found {len(values)} in:\n{text}")
    return values[0]


def parse_output(text: str, version_pattern: str, ranks: int, rows: list[str]) -> Output:
    version = " ".join(_only_value(text, "library", ".*").split())
    if not re.match(version_pattern, version):
        raise JobError(f"the wrong library ran: '{version}' does not match '{version_pattern}'")
    size = int(_only_value(text, "ranks", "[0-9]+"))
    if size != ranks:
        raise JobError(f"the job had {size} ranks instead of {ranks}")
    times = {row: _only_value(text, row, r"[0-9]+\.[0-9]+ us") for row in rows}
    memory = re.search(r"^memory (.*)$", text, re.MULTILINE)
    microseconds = {row: float(time.split()[0]) for row, time in times.items()}
    distances = {
        row: float(after) if are_alike(float(before), float(after)) else math.nan
        for row, before, after in re.findall(r"^distances of (\S+) (\S+) (\S+) us$", text, re.MULTILINE)
    }
    return Output(version, microseconds, memory[1] if memory else "host", distances)


@dataclass
class Contender:
    """A job that runs once in every round."""

    library: str
    configuration: str
    command: list[str]
    environment: dict[str, str]
    version_pattern: str
    ranks: int
    rows: list[str]
    outputs: list[Output] = field(default_factory=list)

    def series(self, row: str) -> Series:
        times = [output.microseconds[row] for output in self.outputs]
        distances = [output.distances[row] for output in self.outputs if row in output.distances]
        return Series(self.library, self.configuration, times, distances)


def run_rounds(contenders: list[Contender], rounds: int, time_limit_seconds: float) -> None:
    for index in range(rounds):
        print(f"round {index + 1} of {rounds}", end="\r", file=sys.stderr)
        # A job inherits the machine's state from the one before, so none always follows the same.
        for job in random.Random(index).sample(contenders, len(contenders)):
            text = run(job.command, job.environment, time_limit_seconds)
            job.outputs.append(parse_output(text, job.version_pattern, job.ranks, job.rows))


def add_missing_pairs(ours: Contender, peers: list[Contender], time_limit_seconds: float) -> None:
    """Adds a few rounds for the peers that ran some row at none of our distances."""
    for _ in range(3):
        unpaired = [
            peer
            for peer in peers
            if not all(paired_ratios(ours.series(row), peer.series(row)) for row in peer.rows)
        ]
        if unpaired:
            run_rounds([ours, *unpaired], 1, time_limit_seconds)
