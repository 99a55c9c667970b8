"""Writes an ABI's Fortran entry points. Each marshals its arguments and calls the PMPI_ function of C."""

from __future__ import annotations

from .fortran import (
    MOST_DIMENSIONS,
    SIZEOF_TYPES,
    common_blocks,
    fortran_functions,
    fortran_parameters,
    has_error_code,
    is_narrowed,
    is_only_in_c,
    sizeof_name,
)
from .functions import Function, Parameter
from .tables import camel_case

_SENTINEL_TYPES = {
    "MPI_STATUS_IGNORE": "MPI_Fint {}[MPI_F_STATUS_SIZE]",
    "MPI_STATUSES_IGNORE": "MPI_Fint {}[MPI_F_STATUS_SIZE]",
    "MPI_ARGV_NULL": "char {}[1]",
    "MPI_ARGVS_NULL": "char {}[1]",
}
# The module's forms of these take a C_PTR.
_WITH_POINTER_FORM = ("MPI_Alloc_mem", "MPI_Win_allocate", "MPI_Win_allocate_shared", "MPI_Win_shared_query")
# Only the root of a spawn has its texts and its arrays.
_PROGRAMS = "programs_at(*root, *comm, *count)"
_SPAWN_ARGUMENTS = {
    "argv": "TextLists::arguments(argv, argv_length, programs_at(*root, *comm, 1))",
    "array_of_commands": f"TextLists::commands(array_of_commands, array_of_commands_length, {_PROGRAMS})",
    "array_of_argv": f"TextLists::arguments(array_of_argv, array_of_argv_length, {_PROGRAMS})",
    "array_of_info": f"Handles<Kind::kInfo, MPI_Info>(array_of_info, {_PROGRAMS}, Direction::kIn)",
    "array_of_errcodes": "errcodes_to_c(array_of_errcodes)",
}


def _field(member: str) -> str:
    return member.removeprefix("MPI_").lower()


def commons_header(abi: str) -> str:
    lines = ["#pragma once", "#include <mpi.h>", "namespace weft::mpi::abi::fortran {"]
    for block, members in common_blocks(abi).items():
        fields = [_SENTINEL_TYPES.get(member, "MPI_Fint {}[1]").format(_field(member)) for member in members]
        lines += [
            f"struct {camel_case(block)} {{ {'; '.join(fields)}; }};",
            f'extern "C" {camel_case(block)} {block}_;',
        ]
        lines += [
            f"inline auto* {_field(member)}() {{ return {block}_.{_field(member)}; }}" for member in members
        ]
    return "\n".join([*lines, "}"])


def _declaration(parameter: Parameter) -> str:
    kind = parameter.kind
    if kind.form == "callback":
        return f"ErasedFunction {parameter.name}"
    if kind.c_type.startswith(("void", "char**")):
        return f"void* {parameter.name}"
    is_integer = kind.form in ("handle", "status", "fields") or kind.name == "ranges"
    return f"{'MPI_Fint' if is_integer else kind.c_type}* {parameter.name}"


def _array_length(parameter: Parameter) -> str:
    length = parameter.length or ""
    if length in ("indegree", "outdegree"):
        return f"{length}(*comm)"
    if length == "ranks":  # the arrays of an ignored buffer may be shorter
        return "sendbuf == in_place() ? 0 : ranks(*comm)" if parameter.name == "sendtypes" else "ranks(*comm)"
    return f"*{length}"


def _handle_argument(parameter: Parameter) -> str:
    types = f"<Kind::k{camel_case(parameter.kind.name)}, {parameter.kind.c_type}>"
    direction = f"Direction::k{parameter.direction.capitalize()}"
    if parameter.length:
        return f"Handles{types}({parameter.name}, {_array_length(parameter)}, {direction})"
    if parameter.direction == "in":
        return f"to_c{types}(*{parameter.name})"
    return f"Handles{types}({parameter.name}, 1, {direction})"


def _text_argument(parameter: Parameter, function: Function) -> str:
    name, length = parameter.name, parameter.length or ""
    if parameter.direction == "in":
        blanks = "kSignificant" if function.name.endswith("_set_name") else "kIgnored"
        return f"Text({name}, {name}_length, LeadingBlanks::{blanks})"
    capacity = length if length.startswith("MPI_MAX_") else f"*{length.removesuffix('+1')}"
    return f"TextRoom({name}, {name}_length, {capacity})"


