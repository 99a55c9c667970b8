"""Ranks whose collective calls differ."""

import itertools
import unittest

from jobs import JobTest, in_each_layout

# The call of rank 1, that of the others, and what the message says of each.
PAIRS = [
    ("max", "sum", r"allreduce \(max\)", r"allreduce \(sum\)"),
    ("float-sum", "sum", r"\d float", r"\d int32"),
    ("longer-sum", "sum", r"of \d*5 ", r"of \d*4 "),
    ("longer-bcast", "bcast", r"of \d*20 bytes", r"of \d*16 bytes"),
    ("bcast-from-1", "bcast", "root 1", "root 0"),
    ("reduce-to-1", "reduce", "root 1", "root 0"),
    ("barrier", "sum", "barrier", "allreduce"),
    ("bcast", "gather", "broadcast", "gather"),
    ("alltoall", "reduce", "alltoall", "reduce"),
    ("ibarrier", "barrier", "non-blocking barrier", "called barrier"),
    ("split", "barrier", "split", "barrier"),
]


class Disagreement(JobTest):
    def assert_shows_both_calls(self, cases, **settings):
        for (odd, usual, *patterns), ranks, count, earlier in cases:
            with self.subTest(odd=odd, usual=usual, ranks=ranks, count=count, earlier=earlier):
                job = self.run_job(ranks, "disagree", odd, usual, count, earlier, **settings)
                self.assert_one_message(job, 1, "ranks disagree")
                for pattern in patterns:
                    self.assertRegex(job.errors, pattern)

    @in_each_layout
    def test_the_error_shows_both_calls(self, **layout):
        shapes = [(2, 4, 0), (5, 4, 41), (4, 100004, 3)]
        self.assert_shows_both_calls([(pair, *shape) for pair in PAIRS for shape in shapes], **layout)

    @in_each_layout
    def test_the_strict_check_does_too(self, **layout):
        self.assert_shows_both_calls(
            itertools.product(PAIRS, [3], [4], [2]), WEFT_COLL_CHECK="strict", **layout
        )

    @in_each_layout
    def test_all_ranks_get_the_error_and_other_communicators_go_on(self, **layout):
        job = self.run_job(5, "survive-disagreement", **layout)
        self.assert_success(job)
        self.assertEqual(sum("(max)" in line and "(sum)" in line for line in job.lines), 5, job)

    def test_one_that_no_call_meets_fails_the_finalization(self):
        self.assert_one_message(self.start(2, "disagree-unseen"), 1, "MPI_Finalize: ranks disagree")

    @in_each_layout
    def test_legal_differences_pass(self, **layout):
        for check in ("on", "strict", "off"):
            with self.subTest(check):
                self.assert_success(self.run_job(5, "differ-legally", WEFT_COLL_CHECK=check, **layout))


if __name__ == "__main__":
    unittest.main()
