"""For scripts/test-packages: a wheel, built from the git URL, serves C programs and mpi4py."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

from outside import BUILD_LIMIT_S, CMAKE, ROOT, OutsideTest
from test_install import CMAKE_PROJECT, FIND_MPI_PROJECT, NATIVE_PROGRAM

SUM = """
from mpi4py import MPI
total = MPI.COMM_WORLD.allreduce(MPI.COMM_WORLD.rank + 1)
if MPI.COMM_WORLD.rank == 0:
    print(total, MPI.Get_library_version())
"""
SPAWN = """
import sys
from mpi4py import MPI
parent = MPI.Comm.Get_parent()
if parent == MPI.COMM_NULL:
    children = MPI.COMM_SELF.Spawn(sys.executable, [__file__], 2)
    print(children.gather(None, root=MPI.ROOT))
    children.Disconnect()
else:
    parent.gather(parent.rank, root=0)
    parent.Disconnect()
"""


class Wheel(OutsideTest):
    wheel: Path
    programs: Path

    @classmethod
    def setUpClass(cls) -> None:
        """WHEEL names one that has been built already."""
        home = Path(tempfile.mkdtemp(prefix="weft-wheel-")).resolve()
        cls.addClassCleanup(shutil.rmtree, home)
        subprocess.run([sys.executable, "-m", "venv", home / "venv"], check=True)
        cls.programs = home / "venv/bin"
        pip = [str(cls.programs / "pip"), "--quiet", "--disable-pip-version-check"]
        if "WHEEL" in os.environ:
            shutil.copy(os.environ["WHEEL"], home)
        else:
            build = [*pip, "wheel", "--no-cache-dir", f"git+{ROOT.as_uri()}"]
            subprocess.run(build, cwd=home, check=True, timeout=BUILD_LIMIT_S)
        (cls.wheel,) = home.glob("weft-*.whl")
        subprocess.run([*pip, "install", "--only-binary=:all:", str(cls.wheel), "mpi4py==4.1.2"], check=True)

    def setUp(self) -> None:
        super().setUp()
        self.environment["PATH"] = f"{self.programs}:{os.environ['PATH']}"
        self.prefix = Path(self.ask("prefix"))

    def ask(self, question: str) -> str:
        return self.succeed("python", "-m", "weft", question).strip()

    def script(self, text: str) -> Path:
        path = self.folder / "script.py"
        path.write_text(text)
        return path

    def test_the_main_job_runs_with_the_commands_on_the_path(self) -> None:
        self.assert_runs_the_main_job("mpicc", "mpiexec", self.prefix)
        self.assert_suits_other_machines(self.prefix)
        self.assertRegex(self.succeed("weft", "info"), "^Weft ")

    def test_each_program_of_an_installation_is_a_command(self) -> None:
        for name in ("mpicc", "mpicxx", "mpic++", "mpifort", "mpif77", "mpif90"):
            self.assertIn(f"-I{self.prefix}/include", self.succeed(self.programs / name, "-show"))
        self.assertIn("Weft", self.succeed(self.programs / "mpirun", "--version"))

    def test_ranks_do_not_inherit_the_signals_that_python_ignores(self) -> None:
        ignored = int(
            self.succeed("mpiexec", "-n", "1", "grep", "SigIgn", "/proc/self/status").split()[1], 16
        )
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            self.assertFalse(ignored >> (number - 1) & 1, number)

    def test_pypis_mpi4py_runs_on_it(self) -> None:
        self.assertRegex(self.succeed("mpiexec", "-n", "3", "python", self.script(SUM)), "(?s)^6 .*Weft")

    def test_mpi4py_runs_without_mpiexec_and_spawns(self) -> None:
        library = self.ask("mpi-path")
        self.assertRegex(self.succeed("python", self.script(SUM), MPI4PY_LIBMPI=library), "(?s)^1 .*Weft")
        self.assertEqual(self.succeed("python", self.script(SPAWN), MPI4PY_LIBMPI=library), "[0, 1]\n")

    def test_cmake_projects_build_against_it(self) -> None:
        (self.folder / "native.cpp").write_text(NATIVE_PROGRAM)
        for name, project in (("mpi", FIND_MPI_PROJECT), ("native", CMAKE_PROJECT)):
            (self.folder / "CMakeLists.txt").write_text(project)
            self.succeed(CMAKE, "-S", ".", "-B", name, f"-DCMAKE_PREFIX_PATH={self.prefix}")
            self.succeed(CMAKE, "--build", name)
        self.assertRegex(self.succeed("mpi/found", "64"), "^Library: Weft")
        self.assertEqual(self.succeed("mpiexec", "-n", "2", "native/native"), "2\n2\n")

    def test_it_names_its_licence_and_holds_no_binary_twice(self) -> None:
        with zipfile.ZipFile(self.wheel) as archive:
            (metadata,) = (name for name in archive.namelist() if name.endswith("/METADATA"))
            self.assertIn(b"License-Expression: Apache-2.0", archive.read(metadata))
            sums = [each.CRC for each in archive.infolist() if archive.read(each).startswith(b"\x7fELF")]
        self.assertEqual(len(sums), len(set(sums)))


if __name__ == "__main__":
    unittest.main()
