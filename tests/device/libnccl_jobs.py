"""The jobs of Weft's own libnccl.so.2. Their program is in tests/ml/nccl, and starts its ranks itself."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gpu_machine import NOTE, SHRUNK, Job
from nccl_jobs import FORCED, STAND_IN, UNUSED

LIBNCCL_PROGRAM = "tests/bin/nccl_library_test"
COLLECTIVES = "EveryCollectiveWorksInPlaceOrNot"
MESSAGES = "GroupedMessagesGoToAllRanksAtOnce"
ARITHMETIC = ("EveryTypeTakesEveryOperator", "ASumIsPremultipliedFromTheHostOrTheGpu")
GRAPHS = ("AGraphRepeatsItsCallsAndOutlivesItsCommunicator", "AGraphPassesByTheCallsOfAnAbortedCommunicator")
SET_UPS = ("ASetUpMayGoOnInTheBackground", "ASetUpThatCannotEndSaysWhy", "StrangersDoNotDisturbAMeeting")
CALLS = (
    "RegisteredBuffersWorkAsOthersDo",
    "BadArgumentsAreRefusedAndLeaveTheCommunicatorUsable",
    "MemoryMayBeReusedOnceTheStreamHasPassed",
    "MessagesOnDifferentStreamsKeepTheirOrder",
    "AShortMessageIsAnError",
    "AProcessMayHaveSomeOfTheRanks",
    "TheFormsWithAConfigDoTheSame",
    "NcclsVariablesAreObeyedOrRefused",
)
FAILURES = (
    "RanksThatDisagreeAreTold",
    "ADeathIsAnErrorThatNamesTheRank",
    "RanksMayExitWithoutDestroyingAnything",
)
ABORTS = "EachAbortReturnsAndTheSurvivorsGoOn"
TIMEOUTS = ("ATimeoutNamesTheRankThatIsLate", "ATimeoutNamesTheRankThatDoesNotCome")
ONE_THREAD = "OneThreadDrivesAllRanks"


def job(
    title: str, ranks: str, gpus: int, *scenarios: str, extra: Mapping[str, str] = {}, **options: Any
) -> Job:
    """`ranks` is such as "3 threads"."""
    count, kind = ranks.split()
    arguments = [kind, count, *scenarios]
    plain = Job(
        "libnccl", f"{title}, {ranks}", 0, gpus, arguments, LIBNCCL_PROGRAM, {**SHRUNK, **extra}, patterns={}
    )
    return replace(plain, **options)


def on_one_node() -> list[Job]:
    logged = {"WEFT_COLL_LOG": "on"}
    # Of 8 kinds, 2 sizes that are not empty and 2 placements.
    as_kernels = {"patterns": {"GPU kernel": 32, NOTE: 0}, "least_gpus": 3}
    return [
        job("kernels", "3 processes", 3, COLLECTIVES, extra=logged, **as_kernels),
        job(
            "132 multiprocessors",
            "2 processes",
            2,
            COLLECTIVES,
            simulator_options=["--multiprocessors", "132"],
        ),
        job("kernels", "3 threads", 3, COLLECTIVES, extra=logged, **as_kernels),
        job("messages", "3 processes", 3, MESSAGES, patterns={NOTE: 0}),
        job("one card", "3 processes", 1, COLLECTIVES, MESSAGES, patterns={NOTE: 0}),
        job("one card", "2 threads", 1, COLLECTIVES, MESSAGES),
        job("alone", "1 processes", 1, COLLECTIVES, MESSAGES),
        *(job("operators and graphs", "2 processes", gpus, *ARITHMETIC, *GRAPHS) for gpus in (2, 1)),
        job("set-ups and calls", "2 processes", 2, *SET_UPS, *CALLS),
        job("memory", "2 processes", 2, "CommunicatorsComeAndGoWithoutTakingMoreMemory", least_gpus=2),
        job("splits", "4 processes", 4, "SplitsFollowColoursAndKeysAndMakeNoStrayContext"),
        *(job("init-all", "1 processes", gpus, ONE_THREAD) for gpus in (3, 1)),
        *(
            job(f"init-all with {name}=1", "1 processes", 1, ONE_THREAD, extra={name: "1"})
            for name in ("CUDA_LAUNCH_BLOCKING", "CUDA_DEVICE_MAX_CONNECTIONS")
        ),
        *(job("failures", "3 processes", gpus, *FAILURES) for gpus in (3, 1)),
        *(job("aborts", "4 processes", gpus, ABORTS) for gpus in (4, 1)),
        job("timeouts", "3 processes", 3, *TIMEOUTS, extra={"WEFT_NCCL_TIMEOUT_S": "2"}),
    ]


def across_nodes() -> list[Job]:
    pairs = {"WEFT_RANKS_PER_NODE": "2", "UCX_NET_DEVICES": "lo"}
    apart = {**pairs, "WEFT_RANKS_PER_NODE": "1"}
    itself = {**apart, **FORCED, "WEFT_NCCL": "{programs}/lib/weft/nccl/libnccl.so.2"}
    delegated = {**apart, **STAND_IN, "WEFT_COLL_LOG": "on"}
    jobs = [
        job("two nodes", "4 processes", 4, COLLECTIVES, MESSAGES, ABORTS, extra=pairs),
        job("failures", "3 processes", 3, *FAILURES, extra=apart),
        job("a delegate", "2 processes", 2, CALLS[0], extra=delegated, patterns={"ranks: NCCL": 1}),
        job(
            "never its own delegate",
            "2 processes",
            2,
            CALLS[0],
            extra=itself,
            patterns={f"{UNUSED}.*Weft": 1},
        ),
    ]
    return [replace(each, group="libnccl_ucx") for each in jobs]


LIBNCCL_JOBS = [*on_one_node(), *across_nodes()]
