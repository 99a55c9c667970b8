"""The jobs that test GPU support. ctest runs them on the simulator, and scripts/gpu-check on real cards."""

import argparse
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpu_machine import NOTE, SHRUNK, Job, run_on_simulator
from in_kernel_jobs import DIRECT, IN_KERNEL_JOBS, PROXIED, nodes_of
from libnccl_jobs import LIBNCCL_JOBS
from nccl_jobs import NCCL_JOBS
from pytorch_jobs import PYTORCH_JOBS
from stream_kernel_jobs import STREAM_KERNEL_JOBS
from switch_jobs import SWITCH_JOBS

UCX = {**SHRUNK, "WEFT_TRANSPORT": "ucx", "UCX_NET_DEVICES": "lo", "WEFT_UCX_GPU": "on"}
SPINNING = {**SHRUNK, "WEFT_GPU_SHARED_SPIN": "on"}


SHAPES = ("AnyCountWorksInPlaceOrNot", "FloatingSumsFollowRankOrder", "EachBufferMayHaveItsOwnAlignment")
OPERATORS = ("EveryTypeAndOperatorMatchesTheReference", "ReductionsWithoutAKernelAreStaged")
STAGED = (
    "MessagesPassBetweenAnyTwoMemories",
    "AMessageMayReplaceTheOneSent",
    "ManyMessagesMayBeInFlight",
    "OtherCollectivesTakeGpuBuffers",
)
TRANSFERS = (
    "ABufferMayBeTheProgramsOwnIpcMapping",  # first: its mapping must not collide with a stale one of Weft's
    "AHaloArrives",
    "AMessageMayComeFromAReusedAddress",
    "AMessageMaySpanTwoChunksOfVirtualMemory",
    "SmallSendsEndBeforeTheirReceives",
)
MEMORY = ("KernelsTakeEveryKindOfGpuMemory", "OneHostBufferMakesAllRanksStage", "AFreedAddressMayComeBack")
CHANGING_ADDRESS = "AnAddressMayPassBetweenGpuAndHost"
COLLECTIVES = ("EveryReductionTakesGpuBuffers", "ALargeBroadcastFollowsItsRootsMemory")
NO_COPY_KERNEL = ("WithoutTheKernelOnlyDataWithGapsFails",)
COPIES = ("AnyLayoutIsCopiedToAnyOther", "ManyCopiesMayBeQueued", "OffsetsMayExceed32Bits")
CONTEXTS = (
    "AHostOnlyProgramLeavesCudaAlone",
    "OnlyTheProgramsGpuHasAContext",
    "AThreadNeedsNoCurrentContext",
    "RanksMayMoveToOtherGpus",
    "TheProgramMayResetItsGpu",
)
PROBES = (
    "PointersAreKnownInAThreadWithoutAContext",
    "SyncMemopsCanBeSetOnEveryKindOfMemory",
    "ACopyJustBeforeACallIsSeen",
    "ACopyIsMissedWithoutSyncMemops",
    "AnAllocationIsExportedAtOnce",
    "AResetIsNoticedThroughPinnedMemory",
    "AContextThatCannotBeWatchedIsRefused",
)
EXAMPLE_OUTPUT = {"Buffers: GPU memory": 1, "All results are correct": 1}
COSTS = ("AWarmCallIsOneLaunchAndNoCopy",)
NVSHMEM_BENCHMARK = "bench/kernel_puts_nvshmem"  # built only where NVSHMEM is found
H100 = ("--multiprocessors", "132")
WITHOUT_KERNELS = ("--staged", "AnyCountWorksInPlaceOrNot")


