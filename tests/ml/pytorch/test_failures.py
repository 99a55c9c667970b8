"""A failure is an exception that names the rank and the cause, in bounded time."""

import contextlib
import datetime
import os
import signal
import threading
import time
import unittest

import torch
import torch.distributed as dist
from ranks import LARGE, ON_GPU, TWO_NODES, UCX, assert_equal, run, with_ranks


def abort(group=None):
    dist.distributed_c10d._abort_process_group(group)


def finish(job):
    """A stream's failure shows at a later call."""
    if ON_GPU:
        torch.cuda.synchronize()
        dist.barrier()


def disagreements(job):
    """Each is a call that rank 1 makes in another way, and what the error shows of both."""

    def ones(*shape, dtype=torch.float32):
        return job.tensor(torch.ones(shape), dtype)

    def reducing(tensor, op=dist.ReduceOp.SUM):
        return lambda: dist.all_reduce(tensor, op)

    return [
        (reducing(ones(1000)), reducing(ones(998)), r"float32\[1000\]", r"float32\[998\]"),
        (reducing(ones(4, dtype=torch.bfloat16)), reducing(ones(4)), "bfloat16", r"float32\["),
        (
            reducing(ones(4, dtype=torch.float16)),
            reducing(ones(4, dtype=torch.bfloat16)),
            " float16",
            "bfloat16",
        ),
        (reducing(ones(8)), reducing(ones(LARGE)), r"\[8\]", rf"\[{LARGE}\]"),
        (reducing(ones(8)), reducing(ones(0)), r"\[8\]", r"\[0\]"),
        (reducing(ones(2, 3)), reducing(ones(3, 2)), r"\[2, 3\]", r"\[3, 2\]"),
        (reducing(ones(4)), reducing(ones(4), dist.ReduceOp.MAX), "SUM", "MAX"),
        (reducing(ones(4)), reducing(ones(1).expand(4)), r"\[4\]", "expanded"),
        (reducing(ones(4)), lambda: dist.broadcast(ones(4), 0), "all_reduce", "broadcast"),
        (lambda: dist.broadcast(ones(4), 0), lambda: dist.broadcast(ones(4), 1), "root 0", "root 1"),
        (lambda: dist.broadcast(ones(4), 0), lambda: dist.broadcast(ones(4).int(), 0), "float32", "int32"),
    ]


class Disagreements(unittest.TestCase):
    # With more ranks, a GPU's kernel may be the first to notice, and has its own words.
    @with_ranks(*([2] if ON_GPU else [2, 3, (4, TWO_NODES)]))
    def test_all_ranks_raise_and_show_both_calls(self, job):
        for usual, odd, usual_text, odd_text in disagreements(job):
            with self.assertRaises(dist.DistBackendError) as caught:
                (odd if job.rank == 1 else usual)()
                finish(job)
            self.assertRegex(str(caught.exception), f"rank 1 called ((?!, but).)*{odd_text}")
            self.assertRegex(str(caught.exception), usual_text)
            if ON_GPU:
                abort()
                job.init()
        dist.all_reduce(tensor := job.tensor([1]))
        assert_equal(tensor, [job.size])

    @with_ranks(3)
    def test_splits_that_do_not_match(self, job):
        expected = [1, 1, 2] if job.rank == 1 else [1, 1, 1]
        with self.assertRaisesRegex(RuntimeError, "rank 2 sends 4 bytes to rank 1, which expects 8"):
            dist.all_to_all_single(torch.zeros(sum(expected)), torch.ones(3), expected, [1, 1, 1])

    @with_ranks(2)
    def test_a_message_of_another_size(self, job):
        for count, text in [
            (3, "has 12 bytes, but the buffer has 16"),
            (5, "has 20 bytes, but the buffer holds only 16"),
        ]:
            if job.rank == 0:
                dist.send(torch.ones(count), 1)
                continue
            with self.assertRaisesRegex(RuntimeError, f"recv from rank 0.*{text}"):
                dist.recv(torch.zeros(4), 0)

    @with_ranks(2)
    def test_a_work_and_its_future_raise(self, job):
        work = dist.all_reduce(torch.ones(2 + job.rank), async_op=True)
        for wait in (work.get_future().wait, work.wait):
            with self.assertRaisesRegex(RuntimeError, "ranks disagree"):
                wait()

    @with_ranks(2)
    def test_a_scalar_goes_with_a_vector_of_one(self, job):
        dist.all_reduce(tensor := job.tensor([1] if job.rank else 1))
        self.assertEqual(tensor.item(), 2)


