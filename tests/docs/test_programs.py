"""The programs that the manual shows, or quotes from, do what it says."""

import os
import subprocess
import unittest
from pathlib import Path

BUILD = Path(os.environ.get("BUILD_FOLDER", Path(__file__).resolve().parents[2] / "build"))


def lines_from(program: str, ranks: int, on_gpus: bool = False) -> list[str]:
    """Sorted. The job must succeed."""
    command = [f"{BUILD}/bin/mpiexec", "--timeout", "120", "-n", str(ranks)]
    if on_gpus:
        command = [f"{BUILD}/bin/gpusim", "--devices", str(ranks), *command, "--gpu-per-rank"]
    output = subprocess.check_output([*command, f"{BUILD}/tests/bin/manual_{program}"], text=True)
    return sorted(output.splitlines())


class OnTheHost(unittest.TestCase):
    def test_each_rank_draws_another_ticket(self) -> None:
        self.assertCountEqual([line.split()[-1] for line in lines_from("tickets", 4)], ["0", "1", "2", "3"])

    def test_the_survivors_go_on(self) -> None:
        self.assertEqual(lines_from("recovery", 3), [f"rank {rank} is one of 2 survivors" for rank in (0, 2)])

    def test_the_excerpts_pass_their_checks_and_print_the_counters(self) -> None:
        self.assertIn("1 shared collective 1", lines_from("host_excerpts", 2))


class OnSimulatedGpus(unittest.TestCase):
    def test_mpi_passes_gpu_buffers_round_a_ring(self) -> None:
        expected = [f"rank {rank} got {(rank - 1) % 4}, and the sum is 6" for rank in range(4)]
        self.assertEqual(lines_from("ring", 4, on_gpus=True), expected)

    def test_kernels_pass_their_values_on(self) -> None:
        expected = ["rank 0 got 100 to 163", "rank 1 got 0 to 63"]
        self.assertEqual(lines_from("pass_on", 2, on_gpus=True), expected)

    def test_the_excerpts_pass_their_checks(self) -> None:
        expected = ["rank 0 has run them all", "rank 1 has run them all"]
        self.assertEqual(lines_from("gpu_excerpts", 2, on_gpus=True), expected)


if __name__ == "__main__":
    unittest.main()