def allreduce_jobs() -> list[Job]:
    group = "allreduce"
    layouts = [(2, 2), (3, 3), (5, 5), (8, 8), (2, 1), (5, 1), (8, 1), (4, 3)]
    example_output = {**EXAMPLE_OUTPUT, "GPU kernel, one-shot": 1}
    return [
        *(Job(group, "counts and alignments", ranks, gpus, SHAPES) for ranks, gpus in layouts),
        Job(group, "types and operators", 3, 3, OPERATORS),
        Job(group, "types and operators", 2, 1, OPERATORS),
        Job(group, "one rank", 1, 1, ["AnyCountWorksInPlaceOrNot"]),
        Job(group, "default settings", 2, 2, ["ALargeBufferIsReduced", *SHAPES], settings={}),
        Job(group, "communicators", 5, 4, ["CommunicatorsMayInterleave"]),
        *(Job(group, "costs", 2, gpus, COSTS, simulator_options=[]) for gpus in (2, 1)),
        Job(group, "spinning", 2, 1, SHAPES, settings=SPINNING),
        Job(group, "costs of spinning", 2, 1, COSTS, settings=SPINNING, simulator_options=[]),
        Job(group, "132 multiprocessors", 2, 2, SHAPES, simulator_options=H100),
        Job(group, "finalizing at once", 3, 3, ["ARankMayFinalizeWhileTheOthersFinish"]),
        Job(group, "the example", 2, 2, ["256K"], "examples/allreduce", settings={}, patterns=example_output),
    ]


def collective_jobs() -> list[Job]:
    def job(title: str, ranks: int, gpus: int, *scenarios: str, **options: Any) -> Job:
        return Job("collectives", title, ranks, gpus, scenarios, **options)

    def forcing(algorithm: str) -> Mapping[str, str]:
        return {**SHRUNK, "WEFT_GPU_ALGORITHM": algorithm}

    kinds = "KernelsGiveWhatTheHostGives"
    blocks = ("AnAlltoallTakesUnevenAndStridedBlocks", "ABlockThatIsTooLongOverwritesNothing")
    logged = {**SHRUNK, "WEFT_COLL_LOG": "on"}
    links = "ARankSendsLittleMoreThanItMust"
    return [
        *(job("every kind", ranks, gpus, kinds, *blocks) for ranks, gpus in ((2, 2), (3, 3), (5, 5), (3, 1))),
        job(
            "types",
            3,
            3,
            "KernelsTakeComplexPairsAndNarrowFloats",
            settings=logged,
            patterns={"GPU kernel": 68},
        ),
        job("different calls", 2, 2, "RanksThatDisagreeOnGpusAreTold"),
        job("two shots", 2, 2, kinds, settings=forcing("two-shot")),
        job("one shot", 3, 3, SHAPES[0], settings=forcing("one-shot")),
        *(
            job("a ring", ranks, gpus, SHAPES[0], settings=forcing("ring"))
            for ranks, gpus in ((2, 1), (5, 5))
        ),
        *(
            job(f"bytes of {algorithm}", 3, 3, links, settings=forcing(algorithm), simulator_options=[])
            for algorithm in ("two-shot", "ring")
        ),
    ]


def memory_jobs() -> list[Job]:
    return [
        Job("memory", "kinds of memory", 3, 3, MEMORY + STAGED),
        Job("memory", "kinds of memory", 2, 1, MEMORY + STAGED),
        Job("memory", "collectives", 4, 4, COLLECTIVES),
        Job("memory", "costs", 3, 3, ["CallsThatOnlyMoveDataKeepItOffTheHost"], simulator_options=[]),
        Job("memory", "copies between layouts", 1, 2, COPIES),
        Job("memory", "costs of copies", 1, 1, ["ACopyOnTheGpuIsOneLaunchOrOneCopy"], simulator_options=[]),
        Job("memory", "an address changes sides", 2, 2, [CHANGING_ADDRESS], simulator_options=[]),
        Job("memory", "freed receives", 2, 2, ["FinalizingFillsFreedReceives"], patterns={"landed": 2}),
        Job("memory", "contexts", 3, 4, CONTEXTS),
        Job("memory", "contexts", 2, 1, CONTEXTS),
    ]


