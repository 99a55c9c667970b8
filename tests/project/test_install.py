"""An installation works wherever it is moved, and outside projects build against it."""

import os
import shlex
import shutil
import unittest
from pathlib import Path

from outside import CMAKE, OutsideTest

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
add_executable(found allreduce.c)
target_link_libraries(found MPI::MPI_C m)
"""


needs_pkg_config = unittest.skipUnless(shutil.which("pkg-config"), "`scripts/setup packaging` installs it")


class Installation(OutsideTest):
    def install(self, name: str = "moved") -> Path:
        self.succeed(CMAKE, "--install", os.environ["BUILD_FOLDER"], "--prefix", self.folder / "first")
        return (self.folder / "first").rename(self.folder / name)

    def native_source(self) -> Path:
        source = self.folder / "native.cpp"
        source.write_text(NATIVE_PROGRAM)
        return source

    def build_project(self, text: str, **variables: str) -> None:
        (self.folder / "CMakeLists.txt").write_text(text)
        self.succeed("env", *map("=".join, variables.items()), CMAKE, "-S", ".", "-B", "build")
        self.succeed(CMAKE, "--build", "build")

    def flags_of(self, prefix: Path, package: str) -> list[str]:
        search = f"{prefix}/lib/pkgconfig"
        return shlex.split(self.succeed("pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=search))

    def assert_the_native_program_runs(self, prefix: Path, program: str) -> None:
        self.assertEqual(self.succeed(prefix / "bin/mpiexec", "-n", "2", program), "2\n2\n")

    def test_a_moved_installation_runs_the_main_job(self) -> None:
        prefix = self.install("moved here")
        self.assert_runs_the_main_job(prefix / "bin/mpicc", prefix / "bin/mpiexec", prefix)

    def test_mpicxx_builds_a_program_that_uses_both_apis(self) -> None:
        prefix = self.install()
        self.succeed(prefix / "bin/mpicxx", "-std=c++20", "-DWITH_MPI", self.native_source(), "-o", "both")
        self.assert_the_native_program_runs(prefix, "./both")

    def test_find_package_finds_the_native_api(self) -> None:
        prefix = self.install()
        self.native_source()
        self.build_project(CMAKE_PROJECT, CMAKE_PREFIX_PATH=str(prefix))
        self.assert_the_native_program_runs(prefix, "build/native")

    def test_findmpi_finds_weft_on_the_path(self) -> None:
        self.build_project(FIND_MPI_PROJECT, PATH=f"{self.install()}/bin:{os.environ['PATH']}")
        # Without mpiexec, which would put Weft in place of any other MPI.
        self.assertRegex(self.succeed("build/found", "64"), "^Library: Weft")

    @needs_pkg_config
    def test_pkg_config_finds_mpi(self) -> None:
        self.succeed("cc", self.source, *self.flags_of(self.install(), "mpi"), "-o", self.program)
        self.assertRegex(self.succeed(self.program, "64"), "^Library: Weft")

    @needs_pkg_config
    def test_pkg_config_finds_the_native_api(self) -> None:
        prefix = self.install()
        self.succeed(
            "c++", "-std=c++20", self.native_source(), *self.flags_of(prefix, "weft"), "-o", "native"
        )
        self.assert_the_native_program_runs(prefix, "./native")


if __name__ == "__main__":
    unittest.main()
