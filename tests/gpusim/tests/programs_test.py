"""Runs the programs of programs/ on the simulator: programs_test.py GPUSIM PROGRAM."""

import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

DEADLOCK = 71
CERTAIN = "deadlock in process .*nothing can write.*"
ILLEGAL = "cudaErrorIllegalAddress"
SMALL_CARD = ("--memory", "8M")


@dataclass(frozen=True)
class Claim:
    text: str
    program: str
    output: str = ""
    report: str = "^$"
    exit_code: int = 0
    options: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)


def hangs(text: str, program: str, report: str, **environment: str) -> Claim:
    return Claim(text, program, report=CERTAIN + report, exit_code=DEADLOCK, environment=environment)


def breaks_capture(text: str, program: str, error: str, report: str) -> Claim:
    return Claim(text, program, f"cudaError{error} cudaErrorStreamCaptureInvalidated", report)


def leaves_capture(text: str, program: str) -> Claim:
    return Claim(text, program, "cudaSuccess cudaSuccess")


HANGS = [
    hangs("a first launch waits", "first-launch", "lazy load of kernel .*set_word.*wait_for_word.* polls 0x"),
    Claim("eager loading does not", "first-launch", environment={"CUDA_MODULE_LOADING": "EAGER"}),
    Claim("nor does a loaded kernel", "later-launch"),
    hangs("a load blocks other threads", "call-during-load", "in cuStreamQuery waits for another thread"),
    hangs("a free waits", "free", r"in cuMemFree\w* waits for stream \d of device 0"),
    hangs("launches may block", "later-launch", "in cuLaunchKernel waits", CUDA_LAUNCH_BLOCKING="1"),
    Claim("streams have queues of their own", "behind-blocked-work"),
    hangs(
        "one queue stalls unrelated streams",
        "behind-blocked-work",
        "set_word.* is behind blocked work of stream",
        CUDA_DEVICE_MAX_CONNECTIONS="1",
    ),
    Claim(
        "a running kernel frees its queue", "later-launch", environment={"CUDA_DEVICE_MAX_CONNECTIONS": "1"}
    ),
    Claim("a stream waits for a value", "value-written"),
    hangs("a value that never comes is named", "value-too-low", "the wait for 2 at 0x"),
    Claim("resident blocks may wait for each other", "resident-grid"),
    hangs("others may not", "oversized-grid", "no room for 1 of its blocks"),
    Claim(
        "a cooperative grid must fit",
        "cooperative",
        "cudaSuccess cudaErrorCooperativeLaunchTooLarge",
        "9 blocks, but the card holds 8",
    ),
    Claim("kernels share a card", "card-with-room"),
    hangs(
        "a full card starves another kernel", "full-card", "set_word.* waits for other kernels to make room"
    ),
    Claim(
        "patience ends a hang that is not certain",
        "poll-for-ever",
        report="made progress for 1 s.*wait_for_word",
        exit_code=DEADLOCK,
        options=["--patience", "1"],
    ),
    Claim("a slow thread is no deadlock", "slow-thread"),
    Claim("nor is a slow peer", "slow-peer"),
    Claim("nor is a loop that gives up", "bounded-spin"),
    Claim("host functions make no calls", "call-in-host-function", "cudaErrorNotPermitted", "may not call"),
    Claim("processes run side by side", "spin-on-each-other", "side by side " * 2),
    Claim("or take turns", "spin-on-each-other", "a slice each round " * 2, options=["--time-slices"]),
]

GRAPHS = [
    Claim("captured work runs at each launch", "replay"),
    Claim("branches run side by side", "branches"),
    Claim("nodes run in their dependencies' order", "graph-by-hand", report="form a cycle"),
    Claim("a launch keeps user objects alive", "user-object"),
    Claim("a graph does not keep memory alive", "replay-after-free", ILLEGAL, "a copy in .*use after free"),
    breaks_capture(
        "a capture forbids allocating", "capture-allocate", "StreamCaptureUnsupported", "this thread"
    ),
    leaves_capture("unless it is relaxed", "relaxed-capture-allocate"),
    breaks_capture("in other threads too", "capture-thread", "StreamCaptureUnsupported", "another thread"),
    leaves_capture("unless they are relaxed", "capture-relaxed-thread"),
    leaves_capture("or it is local", "local-capture-thread"),
    breaks_capture(
        "its stream cannot be waited for", "capture-synchronize", "StreamCaptureUnsupported", "being"
    ),
    breaks_capture("nor its events", "capture-query-event", "CapturedEvent", "recorded in a capture"),
    breaks_capture(
        "it waits for no other event", "capture-outside-event", "StreamCaptureIsolation", "outside"
    ),
    breaks_capture(
        "it excludes the legacy stream", "capture-legacy", "StreamCaptureImplicit", "legacy stream"
    ),
    Claim("a fork must be joined", "capture-unjoined", "cudaSuccess cudaErrorStreamCaptureUnjoined"),
]

