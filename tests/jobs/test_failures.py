"""Deaths, aborts, recovery, stuck jobs and shortages."""

import itertools
import os
import re
import signal
import time
import unittest

from jobs import HAVE_UCX, IS_SANITIZED, KILLED, TIMED_OUT, WEFT, JobTest, Process, in_each_layout


class Deaths(JobTest):
    @in_each_layout
    def test_the_job_ends_with_one_message_whenever_a_rank_dies(self, **layout):
        for moment in ("before-init", "after-init", "amid", "behind-a-child", "before-finalize"):
            with self.subTest(moment):
                self.assert_one_message(
                    self.run_job(6, "die", moment, **layout), KILLED, r"rank 1\b.*signal 9"
                )

    @in_each_layout
    def test_an_abort_gives_one_message_and_its_code(self, **layout):
        self.assert_one_message(self.run_job(6, "die", "abort", **layout), 7, "rank 1: MPI_Abort.* 7")

    @in_each_layout
    def test_every_other_rank_gets_an_error_that_names_the_dead_one(self, **layout):
        for call in ("barrier", "receive", "any-source", "poll"):
            with self.subTest(call):
                job = self.run_job(11, "hear-of-death", call, **layout)
                self.assertEqual(job.code, KILLED, job)
                self.assertEqual(sum("rank 10" in line for line in job.lines), 10, job)


class Recovery(JobTest):
    @in_each_layout
    def test_survivors_revoke_agree_and_shrink_again_and_again(self, **layout):
        job = self.run_job(7, "shrink-in-rounds", 4, **layout)
        self.assertEqual((job.code, job.lines), (0, ["one of 3"] * 3), job)

    @in_each_layout
    def test_a_revocation_comes_before_the_goodbye_of_its_rank(self, **layout):
        for _ in range(10):
            self.assert_success(self.start(3, "revoke-and-leave", **layout))

    @in_each_layout
    def test_a_revocation_ends_calls_that_need_a_rank_which_has_freed_the_communicator(self, **layout):
        for call in ("send", "window", "intercomm", "group"):
            with self.subTest(call):
                self.assert_success(self.start(3, "revoke-what-is-freed", call, **layout))

    @in_each_layout
    def test_news_still_travels_when_all_ranks_between_have_died(self, **layout):
        job = self.run_job(6, "revoke-between-islands", **layout)
        self.assertEqual((job.code, job.lines), (0, ["one of 2"] * 2), job)

    @in_each_layout
    def test_a_receive_from_any_rank_goes_on_once_the_death_is_acknowledged(self, **layout):
        job = self.run_job(3, "outlive-a-worker", **layout)
        self.assertEqual((job.code, job.lines), (0, ["answer 2"]), job)


class StuckJobs(JobTest):
    def start_stuck(self, how, **options):
        job = self.start(6, "get-stuck", how, **options)
        for _ in range(6):
            job.read_line()
        return job

    def examine(self, pid, until):
        """A wait counts as stuck only after a second."""
        for _ in range(100):
            doctor = Process([WEFT, "doctor", pid]).finish()
            if re.search(until, doctor.output):
                break
            time.sleep(0.3)
        self.assertRegex(doctor.output, until, doctor)
        return doctor.output

    @in_each_layout
    def test_the_doctor_names_a_cycle_and_groups_the_ranks(self, **layout):
        job = self.start_stuck("cycle", **layout)
        report = self.examine(job.popen.pid, "deadlock, in a cycle: rank 0 -> 1 -> 2 -> 0")
        self.assertRegex(report, r"ranks 0\D+2: waiting .*receive from rank 1")
        self.assertRegex(report, r"ranks 3\D+5: waiting .*allreduce")
        self.assertIn("'job_programs', 6 ranks", Process([WEFT, "doctor", "--jobs"]).finish().output)
        self.assertIsNone(job.popen.poll())
        job.kill()

    @in_each_layout
    def test_the_doctor_names_a_straggler_and_takes_the_id_of_any_rank(self, **layout):
        job = self.start_stuck("straggler", **layout)
        self.examine(job.ranks()[5], rf"the straggler is rank 2 \(process {job.ranks()[2]} ")
        job.kill()

    def test_the_doctor_refuses_what_is_no_job(self):
        other = self.keep(Process(["sleep", "60"]))
        self.assert_one_message(Process([WEFT, "doctor", other.popen.pid]), 1, "no rank of yours")
        self.assertNotEqual(Process([WEFT, "doctor", "$(true)"]).finish().code, 0)

    @in_each_layout
    def test_a_time_limit_ends_the_job_with_the_diagnosis(self, **layout):
        causes = {"cycle": "cycle: rank 0 -> 1 -> 2 -> 0", "straggler": "straggler is rank 2"}
        causes["stopped"] = r"rank 2: not answering: stopped(.|\n)*straggler is rank 2"
        jobs = {how: self.start(6, "get-stuck", how, WEFT_TIMEOUT_S="2", **layout) for how in causes}
        for how, job in jobs.items():
            self.assertEqual((job.finish().code, job.errors.count("WEFT_TIMEOUT_S")), (TIMED_OUT, 1), job)
            self.assertRegex(job.errors, causes[how])

    def test_the_launchers_time_limit_shows_the_waits_too(self):
        job = self.run_job(6, "get-stuck", "straggler", flags=["--timeout", 4 if IS_SANITIZED else 2])
        self.assertNotEqual(job.code, 0)
        self.assertRegex(job.errors, r"waiting .*allreduce(.|\n)*rank 2: outside")

    def test_a_rank_that_computes_or_is_stopped_is_not_silent(self):
        layout = {"WEFT_RANKS_PER_NODE": "2"} if HAVE_UCX else {}
        job = self.start_stuck("stopped", WEFT_SILENCE_S="1", **layout)
        time.sleep(3)
        os.kill(job.ranks()[2], signal.SIGCONT)
        self.assert_success(job)


@unittest.skipIf(IS_SANITIZED, "a sanitizer needs memory and descriptors of its own")
class Shortages(JobTest):
    def assert_works_or_gives_remedy(self, resource, amounts, remedy, layout):
        codes = set()
        for spare, moment in itertools.product(amounts, ("before-init", "after-init")):
            with self.subTest(spare=spare, moment=moment):
                job = self.run_job(4, "run-short", resource, spare, moment, **layout)
                codes.add(job.code)
                self.assertIn(job.code, (0, 1), job)
                self.assertTrue(job.code == 0 or remedy in job.errors, job)
        self.assertEqual(codes, {0, 1})

    @in_each_layout
    def test_too_few_descriptors(self, **layout):
        self.assert_works_or_gives_remedy("descriptors", [*range(8), *range(8, 50, 3)], "ulimit -n", layout)

    @in_each_layout
    def test_too_little_memory(self, **layout):
        self.assert_works_or_gives_remedy(
            "memory", [1 << bits for bits in range(19, 29)], "ulimit -v", layout
        )

    @unittest.skipUnless(HAVE_UCX, "one node needs no interface")
    def test_an_interface_that_does_not_exist(self):
        job = self.run_job(4, "show-place", WEFT_RANKS_PER_NODE="2", WEFT_INTERFACE="nowhere0")
        self.assert_one_message(job, 1, "WEFT_INTERFACE='nowhere0'.*ip address")


if __name__ == "__main__":
    unittest.main()
