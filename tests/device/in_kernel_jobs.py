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
# UCX's copies to the GPU play the network card, whose writes running kernels see late and out of order.
RDMA = replace(
    nodes_of(1),
    title="reordered RDMA writes",
    settings={
        **nodes_of(1).settings,
        "WEFT_UCX_GPU": "on",
        "WEFT_UCX_RMA": "on",
        "WEFT_GPU_PROXY_RDMA_BYTES": "64",
        "CUDA_MODULE_LOADING": "EAGER",  # a first launch would hold up UCX's calls of the driver
    },
    simulator_options=["--reorder-rdma-writes"],
)

# Claims that hold for any number of ranks from 2 up, on every route.
EVERYWHERE = (
    "ASignalStraightAfterSetUpCounts",
    "ThreadsMoveAnyBytes",
    "BlocksOfAnyShapeMoveAnyBytes",
    "TilesWarpsAndGridsMoveAnyBytes",
    "AnyMemoryIsARegion",
    "AnAllocatedWindowIsARegion",
    "ValuesOfAnyTypeArePutAndGot",
    "RegionsMayDifferInSizeOrBeEmpty",
    "EveryComparisonWaitsForItsValue",
    "AWaitTakesManySignals",
    "ASignalNeverComesBeforeItsData",
    "OneThreadsSignalsStayInOrder",
    "AFenceOrdersCallsOnAnyWindows",
    "AFenceOrdersPutsAtomicsAndGets",
    "AQuietCoversTheThreadsThatSynchronised",
    "EveryAtomicGivesItsResult",
    "KernelsAndHostsShareACounter",
    "MessagesReachAnyRankOnce",
    "AMessageHasItsPayloadAndFollowsAFence",
    "AHostPutsIntoARunningKernel",
    "AGraphMayBeLaunchedAgain",
    "ATargetMaySitInASynchronization",
    "AnyGroupTakesPartInCollectives",
    "CollectivesTakeAnySize",
)
# Some of those, for the routes and sizes that differ little from others.
SAMPLE = (
    "ASignalStraightAfterSetUpCounts",
    "BlocksOfAnyShapeMoveAnyBytes",
    "AFenceOrdersPutsAtomicsAndGets",
    "AQuietCoversTheThreadsThatSynchronised",
    "KernelsAndHostsShareACounter",
    "AnyGroupTakesPartInCollectives",
)
BLOCKED_HOSTS = (
    "TheFirstStridedTransferMayPrecedeASignal",  # first, or it would not be the first
    "AFirstLaunchMayWaitBehindAKernel",
    "AFreeMayWaitBehindAKernel",
)
NO_PROXY = "NeighboursNeedNoProxy"
ONLY_PROXY = "EveryAccessTakesTheProxy"
FLOOD = "ThousandsOfThreadsLoseNothing"


def route_jobs() -> list[Job]:
    batches = "SmallValuesTravelManyToAMessage"
    images = ["ImagesReachEachOtherDirectly", "ImagesReachEachOtherByProxy", "ImagesRunAsRowsOfOneGrid"]
    launches = ["TheLargestGridLeavesRoomForWeftsKernels", "ARefusedLaunchNamesItsNumbers"]
    reductions = ["AllreduceFollowsRankOrderForEveryOperator", "AGraphReplaysACollective"]
    orders = [
        "ASignalNeverComesBeforeItsData",
        "OneThreadsSignalsStayInOrder",
        "AFenceOrdersCallsOnAnyWindows",
    ]
    return [
        DIRECT.job("all calls", 3, [*BLOCKED_HOSTS, *EVERYWHERE]),
        MIXED.job("all calls", 2, ["OnlyAtomicsAndSignalsTakeTheProxy", *EVERYWHERE]),
        PROXIED.job("all calls", 3, [*BLOCKED_HOSTS, ONLY_PROXY, batches, *EVERYWHERE]),
        SHARED_GPU.job("all calls", 2, [NO_PROXY, *EVERYWHERE]),
        nodes_of(1).job("all calls", 2, [*BLOCKED_HOSTS, ONLY_PROXY, batches, *EVERYWHERE]),
        RDMA.job(
            "some calls", 2, ["LargeTransfersTakeTheNetwork", *orders, "AHostPutsIntoARunningKernel", *SAMPLE]
        ),
        DIRECT.job("reductions", 3, reductions),
        PROXIED.job("reductions and launches", 2, [*reductions, *launches]),
        DIRECT.job("many ranks", 8, [NO_PROXY, *SAMPLE], simulator_options=[]),
        PROXIED.job("many ranks", 5, SAMPLE),
        nodes_of(2).job("many ranks", 4, [NO_PROXY, *SAMPLE], simulator_options=[]),
        DIRECT.job("no room to map", 2, [NO_PROXY], {"WEFT_GPU_MAPPED_BYTES": "1"}),
        TIME_SLICES.job("some calls", 2, SAMPLE),
        NO_PEER_ACCESS.job("some calls", 2, [ONLY_PROXY, *SAMPLE]),
        LOST_WRITES.job("some calls", 2, [ONLY_PROXY, *SAMPLE]),
        PROXIED.job(
            "the least queue", 3, [FLOOD, "ThreadsMoveAnyBytes", "MessagesReachAnyRankOnce"], LEAST_QUEUE
        ),
        nodes_of(1).job("the least queue", 2, [FLOOD], LEAST_QUEUE),
        replace(PROXIED.job("the default queue", 2, [FLOOD, *SAMPLE]), settings=PROXIED.settings),
        DIRECT.job("images", 1, [*images, "OneImagesMistakeEndsTheOthersWaits", "BadImagesAreRefused"]),
        DIRECT.job("a rank with no GPU", 2, ["ATargetMayHaveNoGpu"], visible=[[0], []]),
    ]


