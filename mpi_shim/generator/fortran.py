"""How MPI's functions and special addresses look in Fortran."""

from __future__ import annotations

import re
from dataclasses import replace

from .functions import Function, Parameter
from .tables import TABLES, read_entries

# The types of MPI_SIZEOF, by their names in Open MPI's symbols: the declaration, the size, and MPICH's name.
SIZEOF_TYPES = {
    "character": ("character", 1, "ch1"),
    "logical": ("logical", 4, "l4"),
    "int8": ("integer(kind=1)", 1, "i1"),
    "int16": ("integer(kind=2)", 2, "i2"),
    "int32": ("integer(kind=4)", 4, "i4"),
    "int64": ("integer(kind=8)", 8, "i8"),
    "real32": ("real(kind=4)", 4, "r4"),
    "real64": ("real(kind=8)", 8, "r8"),
    "real128": ("real(kind=16)", 16, None),
    "complex32": ("complex(kind=4)", 8, "cx8"),
    "complex64": ("complex(kind=8)", 16, "cx16"),
    "complex128": ("complex(kind=16)", 32, None),
}
MOST_DIMENSIONS = 15

# MPI-1's forms of the attribute calls, whose values are default integers.
_WITH_INTEGER_VALUES = ("MPI_Attr_get", "MPI_Attr_put", "MPI_Keyval_create")


def common_blocks(abi: str) -> dict[str, list[str]]:
    blocks = {}
    for entry in read_entries(TABLES / "common_blocks.txt"):
        abis, rest = entry.split(":")
        name, *members = rest.split()
        if abi in abis.split():
            blocks[name] = members
    return blocks


def sizeof_name(type_name: str, dimensions: int) -> str:
    return f"mpi_sizeof_{type_name}_" + (f"r{dimensions}" if dimensions else "scalar")


def fortran_functions(functions: list[Function]) -> list[Function]:
    """Those of mpif.h and the module mpi."""
    return [
        function
        for function in functions
        if not function.large
        and function.chapter != "conversions"
        and not re.match("MPIX_|MPI_T_", function.name)
    ]


def is_only_in_c(parameter: Parameter, function: Function) -> bool:
    """The program's command line."""
    return parameter.name in ("argc", "argv") and "spawn" not in function.name


def is_narrowed(parameter: Parameter, function: Function) -> bool:
    """An address in one of MPI-1's removed functions, which Fortran gives as a default integer."""
    return function.chapter == "removed" and parameter.kind.name == "aint"


def fortran_parameters(function: Function) -> list[Parameter]:
    """Without the error code. A value that C has as a pointer gets the type of Fortran's integer."""
    parameters = []
    for parameter in function.parameters:
        c_type = parameter.kind.c_type
        if is_narrowed(parameter, function):
            c_type = "int"
        elif parameter.name in ("attribute_val", "extra_state"):
            c_type = "int" if function.name in _WITH_INTEGER_VALUES else "MPI_Aint"
        if not is_only_in_c(parameter, function):
            parameters.append(replace(parameter, kind=replace(parameter.kind, c_type=c_type)))
    return parameters


def has_error_code(function: Function) -> bool:
    return function.result is None and function.name != "MPI_Pcontrol"
