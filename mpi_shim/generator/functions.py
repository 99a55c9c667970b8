"""Reads the function table, whose grammar is in docs/mpi/internals.md."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from .tables import ABIS, TABLES, Kind, TableError, Tables, read_entries

_FUNCTION = re.compile(r"(\w+)\((.*?)(, \.\.\.)?\)(?: -> (\w+))?(?: = (\S+))?")
_PARAMETER = re.compile(r"(large )?(?:(out|inout|maybe) )?(\w+) (\w+)(?:\[(.+)\])?")


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Kind
    direction: str  # "in", "out", "inout", or "maybe" for an output that may be a null pointer
    length: str | None  # of an array or a string
    only_large: bool

    def declaration(self) -> str:
        c_type = self.kind.c_type
        const = "const " if self.direction == "in" else ""
        if "%" in c_type:
            return c_type.replace("%", self.name)
        if self.length and self.kind.form != "string":
            return f"{const}{c_type} {self.name}[]"
        if self.direction != "in" or self.kind.form in ("buffer", "string", "status", "fields", "record"):
            return f"{const}{c_type}* {self.name}"
        return f"{c_type} {self.name}"

    def enlarged(self) -> Parameter:
        return replace(self, kind=replace(self.kind, c_type=self.kind.large_c_type or self.kind.c_type))


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple[Parameter, ...]
    variadic: bool
    result: Kind | None  # None for an error code
    rule: str
    chapter: str
    large: bool = False

    def signature(self, prefix: str = "") -> str:
        parameters = [parameter.declaration() for parameter in self.parameters]
        if self.variadic:
            parameters.append("...")
        result = self.result.c_type if self.result else "int"
        return f"{result} {prefix}{self.name}({', '.join(parameters) or 'void'})"

    def forms(self) -> list[Function]:
        """The ordinary form, and the large-count form if there is one."""
        forms = [replace(self, parameters=tuple(each for each in self.parameters if not each.only_large))]
        if any(parameter.kind.large_c_type for parameter in self.parameters):
            enlarged = tuple(parameter.enlarged() for parameter in self.parameters)
            forms.append(replace(self, name=f"{self.name}_c", parameters=enlarged, large=True))
        return forms


def _parameter(text: str, tables: Tables) -> Parameter:
    match = _PARAMETER.fullmatch(text)
    if not match or match[3] not in tables.kinds:
        raise TableError(f"cannot read the parameter {text!r}")
    large, direction, kind, name, length = match.groups()
    return Parameter(name, tables.kinds[kind], direction or "in", length, bool(large))


def _function(entry: str, chapter: str, tables: Tables) -> Function:
    match = _FUNCTION.fullmatch(entry)
    if not match:
        raise TableError(f"cannot read the function {entry!r}")
    name, listed, variadic, result, rule = match.groups()
    if not rule:
        raise TableError(f"{name} needs a rule")
    parameters = tuple(_parameter(text, tables) for text in listed.split(", ") if text)
    return Function(name, parameters, bool(variadic), tables.kinds[result] if result else None, rule, chapter)


def read_functions(tables: Tables, abi: str) -> list[Function]:
    """Every form of every function that the ABI exports."""
    functions: list[Function] = []
    for chapter in sorted((TABLES / "functions").glob("*.txt")):
        abis = list(ABIS)
        for entry in read_entries(chapter):
            if entry.startswith("only:"):
                abis = entry.split()[1:]
            elif abi in abis:
                functions += _function(entry, chapter.stem, tables).forms()
    return functions