MEMORY = [
    Claim(
        "a copy needs a context", "no-context", "cudaErrorDeviceUninitialized", "Async: .*no current context"
    ),
    Claim("a launch needs the stream's", "wrong-stream", "cudaErrorInvalidResourceHandle", "wrong context"),
    Claim("so does an event", "wrong-event", "cudaErrorInvalidResourceHandle", "wrong context"),
    Claim("contexts of one device are apart", "second-context", ILLEGAL, "another context of device 0"),
    Claim("a copy refuses a freed address", "copy-after-free", "cudaErrorInvalidValue", "it was freed"),
    Claim("a free may overtake a copy", "free-before-copy", ILLEGAL, "a copy in stream .*use after free"),
    Claim("a peer's pool is closed", "closed-pool", ILLEGAL, "cuMemPoolSetAccess has not opened it"),
    Claim("until it is opened", "open-pool", "cudaSuccess"),
    Claim("bytes are counted by link", "links"),
    Claim("boxes are copied", "boxes", report="not all in accessible memory"),
    Claim("an upload returns early without SYNC_MEMOPS", "early-upload", options=["--early-uploads"]),
    Claim("memory is free when no living process holds it", "hoarded-mapping", options=SMALL_CARD),
    Claim("a size cannot overflow", "links", "", "takes a number", 2, ["--memory", "17179869185G"]),
    Claim("a copy cannot use a stale mapping", "stale-mapping-copy", ILLEGAL, "exporter has freed it"),
    Claim("nor can a kernel", "stale-mapping-kernel", ILLEGAL, "exporter has freed it"),
    Claim("an event orders two processes", "interprocess-event"),
    Claim("virtual memory is shared by descriptor", "exported-virtual-memory", options=SMALL_CARD),
    Claim("each thread may have a default stream", "per-thread-streams"),
    Claim("devices share a managed variable", "managed-variable"),
]

REORDERING = ["--reorder-rdma-writes"]
RDMA = [
    Claim("a card that orders RDMA writes needs no flush", "rdma-flush-flag", "fresh after no flush"),
    Claim("on others a flag overtakes its data", "rdma-flag", "stale after no flush", options=REORDERING),
    Claim("unless a flush parts them", "rdma-flush-flag", "fresh after a flush", options=REORDERING),
    Claim("later work needs no flush", "rdma-later-work", options=REORDERING),
]


def on_a_switch(text: str, program: str, output: str, report: str = "^$", *options: str) -> Claim:
    machine = ["--devices", "3", "--multicast", "--check-ordering", *options]
    return Claim(text, f"multicast-{program}", output, report, options=machine)


NO_ALIAS_FENCE = ("cudaErrorLaunchFailure", "races with a write .* no fence.proxy.alias")
MULTICAST = [
    Claim("there is no multicast by default", "multicast-support", "0 cudaErrorNotSupported"),
    on_a_switch("the option gives it", "support", "1 cudaSuccess"),
    on_a_switch("each device sums in its own order", "sum", "0 0 1"),
    on_a_switch("a store reaches all devices", "store", "1 1 1"),
    on_a_switch("unless writes get lost", "store", "0 1 0", "^$", "--lose-multicast-writes"),
    on_a_switch("bad bindings are refused", "rules", "", "needs memory that can be shared"),
    replace(
        on_a_switch("binding waits for all devices", "too-early", "", "waits for 1 of", "--patience", "1"),
        exit_code=DEADLOCK,
    ),
    on_a_switch("every device needs memory", "unbound", ILLEGAL, "no memory bound"),
    on_a_switch("a multicast address needs multimem", "plain-store", ILLEGAL, "only multimem"),
    on_a_switch("multimem needs a multicast address", "plain-address", ILLEGAL, "no multicast address"),
    on_a_switch("aliases need a fence", "alias", *NO_ALIAS_FENCE),
    on_a_switch("which comes between them", "fenced-alias", "cudaSuccess"),
    on_a_switch("and not before", "early-fence", *NO_ALIAS_FENCE),
]


def run(claim: Claim) -> subprocess.CompletedProcess[str]:
    gpusim, program = sys.argv[1:]
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("CUDA_", "GPUSIM_"))
    }
    return subprocess.run(
        [gpusim, "--devices", "2", *claim.options, program, claim.program],
        env={**inherited, **claim.environment},
        capture_output=True,
        text=True,
        timeout=100,
        check=False,
    )


def holds(claim: Claim) -> bool:
    result = run(claim)
    is_right = (
        result.returncode == claim.exit_code
        and result.stdout.split() == claim.output.split()
        and re.search(claim.report, result.stderr, re.DOTALL) is not None
    )
    print(f"{'passed' if is_right else 'FAILED'}: {claim.text}")
    if not is_right:
        print(f"{claim}\nexit code {result.returncode}\n{result.stdout}{result.stderr}")
    return is_right


def the_seed_decides_the_delays() -> bool:
    delays = [int(run(Claim("", "delays", options=["--seed", seed])).stdout) for seed in "0112"]
    print(f"microseconds of delay under seeds 0, 1, 1 and 2: {delays}")
    return delays[0] == 0 and 0 < delays[1] == delays[2] != delays[3]


if __name__ == "__main__":
    verdicts = [*map(holds, HANGS + GRAPHS + MEMORY + RDMA + MULTICAST), the_seed_decides_the_delays()]
    sys.exit(0 if all(verdicts) else 1)
