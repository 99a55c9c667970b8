"""Writes an ABI's entry points. Each marshals its arguments and calls one rule."""

from __future__ import annotations

from fnmatch import fnmatchcase
from functools import cache

from .codecs import codec_name
from .functions import Function, Parameter
from .tables import TABLES, TableError, camel_case, read_entries

# The words that make one argument of all those after a parameter.
_TAILS = {"style": ("comm", "Style"), "ending": ("datatype", "io::Ending")}


def _string_argument(parameter: Parameter) -> str:
    name, length = parameter.name, parameter.length or ""
    if not length.startswith("MPI_MAX_"):
        return name  # the rule knows the length
    adapter = "text_in" if parameter.direction == "in" else "text_out"
    return f'{adapter}({name}, {length}, "{name}")'


def _array_argument(parameter: Parameter, function: Function) -> str:
    name, length = parameter.name, parameter.length
    is_per_rank = length in ("ranks", "indegree", "outdegree") and function.rule.endswith("(style)")
    if is_per_rank or function.rule == "comm_spawn_multiple":  # whose arrays only the root has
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
    if form in ("plain", "record"):
        return name
    if form == "late":
        return f'statuses({name}, 1, "{name}", "")'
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
    given = {each.kind.name: each.name for each in reversed(function.parameters) if each.direction != "out"}
    if function.name in ("MPI_File_open", "MPI_File_delete") or function.name.startswith("MPI_Register_"):
        return ", file_of()"
    for kind in ("comm", "win", "file", "session"):
        if kind in given:
            return f", {kind}_of({given[kind]})"
    if "errhandler" in given and function.name != "MPI_Errhandler_free":
        return f", errhandler_of({given['errhandler']})"
    if "group" in given and function.name != "MPI_Group_free":
        return f", group_of({given['group']})"
    return ""


def _call(function: Function, rule: str) -> str:
    name, _, listed = rule.removesuffix(")").partition("(")
    words = listed.split(",") if listed else []
    if words == ["nothing"]:
        return f"weft::mpi::{name}()"
    arguments = [_argument(parameter, function) for parameter in function.parameters]
    names = [parameter.name for parameter in function.parameters]
    for word in reversed(words):
        if word == "form":
            arguments.insert(0, "weft::mpi::Form::kLarge" if function.large else "weft::mpi::Form::kOrdinary")
        elif word in _TAILS:
            after, c_type = _TAILS[word]
            first = names.index(after) + 1
            arguments[first:] = [f"weft::mpi::{c_type}({', '.join(arguments[first:])})"]
        else:
            arguments.insert(0, f"weft::mpi::io::word::k{camel_case(word)}")
    return f"weft::mpi::{name}({', '.join(arguments)})"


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
    call = _call(function, function.rule)
    if result := function.result:
        value = call if result.form == "plain" else f"{codec_name(result)}::encode<{result.c_type}>({call})"
        return [f"  return {value};"]
    failure = f'fail("{name}"{_blamed_object(function)})'
    if name.startswith("MPI_T_"):
        failure = f'fail_in_tool("{name}")'
    return [
        "  try {",
        *_guard(function),
        f"    {call};",
        "    return MPI_SUCCESS;",
        "  } catch (...) {",
        f"    return {failure};",
        "  }",
    ]


@cache
def _rules_with_shortcuts() -> set[str]:
    return {rule for entry in read_entries(TABLES / "shortcuts.txt") for rule in entry.split()}


def _shortcut_lines(function: Function) -> tuple[str, str, str]:
    """The key of a function's lead, the test that finds or adds that, and the call of the shortcut."""
    first_of = {each.kind.name: each.name for each in reversed(function.parameters)}
    kind, lead = ("comm", "message") if "comm" in first_of else ("win", "window")
    keyed = [first_of[kind], first_of.get("datatype", "MPI_BYTE"), first_of["rank"]]
    key = f"const weft::mpi::LeadKey key{{bits_of({keyed[0]}), bits_of({keyed[1]}), {keyed[2]}}};"
    handles = f"{camel_case(kind)}Codec::decode({keyed[0]}), DatatypeCodec::decode({keyed[1]})"
    others = [
        f"OpCodec::decode({each.name})" if each.kind.name == "op" else each.name
        for each in function.parameters
        if each.name not in keyed
    ]
    has_lead = f"(shortcuts.has_{lead}_lead(key) || shortcuts.add_lead(key, {handles}))"
    return key, has_lead, f"shortcuts.{function.rule}({', '.join(['key', *others])})"


def _definition_with_shortcut(function: Function) -> list[str]:
    """Three tries, each in a function of its own, so that the earlier save no registers for the later.

    The first is for a process of one thread that has the lead. The second locks, and adds the lead.
    The third is the rule.
    """
    names = ", ".join(parameter.name for parameter in function.parameters)
    try_again = f"return second_{function.name}({names});"
    key, has_lead, shortcut = _shortcut_lines(function)
    return [
        f"[[gnu::noinline]] static {function.signature('third_')} {{",
        *_body(function),
        "}",
        f"[[gnu::noinline]] static {function.signature('second_')} {{",
        "  const weft::mpi::Shortcuts shortcuts(true);",
        f"  {key}",
        f"  const auto work = [&]() __attribute__((always_inline)) {{ return {has_lead} && {shortcut}; }};",
        "  if (shortcuts.are_open() && shortcuts.under_lock(work)) [[likely]] return MPI_SUCCESS;",
        f"  return third_{function.name}({names});",
        "}",
        f"{function.signature('P')} {{",
        "  const weft::mpi::Shortcuts shortcuts(false);",
        f"  {key}",
        f"  if (!shortcuts.are_open() || shortcuts.need_lock()) [[unlikely]] {try_again}",
        f"  if ({shortcut}) [[likely]] return MPI_SUCCESS;",
        f"  {try_again}",
        "}",
    ]


def _entry_point(function: Function) -> list[str]:
    name = function.name
    if function.rule in _rules_with_shortcuts() and not function.large:
        definition = _definition_with_shortcut(function)
    else:
        definition = [f"{function.signature('P')} {{", *_body(function), "}"]
    return [*definition, f'decltype(P{name}) {name} __attribute__((weak, alias("P{name}")));']


def entries_source(functions: list[Function]) -> str:
    lines = [
        '#include "mpi_shim/abi/entry.h"',
        "using namespace weft::mpi::abi;",
        "using weft::mpi::Kind;",
        "using weft::mpi::bits_of;",
        'extern "C" {',
        *(line for function in functions for line in _entry_point(function)),
        "}",
    ]
    return "\n".join(lines)
