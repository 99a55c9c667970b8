"""Writes an ABI's mpif.h, and the source of the module mpi."""

from __future__ import annotations

import re

from .fortran import (
    SIZEOF_TYPES,
    common_blocks,
    fortran_functions,
    fortran_parameters,
    has_error_code,
    sizeof_name,
)
from .functions import Function, Parameter
from .headers import exported_object
from .tables import Constant, Tables

_KINDS = {"MPI_Aint": "MPI_ADDRESS_KIND", "MPI_Offset": "MPI_OFFSET_KIND", "MPI_Count": "MPI_COUNT_KIND"}
_SENTINELS = {
    "MPI_BOTTOM": "integer {}",
    "MPI_IN_PLACE": "integer {}",
    "MPI_STATUS_IGNORE": "integer {}(MPI_STATUS_SIZE)",
    "MPI_STATUSES_IGNORE": "integer {}(MPI_STATUS_SIZE, 1)",
    "MPI_ARGV_NULL": "character {}(1)",
    "MPI_ARGVS_NULL": "character {}(1, 1)",
}
_FUNCTIONS = {
    "MPI_WTIME": "double precision",
    "MPI_WTICK": "double precision",
    "MPI_AINT_ADD": "integer(kind=MPI_ADDRESS_KIND)",
    "MPI_AINT_DIFF": "integer(kind=MPI_ADDRESS_KIND)",
}
_SIZEOF_DIMENSIONS = 7


def _signed(text: str) -> int:
    value = int(text, 0)
    return value - (1 << 32) if value >= 1 << 31 else value


def _number(constant: Constant, abi: str, tables: Tables) -> int:
    value = constant.values[abi]
    if exported := exported_object(value):
        return int(exported[1])
    if constant.name.startswith("MPI_MAX_") and constant.c_type == "int":
        return int(value) - 1  # Fortran's strings have no terminator
    is_key = constant.name in tables.kinds["keyval"].symbols and constant.name != "MPI_KEYVAL_INVALID"
    return _signed(value) + (1 if is_key and abi == "mpich" else 0)


def _integers(tables: Tables, abi: str) -> dict[str, int]:
    numbers = {"MPI_INTEGER_KIND": 4, **dict.fromkeys(_KINDS.values(), 8)}
    for constant in tables.all_constants():
        value = constant.values.get(abi)
        if (
            value is None
            or constant.c_type.endswith("*")
            or re.match("MPI_T_|MPI_DISPLACEMENT", constant.name)
        ):
            continue
        numbers[constant.name] = numbers[value] if value in numbers else _number(constant, abi, tables)
    numbers["MPI_STATUS_SIZE"] = numbers["MPI_F_STATUS_SIZE"]
    for field in ("SOURCE", "TAG", "ERROR"):
        numbers[f"MPI_{field}"] = numbers[f"MPI_F_{field}"] + 1
    return {name: number for name, number in numbers.items() if not name.startswith("MPI_F_")}


def _declarations(tables: Tables, abi: str) -> list[str]:
    by_name = {constant.name: constant for constant in tables.constants}
    parameters = [("integer", name, str(number)) for name, number in _integers(tables, abi).items()]
    parameters += [
        ("integer(kind=MPI_OFFSET_KIND)", name, by_name[name].values[abi])
        for name in ["MPI_DISPLACEMENT_CURRENT"]
    ]
    parameters += [
        ("logical", name, ".false.") for name in ("MPI_SUBARRAYS_SUPPORTED", "MPI_ASYNC_PROTECTS_NONBLOCKING")
    ]
    lines = []
    for declared, name, value in parameters:
        lines += [f"{declared} {name}", f"parameter ({name}={value})"]
    for block, members in common_blocks(abi).items():
        for member in members:
            lines += [_SENTINELS.get(member, "integer {}(1)").format(member), f"common /{block}/ {member}"]
        lines.append(f"save /{block}/")
    lines += [f"external {name}" for name in by_name if re.search("_FN(_NULL)?$", name)]
    for name, declared in _FUNCTIONS.items():
        lines += [f"external {name}, P{name}", f"{declared} {name}", f"{declared} P{name}"]
    return lines


def mpif_header(tables: Tables, abi: str) -> str:
    """It suits both the fixed and the free form."""
    return "\n".join(" " * 6 + line for line in _declarations(tables, abi))


def _dummy(parameter: Parameter) -> list[str]:
    kind, name = parameter.kind, parameter.name
    if kind.form == "callback":
        return [f"external {name}"]
    if kind.c_type.startswith("char**"):
        return [f"character(len=*) :: {name}(*)"]
    if kind.c_type.startswith("void"):
        directives = [f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}", f"!DIR$ IGNORE_TKR {name}"]
        return [f"type(*) :: {name}(*)", *directives]
    if kind.form == "string":
        return [f"character(len=*) :: {name}"]
    shape = (
        ["MPI_STATUS_SIZE"] if kind.c_type == "MPI_Status" else ["3", "*"] if kind.name == "ranges" else []
    )
    shape += ["*"] if parameter.length else []
    declared = "logical" if kind.name in ("flag", "plain_flag") else "integer"
    if kind.c_type in _KINDS:
        declared = f"integer(kind={_KINDS[kind.c_type]})"
    return [f"{declared} :: {name}" + (f"({', '.join(shape)})" if shape else "")]


def _subroutine(name: str, dummies: list[str], declarations: list[str]) -> list[str]:
    listed = ", &\n        ".join(dummies)
    body = ["import", *declarations]
    return [f"    subroutine {name}({listed})", *(f"      {line}" for line in body), "    end subroutine"]


def _interface(function: Function) -> list[str]:
    parameters = fortran_parameters(function)
    dummies = [parameter.name for parameter in parameters]
    declarations = [line for parameter in parameters for line in _dummy(parameter)]
    if has_error_code(function):
        dummies.append("ierror")
        declarations.append("integer :: ierror")
    return _subroutine(function.name, dummies, declarations)


def _sizeof_interfaces() -> list[str]:
    lines = []
    for type_name, (declared, _, _) in SIZEOF_TYPES.items():
        for dimensions in range(_SIZEOF_DIMENSIONS + 1):
            shape = f"({'1, ' * (dimensions - 1)}*)" if dimensions else ""
            declarations = [f"{declared} :: x{shape}", "integer :: size, ierror"]
            lines += _subroutine(sizeof_name(type_name, dimensions), ["x", "size", "ierror"], declarations)
    return lines


def module_source(tables: Tables, functions: list[Function], abi: str) -> str:
    """The module has no code of its own, so any compiler can make its mpi.mod from this."""
    subroutines = [function for function in fortran_functions(functions) if function.result is None]
    lines = [
        "module mpi",
        "  implicit none",
        *(f"  {line}" for line in _declarations(tables, abi)),
        "  interface",
        *(line for function in subroutines for line in _interface(function)),
        *_subroutine(
            "MPI_F_sync_reg", ["buf"], ["type(*) :: buf(*)", "!GCC$ ATTRIBUTES NO_ARG_CHECK :: buf"]
        ),
        "  end interface",
        "  interface MPI_Sizeof",
        *_sizeof_interfaces(),
        "  end interface",
        "end module mpi",
    ]
    return "\n".join(lines)
