"""Runs programs as a user would, in a folder of their own."""

import os
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("BUILD_FOLDER", ROOT / "build"))
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
# It imports nothing of Weft's, and ends without destroying its group.
SUM = """
    import os, torch, torch.distributed as dist
    dist.init_process_group("weft")
    total = torch.tensor([dist.get_rank() + 1])
    dist.all_reduce(total, async_op=True).wait()
    line = f"local rank {os.environ['LOCAL_RANK']} of {dist.get_world_size()} has {total.item()}\\n"
    os.write(1, line.encode())
"""


class ProgramTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def script(self, *texts, name="program.py"):
        (self.folder / name).write_text("".join(map(textwrap.dedent, texts)))
        return self.folder / name

    def call(self, *command, succeeds=True, limit_s=180, **environment):
        """Gives its output."""
        result = subprocess.run(
            ["timeout", str(limit_s), *command],
            cwd=self.folder,
            env={**os.environ, **environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        self.assertNotEqual(result.returncode, 124, result.stdout)
        self.assertEqual(result.returncode == 0, succeeds, result.stdout)
        return result.stdout

    def assert_two_have_summed(self, output):
        for rank in range(2):
            self.assertIn(f"local rank {rank} of 2 has 3\n", output)
