"""An installation works wherever it is moved, and needs nothing from the build tree."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Union

ROOT = Path(__file__).resolve().parents[2]


class Installation(unittest.TestCase):
    def succeed(self, *command: Union[str, Path]) -> str:
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60, check=False
        )
        self.assertEqual(result.returncode, 0, f"{command}\n{result.stdout}{result.stderr}")
        return result.stdout

    def test_a_moved_installation_builds_and_runs_the_example(self) -> None:
        build = os.environ["BUILD_FOLDER"]
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder).resolve()
            self.succeed(os.environ["CMAKE_COMMAND"], "--install", build, "--prefix", scratch / "first")
            prefix = (scratch / "first").rename(scratch / "moved here")
            program = scratch / "allreduce"
            self.succeed(prefix / "bin/mpicc", ROOT / "examples/allreduce.c", "-o", program)

            log = scratch / "loader"
            logged = ["env", "LD_DEBUG=libs", f"LD_DEBUG_OUTPUT={log}"]
            output = self.succeed(prefix / "bin/mpiexec", "-n", "2", *logged, program, "64")
            self.assertRegex(output, "(?s)^Library: Weft.*Ranks: +2\n.*All results are correct")

            loaded = "".join(path.read_text() for path in scratch.glob("loader.*"))
            self.assertIn(f"calling init: {prefix}/", loaded)
            self.assertNotIn(f"{build}/", loaded)


if __name__ == "__main__":
    unittest.main()
