"""Each ABI's library exports what its header declares, and nothing but MPI's names."""

import os
import re
import unittest

from abis import BUILD, CC, WEFT, exports, output_of

MPI_NAME = re.compile(r"P?MPIX?_|MPII_|MPIR_Dup_fn$|ompi_|OMPI_C_")


class Exports(unittest.TestCase):
    def test_every_declared_function_and_object_is_exported(self) -> None:
        for name, abi in WEFT.items():
            with self.subTest(name):
                objects = re.findall(r"^extern .* (\w+);", abi.preprocessed(), re.MULTILINE)
                declared = {*abi.prototypes(), *objects, "MPIX_Query_cuda_support"}
                self.assertLessEqual({"MPI_Send", "PMPI_Send_c", "MPI_Group_range_incl"}, declared)
                self.assertEqual(declared - exports(abi.library).keys(), set())

    def test_the_abi_libraries_export_only_mpi_names(self) -> None:
        for name, abi in WEFT.items():
            with self.subTest(name):
                self.assertEqual(
                    [symbol for symbol in exports(abi.library) if not MPI_NAME.match(symbol)], []
                )

    @unittest.skipIf(os.environ.get("SANITIZE"), "a sanitizer's build has no Fortran")
    def test_the_fortran_libraries_export_only_fortran_names(self) -> None:
        for library in (
            "libmpifort_abi.so.1",
            "weft/mpich/libmpifort.so.12",
            "weft/openmpi/libmpi_mpifh.so.40",
        ):
            with self.subTest(library):
                names = exports(BUILD / "lib" / library)
                self.assertLessEqual({"mpi_send_", "pmpi_send_", "mpi_file_open_"}, names.keys())
                self.assertEqual([name for name in names if not re.match("(?i)(p|__)?mpi", name)], [])

    def test_the_libraries_below_export_none(self) -> None:
        for library in ("libweft.so", "libweft_mpi.so"):
            with self.subTest(library):
                self.assertEqual(list(filter(MPI_NAME.match, exports(BUILD / "lib" / library))), [])

    def test_debians_name_for_mpich_is_the_same_file(self) -> None:
        library = WEFT["mpich"].library
        self.assertTrue(library.with_name("libmpich.so.12").samefile(library))

    def test_the_installed_headers_suit_old_and_strict_compilers(self) -> None:
        for standard in ("c89", "c99", "c11"):
            with self.subTest(standard):
                flags = [
                    f"-std={standard}",
                    "-pedantic",
                    "-Wall",
                    "-Wextra",
                    "-Wstrict-prototypes",
                    "-Werror",
                ]
                output_of(CC, *flags, "-fsyntax-only", f"-I{BUILD}/include", BUILD / "include/mpi-ext.h")


if __name__ == "__main__":
    unittest.main()