def transfer_jobs() -> list[Job]:
    def job(title: str, ranks: int, gpus: int, *scenarios: str, **options: Any) -> Job:
        return Job("transfers", title, ranks, gpus, scenarios, **options)

    def on_faulty_machine(option: str, cause: str) -> Job:
        patterns = {NOTE: 2, cause: 2}  # once at each target
        return job(option, 2, 2, *any_path, simulator_options=[option], patterns=patterns)

    def with_mappings(size: str) -> Mapping[str, str]:
        return {**SHRUNK, "WEFT_GPU_MAPPED_BYTES": size}

    costs = ("AWarmMessageIsOneCopy", "MemoryThatCannotBeExportedStaysOnTheGpus", "AWarmHaloIsOneLaunch")
    beside_a_kernel = "TransfersDoNotWaitForTheProgramsKernels"
    any_path = ("MessagesPassBetweenAnyTwoMemories", "AHaloArrives")
    little_memory = ["--memory", str(256 << 20)]
    return [
        *(job("paths", ranks, gpus, *TRANSFERS) for ranks, gpus in ((3, 3), (2, 1))),
        *(job("costs", 2, gpus, *costs, simulator_options=[]) for gpus in (2, 1)),
        job("scratch at a freed address", 2, 2, "AnAllreduceMayFollowAFreedMessage"),
        job("two memories", 1, 2, "ADatatypeMayNotSpanMemories", simulator_options=[]),
        job("own context", 2, 2, "AnotherThreadMayMoveMemoryOfTheProgramsOwnContext", simulator_options=[]),
        job("early uploads", 2, 2, *any_path, simulator_options=["--early-uploads"]),
        job("time slices", 2, 1, *any_path, "AnyCountWorksInPlaceOrNot", simulator_options=["--time-slices"]),
        job("a capture", 2, 2, "AMessageLeavesAnotherThreadsCaptureIntact"),
        job("a small cache", 2, 2, "NoMappingIsClosedWhileInUse", settings=with_mappings("4M")),
        job("a waiting kernel", 2, 2, beside_a_kernel),
        job("a waiting kernel, no cache", 2, 2, beside_a_kernel, settings=with_mappings("1")),
        job(
            "a close behind a kernel",
            2,
            2,
            "ACloseThatWaitsForAKernelIsExplained",
            settings=with_mappings("2M"),
            patterns={"closing a CUDA IPC mapping waits": 2},
        ),
        job("a late mapping", 2, 2, "ALateMappingIsUsedOrClosed", simulator_options=[]),
        job("freed memory", 6, 6, "MappingsDoNotHoardFreedMemory", simulator_options=little_memory),
        job("a full card", 2, 2, "MessagesPassOnAFullCard", simulator_options=little_memory),
        job("eagerly", 2, 2, *any_path, settings={**SHRUNK, "WEFT_GPU_EAGER_BYTES": "32K"}),
        job("own GPU only", 2, 2, *any_path, visible=[[0], [1]], patterns={}),
        job("GPUs in another order", 2, 2, *any_path, visible=[[0, 1], [1, 0]]),
        job("no GPU", 2, 1, "ARankMayHaveNoGpu", visible=[[0], []]),
        on_faulty_machine("--no-peer-access", "cuIpcOpenMemHandle"),
        on_faulty_machine("--lose-peer-writes", "a trial write did not arrive"),
    ]


