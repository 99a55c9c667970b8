"""Runs one job on real or simulated GPUs, and judges its outcome."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

# With these, small buffers reach each algorithm, take several rounds and fill the ring of pinned memory.
SHRUNK = {
    "WEFT_GPU_PACKET_BYTES": "16384",
    "WEFT_GPU_ONE_SHOT_BYTES": "18000",
    "WEFT_GPU_ROUND_BYTES": "65536",
    "WEFT_GPU_COPY_BYTES": "16384",
}
NOTE = "goes through the host"


@dataclass(frozen=True)
class Job:
    group: str
    title: str
    ranks: int  # 0 for a program that is not started by mpiexec
    gpus: int  # a machine may have fewer, and then more ranks share one
    arguments: Sequence[str]  # here and in settings, {programs} and {nccl} stand for the machine's
    program: str = "tests/bin/gpu_scenarios"
    settings: Mapping[str, str] = field(default_factory=SHRUNK.copy)
    simulator_options: Optional[Sequence[str]] = None  # a job that has them runs on the simulator only
    native_atomics: bool = False  # of the simulator's links
    visible: Sequence[Sequence[int]] = ()  # for each rank, which of the job's GPUs it sees
    launcher_options: Sequence[str] = ()
    succeeds: bool = True
    needs_hardware: bool = False
    needs_nccl: bool = False
    needs_multicast: bool = False
    needs_pytorch: bool = False
    least_capability: float = 0
    least_gpus: int = 1
    # How often each pattern must be found in the output.
    patterns: Mapping[str, int] = field(default_factory=lambda: {NOTE: 0})


@dataclass(frozen=True)
class Outcome:
    exit_code: Optional[int]  # none past the time limit
    output: str
    seconds: float


def run(
    command: Sequence[str], limit_seconds: float, settings: Optional[Mapping[str, str]] = None
) -> Outcome:
    """Runs a command in a process group of its own, which is killed at the time limit."""
    start = time.monotonic()
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, **(settings or {})},
                start_new_session=True,
            )
        except OSError as failure:
            return Outcome(127, f"{failure}\n", 0)
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(limit_seconds)
        finally:
            exit_code = process.poll()
            if exit_code is None:
                os.killpg(process.pid, signal.SIGKILL)
        log.seek(0)
        return Outcome(exit_code, log.read(), time.monotonic() - start)


@dataclass(frozen=True)
class Machine:
    programs: Path  # a build folder
    gpus: Sequence[str]  # as CUDA_VISIBLE_DEVICES names them
    simulator: Sequence[str] = ()  # its command, if the cards are simulated
    managed_memory: bool = True
    nccl: str = "off"  # as WEFT_NCCL names it

    def gpus_for(self, job: Job) -> Sequence[str]:
        return self.gpus[: job.gpus]

    def describe(self, job: Job) -> str:
        ranks = f"ranks: {job.ranks}, " if job.ranks else ""
        return f"{job.group}: {job.title} ({ranks}GPUs: {len(self.gpus_for(job))})"

    def fill_in(self, text: str) -> str:
        return text.replace("{programs}", str(self.programs.resolve())).replace("{nccl}", self.nccl)

    def run(self, job: Job, limit_seconds: float) -> Outcome:
        gpus = self.gpus_for(job)
        command = [str(self.programs / job.program), *map(self.fill_in, job.arguments)]
        if job.visible:
            lists = [",".join(dict.fromkeys(gpus[index % len(gpus)] for index in own)) for own in job.visible]
            choose = f"lists=({shlex.join(lists)}); CUDA_VISIBLE_DEVICES=${{lists[PMI_RANK]}}"
            command = ["bash", "-c", f'{choose} exec "$@"', "bash", *command]
        if job.ranks:
            # Survivors of a death need time to drain their GPUs, most of all on a loaded simulator.
            launcher = [str(self.programs / "bin/mpiexec"), "--grace", "30", *job.launcher_options]
            command = [*launcher, "-n", str(job.ranks), *command]
        if self.simulator:
            options = ["--devices", str(len(gpus)), *(job.simulator_options or ())]
            if not job.native_atomics:
                options.append("--no-native-atomics")
            if job.needs_multicast:
                options.append("--multicast")
            command = [*self.simulator, *options, *command]
        cards = {"CUDA_VISIBLE_DEVICES": ",".join(gpus), "GPU_TEST_MANAGED": str(int(self.managed_memory))}
        # Between nodes an installed NCCL would take the place of what a job is meant to test.
        settings = {name: self.fill_in(value) for name, value in {"WEFT_NCCL": "off", **job.settings}.items()}
        return run(command, limit_seconds, {**settings, **cards})


def fault_in(job: Job, outcome: Outcome) -> Optional[str]:
    if outcome.exit_code is None:
        return "it ran out of time"
    if (outcome.exit_code == 0) != job.succeeds:
        return f"exit code {outcome.exit_code}"
    for pattern, expected in job.patterns.items():
        if (found := len(re.findall(pattern, outcome.output))) != expected:
            return f"'{pattern}' is {found} times in the output, not {expected}"
    return None


def simulated_machine(build_folder: Path) -> Machine:
    return Machine(build_folder, list("01234567"), [str(build_folder / "bin/gpusim"), "--check-ordering"])


def run_on_simulator(build_folder: Path, jobs: Sequence[Job]) -> bool:
    """Prints each job's outcome, and tells whether all have passed."""
    machine = simulated_machine(build_folder)
    passed = True
    for job in jobs:
        if not job.needs_hardware:
            outcome = machine.run(job, limit_seconds=240)
            fault = fault_in(job, outcome)
            verdict = f"FAILED: {fault}" if fault else "passed"
            print(f"== {machine.describe(job)}, {outcome.seconds:.1f} s: {verdict}")
            print(outcome.output, flush=True)
            passed = passed and fault is None
    return passed
