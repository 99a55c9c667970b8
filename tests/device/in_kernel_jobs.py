"""The jobs of tests/in_kernel/. As a command, it runs them on the simulator under many seeds."""

import argparse
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Optional

from gpu_machine import Job, run_on_simulator

PROGRAM = "tests/bin/in_kernel_scenarios"
# With this, small transfers take several requests and wrap the ring.
SMALL_QUEUE = {"WEFT_GPU_PROXY_QUEUE_BYTES": "16K"}
LEAST_QUEUE = {"WEFT_GPU_PROXY_QUEUE_BYTES": "2K"}


@dataclass(frozen=True)
class Route:
    """A way for kernels to reach each other: the settings and the machine that make it."""

    title: str
    settings: Mapping[str, str] = field(default_factory=dict)
    simulator_options: Optional[Sequence[str]] = None
    native_atomics: bool = False
    shares_a_gpu: bool = False
    needs_ucx: bool = False

    def job(
        self,
        topic: str,
        ranks: int,
        scenarios: Sequence[str],
        settings: Optional[Mapping[str, str]] = None,
        **options: Any,
    ) -> Job:
        job = Job(
            group="in_kernel_ucx" if self.needs_ucx else "in_kernel",
            title=f"{topic}, {self.title}",
            ranks=ranks,
            gpus=1 if self.shares_a_gpu else ranks,
            arguments=scenarios,
            program=PROGRAM,
            settings={**SMALL_QUEUE, **self.settings, **(settings or {})},
            simulator_options=self.simulator_options,
            native_atomics=self.native_atomics,
            patterns={},
        )
        return replace(job, **options)


def nodes_of(ranks: int) -> Route:
    settings = {"WEFT_RANKS_PER_NODE": str(ranks), "UCX_NET_DEVICES": "lo"}
    return Route(f"pretend nodes of {ranks}", settings, native_atomics=True, needs_ucx=True)


DIRECT = Route("direct", native_atomics=True)
MIXED = Route("no native atomics", simulator_options=[])
PROXIED = Route("proxied", {"WEFT_GPU_DIRECT": "off"})
SHARED_GPU = Route("a shared GPU", simulator_options=[], shares_a_gpu=True)
TIME_SLICES = Route("time slices", simulator_options=["--time-slices"], shares_a_gpu=True)
NO_PEER_ACCESS = Route("no peer access", simulator_options=["--no-peer-access"])
LOST_WRITES = Route("lost peer writes", simulator_options=["--lose-peer-writes"], native_atomics=True)

# Claims that hold for any number of ranks from 2 up, on every route.
EVERYWHERE: Sequence[str] = ()

IN_KERNEL_JOBS: Sequence[Job] = []


def main() -> int:
    parser = argparse.ArgumentParser(description="Runs the in-kernel jobs on the simulator under many seeds.")
    parser.add_argument("build_folder", type=Path)
    parser.add_argument("--seeds", type=int, default=10, help="how many (default: 10)")
    parser.add_argument("--first-seed", type=int, default=2, help="ctest uses 1 (default: 2)")
    parser.add_argument("--only", default="", metavar="TEXT", help="the jobs with this in their title")
    parser.add_argument("--without-ucx", action="store_true", help="for a build that lacks it")
    options = parser.parse_args()
    jobs = [job for job in IN_KERNEL_JOBS if options.only in job.title]
    jobs = [job for job in jobs if not (options.without_ucx and job.group == "in_kernel_ucx")]
    if not jobs:
        parser.error(f"no job has '{options.only}' in its title")
    failed = []
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        print(f"==== GPUSIM_SEED={seed}", flush=True)
        seeded = [replace(job, settings={**job.settings, "GPUSIM_SEED": str(seed)}) for job in jobs]
        if not run_on_simulator(options.build_folder, seeded):
            failed.append(seed)
    print(f"Seeds that failed: {failed}" if failed else f"All {options.seeds} seeds passed")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