def ucx_jobs() -> list[Job]:
    note = "staged between nodes"

    def job(title: str, settings: Mapping[str, str], *scenarios: str, **options: Any) -> Job:
        defaults: dict[str, Any] = {"ranks": 2, "gpus": 2, "patterns": {NOTE: 0, note: 0}}
        arguments = ("--staged", *scenarios)
        return Job("ucx", title, arguments=arguments, settings={**UCX, **settings}, **{**defaults, **options})

    def cost(title: str, settings: Mapping[str, str], scenario: str) -> Job:
        return job(title, settings, scenario, simulator_options=[])

    def death(title: str, settings: Mapping[str, str]) -> Job:
        survivor = {"survived with a working GPU": 1}
        return job(title, settings, "ADeathBetweenNodesIsAnError", succeeds=False, patterns=survivor)

    # The program's own mapping comes first: those that UCX keeps of freed memory would be in its way.
    messages = dict.fromkeys(
        ("ABufferMayBeTheProgramsOwnIpcMapping", *STAGED, *TRANSFERS, "UcxMayTakeOneEndAlone")
    )
    contexts = CONTEXTS[1:]  # a program that is linked with CUDA has UCX initialise it
    # The second makes it an error if UCX cannot patch the driver.
    cached = {"UCX_MEM_EVENTS": "y", "UCX_RCACHE_ENABLE": "y"}
    # It moves GPU memory by keys and with no copy, as RDMA does.
    ipc = {"UCX_TLS": "tcp,cuda_copy,cuda_ipc"}
    off = {"WEFT_UCX_GPU": "off"}
    nodes = {"WEFT_TRANSPORT": "auto", "WEFT_RANKS_PER_NODE": "2"}
    explained = {note: 2, "no CUDA transports": 2}
    return [
        job("IPC and the registration cache", {**ipc, **cached}, *messages, *contexts),
        job("copies through the host", {}, *messages, *contexts),
        job("no CUDA modules", {"UCX_MODULES": "^cuda,gda"}, *messages, patterns=explained),
        job("staging forced", off, CONTEXTS[0], *contexts),
        job("pretend nodes", nodes, "AnyCountWorksInPlaceOrNot", *STAGED, "AHaloArrives", ranks=4, gpus=4),
        job("IPC on one GPU", ipc, *STAGED, gpus=1),
        job("no GPU", {}, "ARankMayHaveNoGpu", visible=[[0], []], patterns={note: 1, "peer": 1}),
        job("an address changes sides", {**ipc, **cached}, CHANGING_ADDRESS, simulator_options=[]),
        cost("cost of IPC", ipc, "UcxCopiesAMessageFromGpuToGpu"),
        cost("cost of copies", {"UCX_RNDV_SCHEME": "am"}, "UcxCopiesAMessageThroughTheHost"),
        cost("cost of staging", off, "WeftStagesAMessage"),
        death("a death", {}),
        death("a death while staging", off),
    ]


def fallback_jobs() -> list[Job]:
    group = "fallback"

    def on_faulty_machine(option: str, cause: str) -> Job:
        patterns = {NOTE: 1, cause: 1}
        return Job(group, option, 3, 3, WITHOUT_KERNELS, simulator_options=[option], patterns=patterns)

    one_team = {**SHRUNK, "WEFT_GPU_TEAMS": "1"}
    too_many = {NOTE: 1, "at most 16 ranks": 1}
    no_room = Job(
        group,
        "no room for scratch",
        2,
        2,
        ["ARankWithoutRoomForScratchMakesAllStage"],
        settings={"WEFT_GPU_ROUND_BYTES": "512M"},
        simulator_options=[],
        patterns={NOTE: 1, "rank 1: cuMemAlloc.*out of memory": 1},
    )
    return [
        no_room,
        Job(group, "no copy kernel", 1, 1, NO_COPY_KERNEL, simulator_options=["--memory", "4M"]),
        on_faulty_machine("--no-peer-access", "cannot map the GPU memory of rank 1"),
        on_faulty_machine("--lose-peer-writes", "a trial write from the GPU of rank 1 did not arrive"),
        Job(group, "own GPU only", 2, 2, ["AllreduceIsRightOnAnyPath"], visible=[[0], [1]], patterns={}),
        Job(group, "scratch", 2, 2, ["ScratchIsBoundedAndPassesOn"], settings=one_team, patterns={NOTE: 1}),
        Job(group, "too many ranks", 17, 2, WITHOUT_KERNELS, simulator_options=[], patterns=too_many),
    ]