class Losses(unittest.TestCase):
    @contextlib.contextmanager
    def raising(self, job, text):
        with self.assertRaisesRegex(dist.DistBackendError, text):
            yield
            finish(job)

    @with_ranks(3, (4, UCX), (4, TWO_NODES), lost=[2])
    def test_a_death_is_named_in_all_ranks_and_by_later_calls(self, job):
        tensor = job.tensor(torch.zeros(LARGE))
        dist.all_reduce(tensor)
        if job.rank == 2:
            threading.Timer(0.02, os.kill, [os.getpid(), signal.SIGKILL]).start()
        with self.raising(job, "rank 2 has died"):
            while True:
                dist.all_reduce(tensor)
        with self.raising(job, "rank 2 has died"):
            dist.barrier()

    @with_ranks(4, lost=[3])
    def test_a_subgroup_names_ranks_as_the_default_group_does(self, job):
        pair = dist.new_group([2, 3])
        dist.barrier()
        if job.rank == 3:
            os._exit(1)
        if job.rank == 2:
            with self.raising(job, "recv from rank 3 with tag 0: rank 3 has died"):
                dist.recv(torch.zeros(1), 3, group=pair)

    @with_ranks(3, (3, UCX), init={"timeout_s": 2})
    def test_a_timeout_names_the_rank_that_is_late_and_tells_it(self, job):
        dist.all_reduce(job.tensor([1]))
        if job.rank == 1:
            job.wait_for("timed out 0")
        start = time.monotonic()
        with self.raising(
            job, r"timed out after 2000 ms in .*: rank 1 has (not made this call|queued fewer)"
        ):
            dist.all_reduce(job.tensor([1]))
        self.assertTrue(job.rank == 1 or time.monotonic() - start > 1.5)
        job.tell(f"timed out {job.rank}")

    @unittest.skipIf(torch.__version__ < "2.14", "this PyTorch allows it only for Gloo")
    @with_ranks(3)
    def test_a_monitored_barrier_names_the_ranks_that_are_late(self, job):
        dist.monitored_barrier()
        if job.rank == 0:
            with self.raising(job, "timed out after 200 ms in .*: ranks 1 and 2 have not made this call"):
                dist.monitored_barrier(timeout=datetime.timedelta(milliseconds=200))
            job.tell("timed out")
        job.wait_for("timed out")

    @with_ranks(2, (2, UCX), init={"timeout_s": 2}, lost=[1])
    def test_a_timeout_ends_all_calls_to_a_rank_that_is_stopped(self, job):
        if job.rank == 1:
            job.tell("stopping")
            os.kill(os.getpid(), signal.SIGSTOP)
        job.wait_for("stopping")
        time.sleep(0.1)
        sending = dist.isend(torch.ones(LARGE), 1)
        for wait in (dist.barrier, sending.wait):
            with self.raising(job, "timed out after 2000 ms in barrier: rank 1 does not answer"):
                wait()

    @with_ranks(2, init={"timeout_s": 2})
    def test_a_receive_times_out_only_while_it_is_waited_for(self, job):
        if job.rank == 1:
            return job.wait_for("timed out")
        work = dist.irecv(torch.zeros(1), 1, tag=4)
        time.sleep(2.2)
        self.assertFalse(work.is_completed())
        with self.raising(job, "timed out after 2000 ms in recv from rank 1 with tag 4"):
            work.wait()
        job.tell("timed out")

    @with_ranks(3, init=None)
    def test_the_start_names_a_rank_that_does_not_come(self, job):
        if job.rank != 1:
            with self.assertRaisesRegex(RuntimeError, "timed out after 1000 ms: rank 1 did not come"):
                job.init(timeout_s=1)

    @with_ranks(2, (2, UCX))
    def test_a_rank_that_has_destroyed_its_group_is_not_waited_for(self, job):
        if job.rank == 0:
            dist.send(torch.ones(1), 1)
            return dist.destroy_process_group()
        with self.raising(job, "rank 0 has destroyed the group"):
            dist.recv(received := torch.zeros(1), 0)
            assert_equal(received, [1])
            received = None
            dist.barrier()
        self.assertIsNone(received)


