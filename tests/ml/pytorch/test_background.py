"""Calls go on while the program does something else."""

import datetime
import os
import threading
import time
import unittest

import torch
import torch.distributed as dist
from ranks import LARGE, ON_GPU, UCX, assert_equal, with_ranks
from torch.distributed.algorithms.ddp_comm_hooks import powerSGD_hook


class OnTheHost(unittest.TestCase):
    @with_ranks(2, (2, UCX))
    def test_calls_end_while_their_caller_makes_none(self, job):
        reduced, sent, received = torch.ones(LARGE), torch.full((LARGE,), 5.0), torch.zeros(LARGE)
        works = [
            dist.all_reduce(reduced, async_op=True),
            dist.isend(sent, 1 - job.rank),
            dist.irecv(received, 1 - job.rank),
        ]
        while reduced[-1] != 2 or received[-1] != 5:
            pass
        for work in works:
            work.wait()
        assert_equal(reduced + received, torch.full((LARGE,), 7))

    @with_ranks(2)
    def test_a_call_returns_before_the_others_make_it(self, job):
        if job.rank == 1:
            job.wait_for("started")
        work = dist.all_reduce(tensor := torch.ones(3), async_op=True)
        doubled = work.get_future().then(lambda future: 2 * future.value()[0])
        if job.rank == 0:
            self.assertFalse(work.is_completed() or doubled.done())
            with self.assertRaisesRegex(RuntimeError, "timed out"):
                work.wait(datetime.timedelta(milliseconds=20))
            job.tell("started")
        assert_equal(doubled.wait(), [4] * 3)
        assert_equal(tensor, [2] * 3)

    @with_ranks(2)
    def test_other_python_threads_run_during_each_kind_of_wait(self, job):
        tensor = torch.ones(1)
        waits = [
            lambda: dist.all_reduce(tensor),
            lambda: dist.all_reduce(tensor, async_op=True).wait(),
            lambda: (dist.send if job.rank else dist.recv)(tensor, 1 - job.rank),
            lambda: dist.new_group([0, 1]),
        ]
        for index, wait in enumerate(waits):
            if job.rank == 0:
                threading.Timer(0.05, job.tell, [f"ran {index}"]).start()
            else:
                job.wait_for(f"ran {index}")
            wait()
        assert_equal(tensor, [4])

    @with_ranks(3)
    def test_many_calls_keep_their_order_however_they_are_waited_for(self, job):
        tensors = [torch.full((1 + 997 * (index % 9),), float(index)) for index in range(300)]
        works = []
        for index, tensor in enumerate(tensors):
            works.append(dist.all_reduce(tensor, async_op=(index + job.rank) % 7 != 0))
            if index % (11 + job.rank) == 0 and works[-1] is not None:
                works[-1].wait()
        for index, (work, tensor) in reversed(list(enumerate(zip(works, tensors)))):
            if work is not None:
                work.wait()
            assert_equal(tensor, torch.full_like(tensor, 3 * index))

    @with_ranks(2)
    def test_a_callback_may_wait_for_a_collective(self, job):
        """PowerSGD's do."""
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64))
        model.register_comm_hook(
            powerSGD_hook.PowerSGDState(None, start_powerSGD_iter=2), powerSGD_hook.powerSGD_hook
        )
        for _ in range(4):
            model.zero_grad()
            model(torch.full((1, 64), 1.0 + job.rank)).sum().backward()
        torch.testing.assert_close(model.module.weight.grad, torch.full((64, 64), 1.5))

    @with_ranks(2)
    def test_a_dropped_work_keeps_its_tensors(self, job):
        if job.rank == 1:
            job.wait_for("dropped")
        dist.all_reduce(kept := torch.ones(LARGE), async_op=True)
        if job.rank == 0:
            del kept
            kept = torch.full((LARGE,), 7.0)
            job.tell("dropped")
        dist.barrier()
        assert_equal(kept, torch.full((LARGE,), [7, 2][job.rank]))

    @with_ranks(3)
    def test_messages_match_by_tag_and_tell_their_sender(self, job):
        if job.rank != 0:
            works = [dist.isend(torch.full((LARGE,), 10.0 * job.rank + tag), 0, tag=tag) for tag in (1, 2)]
            for work in works:
                work.wait()
            return
        for tag in (2, 2, 1, 1):
            sender = dist.recv(tensor := torch.zeros(LARGE), tag=tag)
            assert_equal(tensor[[0, -1]], [10 * sender + tag] * 2)

    @with_ranks(2)
    def test_a_batch_has_a_future(self, job):
        peer, received = 1 - job.rank, torch.zeros(1)
        batch = [dist.P2POp(dist.irecv, received, peer), dist.P2POp(dist.isend, torch.ones(1), peer)]
        self.assertEqual(len(dist.batch_isend_irecv(batch)[0].get_future().wait()), 2)
        assert_equal(received, [1])


@unittest.skipUnless(ON_GPU, "needs TEST_DEVICE")
class OnStreams(unittest.TestCase):
    @with_ranks(2)
    def test_a_dropped_tensor_is_not_reused_while_its_collective_runs(self, job):
        dist.all_reduce(job.tensor([0]))
        job.tensor([0]).fill_(7)  # a kernel's first launch would wait for the collective
        side = torch.cuda.Stream()
        ones = torch.ones(LARGE, device=job.device)
        torch.cuda.synchronize()
        time.sleep(0.5 * job.rank)
        with torch.cuda.stream(side):
            dist.all_reduce(ones, async_op=True).wait()
        del ones
        sevens = torch.full((LARGE,), 7.0, device=job.device)
        torch.cuda.synchronize()
        assert_equal(sevens, torch.full((LARGE,), 7))

    @with_ranks(2)
    def test_a_graph_repeats_its_calls_and_outlives_the_group(self, job):
        dist.all_reduce(tensor := job.tensor([0.5] * 1000))
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            dist.all_reduce(tensor)
            dist.all_reduce(tensor, async_op=True).wait()
        for expected in (4, 16):
            graph.replay()
            assert_equal(tensor, [expected] * 1000)
        dist.destroy_process_group()

    @with_ranks(2, lost=[1])
    def test_the_failure_of_the_last_call_is_raised_when_the_group_ends(self, job):
        dist.all_reduce(tensor := job.tensor([1]))
        torch.cuda.synchronize()
        if job.rank == 1:
            job.wait_for("queued")
            os._exit(1)
        dist.all_reduce(tensor)
        job.tell("queued")
        self.assertRaisesRegex(RuntimeError, "rank 1 has died", dist.destroy_process_group)

    @with_ranks((2, {"TORCH_NCCL_BLOCKING_WAIT": "1"}))
    def test_a_blocking_wait_raises_when_a_barrier_meets_a_collective(self, job):
        dist.all_reduce(tensor := job.tensor([1]))
        dist.barrier()
        with self.assertRaisesRegex(RuntimeError, "ranks disagree: (?=.*barrier)(?=.*all_reduce)"):
            dist.barrier() if job.rank == 0 else dist.all_reduce(tensor)

    @with_ranks(4, init=None)
    def test_no_rank_makes_a_context_on_another_gpu(self, job):
        job.init(device_id=job.device)
        dist.barrier()
        pair = dist.new_group([2, 3])
        if job.rank >= 2:
            dist.all_reduce(job.tensor([1]), group=pair)
        dist.destroy_process_group()
        used = [
            index for index in range(torch.cuda.device_count()) if torch._C._cuda_hasPrimaryContext(index)
        ]
        self.assertEqual(used, [job.device.index])
