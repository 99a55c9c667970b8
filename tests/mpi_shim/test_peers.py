"""Weft's ABIs agree with the installed MPICH and Open MPI, and binaries built for those run on Weft."""

import os
import re
import sys
import tempfile
import unittest
from pathlib import Path

from abis import BUILD, CC, PEERS, WEFT, Abi, exports, output_of

SKIPPED = 77
THEIRS = {
    "standard": Abi(PEERS / "mpich/include/mpi_abi.h", PEERS / "mpich/lib/libmpi_abi.so.1"),
    "mpich": Abi(PEERS / "mpich/include/mpi.h", PEERS / "mpich/lib/libmpi.so.12"),
    "openmpi": Abi(PEERS / "openmpi/include/mpi.h", PEERS / "openmpi/lib/libmpi.so.40"),
}
IMB = PEERS / "impi/bin/IMB-MPI1"
MPIEXEC = BUILD / "bin/mpiexec"

TYPES = "Aint Count Offset Status Comm Datatype Errhandler File Group Info Message Op Request Session Win"
LAYOUT = [
    *(f"{measure}(MPI_{name})" for name in TYPES.split() for measure in ("sizeof", "_Alignof")),
    *(f"offsetof(MPI_Status, MPI_{field})" for field in ("SOURCE", "TAG", "ERROR")),
]

# An address is shown as its symbol's name, and one with no name only as being an address.
SHOW_VALUES = """
#include <dlfcn.h>
#include <stddef.h>
#include <stdio.h>
static void show(long value) {
  Dl_info place;
  if (dladdr((void*)value, &place)) puts(place.dli_sname ? place.dli_sname : "an address");
  else printf("%ld\\n", value);
}
"""

SUM_OF_RANKS = """
#include <stdio.h>
int main(void) {
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int rank, length;
  MPI_Status status;
  MPI_Init(NULL, NULL);
  MPI_Get_library_version(version, &length);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Allreduce(MPI_IN_PLACE, &rank, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Sendrecv_replace(&rank, 1, MPI_INT, 0, 9, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, &status);
  printf("%.4s %d %d\\n", version, rank, status.MPI_TAG);
  return MPI_Finalize();
}
"""


def constants(abi: Abi) -> set[str]:
    """The names in capitals, be they macros, enumerators or variables."""
    return set(re.findall(r"\bMPI_[A-Z0-9_]+\b", abi.preprocessed("-dD"))) - {
        "MPI_SOURCE",
        "MPI_TAG",
        "MPI_ERROR",
    }


