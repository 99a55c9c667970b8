"""A program starts under each launcher, and the package does no harm where it is not wanted."""

import os
import re
import subprocess
import sys
import unittest
from pathlib import Path
from unittest import mock

import torch
import torch.distributed as dist
from programs import BUILD, ROOT, SUM, TORCHRUN, ProgramTest
from ranks import run
from weft import _launchers, _native, _shim

MPIEXEC = [BUILD / "bin/mpiexec", "-n", "2", sys.executable]


class Launchers(ProgramTest):
    def test_torchrun_starts_the_job_again_after_a_failure(self):
        failing_once = """
            if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
                if dist.get_rank() == 1:
                    os._exit(1)
                dist.barrier()
        """
        output = self.call(
            *TORCHRUN, "--nproc-per-node=2", "--max-restarts=1", self.script(SUM, failing_once)
        )
        self.assertEqual(output.count(" has 3\n"), 4, output)

    def test_mpiexec_runs_the_example(self):
        output = self.call(*MPIEXEC, ROOT / "examples/train_transformer.py", "--steps=3")
        self.assertEqual(len(re.findall(r"^step +\d +loss \d", output, re.MULTILINE)), 3, output)

    def test_mpi_works_beside_it_and_a_group_can_be_made_again(self):
        with_mpi = """
            if os.fork() == 0:
                raise SystemExit  # which runs the exit handlers
            os.wait()
            dist.destroy_process_group()
            from mpi4py import MPI
            assert "Weft" in MPI.Get_library_version() and MPI.COMM_WORLD.allreduce(1) == 2
        """
        output = self.call(*MPIEXEC, self.script(SUM, with_mpi, SUM), MPI4PY_LIBMPI="libmpi.so.12")
        self.assertEqual(output.count(" has 3\n"), 4, output)

    def test_an_exception_in_one_rank_ends_the_job_and_is_named_in_the_other(self):
        raising = """
            assert dist.get_rank() == 0, "a mistake"
            dist.barrier()
        """
        output = self.call(*MPIEXEC, self.script(SUM, raising), succeeds=False)
        self.assertIn("barrier: rank 1 has exited", output)

    def test_slurms_variables_do_without_pmi(self):
        def start(job):
            os.environ.update(SLURM_PROCID=str(job.rank), SLURM_LOCALID=str(job.rank))
            with self.assertRaisesRegex(ValueError, "RANK expected"):
                dist.init_process_group("gloo")
            dist.init_process_group("weft")
            return dist.get_rank(), dist.get_world_size(), os.environ["LOCAL_RANK"]

        step = {
            "SLURM_STEP_NUM_TASKS": "2",
            "SLURM_STEP_NODELIST": "127.0.0.[1-2]",
            "SLURM_JOB_ID": str(os.getpid()),
        }
        self.assertEqual(run(start, 2, step, init=None), [(0, 2, "0"), (1, 2, "1")])

    def test_the_first_host_of_a_slurm_list(self):
        for hosts, first in [("a,b", "a"), ("gpu[03-05,9]-ib,login", "gpu03-ib"), ("r[1,2]n[07]", "r1n07")]:
            with mock.patch.dict(os.environ, SLURM_STEP_NODELIST=hosts):
                self.assertEqual(_launchers.first_host(), first)

    def test_it_may_serve_one_device_beside_another_backend(self):
        def reduce(job):
            dist.all_reduce(tensor := torch.ones(1), group=dist.new_group(backend="weft"))
            return tensor.item()

        for backend in ("gloo", "cpu:weft,cuda:gloo"):
            self.assertEqual(run(reduce, 2, init={"backend": backend}), [2, 2])


class Package(ProgramTest):
    def test_importing_torch_loads_no_library_of_wefts_and_changes_no_default(self):
        program = """
            import torch
            assert "weft" in torch.distributed.Backend.backend_list
            assert "weft" not in torch.distributed.Backend.default_device_backend_map.values()
            print(open("/proc/self/maps").read())
        """
        self.assertNotRegex(
            self.call(sys.executable, self.script(program)), "libweft|weft/nccl|weft/backends"
        )

    def test_a_package_that_is_hidden_does_not_break_the_import(self):
        self.script("raise SystemExit(3)", name="weft.py")
        output = self.call(sys.executable, self.script("import torch; print(torch.ones(2).sum().item())"))
        self.assertRegex(output, r"(?s)weft backend is not available: .*weft\.py hides the package.*2\.0")

    def test_a_compiler_that_is_missing_or_fails_is_named(self):
        for compiler, text in [
            ("no such", "CXX names 'no', which is not found"),
            ("false", "does not compile"),
        ]:
            with (
                mock.patch.dict(os.environ, XDG_CACHE_HOME=str(self.folder), CXX=compiler),
                self.assertRaisesRegex(RuntimeError, text),
            ):
                _shim.find_or_compile()
        self.assertEqual(list(self.folder.rglob("*.so")), [])

    def test_a_cache_that_cannot_be_written_is_named(self):
        with (
            mock.patch.dict(os.environ, XDG_CACHE_HOME=str(self.script(""))),
            self.assertRaisesRegex(RuntimeError, "set XDG_CACHE_HOME"),
        ):
            _shim.find_or_compile()


def nccl_symbols(option, *libraries):
    listed = subprocess.run(["nm", "-D", option, *libraries], capture_output=True, text=True, check=True)
    return set(re.findall(r" (p?nccl\w+)$", listed.stdout, re.MULTILINE))


@unittest.skipUnless(
    torch.version.cuda and _native.NCCL.exists(), "needs CUDA PyTorch, and Weft built with nvcc"
)
class NcclLibrary(ProgramTest):
    def test_it_exports_all_that_pytorch_imports_and_all_that_its_nccl_has(self):
        ours = nccl_symbols("--defined-only", _native.NCCL)
        imported = nccl_symbols("--undefined-only", *Path(torch.__file__).parent.glob("lib/*.so"))
        self.assertIn("ncclAllReduce", imported)
        self.assertEqual(imported - ours, set())
        real = re.search(r"/\S*/libnccl\.so\.2", Path("/proc/self/maps").read_text())[0]
        self.assertEqual(nccl_symbols("--defined-only", real) - ours, set())

    def test_pytorch_loads_with_it_on_request(self):
        library = self.call(sys.executable, "-m", "weft", "nccl-path").strip()
        program = """
            import ctypes, torch
            print(ctypes.CDLL("libnccl.so.2").ncclCommShrink())
        """
        output = self.call(sys.executable, self.script(program), LD_PRELOAD=library, LD_BIND_NOW="1")
        self.assertRegex(output, "ncclCommShrink: Weft does not support.*\n5\n")