def _argument(parameter: Parameter, function: Function) -> str:
    name, kind = parameter.name, parameter.kind
    is_scalar_input = parameter.direction == "in" and not parameter.length
    if is_only_in_c(parameter, function):
        return "0" if kind.name == "int" else "nullptr"
    if is_narrowed(parameter, function) and not is_scalar_input:
        return f"Addresses({name}, {_array_length(parameter)})" if parameter.length else f"AddressOut({name})"
    if name in _SPAWN_ARGUMENTS:
        return _SPAWN_ARGUMENTS[name]
    if kind.form == "handle":
        return _handle_argument(parameter)
    if kind.form == "string":
        return _text_argument(parameter, function)
    if parameter.direction == "inout" and any(other.length == name for other in function.parameters):
        return f"TextLength({name})"
    if kind.name == "place":
        return f"Places({name}, outcount)" if parameter.length else f"Places({name})"
    if name == "buffer_addr":
        return "Unwanted()"
    if kind.form in ("buffer", "status", "fields", "weights", "attach") or kind.name == "ranges":
        adapter = {"fields": "status", "attach": "attachment", "plain": "ranges"}.get(kind.form, kind.form)
        return f"{adapter}_to_c({name})"
    return f"*{name}" if is_scalar_input and kind.name != "pointer" else name


def _call(function: Function) -> str:
    parameters = fortran_parameters(function)
    if any(each.kind.form == "callback" or each.name == "attribute_val" for each in parameters):
        arguments = [f'"{function.name}"', *(each.name for each in parameters)]
        arguments += [f"{each.name}_length" for each in parameters if each.kind.form == "string"]
        return f"fortran::{function.rule.rpartition(':')[2]}({', '.join(arguments)})"
    return f"P{function.name}({', '.join(_argument(each, function) for each in function.parameters)})"


def _alias(name: str, target: str) -> str:
    return f'decltype({target}) {name} __attribute__((weak, alias("{target}")));'


def _entry_point(function: Function) -> list[str]:
    parameters = fortran_parameters(function)
    declarations = [_declaration(parameter) for parameter in parameters]
    body = f"{_call(function)};"
    if has_error_code(function):
        declarations.append("MPI_Fint* ierror")
        body = f"*ierror = {body}"
    elif function.result:
        body = f"return {body}"
    declarations += [f"std::size_t {each.name}_length" for each in parameters if "char" in each.kind.c_type]
    name = function.name.lower()
    result = function.result.c_type if function.result else "void"
    aliases = [f"{name}_"] + (
        [f"{name}_cptr_", f"p{name}_cptr_"] if function.name in _WITH_POINTER_FORM else []
    )
    return [
        f"{result} p{name}_({', '.join(declarations)}) {{ {body} }}",
        *(_alias(alias, f"p{name}_") for alias in aliases),
    ]


def _sizeof_entry_points(abi: str) -> list[str]:
    lines = []
    for type_name, (_, size_bytes, in_mpich) in SIZEOF_TYPES.items():
        first, *others = (f"{sizeof_name(type_name, rank)}_" for rank in range(MOST_DIMENSIONS + 1))
        if abi == "mpich" and in_mpich:
            others += [f"__mpi_sizeofs_MOD_mpi_sizeof_{in_mpich}{suffix}" for suffix in ("", "v")]
        body = f"*size = {size_bytes}; *ierror = MPI_SUCCESS;"
        lines.append(f"void {first}(void*, MPI_Fint* size, MPI_Fint* ierror) {{ {body} }}")
        lines += [_alias(other, first) for other in others]
    return lines


def fortran_entries_source(functions: list[Function], abi: str) -> str:
    lines = [
        '#include "mpi_shim/abi/fortran/callbacks.h"',
        '#include "mpi_shim/abi/fortran/marshal.h"',
        "namespace weft::mpi::abi::fortran {",
        'extern "C" {',
        *(f"alignas(64) {camel_case(block)} {block}_;" for block in common_blocks(abi)),
        *(line for function in fortran_functions(functions) for line in _entry_point(function)),
        *_sizeof_entry_points(abi),
        "}",
        "}",
    ]
    return "\n".join(lines)