class Peers(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.maxDiff = None

    def compile(self, abi: Abi, source: str, name: str, *flags: str) -> Path:
        """Links as packaged binaries do: with an RPATH, and binding at load."""
        program = self.folder / name
        link = f"-Wl,--disable-new-dtags,-z,now,--allow-shlib-undefined,-rpath,{abi.library.parent}"
        include = ["-D_GNU_SOURCE", f"-I{abi.header.parent}", "-include", str(abi.header)]
        output_of(
            CC, *include, *flags, "-xc", "-", "-xnone", abi.library, link, "-ldl", "-o", program, stdin=source
        )
        return program

    def values(self, abi: Abi, expressions: list[str]) -> dict[str, str]:
        calls = "".join(f"show((long)({expression}));\n" for expression in expressions)
        program = self.compile(abi, f"{SHOW_VALUES}int main(void) {{ {calls} }}", "values", "-w", "-fPIC")
        return dict(zip(expressions, output_of(program).splitlines()))

    def test_constants_handles_and_layouts_are_equal(self) -> None:
        for name, theirs in THEIRS.items():
            with self.subTest(name):
                shared = constants(WEFT[name]) & constants(theirs)
                if name == "openmpi":  # its header turns these into compile errors or leaves them out
                    shared -= {"MPI_LB", "MPI_UB", "MPI_REAL2", "MPI_COMPLEX4", "MPI_INTEGER16"}
                expressions = sorted(
                    shared - {each for each in shared if re.match("MPI_F(08)?_STATUS.*IGN", each)}
                )
                self.assertGreater(len(expressions), 300)
                self.assertEqual(
                    self.values(WEFT[name], expressions + LAYOUT), self.values(theirs, expressions + LAYOUT)
                )

    def test_no_constant_of_the_standard_is_missing(self) -> None:
        standard = constants(THEIRS["standard"]) - {"MPI_H_ABI"}
        for name, theirs in THEIRS.items():
            with self.subTest(name):
                self.assertEqual((standard & constants(theirs)) - constants(WEFT[name]), set())

    def test_signatures_are_compatible(self) -> None:
        for name, theirs in THEIRS.items():
            with self.subTest(name):
                ours = WEFT[name].prototypes()
                declared = set(theirs.prototypes())
                self.assertGreater(len(declared), 800)
                self.assertEqual(declared - ours.keys(), set())
                if name == "openmpi":  # its header lacks a const here
                    declared -= {"MPI_Pready_list", "PMPI_Pready_list"}
                # C refuses to declare a function or a type again in another way.
                again = "".join(f"#undef {function}\n{ours[function]};\n" for function in declared)
                callbacks = re.findall(r"typedef \w+ MPI_(?!T_)\w+\(.*\);", WEFT[name].header.read_text())
                again += "\n".join(callbacks)
                self.compile(theirs, again + "int main(void) { return 0; }", "signatures", "-w")

    def test_exported_objects_have_their_true_sizes(self) -> None:
        for name, theirs in THEIRS.items():
            with self.subTest(name):
                ours = exports(WEFT[name].library)
                named = set(re.findall(r"\w+", theirs.preprocessed("-dD")))
                public = {
                    symbol: size
                    for symbol, size in exports(theirs.library).items()
                    if symbol in named
                    and re.match("MPI_[A-Z][a-z_]|MPI_(F|UNW|WEI)|MPIR_Dup|ompi_|OMPI_C_", symbol)
                }
                self.assertEqual({symbol: ours.get(symbol) for symbol in public}, public)

    def test_open_mpis_fortran_handles_are_equal(self) -> None:
        headers = "".join(path.read_text() for path in (PEERS / "openmpi/include").glob("mpif-*handles.h"))
        numbers = dict(re.findall(r"parameter \((MPI_\w+)=(\d+)\)", headers))
        casts = re.findall(r"#define (\w+) \(\(MPI_(\w+)\)\(void\*\)&", WEFT["openmpi"].header.read_text())
        expected = {
            f"MPI_{kind.replace('Datatype', 'Type')}_c2f({handle})": numbers[handle]
            for handle, kind in casts
            if handle in numbers
        }
        self.assertGreater(len(expected), 100)
        self.assertEqual(self.values(WEFT["openmpi"], list(expected)), expected)

    def test_programs_built_for_each_peer_run_in_one_job(self) -> None:
        command = [str(MPIEXEC)]
        for name, theirs in THEIRS.items():
            command += ["-n", "1", str(self.compile(theirs, SUM_OF_RANKS, name)), ":"]
        self.assertEqual(output_of(*command[:-1]), "Weft 3 9\n" * 3)

    def test_the_environment_of_weft_info_redirects_under_another_launcher(self) -> None:
        program = self.compile(THEIRS["openmpi"], SUM_OF_RANKS, "elsewhere")
        script = 'eval "$("$0" info --env)" && exec "$@"'
        job = (PEERS / "mpich/bin/mpiexec", "-n", "3", program)
        self.assertEqual(output_of("sh", "-c", script, BUILD / "bin/weft", *job), "Weft 3 9\n" * 3)

    def test_a_program_linked_with_mpichs_cxx_library_starts(self) -> None:
        library = str(PEERS / "mpich/lib/libmpicxx.so")
        program = self.compile(THEIRS["mpich"], SUM_OF_RANKS, "cxx", "-Wl,--no-as-needed", library)
        self.assertEqual(output_of(MPIEXEC, "-n", "3", program), "Weft 3 9\n" * 3)

    @unittest.skipUnless(IMB.exists(), "Intel MPI is not installed")
    def test_intels_benchmarks_run_unchanged(self) -> None:
        # Intel MPI reports an older version, so this one shows that Weft was loaded.
        options = ["-msglog", "16:16", "-iter", "5"]
        report = output_of(MPIEXEC, "-n", "2", IMB, "PingPong", "Allreduce", *options)
        self.assertRegex(report, r"MPI Version *: 5\.0")
        for benchmark in ("PingPong", "Allreduce"):
            self.assertRegex(report, rf"(?s)Benchmarking {benchmark} *\n# #processes = 2.*?\n +65536 +5 ")


if __name__ == "__main__":
    if os.environ.get("SANITIZE"):
        print("skipped: the peers' programs lack the sanitizers' runtimes")
        sys.exit(SKIPPED)
    if not all(abi.header.exists() for abi in THEIRS.values()):
        print(f"skipped: MPICH and Open MPI are not in {PEERS}")
        sys.exit(SKIPPED)
    unittest.main()