def window_jobs() -> list[Job]:
    group = "windows"
    updates = ["EveryUpdateGivesTheBitsOfAHostWindow", "ASharedQueryGivesNoGpuMemory"]
    costs = ["AWarmAccessIsOneCopyAndAnUpdateStaysOnTheGpu"]
    death = ["AccessesToARankThatDiesFail"]
    return [
        Job(group, "types and operators", 2, 2, updates),
        Job(group, "one word", 3, 3, ["AccumulatesAndFetchesOnOneWordLoseNothing"]),
        Job(group, "costs", 2, 2, costs, settings={}, simulator_options=[]),
        Job(group, "bad memory", 2, 2, ["OnlyGpuMemoryThatExistsIsReached"]),
        Job(group, "a death", 3, 3, death, succeeds=False, patterns={"survived: ": 2}),
    ]


def conformance_jobs() -> list[Job]:
    def claims(target: int) -> Job:
        program = f"tests/bin/gpu_conformance_{target}"
        return Job("conformance", f"compute_{target}", 0, 1, [], program, least_capability=target / 10)

    def messages(runtime: str) -> Job:
        program = f"tests/bin/gpu_{runtime}_runtime"
        job = Job(
            "conformance", f"{runtime} runtime", 2, 2, [], program, {}, needs_hardware=runtime == "static"
        )
        return replace(job, patterns={"All messages arrived": 2})

    return [claims(80), claims(90), messages("shared"), messages("static")]


def example_jobs() -> list[Job]:
    def jacobi(ranks: int, gpus: int, *options: str) -> Job:
        return Job(
            "examples",
            "Jacobi on an uneven grid",
            ranks,
            gpus,
            ["37", "46", "5"],
            "examples/jacobi",
            launcher_options=["--gpu-per-rank", *options],
            patterns={f"{ranks} ranks: equal to the result of one GPU": 1},
        )

    return [jacobi(1, 1), jacobi(4, 4), jacobi(6, 4, "--hide-other-gpus")]


