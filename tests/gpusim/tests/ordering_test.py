"""The checks on what kernels share: each faulty program beside its corrected twin.

Usage: ordering_test.py GPUSIM GPUSIM_ORDERING
"""

import subprocess
import sys
import unittest
from collections.abc import Sequence

SIMULATOR, PROGRAM = sys.argv[1:3]
CHECK = "--check-ordering"
SEEDS = (0, 1, 2)

ON_CARD = (
    r"races with a write by kernel \S+ on GPU 0, block \d+, warp \d, which is not ordered .* scope \.gpu"
)
IN_SYSTEM = r"races with a (write|read) .* not ordered before it by a release and an acquire of scope \.sys"
# Which of the two accesses comes first is the scheduler's choice.
EITHER_WAY = r"races with a (write|read) .* not ordered"
NARROW_FLAG = r"races with a (write|read) .* needs both to have scope \.{}"

# The correct program, the faulty one, and the report.
TWINS = [
    ("blocks st.release.gpu ld.acquire.gpu", "blocks st.volatile ld.acquire.gpu", ON_CARD),
    ("blocks fence.gpu+st.volatile ld.volatile+fence.gpu", "blocks st.release.gpu ld.volatile", ON_CARD),
    (
        "blocks st.release.sys ld.acquire.gpu",
        "blocks st.release.cta ld.acquire.gpu",
        NARROW_FLAG.format("gpu"),
    ),
    (
        "blocks st.release.gpu ld.acquire.sys",
        "blocks st.release.gpu ld.acquire.cta",
        NARROW_FLAG.format("gpu"),
    ),
    ("kernels fence.sys+st.volatile ld.acquire.sys", "kernels st.volatile+fence.sys ld.acquire.sys", ON_CARD),
    ("kernels st.release.gpu ld.acquire.gpu", "kernels st ld.acquire.gpu", EITHER_WAY),
    ("gpus st.release.sys ld.acquire.sys", "gpus st.release.gpu ld.acquire.sys", NARROW_FLAG.format("sys")),
    ("gpus fence.sys+st.volatile ld.acquire.sys", "gpus fence.gpu+st.volatile ld.acquire.sys", IN_SYSTEM),
    (
        "gpus fence.sys+atom.sys ld.volatile+fence.sys",
        "gpus fence.sys+atom.sys ld.volatile+fence.gpu",
        IN_SYSTEM,
    ),
    ("gpus st.volatile ld.volatile packets", "gpus st.volatile ld.volatile", IN_SYSTEM),
    (
        "kernels st.release.sys ld.acquire.sys",
        "kernels st.release.sys ld.acquire.sys no-writer-barrier",
        EITHER_WAY,
    ),
    (
        "blocks st.release.sys ld.acquire.sys",
        "blocks st.release.sys ld.acquire.sys no-reader-barrier",
        EITHER_WAY,
    ),
    (
        "gpus st.release.sys ld.acquire.sys overwrite",
        "gpus st.release.sys ld.acquire.sys overwrite-unreleased",
        r"write of 4 bytes .* races with a read by kernel \S+ on GPU 1",
    ),
    (
        "gpus st.release.sys ld.volatile+fence.sys",
        "gpus st.release.sys ld.volatile+fence.sys noncoherent",
        r"ld\.global\.nc.* uses the non-coherent cache",
    ),
    ("forwarded st.release.gpu ld.acquire.sys", "forwarded st.volatile ld.acquire.sys", IN_SYSTEM),
    (
        "processes st.release.sys ld.acquire.sys",
        "processes st.volatile ld.acquire.sys",
        r"of process \d+ on GPU 1",
    ),
    ("processes fence.sys+atom.sys ld.acquire.sys", "processes st.release.sys ld.volatile", IN_SYSTEM),
    ("host st.release.sys ld.acquire.sys", "host st.volatile ld.acquire.sys", IN_SYSTEM),
    ("host-after-end st ld.acquire.sys", "host-after-end st ld.volatile", IN_SYSTEM),
    ("last-block fenced", "last-block unfenced", ON_CARD),
    ("bytes adjacent", "bytes same", r"write of 1 bytes .* " + ON_CARD),
]


def simulate(scenario: str, *options: str) -> "subprocess.CompletedProcess[str]":
    command: Sequence[str] = [SIMULATOR, "--devices", "2", *options, PROGRAM, *scenario.split()]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)


class Checks(unittest.TestCase):
    def expect_output(self, output: str, scenario: str, *options: str) -> None:
        result = simulate(scenario, *options)
        self.assertEqual((result.returncode, result.stdout, result.stderr), (0, f"{output}cudaSuccess\n", ""))

    def expect_report(self, report: str, scenario: str, *options: str) -> None:
        result = simulate(scenario, *options)
        self.assertRegex(result.stdout, "cudaErrorLaunchFailure\n$")
        self.assertRegex(result.stderr, report)

    def test_races_are_reported_and_their_twins_are_not(self) -> None:
        for seed in SEEDS:
            for correct, faulty, report in TWINS:
                with self.subTest(correct, seed=seed):
                    self.expect_output("", correct, CHECK, "--seed", str(seed))
                with self.subTest(faulty, seed=seed):
                    self.expect_report(report, faulty, CHECK, "--seed", str(seed))

    def test_races_are_checked_only_on_request(self) -> None:
        self.expect_output("", "blocks st.volatile ld.volatile")

    def test_the_seed_alone_chooses_the_order_of_blocks_and_warps(self) -> None:
        self.expect_output("".join(f"{warp} " for warp in range(16)), "warps", "--seed", "0")
        orders = [simulate("warps", "--seed", str(seed)).stdout for seed in (1, 1, 2, 3, 4)]
        self.assertEqual(orders[0], orders[1])
        self.assertEqual(len(set(orders)), 4)
        blocks = [[int(warp) // 4 for warp in order.split()[:-1]] for order in orders]
        self.assertTrue(any(order != sorted(order) for order in blocks))

    def test_links_may_lack_atomics(self) -> None:
        self.expect_output("host 0, peer 0, ", "atomics own", "--no-native-atomics")
        for where, name in (("peer", "another GPU"), ("host", "the host")):
            self.expect_output("host 1, peer 1, ", f"atomics {where}")
            self.expect_report(f"atom.* goes to {name}, but", f"atomics {where}", "--no-native-atomics")

    def test_the_bytes_of_kernels_are_counted_by_link(self) -> None:
        self.expect_output("own 400, peer 200, host 0; own 0, peer 0, host 100; ", "traffic")


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
