"""Writes an ABI's mpi.h and mpi-ext.h."""

from __future__ import annotations

from .functions import Function
from .tables import ROOT, Constant, Tables


def exported_object(value: str) -> tuple[str, str] | None:
    """The object and the Fortran number of a handle that is an address."""
    if not value.startswith("&"):
        return None
    name, number = value[1:].split(":")
    return name, number


def _definition(constant: Constant, value: str) -> list[str]:
    if value == "extern":
        return [f"extern {constant.c_type} const {constant.name};"]
    if exported := exported_object(value):
        return [
            f"extern struct {constant.c_type}_object {exported[0]};",
            f"#define {constant.name} (({constant.c_type})(void*)&{exported[0]})",
        ]
    if constant.c_type != "int":
        return [f"#define {constant.name} (({constant.c_type}){value})"]
    return [f"#define {constant.name} " + (f"({value})" if value.startswith("-") else value)]


def _definitions(tables: Tables, abi: str, prefix: str) -> list[str]:
    return [
        line
        for constant in tables.all_constants()
        if constant.name.startswith(prefix)
        and abi in constant.values
        and not constant.c_type.startswith("enum ")
        for line in _definition(constant, constant.values[abi])
    ]


def _enumerations(constants: list[Constant], abi: str) -> list[str]:
    lines = []
    for c_type in sorted({constant.c_type for constant in constants if constant.c_type.startswith("enum ")}):
        name = c_type.removeprefix("enum ")
        members = [
            f"  {constant.name} = {constant.values[abi]}"
            for constant in constants
            if constant.c_type == c_type and abi in constant.values
        ]
        body = ",\n".join(members)
        lines.append(f"typedef {c_type} {{\n{body}\n}} {name};" if members else f"typedef int {name};")
    return lines


def _predefined_callbacks(constants: list[Constant], abi: str) -> list[str]:
    """Declares those that are real functions. Several constants may name one."""
    types: dict[str, str] = {}
    for constant in constants:
        value = constant.values.get(abi, "")
        if constant.c_type.endswith("_function*") and value.isidentifier():
            types.setdefault(value, constant.c_type.removesuffix("*"))
    return [f"{c_type} {name};" for name, c_type in types.items()]


def _prototypes(functions: list[Function], prefix: str) -> list[str]:
    chosen = [function for function in functions if function.name.startswith(prefix)]
    return [f"{function.signature(twin)};" for twin in ("", "P") for function in chosen]


def _header(guard: str, includes: list[str], sections: list[list[str]]) -> str:
    opening = [f"#ifndef {guard}", f"#define {guard}", "", *(f"#include <{name}>" for name in includes)]
    enter_c = ["#ifdef __cplusplus", 'extern "C" {', "#endif"]
    leave_c = ["#ifdef __cplusplus", "}", "#endif"]
    parts = [opening, enter_c, *sections, leave_c, ["#endif"]]
    return "\n\n".join("\n".join(part) for part in parts if part)


def mpi_header(tables: Tables, functions: list[Function], abi: str) -> str:
    constants = tables.all_constants()
    types = (ROOT / "abi" / abi / "types.inc").read_text().splitlines()
    callbacks = [f"typedef {each.result} {each.name}({each.parameters});" for each in tables.callbacks]
    old_names = [
        f"typedef MPI_{owner}_errhandler_function MPI_{owner}_errhandler_fn;"
        for owner in ("Comm", "File", "Win", "Session")
    ]
    sections = [
        types,
        _enumerations(constants, abi),
        callbacks + old_names,
        _predefined_callbacks(constants, abi),
        _definitions(tables, abi, "MPI_") + _definitions(tables, abi, "IMPI_"),
        _prototypes(functions, "MPI_"),
    ]
    return _header("WEFT_MPI_H", ["stddef.h", "stdint.h"], sections)


def extensions_header(tables: Tables, functions: list[Function], abi: str, with_cuda: bool) -> str:
    # The first two speak of the build; the functions know the machine too. The next have MPICH's values.
    macros = {
        "MPIX_CUDA_AWARE_SUPPORT": int(with_cuda),
        "MPIX_ROCM_AWARE_SUPPORT": 0,
        "MPIX_GPU_SUPPORT_CUDA": 0,
        "MPIX_GPU_SUPPORT_ZE": 1,
        "MPIX_GPU_SUPPORT_HIP": 2,
        "MPIX_STREAM_NULL": 0x3C000000,
        # As in weft/device/abi.h, which C cannot include.
        "MPIX_KERNEL_HANDLE_VERSION": 2,
        "MPIX_KERNEL_HANDLE_SIZE": 40,
    }
    definitions = [f"#define {name} {value}" for name, value in macros.items()]
    types = ["typedef int MPIX_Stream;"]
    sections = [types, definitions + _definitions(tables, abi, "MPIX_"), _prototypes(functions, "MPIX_")]
    return _header("WEFT_MPI_EXT_H", ["mpi.h"], sections)
