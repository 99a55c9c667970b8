"""Runs a packaged program on Weft or on the MPI that it was built for, and checks whose library it loaded."""

import os
import re
import subprocess
import tempfile
import unittest
from dataclasses import dataclass, field
from pathlib import Path

BUILD = Path(os.environ["BUILD_FOLDER"]).resolve()
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft"
PROGRAMS = Path(__file__).resolve().parent / "programs"

LOADED_MPI = re.compile(r"calling init: (.*/libmpi(?:ch|_abi|fort|chfort|_mpifh)?\.so[.\d]*)$", re.MULTILINE)
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Launcher:
    command: list
    environment: dict = field(default_factory=dict)


WEFT = Launcher([BUILD / "bin/mpiexec"])


def hydra(program, **environment):
    local = ["-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"]
    return Launcher([program, *local], {"UCX_TLS": "self,sm", **environment})


def open_mpi(program, shared_memory):
    options = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
    return Launcher([program, *options, "--mca", "pml", "ob1", "--mca", "btl", f"self,{shared_memory}"])


@dataclass(frozen=True)
class Run:
    output: str  # standard output, then standard error
    folder: Path


class Application(unittest.TestCase):
    maxDiff = None

    def new_folder(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return Path(folder.name)

    def launch(self, launcher, ranks, *command, files=None, environment=None):
        """Runs in a new folder, which holds `files`."""
        folder = self.new_folder()
        for name, text in (files or {}).items():
            (folder / name).write_text(text)
        logging = ["env", "LD_DEBUG=libs", f"LD_DEBUG_OUTPUT={folder}/loader"]
        result = subprocess.run(
            ["timeout", "600", *launcher.command, "-n", str(ranks), *logging, *command],
            cwd=folder,
            env={**os.environ, **ONE_THREAD, **launcher.environment, **(environment or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        output = result.stdout + result.stderr
        self.assertEqual(result.returncode, 0, output[-4000:])
        self.check_libraries(folder, ranks, launcher is WEFT)
        return Run(output, folder)

    def check_libraries(self, folder, ranks, is_weft):
        """The loader has written a log for each process."""
        logs = [LOADED_MPI.findall(log.read_text(errors="replace")) for log in folder.glob("loader.*")]
        libraries = [Path(path).resolve() for log in logs for path in log]
        self.assertEqual([path for path in libraries if path.is_relative_to(BUILD) != is_weft], [])
        self.assertGreaterEqual(len([log for log in logs if log]), ranks)

    def on_both(self, own, ranks, *command, **options):
        """The runs on Weft and on the program's own MPI."""
        return [self.launch(launcher, ranks, *command, **options) for launcher in (WEFT, own)]

    def assert_close(self, ours, theirs, tolerance):
        """Libraries add in different orders."""
        self.assertEqual(len(ours), len(theirs))
        self.assertGreater(len(ours), 0)
        for mine, expected in zip(ours, theirs):
            self.assertAlmostEqual(mine, expected, delta=tolerance * max(1, abs(expected)))
