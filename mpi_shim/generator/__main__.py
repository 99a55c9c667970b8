"""python -m generator names DIRECTORY, or python -m generator ABI DIRECTORY INCLUDE_DIRECTORY."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from .codecs import codecs_header, objects_source, values_source
from .entries import entries_source
from .fortran_entries import commons_header, fortran_entries_source
from .fortran_headers import module_source, mpif_header
from .functions import read_functions
from .headers import extensions_header, mpi_header
from .names import names_header
from .tables import ABIS, TableError, Tables


def write(path: Path, text: str) -> None:
    """Leaves a file that would not change alone, so that nothing is rebuilt for it."""
    notice = "Generated from Weft's MPI tables. Do not edit."
    is_fortran = path.name in ("mpif.h", "mpi.f90")
    text = f"! {notice}\n\n{text}\n" if is_fortran else f"/* {notice} */\n\n{text}\n"
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def write_abi(tables: Tables, abi: str, sources: Path, include: Path, with_cuda: bool) -> None:
    functions = read_functions(tables, abi)
    write(include / "mpi.h", mpi_header(tables, functions, abi))
    write(include / "mpi-ext.h", extensions_header(tables, functions, abi, with_cuda))
    # The library's own copy does not change with the build's options, so they do not make it compile again.
    write(sources / "generated_extensions.h", extensions_header(tables, functions, abi, with_cuda=False))
    write(sources / "generated_codecs.h", codecs_header(tables, abi))
    write(sources / "values.cpp", values_source(tables, abi))
    write(sources / "objects.cpp", objects_source(tables, abi))
    write(sources / "entries.cpp", entries_source(functions))

    write(include / "mpif.h", mpif_header(tables, abi))
    write(include / "mpi.f90", module_source(tables, functions, abi))
    write(sources / "generated_commons.h", commons_header(abi))
    write(sources / "fortran_entries.cpp", fortran_entries_source(functions, abi))


def main() -> None:
    parser = argparse.ArgumentParser(prog="generator")
    parser.add_argument("what", choices=("names", *ABIS))
    parser.add_argument("directory", type=Path)
    parser.add_argument("include_directory", type=Path, nargs="?")
    parser.add_argument("--cuda", type=int, default=0, help="1 in a build that takes GPU buffers")
    options = parser.parse_args()
    try:
        tables = Tables()
        if options.what == "names":
            write(options.directory / "names.h", names_header(tables))
        else:
            include = options.include_directory or options.directory
            write_abi(tables, options.what, options.directory, include, bool(options.cuda))
    except TableError as error:
        sys.exit(f"mpi_shim/table: {error}")


main()
