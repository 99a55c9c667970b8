"""An installation works wherever it is moved, and needs nothing from the build tree."""

import os
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Union

ROOT = Path(__file__).resolve().parents[2]

# MPI and the native API share one runtime, and either may end first.
NATIVE_PROGRAM = """
#include <mpi.h>
#include <weft/weft.h>
#include <cstdio>
int main() {
#ifdef WITH_MPI
  MPI_Init(nullptr, nullptr);
#endif
  weft::Runtime runtime;
#ifdef WITH_MPI
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
#endif
  std::printf("%d\\n", runtime.world().split(0).size());
}
"""
CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(user CXX)
find_package(weft 0.1 REQUIRED)
add_executable(native native.cpp)
target_link_libraries(native weft::weft)
"""
FIND_MPI_PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(user C)
find_package(MPI 5.0 REQUIRED)
add_executable(found ${SOURCE})
target_link_libraries(found MPI::MPI_C m)
"""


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

    def test_findmpi_and_pkg_config_find_weft(self) -> None:
        cmake = os.environ["CMAKE_COMMAND"]
        source = ROOT / "examples/allreduce.c"
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder).resolve()
            prefix = scratch / "prefix"
            self.succeed(cmake, "--install", os.environ["BUILD_FOLDER"], "--prefix", prefix)
            (scratch / "CMakeLists.txt").write_text(FIND_MPI_PROJECT)
            on_path = ["env", f"PATH={prefix}/bin:{os.environ['PATH']}"]
            self.succeed(*on_path, cmake, "-S", scratch, "-B", scratch / "build", f"-DSOURCE={source}")
            self.succeed(cmake, "--build", scratch / "build")
            programs = [scratch / "build/found"]
            if shutil.which("pkg-config"):
                flags = self.succeed("pkg-config", "--cflags", "--libs", prefix / "lib/pkgconfig/mpi.pc")
                programs.append(scratch / "plain")
                self.succeed("cc", source, *shlex.split(flags), "-o", programs[-1])
            for program in programs:
                self.assertRegex(self.succeed(program, "64"), "^Library: Weft")

    def test_each_way_to_find_the_native_api_builds_a_program(self) -> None:
        cmake = os.environ["CMAKE_COMMAND"]
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder).resolve()
            self.succeed(cmake, "--install", os.environ["BUILD_FOLDER"], "--prefix", scratch / "first")
            prefix = (scratch / "first").rename(scratch / "moved")
            source = scratch / "native.cpp"
            source.write_text(NATIVE_PROGRAM)
            (scratch / "CMakeLists.txt").write_text(CMAKE_PROJECT)

            programs = [scratch / "wrapped", scratch / "build/native"]
            self.succeed(prefix / "bin/mpicxx", "-std=c++20", "-DWITH_MPI", source, "-o", programs[0])
            self.succeed(cmake, "-S", scratch, "-B", scratch / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
            self.succeed(cmake, "--build", scratch / "build")
            if shutil.which("pkg-config"):
                flags = self.succeed("pkg-config", "--cflags", "--libs", prefix / "lib/pkgconfig/weft.pc")
                programs.append(scratch / "plain")
                self.succeed("c++", "-std=c++20", source, *shlex.split(flags), "-o", programs[-1])
            for program in programs:
                self.assertEqual(self.succeed(prefix / "bin/mpiexec", "-n", "2", program), "2\n2\n")


if __name__ == "__main__":
    unittest.main()