def blocking_jobs() -> list[Job]:
    """A kernel that waits keeps Weft's own kernels from starting."""
    one_queue = {"CUDA_DEVICE_MAX_CONNECTIONS": "1"}
    blocking = {"CUDA_LAUNCH_BLOCKING": "1"}
    waits = [
        "ASignalNeverComesBeforeItsData",
        "AQuietCoversTheThreadsThatSynchronised",
        "ThreadsMoveAnyBytes",
    ]
    return [
        PROXIED.job(
            "one hardware queue", 2, [*BLOCKED_HOSTS, "AHostPutsIntoARunningKernel", *waits], one_queue
        ),
        nodes_of(1).job("blocking launches", 2, waits, blocking),
    ]


def failure_jobs() -> list[Job]:
    def job(route: Route, topic: str, ranks: int, *scenarios: str, **options: Any) -> Job:
        job = route.job(topic, ranks, scenarios, **options)
        return job if route.needs_ucx else replace(job, group="in_kernel_failures")

    def death(route: Route) -> Job:
        survivors = {"survived with a working GPU": 2}
        return job(route, "a death", 3, "ADeathEndsAllWaits", succeeds=False, patterns=survivors)

    mistakes = ("AnAccessOutOfBoundsWritesNothing", "AMisalignedAtomicIsRefused", "AFreedWindowIsOutOfBounds")
    drops = ("DroppingWithoutFreeFailsTheOthers", "DroppingAWindowFailsTheTeam")
    ends = ("ATimeLimitEndsAWait", "AHostMayAbort", *drops)
    misuse = ("BadOptionsFailInAllRanks", "OnlyAWindowOfTheTeamIsTaken", "ABadHostCallDoesNothing")
    collectives = (
        "RanksThatDisagreeGetBothCallsAndNoData",
        "ACollectivesBadArgumentIsReported",
        "ACollectiveNamesTheRankThatStayedAway",
        "TwoGroupsInOneCollectiveAreReported",
    )
    afterwards = "AQuietCoversTheThreadsThatSynchronised"
    return [
        job(DIRECT, "mistakes", 2, *mistakes, "ABadArgumentIsNamed", *misuse, afterwards),
        job(DIRECT, "waits in vain", 3, *ends, afterwards),
        job(PROXIED, "mistakes and waits in vain", 2, *mistakes, *ends, afterwards),
        *(job(route, "collectives", 2, *collectives) for route in (DIRECT, PROXIED)),
        job(DIRECT, "finalizing", 2, "ARankThatFinalizesEndsTheLastWait", patterns={"finalized": 2}),
        job(DIRECT, "one rank finalizes", 3, "ACollectiveFailsWhenOneRankLeaves", patterns={"finalized": 3}),
        *(death(route) for route in (DIRECT, PROXIED, nodes_of(1))),
    ]


def example_jobs() -> list[Job]:
    def job(route: Route, example: str, ranks: int, *arguments: str) -> Job:
        options: dict[str, Any] = {
            "program": f"examples/{example}",
            "patterns": {"equal to the reference": ranks},
        }
        job = route.job(example, ranks, arguments, launcher_options=["--gpu-per-rank"], **options)
        return job if route.needs_ucx else replace(job, group="examples")

    jobs = []
    for route, ranks in ((DIRECT, 3), (nodes_of(1), 2)):
        jobs.append(job(route, "persistent_jacobi", ranks, "3", "10"))
        jobs.append(job(route, "experts", ranks, "24", "40"))
        jobs.append(job(route, "gpu_hash_table", ranks, "200"))
    return jobs


IN_KERNEL_JOBS = [*route_jobs(), *blocking_jobs(), *failure_jobs(), *example_jobs()]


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
