"""A Fortran program runs on Weft, whichever MPI's mpif.h or module it was built with."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from abis import BUILD, PEERS, WEFT, exports, output_of

SOURCE = Path(__file__).with_name("fortran_test.F90")
FC = os.environ["FC"]
FORTRAN_LIBRARIES = {
    "standard": ["mpifort_abi", "mpi_abi"],
    "mpich": ["mpifort", "mpi"],
    "openmpi": ["mpi_mpifh", "mpi"],
}
HAS_PEERS = all((PEERS / name / "include/mpif.h").exists() for name in ("mpich", "openmpi"))


def parameters(*headers: Path) -> dict[str, str]:
    text = "".join(header.read_text() for header in headers).upper()
    found = re.findall(r"^ +PARAMETER *\((MPI_\w+) *= *([-\d]+)\)", text, re.MULTILINE)
    return {name: str(sum(map(int, re.findall(r"-?\d+", value)))) for name, value in found}


def can_read_module(include: Path) -> bool:
    command = [FC, "-fsyntax-only", f"-I{include}", "-xf95", "-ffree-form", "-"]
    return subprocess.run(command, input=b"use mpi\nend\n", capture_output=True, check=False).returncode == 0


class Fortran(unittest.TestCase):
    def check(self, *command: object) -> None:
        with tempfile.TemporaryDirectory() as folder:
            compiler, *flags = map(str, command)
            output_of(compiler, "-w", "-J", folder, SOURCE, *flags, "-o", f"{folder}/program")
            job = [str(BUILD / "bin/mpiexec"), "-n", "3", "./program"]
            result = subprocess.run(job, cwd=folder, capture_output=True, text=True, timeout=60, check=False)
            self.assertEqual((result.stdout, result.stderr), ("passed on 3 ranks of Weft\n", ""))

    def check_with(self, include: Path, lib: Path, libraries: list[str], *flags: str) -> None:
        link = [
            f"-L{lib}",
            f"-Wl,--no-as-needed,--disable-new-dtags,-z,now,--allow-shlib-undefined,-rpath,{lib}",
        ]
        self.check(
            FC,
            "-fallow-argument-mismatch",
            f"-I{include}",
            *flags,
            *link,
            *(f"-l{each}" for each in libraries),
        )

    def test_mpifort_builds_with_the_header_and_with_the_module(self) -> None:
        self.check(BUILD / "bin/mpifort")
        self.check(BUILD / "bin/mpif90", "-DUSE_MODULE")

    def test_each_abis_own_header_works(self) -> None:
        for name in ("mpich", "openmpi"):
            with self.subTest(name):
                self.check_with(WEFT[name].header.parent, WEFT[name].library.parent, FORTRAN_LIBRARIES[name])

    def test_the_header_suits_the_fixed_form(self) -> None:
        program = "      program p\n      implicit none\n      include 'mpif.h'\n      end\n"
        output_of(
            FC,
            "-fsyntax-only",
            "-Werror=line-truncation",
            f"-I{BUILD}/include",
            "-xf77",
            "-ffixed-form",
            "-",
            stdin=program,
        )

    @unittest.skipUnless(HAS_PEERS, "MPICH and Open MPI are not installed")
    def test_programs_built_for_the_peers_run_unchanged(self) -> None:
        modules = ["mpi_usempif08", "mpi_usempi_ignore_tkr"]
        for name, libraries in (("mpich", []), ("openmpi", modules)):
            for flags in ([], ["-DUSE_MODULE"]):
                with self.subTest(name, flags=flags):
                    prefix = PEERS / name
                    if flags and not can_read_module(prefix / "include"):
                        self.skipTest("the module is from another version of gfortran")
                    self.check_with(
                        prefix / "include", prefix / "lib", libraries + FORTRAN_LIBRARIES[name], *flags
                    )

    @unittest.skipUnless(HAS_PEERS, "MPICH and Open MPI are not installed")
    def test_constants_common_blocks_and_procedures_equal_the_peers(self) -> None:
        for name in ("mpich", "openmpi"):
            with self.subTest(name):
                ours = parameters(WEFT[name].header.with_name("mpif.h"))
                theirs = parameters(*(PEERS / name / "include").glob("mpif*.h"))
                shared = ours.keys() & theirs.keys()
                self.assertGreater(len(shared), 250)
                self.assertEqual({key: ours[key] for key in shared}, {key: theirs[key] for key in shared})

                file_name = f"lib{FORTRAN_LIBRARIES[name][0]}.so"
                exported = exports(WEFT[name].library.with_name(file_name))
                folder = PEERS / name / "lib"
                wanted = {
                    symbol: size
                    for symbol, size in (exports(folder / "libmpi.so") | exports(folder / file_name)).items()
                    if re.fullmatch(r"mpi(_|priv|fcmb)[a-z_\d]*[a-z\d]_", symbol)
                    and not re.search("f08|_f90_$|_(to|from)int", symbol)
                }
                self.assertGreater(len(wanted), 400)
                self.assertEqual(
                    {symbol for symbol, size in wanted.items() if exported.get(symbol) != size}, set()
                )


if __name__ == "__main__":
    unittest.main()
