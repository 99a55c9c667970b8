"""Writes an ABI's entry points. Each marshals its arguments and calls one rule."""

from __future__ import annotations

from fnmatch import fnmatchcase
from functools import cache

from .codecs import codec_name
from .functions import Function, Parameter
from .tables import TABLES, TableError, read_entries


def _string_argument(parameter: Parameter) -> str:
    name, length = parameter.name, parameter.length or ""
    if not length.startswith("MPI_MAX_"):
        return name  # the rule knows the length
    adapter = "text_in" if parameter.direction == "in" else "text_out"
    return f'{adapter}({name}, {length}, "{name}")'


def _array_argument(parameter: Parameter, function: Function) -> str:
    name, length = parameter.name, parameter.length
    if length in ("ranks", "indegree", "outdegree") and function.rule and function.rule.endswith("(style)"):
        return f"array<{codec_name(parameter.kind)}>({name})"
    if all(other.name != length for other in function.parameters):
        raise TableError(f"{function.name}: no parameter gives the length of {name}")
    if parameter.kind.form == "status":
        return f'statuses({name}, {length}, "{name}", "{length}")'
    if parameter.kind.name == "request":
        return f'requests({name}, {length}, "{name}", "{length}")'
    return f'array<{codec_name(parameter.kind)}>({name}, {length}, "{name}", "{length}")'


def _argument(parameter: Parameter, function: Function) -> str:
    name, form = parameter.name, parameter.kind.form
    if form == "pending":
        raise TableError(f"{function.name}: the kind {parameter.kind.name} has no marshalling")
    if form == "plain":
        return name
    if form == "callback":
        return f'callbacks::{parameter.kind.name}({name}, "{name}")'
    if form == "weights":
        return f"weights_in({name})"
    if form == "buffer":
        return f"address_in({name})"
    if form == "attach":
        return f"attachment_in({name})"
    if form == "fields":
        return f'fields_of({name}, "{name}")'
    if form == "string":
        return _string_argument(parameter)
    if parameter.length:
        return _array_argument(parameter, function)
    if form == "status":
        adapter = {"in": "status_in", "out": "StatusOut", "inout": "StatusInOut"}[parameter.direction]
        return f'{adapter}({name}, "{name}")'
    codec = codec_name(parameter.kind)
    if parameter.direction == "in":
        return f"{codec}::decode({name})"
    return f'{parameter.direction}<{codec}>({name}, "{name}")'


def _blamed_object(function: Function) -> str:
    """The trailing argument that says whose error handler applies, if the function has such an object."""
    for parameter in function.parameters:
        if parameter.kind.name in ("comm", "win") and parameter.direction != "out":
            return f", {parameter.kind.name}_of({parameter.name})"
    return ""


def _call(function: Function, rule: str) -> str:
    arguments = [_argument(parameter, function) for parameter in function.parameters]
    if rule.endswith("(form)"):
        arguments.insert(0, "weft::mpi::Form::kLarge" if function.large else "weft::mpi::Form::kOrdinary")
    if rule.endswith("(style)"):
        style = [parameter.name for parameter in function.parameters].index("comm") + 1
        arguments[style:] = [f"weft::mpi::Style({', '.join(arguments[style:])})"]
    return f"weft::mpi::{rule.partition('(')[0]}({', '.join(arguments)})"


@cache
def _guards() -> list[tuple[str, list[str]]]:
    lines = (entry.split(":") for entry in read_entries(TABLES / "guards.txt"))
    return [(guard, patterns.split()) for guard, patterns in lines]


def _guard(function: Function) -> list[str]:
    """The declaration of what the entry point holds, if anything."""
    name = function.name.removeprefix("MPI_").removesuffix("_c")
    guard = next(guard for guard, patterns in _guards() if any(fnmatchcase(name, each) for each in patterns))
    if guard == "none":
        return []
    arguments = f'("{function.name}")' if guard == "waiting" else ""
    return [f"    const weft::mpi::{guard.capitalize()}Entry entry{arguments};"]


def _body(function: Function) -> list[str]:
    name = function.name
    if not function.rule:
        # The tool interface never calls an error handler.
        refusal = "unsupported_tool" if name.startswith("MPI_T_") else "unsupported"
        return [f'  return {refusal}("{name}"{_blamed_object(function)});']

    call = _call(function, function.rule)
    if result := function.result:
        value = call if result.form == "plain" else f"{codec_name(result)}::encode<{result.c_type}>({call})"
        return [f"  return {value};"]
    return [
        "  try {",
        *_guard(function),
        f"    {call};",
        "    return MPI_SUCCESS;",
        "  } catch (...) {",
        f'    return fail("{name}"{_blamed_object(function)});',
        "  }",
    ]


def _entry_point(function: Function) -> list[str]:
    name = function.name
    return [
        f"{function.signature('P')} {{",
        *_body(function),
        "}",
        f'decltype(P{name}) {name} __attribute__((weak, alias("P{name}")));',
    ]


def entries_source(functions: list[Function], header: str) -> str:
    lines = [
        f'#include "mpi_shim/abi/{header}"',
        "#include <mpi-ext.h>",
        "using namespace weft::mpi::abi;",
        "using weft::mpi::Kind;",
        'extern "C" {',
        *(line for function in functions for line in _entry_point(function)),
        "}",
    ]
    return "\n".join(lines)