class Ends(unittest.TestCase):
    @with_ranks(4, (4, TWO_NODES), lost=[2])
    def test_the_survivors_abort_their_groups_and_make_a_new_one(self, job):
        pair = dist.new_group([2, 3])
        for group in [None, pair][: 1 + (job.rank >= 2)]:
            dist.all_reduce(job.tensor([1]), group=group)
        finish(job)
        if job.rank == 2:
            job.wait_for("pending")
            os._exit(1)
        if job.rank == 3:
            works = [dist.all_reduce(job.tensor([1]), group=group, async_op=True) for group in (None, pair)]
            job.tell("pending")
            abort(pair)
            abort()
            for work in works:
                self.assertRaisesRegex(RuntimeError, "has aborted the group|rank 2 has died", work.wait)
            job.tell("aborted")
        else:
            job.wait_for("aborted")
            abort()
        job.init(rank=min(job.rank, 2), world_size=3)
        dist.all_reduce(tensor := job.tensor([1]))
        assert_equal(tensor, [3])

    @with_ranks(2, (2, UCX), lost=[1])
    def test_an_abort_frees_a_thread_that_waits_for_a_stopped_rank(self, job):
        if job.rank == 1:
            os.kill(os.getpid(), signal.SIGSTOP)
        works = [dist.isend(torch.ones(LARGE), 1), dist.irecv(torch.ones(1), 1)]
        aborter = threading.Timer(0.1, dist.group.WORLD.abort)
        aborter.start()
        for wait in [dist.barrier, *(work.wait for work in works)]:
            self.assertRaisesRegex(RuntimeError, "this rank has aborted the group", wait)
        aborter.join()

    @with_ranks(2)
    def test_an_aborted_group_leaves_the_others_working(self, job):
        other = dist.new_group([0, 1])
        if job.rank == 0:
            abort(other)
        else:
            self.assertRaisesRegex(RuntimeError, "rank 0 has aborted the group", dist.barrier, other)
        dist.all_reduce(tensor := job.tensor([1]))
        assert_equal(tensor, [2])

    @with_ranks(2, (2, UCX))
    def test_groups_are_made_again_in_one_store_and_leave_nothing_behind(self, job):
        def resources():
            return len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task"))

        counts = []
        for turn in range(12):
            dist.all_reduce(tensor := job.tensor([turn]), async_op=True).get_future().wait()
            assert_equal(tensor, [2 * turn])
            (abort if turn % 3 == 0 else dist.destroy_process_group)()
            time.sleep(0.01 * (turn % 2 == job.rank))
            job.init()
            counts.append(resources())
        for first, last in zip(counts[1], counts[-1]):
            self.assertLessEqual(last, first + 6, counts)

    @with_ranks(2)
    def test_destroying_a_group_finishes_its_collectives_and_drops_its_messages(self, job):
        dist.isend(torch.ones(LARGE), 1 - job.rank, tag=1)
        receiving = dist.irecv(torch.ones(1), 1 - job.rank, tag=2)
        time.sleep(0.05 * job.rank)
        dist.all_reduce(tensor := job.tensor([1]), async_op=True)
        dist.destroy_process_group()
        assert_equal(tensor, [2])
        self.assertRaisesRegex(RuntimeError, "destroyed", receiving.wait)

    def test_a_rank_may_exit_as_soon_as_it_has_done_its_part(self):
        def reduce_and_exit(job):
            dist.reduce(tensor := torch.ones(LARGE), 0)
            return tensor.sum().item() if job.rank == 0 else os._exit(0)

        for _ in range(5):
            self.assertEqual(run(reduce_and_exit, 4, lost=[1, 2, 3]), [4 * LARGE])


class Forks(unittest.TestCase):
    @with_ranks(2, (2, UCX))
    def test_the_workers_of_a_data_loader_do_no_harm(self, job):
        loader = torch.utils.data.DataLoader(
            range(8), batch_size=2, num_workers=2, multiprocessing_context="fork"
        )
        total = torch.zeros(2, dtype=torch.int64)
        for batch in [*loader, *loader]:
            dist.all_reduce(batch, async_op=True).wait()
            total += batch
        assert_equal(total, [48, 64])

    @with_ranks(2, (2, UCX))
    def test_a_child_can_neither_use_nor_end_the_group(self, job):
        child = os.fork()
        if child == 0:
            try:
                dist.barrier()
            except RuntimeError as failure:
                dist.destroy_process_group()
                os._exit(0 if "forked child" in str(failure) else 1)
            os._exit(1)
        self.assertEqual(os.waitpid(child, 0)[1], 0)
        dist.all_reduce(tensor := job.tensor([1]))
        assert_equal(tensor, [2])
