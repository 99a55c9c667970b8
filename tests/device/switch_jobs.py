"""The jobs of switch reduction."""

import ctypes
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Optional

from gpu_machine import NOTE, SHRUNK, Job

FORCED = {**SHRUNK, "WEFT_GPU_ALGORITHM": "switch", "WEFT_GPU_PACKET_BYTES": "1024"}
LOGGED = {**FORCED, "WEFT_COLL_LOG": "on"}
REFUSAL = "do without the switch"
PATH = "GPU kernel, switch"
SHAPES = ("TheSwitchTakesAnyCountAndAlignment", "TheSwitchScattersAndGathers")
FLOATS = "FloatingSumsHaveTheSameBitsInAllRanks"


def cards_have_multicast() -> bool:
    """Asks the real driver about every visible card."""
    multicast_supported = 132  # a CUdevice_attribute
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False

    def has_it(card: int) -> bool:
        answer = ctypes.c_int()
        driver.cuDeviceGetAttribute(ctypes.byref(answer), multicast_supported, card)
        return answer.value != 0

    cards = ctypes.c_int()
    if driver.cuInit(0) != 0 or driver.cuDeviceGetCount(ctypes.byref(cards)) != 0:
        return False
    return all(map(has_it, range(cards.value)))


def on_a_switch(
    title: str, ranks: int, *scenarios: str, patterns: Optional[Mapping[str, int]] = None, **options: Any
) -> Job:
    job = Job(
        "switch", title, ranks, ranks, scenarios, settings=FORCED, least_gpus=ranks, needs_multicast=True
    )
    return replace(job, patterns={NOTE: 0, REFUSAL: 0, **(patterns or {})}, **options)


def falling_back(title: str, cause: str, machine: Sequence[str], gpus: int = 3) -> Job:
    patterns = {NOTE: 0, REFUSAL: 1, cause: 1}
    scenarios = ["OtherKernelsStandInForTheSwitch"]
    return Job(
        "switch", title, 3, gpus, scenarios, settings=FORCED, simulator_options=machine, patterns=patterns
    )


SWITCH_JOBS = [
    on_a_switch("types", 3, "TheSwitchTakesTheIntegersThatItHas", FLOATS, *SHAPES),
    on_a_switch("narrow floats", 3, "NarrowFloatsAreRoundedOnce", settings=LOGGED, patterns={PATH: 6}),
    on_a_switch("a graph", 2, "AGraphRepeatsCallsThroughTheSwitch", settings=LOGGED, patterns={PATH: 1}),
    on_a_switch("eight ranks", 8, FLOATS, SHAPES[1]),
    on_a_switch("communicators", 4, "CommunicatorsMayInterleave"),
    on_a_switch(
        "default sizes",
        2,
        "ALargeBufferIsReduced",
        FLOATS,
        settings={"WEFT_GPU_ALGORITHM": "switch"},
        needs_hardware=True,
    ),
    on_a_switch(
        "costs",
        2,
        "ARankLoadsAndStoresOnlyItsShare",
        "AFreedCommunicatorGivesBackItsArea",
        simulator_options=[],
    ),
    on_a_switch(
        "deterministic", 3, "OtherKernelsStandInForTheSwitch", settings={**FORCED, "WEFT_DETERMINISTIC": "on"}
    ),
    falling_back("no multicast", "rank 0: its GPU has no multicast", []),
    falling_back("a shared GPU", "rank 2: it shares its GPU with rank 0", ["--multicast"], gpus=2),
    falling_back("no binding", "rank 2: cuMulticastBindMem.*SYSTEM_NOT_READY", ["--fail-multicast-binding"]),
    falling_back(
        "lost writes", "rank 0: a trial write of rank 1 .* did not arrive", ["--lose-multicast-writes"]
    ),
    on_a_switch(
        "a death",
        3,
        "ADeathInTheKernelIsAnErrorForTheOthers",
        succeeds=False,
        patterns={"survived with a working GPU": 2},
    ),
]