def stream_jobs() -> list[Job]:
    group = "streams"
    few = {**SHRUNK, "WEFT_GPU_STREAM_OPERATIONS": "8"}
    nodes = {**UCX, "WEFT_RANKS_PER_NODE": "1"}
    # As over RDMA, UCX registers the buffers and has its memory type cache.
    not_tcp = {"UCX_TLS": "posix,cuda_copy", "UCX_POSIX_ERROR_HANDLING": "y", "UCX_MEM_EVENTS": "y"}
    queues = "CUDA_DEVICE_MAX_CONNECTIONS"
    blocked = ["AFirstLaunchOrAFreeMayFollowACall"]
    graph = ["AGraphSendsNewDataAtEachLaunch"]
    windows = ["PutsAndGetsReachWindowsOnTheHost", "TheNativeApiHasEveryCall"]
    ring = ["SetUpMayHappenInACapture", "ACallIsOneLaunchAndWaitsForNothing", *blocked, *graph, *windows]
    pair = ["StreamCallsMatchPlainOnes", "MessagesOnAStreamKeepTheirOrder", "AnExchangeTakesAnyLayouts"]
    failures = [
        "BadArgumentsQueueNothing",
        "AFailureIsReportedOnceAndByItsStream",
        "AGraphMayOutliveItsWindow",
        "AFailureWaitsOutACapture",
        "APutAndAPlainFlushLoseNoFailure",
    ]
    simulated = [
        "EachBlockOfADatatypeIsChecked",
        "EachDefaultStreamHasItsOwnFailure",
        "AFailedWaitForAGraphIsReported",
        "ANewStreamInheritsNoFailure",
    ]
    blocking = ["MessagesOnAStreamKeepTheirOrder", *windows]
    collectives = [
        "AQueuedCollectiveIsOneLaunchAndWaitsForNothing",
        "EveryCollectiveRunsOnAStream",
        "AGraphRepeatsItsCollectives",
        "ARefusedCollectiveDoesNotCount",
        "RanksThatDisagreeOnAStreamAreTold",
    ]

    return [
        Job(group, "messages", 2, 2, pair, settings=few),
        Job(group, "a ring with one hardware queue", 3, 3, ring, settings={**SHRUNK, queues: "1"}),
        Job(group, "a shared GPU", 2, 1, ring, settings={}),
        Job(group, "one rank", 1, 1, ring),
        Job(group, "collectives", 3, 3, collectives, settings={**SHRUNK, queues: "1"}),
        Job(group, "collectives on one GPU", 2, 1, collectives[1:3], settings={}),
        Job(
            group,
            "collectives with scratch",
            4,
            2,
            collectives[1:2],
            settings={
                **SHRUNK,
                "WEFT_COLL_ALGORITHM": "gather=binomial,scatter=binomial,allgather=bruck,alltoall=bruck",
            },
        ),
        Job(group, "a missing rank", 3, 3, ["ARankLeavesBeforeACollective"], patterns={"was told": 2}),
        Job(
            group,
            "a reset in a collective",
            2,
            2,
            ["AResetEndsACollective"],
            simulator_options=[],
            patterns={"ended": 2},
        ),
        Job("ucx", "streams, collectives", 2, 2, collectives, settings={**nodes, queues: "1"}),
        Job(group, "costs", 2, 2, ["AWarmMessageToANeighbourIsOneCopy"], simulator_options=[]),
        Job(group, "blocking launches", 2, 2, blocking, settings={**SHRUNK, "CUDA_LAUNCH_BLOCKING": "1"}),
        Job(
            group, "freed memory", 2, 2, ["NoMappingIsClosedWhileAGraphWaits"], patterns={"closing a CUDA": 0}
        ),
        Job(group, "GPU windows", 2, 2, ["PutsAndGetsReachWindowsOnAGpu"], settings={**SHRUNK, queues: "32"}),
        Job(group, "failures", 2, 2, ["AGraphHoldsItsOperationsWhileItLives", *failures], settings=few),
        Job(
            group,
            "no thread",
            1,
            1,
            ["AStreamNeedsTheServiceThread"],
            settings={"WEFT_SERVICE_THREAD": "off"},
        ),
        Job(
            group, "finalizing", 2, 2, ["FinalizingCompletesWhatIsQueued"], patterns={"the stream drained": 2}
        ),
        Job(group, "whose failure", 1, 2, simulated, simulator_options=[], patterns={"old stream": 1}),
        Job(group, "a reset", 1, 1, ["AResetFailsTheCallsThatItCancels"], simulator_options=[]),
        Job(group, "two APIs", 2, 2, ["MpiFinalizesBesideANativeCall"], patterns={"finished its own": 2}),
        Job(group, "a death", 2, 2, ["ADeathLetsTheStreamGoOn"], succeeds=False, patterns={"survived": 1}),
        Job("hazards", "a fault on a stream", 1, 1, ["AKernelFaultFailsTheCallsBehindIt"]),
        Job("ucx", "streams, one hardware queue", 2, 2, ring + pair[1:], settings={**nodes, queues: "1"}),
        Job("ucx", "streams, not over TCP", 2, 2, pair[:1] + blocked, settings={**nodes, **not_tcp}),
        Job(
            "ucx",
            "streams, no CUDA modules",
            2,
            2,
            blocked + failures[-1:],
            settings={**nodes, "WEFT_UCX_GPU": "off"},
        ),
        Job(
            "ucx",
            "streams, blocking launches",
            2,
            2,
            blocking,
            settings={**nodes, "CUDA_LAUNCH_BLOCKING": "1"},
        ),
    ]


