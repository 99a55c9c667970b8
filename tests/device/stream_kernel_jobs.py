"""The jobs of collectives as kernels on streams, on registered buffers, among images and across nodes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Optional

from gpu_machine import NOTE, SHRUNK, Job

LOGGED = {**SHRUNK, "WEFT_GPU_PACKET_BYTES": "1024", "WEFT_COLL_LOG": "on"}
NODES = {**LOGGED, "WEFT_RANKS_PER_NODE": "2", "UCX_NET_DEVICES": "lo"}
DIRECT = "GPU kernel, direct"
PIPELINE = "GPU kernels within nodes, and messages"
FREEING = "FreeingAWindowWaitsForItsCollectives"
SURVIVED = "survived with a working GPU"

ALGORITHMS = {
    "barrier": "dissemination knomial leaders",
    "broadcast": "binomial knomial flat chain scatter-ring leaders",
    "allreduce": "doubling halving binomial ring leaders",
    "reduce": "binomial knomial flat chain leaders",
    "reduce_scatter": "doubling pairwise ring leaders",
    "scan": "doubling chain leaders",
    "exscan": "doubling chain leaders",
    "gather": "flat binomial leaders",
    "scatter": "flat binomial leaders",
    "allgather": "ring flat bruck leaders",
    "alltoall": "flat pairwise bruck leaders",
    "allgatherv": "ring flat leaders",
    "alltoallv": "flat pairwise",
}


def job(
    title: str, ranks: int, *scenarios: str, paths: Optional[Mapping[str, int]] = None, **options: Any
) -> Job:
    """Its ranks have a GPU each, unless the options say otherwise."""
    plain = Job(
        "stream_kernels",
        title,
        ranks,
        ranks,
        scenarios,
        settings=LOGGED,
        least_gpus=options.get("gpus", ranks),
    )
    return replace(plain, patterns={NOTE: 0, **(paths or {})}, **options)


def node_jobs() -> list[Job]:
    registered = "RegisteredBuffersAreUsedInPlace"
    costs = ("AWarmAllreduceOnAStreamIsOneKernel", "ARegisteredAllreduceMovesLittleMoreThanItMust")
    enqueued = ("EnqueuedTransfersStartAndEndApart", "EnqueuedCallsBlockTheirStream")
    capped = {**SHRUNK, "WEFT_GPU_BLOCKS": "2", "CUDA_DEVICE_MAX_CONNECTIONS": "32"}
    fused = {**LOGGED, "WEFT_GPU_PACKET_BYTES": "8192"}
    return [
        # Scans, and an all-to-all in place, have no direct form. On a shared GPU, streams take schedules.
        job("registered buffers", 3, registered, paths={DIRECT: 30}),
        job("registered buffers", 2, registered, gpus=1, paths={DIRECT: 15}),
        job("freed windows", 2, "AGraphFailsOnceItsWindowIsFreed", FREEING, paths={DIRECT: 2}),
        job("freed windows", 2, FREEING, gpus=1),
        job(
            "no room",
            2,
            "ACallWithNoRoomQueuesNothing",
            settings={**SHRUNK, "WEFT_GPU_STREAM_OPERATIONS": "4"},
        ),
        job("costs", 4, *costs, simulator_options=[], paths={"GPU kernel": 5}),
        job("a group", 3, "SmallCallsOfAKindShareALaunch", settings=fused, paths={"fused packets": 4}),
        job("the cap", 2, "CallsFitTheCapTogetherOrKeepTheirOrder", settings=capped),
        job("the cap and threads", 2, "BlockingCallsOfTwoThreadsShareTheCap", settings=capped),
        job("MPICH's names", 3, *enqueued),
        job("refusals", 2, "BuffersAtOtherOffsetsAreAnError", "AKernelNeedsItsGpuAndItsMemory"),
        job("a death", 3, "ADeathEndsTheKernelsOnAStream", succeeds=False, paths={SURVIVED: 2}),
        job("a missing rank", 3, "AKernelIsToldThatARankHasFinalized", paths={"was told": 2}),
        job("a late graph", 2, "AGraphsKernelsDoNothingAfterFinalizing", paths={"did nothing": 2}),
    ]


def image_jobs() -> list[Job]:
    every_kind = "TheImagesOfAGpuRunEveryKind"
    calls = ("EachImageMayCallFromItsOwnThread", "TheImagesOfAGpuNeedOneStream")
    return [
        job("images", 1, every_kind, paths={"GPU kernel": 26, DIRECT: 4}),
        job("images of two processes", 2, every_kind, paths={"GPU kernel": 30}),
        job("images on two GPUs", 1, "ImagesMayHaveDifferentGpus", gpus=2, paths={"GPU kernel": 26}),
        job("images in a graph", 1, "AGraphHasOneLaunchForEightImages", paths={"packets": 1, DIRECT: 1}),
        job("images' threads", 2, *calls, paths={"GPU kernel": 4}),
        job(
            "blocking launches",
            1,
            "BlockingLaunchesAreRefusedOnTwoGpus",
            gpus=2,
            settings={"CUDA_LAUNCH_BLOCKING": "1"},
        ),
        job("too many images", 1, "NineImagesOnAGpuTakeASchedule", paths={NOTE: 1, "at most 8 images": 1}),
        job("images on two nodes", 3, every_kind, group="ucx", settings=NODES),
    ]


def across_node_jobs() -> list[Job]:
    def across(title: str, ranks: int, *scenarios: str, **options: Any) -> Job:
        return job(title, ranks, *scenarios, group="ucx", settings=NODES, **options)

    pieces = "AnAllreduceCrossesNodesInPieces"
    return [
        across(
            "even nodes",
            4,
            pieces,
            "AFailureInOneNodeReachesAll",
            "BlockingCallsUseKernelsWithinNodes",
            paths={PIPELINE: 8},
        ),
        across("uneven nodes", 3, pieces, FREEING, paths={PIPELINE: 5}),
        across(
            "a death in a pipeline", 4, "ADeathEndsTheKernelsOnAStream", succeeds=False, paths={SURVIVED: 3}
        ),
    ]


def forced_jobs() -> list[Job]:
    """Each job forces one algorithm of every collective. Too long for every change."""
    lists = {kind: names.split() for kind, names in ALGORITHMS.items()}
    jobs = []
    for turn in range(max(map(len, lists.values()))):
        forced = ",".join(f"{kind}={names[turn % len(names)]}" for kind, names in lists.items())
        settings = {**NODES, "WEFT_COLL_ALGORITHM": forced, "WEFT_COLL_LOG": "off"}
        for ranks in (*range(1, 10), 17):
            scenarios = ["EveryCallTakesGpuAndMixedMemory"]
            jobs.append(Job("forced", forced, ranks, min(ranks, 4), scenarios, settings=settings))
    return jobs


STREAM_KERNEL_JOBS = [*node_jobs(), *image_jobs(), *across_node_jobs(), *forced_jobs()]
