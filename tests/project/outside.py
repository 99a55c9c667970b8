"""What the tests of installations and packages share: a folder outside the checkout, and the main job."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Union

ROOT = Path(__file__).resolve().parents[2]
CMAKE = os.environ.get("CMAKE_COMMAND", "cmake")
BUILD_LIMIT_S = 3600

Word = Union[str, Path]


def is_elf(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


class OutsideTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="weft-")).resolve()
        self.addCleanup(shutil.rmtree, self.folder)
        self.source = Path(shutil.copy(ROOT / "examples/allreduce.c", self.folder))
        self.program = self.folder / "allreduce"
        self.environment = {**os.environ, "UCX_NET_DEVICES": "lo"}
        for name in ("LD_LIBRARY_PATH", "PYTHONPATH"):
            self.environment.pop(name, None)

    def attempt(
        self, *command: Word, limit_s: int = 120, **variables: str
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self.folder,
            env={**self.environment, **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=limit_s,
            check=False,
        )

    def succeed(self, *command: Word, limit_s: int = 120, **variables: str) -> str:
        result = self.attempt(*command, limit_s=limit_s, **variables)
        self.assertEqual(result.returncode, 0, f"{command}\n{result.stdout}{result.stderr}")
        return result.stdout

    def assert_is_the_main_jobs_output(self, output: str) -> None:
        self.assertRegex(output, "(?s)^Library: Weft.*Ranks: +2\n.*All results are correct")

    def assert_runs_the_main_job(self, mpicc: Word, mpiexec: Word, prefix: Path) -> None:
        """Also, every library of Weft's that the ranks load must lie under the prefix."""
        self.succeed(mpicc, self.source, "-o", self.program)
        logged = ["env", "LD_DEBUG=libs", f"LD_DEBUG_OUTPUT={self.folder}/loader"]
        self.assert_is_the_main_jobs_output(self.succeed(mpiexec, "-n", "2", *logged, self.program, "1M"))

        log = "".join(path.read_text() for path in self.folder.glob("loader.*"))
        loaded = {Path(path).resolve() for path in re.findall("calling init: (.*/lib(?:weft|mpi).*)", log)}
        self.assertIn(prefix / "lib/libweft.so.0", loaded)
        self.assertEqual([path for path in loaded if not path.is_relative_to(prefix)], [])

    def assert_suits_other_machines(self, prefix: Path) -> None:
        """For a package. It follows assert_runs_the_main_job(), whose program it uses."""
        self.assertIn("Apache License", (prefix / "share/doc/weft/LICENSE").read_text())
        sections = self.succeed("readelf", "--dynamic", *filter(is_elf, prefix.rglob("*")), LC_ALL="C")
        entries = ":".join(re.findall(r"Library r(?:un)?path: \[(.*)\]", sections)).split(":")
        self.assertEqual([entry for entry in entries if not entry.startswith("$ORIGIN")], [])

        # The loader gives up at an empty file, as it does where a library is missing.
        hidden = self.folder / "hidden"
        hidden.mkdir()
        for library in ("libhwloc.so.15", "libucp.so.0"):
            (hidden / library).touch()
        bare = ["env", f"LD_LIBRARY_PATH={hidden}"]
        job: list[Word] = [*bare, prefix / "bin/mpiexec", "-n", "2", self.program, "64"]
        self.assert_is_the_main_jobs_output(self.succeed(*job))
        on_two_nodes = self.attempt(*job, WEFT_RANKS_PER_NODE="1")
        self.assertNotEqual(on_two_nodes.returncode, 0)
        self.assertRegex(on_two_nodes.stderr, "this job needs UCX.*install UCX")
        self.assertRegex(self.succeed(*bare, prefix / "bin/weft", "info"), r"\(UCX\): no\n.*\(hwloc\): no\n")