def other_jobs() -> list[Job]:
    def death(title: str, gpus: int, settings: Mapping[str, str]) -> Job:
        scenario = ["ADeathInTheKernelIsAnErrorForTheOthers"]
        survivors = {"survived with a working GPU": 2}
        return Job("failure", title, 3, gpus, scenario, settings=settings, succeeds=False, patterns=survivors)

    return [
        Job("kernels", "ranks in one process", 0, 1, [], "tests/bin/gpu_kernel_test"),
        Job(
            "kernels",
            "their benchmark",
            0,
            1,
            ["65536", "1"],
            "tests/bin/gpu_kernel_bench",
            simulator_options=[],
        ),
        *(Job("driver", probe, 1, 1, [probe]) for probe in PROBES),
        *(death("a death", gpus, SHRUNK) for gpus in (3, 1)),
        death("a death while spinning", 1, SPINNING),
        Job("failure", "CUDA errors", 3, 3, ["CudaErrorsComeBackWithTheirCause"], simulator_options=[]),
        Job("hazards", "a kernel fault", 1, 1, ["AfterAKernelFaultOnlyGpuBuffersFail"]),
        Job("hazards", "a mapping of a dead context", 2, 2, ["AMappingOutlivesTheExportersContext"]),
    ]


def mpi_kernel_jobs() -> list[Job]:
    scenarios = (
        "MpisAccessesMixWithARunningKernels",  # first: no access may need a set-up that waits for the kernel
        "MpisCallsCompleteAKernelsPuts",
        "AnMpiRankWithoutKernelsIsATarget",
        "BadArgumentsOfMpisCallsAreErrors",
        "AKernelsFailureIsAnMpiError",
        "FinalizingMpiCompletesAKernelsPuts",
    )
    routes = ((DIRECT, 2), (PROXIED, 3), (nodes_of(1), 2))
    program = "tests/bin/in_kernel_mpi_scenarios"
    script = str(Path(__file__).resolve().parents[1] / "in_kernel/from_python.py")
    return [
        *(route.job("MPI's windows", ranks, scenarios, program=program) for route, ranks in routes),
        Job("nvrtc", "a rank for each ABI", 3, 3, ["-B", script], sys.executable, {}),
    ]


def put_jobs() -> list[Job]:
    """The benchmark of puts from kernels, whose rows must all have run on the path that is meant."""

    def benchmark(title: str, ranks: int, paths: list[str], **options: Any) -> Job:
        patterns = {"All results are correct": 1, **{f"rate, 8 B.* {path}": 1 for path in paths}}
        job = Job("puts", title, ranks, ranks, [], "bench/kernel_puts", {}, least_gpus=ranks)
        return replace(job, native_atomics=True, patterns=patterns, **options)

    return [
        benchmark("two images", 1, ["bare kernel", "Weft, direct", "Weft, proxied"]),
        benchmark("two ranks", 2, ["Weft"]),
        benchmark("two ranks, proxied", 2, ["Weft, proxied"], settings={"WEFT_GPU_DIRECT": "off"}),
        benchmark("beside NVSHMEM", 2, ["NVSHMEM"], program=NVSHMEM_BENCHMARK, needs_hardware=True),
    ]


JOBS = [
    *conformance_jobs(),
    *other_jobs(),
    *allreduce_jobs(),
    *collective_jobs(),
    *memory_jobs(),
    *transfer_jobs(),
    *window_jobs(),
    *ucx_jobs(),
    *stream_jobs(),
    *STREAM_KERNEL_JOBS,
    *LIBNCCL_JOBS,
    *NCCL_JOBS,
    *PYTORCH_JOBS,
    *SWITCH_JOBS,
    *fallback_jobs(),
    *example_jobs(),
    *IN_KERNEL_JOBS,
    *mpi_kernel_jobs(),
    *put_jobs(),
]


def main() -> int:
    parser = argparse.ArgumentParser(description="Runs one group of jobs on the simulator.")
    parser.add_argument("build_folder", type=Path)
    parser.add_argument("group", choices=sorted({job.group for job in JOBS}))
    options = parser.parse_args()
    jobs = [job for job in JOBS if job.group == options.group]
    return int(not run_on_simulator(options.build_folder, jobs))


if __name__ == "__main__":
    sys.exit(main())
