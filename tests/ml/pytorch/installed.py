"""What needs a second build of Weft, or other MPI libraries. scripts/test-pytorch --quick omits it."""

import os
import sys
import sysconfig
from pathlib import Path

from programs import ROOT, SUM, ProgramTest

PEERS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft/peers"


class Installing(ProgramTest):
    def test_a_wheel_from_a_git_url_runs_outside_the_checkout(self):
        """It builds what has been committed."""
        self.call(sys.executable, "-m", "venv", "environment")
        python = self.folder / "environment/bin/python"
        alone = {"PYTHONPATH": "", "limit_s": 1800}
        options = ["--no-cache-dir", "--config-settings=cmake.define.WEFT_KEEP_DEPENDENCY_PATHS=ON"]
        self.call(python, "-m", "pip", "wheel", *options, f"git+{ROOT.as_uri()}", **alone)
        self.call(python, "-m", "pip", "install", "--no-index", *self.folder.glob("weft-*.whl"), **alone)
        (packages,) = self.folder.glob("environment/lib/python*/site-packages")
        self.assertEqual(
            list(packages.parent.rglob("libnccl*")), [packages / "weft/lib/weft/nccl/libnccl.so.2"]
        )
        (packages / "pytorch.pth").write_text(sysconfig.get_path("purelib"))

        job = [python, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2", self.script(SUM)]
        output = self.call(*job, XDG_CACHE_HOME=str(self.folder), **alone)
        self.assert_two_have_summed(output)
        self.assertEqual(output.count("weft: compiling"), 1, output)
        output = self.call(*job, XDG_CACHE_HOME=str(self.folder), CXX="false", WEFT_TRANSPORT="ucx", **alone)
        self.assert_two_have_summed(output)


class OtherLaunchers(ProgramTest):
    def test_hydra(self):
        hydra = [
            PEERS / "mpich/bin/mpiexec",
            "-launcher",
            "fork",
            "-hosts",
            "127.0.0.1",
            "-localhost",
            "127.0.0.1",
        ]
        self.assert_two_have_summed(self.call(*hydra, "-n", "2", sys.executable, self.script(SUM)))

    def test_open_mpi(self):
        launcher = [PEERS / "openmpi/bin/mpiexec", "--allow-run-as-root", "--oversubscribe"]
        self.assert_two_have_summed(self.call(*launcher, "-n", "2", sys.executable, self.script(SUM)))
