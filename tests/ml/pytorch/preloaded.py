"""PyTorch's own NCCL backend, with Weft's libnccl.so.2 in LD_PRELOAD. It needs TEST_DEVICE."""

import unittest

import torch
from ranks import run
from test_collectives import Moves, dense
from test_training import losses


class Preloaded(unittest.TestCase):
    def test_each_collective_works_even_with_all_ranks_on_one_gpu(self):
        def move(job):
            for is_async in (False, True):
                Moves(job, 50, dense, is_async).all()

        for environment in ({}, {"CUDA_VISIBLE_DEVICES": "0"}):
            run(move, 3, environment, init={"backend": "nccl"})

    def test_ddp_learns_as_it_does_with_gloo(self):
        torch.testing.assert_close(losses("nccl", "ddp", 2), losses("gloo", "ddp", 2), rtol=1e-3, atol=0)
