"""The Intel MPI Benchmarks run to their end. This build of them checks no data."""

import re

from launchers import CACHE, Application, hydra

PREFIX = CACHE / "peers/impi"
INTEL_MPI = hydra(PREFIX / "bin/mpiexec", I_MPI_ROOT=str(PREFIX), I_MPI_FABRICS="shm")


def outline(run):
    """The benchmarks' names, the numbers of ranks, and the sizes."""
    return re.findall(r"(?m)^(# Benchmarking \w+|# #processes = \d+| +\d+(?= ))", run.output)


class Benchmarks(Application):
    def check(self, program, ranks, *arguments):
        runs = self.on_both(INTEL_MPI, ranks, PREFIX / "bin" / program, *arguments)
        ours, theirs = map(outline, runs)
        self.assertIn(f"# #processes = {ranks}", ours)
        self.assertEqual(ours, theirs)


class QuickImb(Benchmarks):
    def test_blocking_calls(self):
        self.check("IMB-MPI1", 2, "-iter", "3", "-msglog", "20:22")


class Imb(Benchmarks):
    def test_blocking_calls_on_three_ranks(self):
        self.check("IMB-MPI1", 3, "-npmin", "3", "-iter", "2", "-msglog", "15:16")

    def test_nonblocking_collectives(self):
        self.check("IMB-NBC", 2, "-iter", "3", "-msglog", "18:20")

    def test_one_sided_calls(self):
        self.check("IMB-RMA", 2, "-iter", "3", "-msglog", "18:20")

    def test_patterns_of_messages(self):
        self.check(
            "IMB-P2P", 2, "-iter", "3", "-msglog", "18:20", "PingPong", "Unirandom", "Birandom", "Corandom"
        )
