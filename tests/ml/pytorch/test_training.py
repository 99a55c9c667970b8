"""The example learns, as it does with Gloo, and repeats bit for bit."""

import argparse
import contextlib
import inspect
import io
import sys
import unittest
from pathlib import Path
from unittest import mock

import torch
import torch.distributed as dist
from ranks import IS_SIMULATED, ON_GPU, assert_equal, run, with_ranks
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Partial, Replicate, Shard, distribute_tensor

sys.path.append(str(Path(__file__).resolve().parents[3] / "examples"))
from train_transformer import main, train

TEXT = inspect.getsource(argparse).encode()
STEPS = 2 if IS_SIMULATED else 12


def losses(backend, parallel, size):
    def learn(job):
        torch.use_deterministic_algorithms(ON_GPU and not IS_SIMULATED)
        return train(TEXT, parallel, torch.device("cpu") if backend == "gloo" else job.device, STEPS)

    curves = run(learn, size, {"CUBLAS_WORKSPACE_CONFIG": ":4096:8"}, init={"backend": backend})
    assert all(curve == curves[0] for curve in curves), curves
    return curves[0]


class Training(unittest.TestCase):
    def test_the_loss_curve_is_gloos_and_repeats(self):
        for parallel, size in [("ddp", 2), ("ddp", 4), ("fsdp2", 2), ("fsdp2", 4), ("tensor", 2)]:
            with self.subTest(parallel=parallel, size=size):
                curve = losses("weft", parallel, size)
                self.assertLess(curve[-1], curve[0] - STEPS / 12)
                self.assertEqual(losses("weft", parallel, size), curve)
                torch.testing.assert_close(
                    curve, losses("gloo", parallel, size), rtol=1e-3 if ON_GPU else 1e-5, atol=0
                )

    def test_its_help_has_an_example(self):
        with (
            mock.patch("sys.argv", ["train_transformer.py", "--help"]),
            contextlib.redirect_stdout(io.StringIO()) as output,
            self.assertRaises(SystemExit),
        ):
            main()
        self.assertRegex(output.getvalue(), r"examples:\n +torchrun ")

    @with_ranks(4)
    def test_a_tensor_moves_between_the_placements_of_a_mesh(self, job):
        mesh = init_device_mesh(job.device.type, (2, 2))
        whole = job.tensor(torch.arange(35).reshape(5, 7))
        tensor = distribute_tensor(whole, mesh, [Shard(0), Shard(1)])
        for placements in ([Shard(1), Shard(0)], [Replicate(), Shard(1)], [Shard(0), Shard(0)]):
            tensor = tensor.redistribute(mesh, placements)
            assert_equal(tensor.full_tensor(), whole)
        total = tensor.sum(0)
        self.assertEqual(total.placements, (Partial(), Partial()))
        assert_equal(total.redistribute(mesh, [Shard(0), Replicate()]).full_tensor(), whole.sum(0))
        self.assertEqual(dist.get_backend(mesh.get_group(1)), "weft")
