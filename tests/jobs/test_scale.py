"""Many ranks, and many objects."""

import unittest

from jobs import JobTest, in_each_layout


class Scale(JobTest):
    def test_256_ranks_start_reduce_and_finish(self):
        job = self.run_job(256, "show-place")
        self.assert_success(job)
        self.assertEqual(sum(" of 256:" in line for line in job.lines), 256)

    @in_each_layout
    def test_a_million_communicators_requests_and_datatypes_leave_memory_flat(self, **layout):
        """A leak of one byte for each would show. Over TCP, that many would take too long."""
        job = self.run_job(3, "churn", 100_000, **layout) if layout else self.run_job(2, "churn", 1_000_000)
        self.assert_success(job)
        self.assertLess(max(map(int, job.lines)), 512, job)


if __name__ == "__main__":
    unittest.main()
