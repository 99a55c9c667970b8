"""Reads the tables of constants, handles, error classes, callbacks and kinds."""

from __future__ import annotations

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TABLES = ROOT / "table"
ABIS = ("standard", "mpich", "openmpi")


class TableError(Exception):
    """A table says something that the generator cannot use."""


def read_entries(path: Path) -> list[str]:
    """The lines of a table, without comments. An indented line continues the one before."""
    text = re.sub(r"\n +", " ", path.read_text())
    return [line for line in text.splitlines() if line and not line.startswith("#")]


def read_rows(name: str) -> list[dict[str, str]]:
    """A table whose first line names its columns. Two or more spaces separate cells; "-" is an empty one."""
    columns, *rows = (re.split(r" {2,}", line) for line in read_entries(TABLES / name))
    return [{column: cell for column, cell in zip(columns, row) if cell != "-"} for row in rows]


def camel_case(name: str) -> str:
    """MPI_COMM_WORLD becomes CommWorld."""
    return "".join(word.capitalize() for word in name.removeprefix("MPI_").split("_"))


@dataclass(frozen=True)
class Constant:
    name: str
    c_type: str
    values: dict[str, str]  # by ABI; an ABI may lack it


@dataclass(frozen=True)
class Kind:
    name: str
    form: str
    c_type: str
    large_c_type: str | None = None
    symbols: tuple[str, ...] = ()


@dataclass(frozen=True)
class Callback:
    result: str
    name: str
    parameters: str


def _constant(row: dict[str, str], c_type: str) -> Constant:
    return Constant(row["name"], c_type, {abi: row[abi] for abi in ABIS if abi in row})


def _callback(entry: str) -> Callback:
    match = re.fullmatch(r"(\w+) (\w+)\((.*)\)", entry)
    if not match:
        raise TableError(f"cannot read the callback {entry!r}")
    return Callback(*match.groups())


class Tables:
    """Everything but the functions."""

    def __init__(self) -> None:
        rows = read_rows("constants.txt") + read_rows("predefined_callbacks.txt")
        self.constants = [_constant(row, row["type"]) for row in rows]
        self.callbacks = [_callback(entry) for entry in read_entries(TABLES / "callbacks.txt")]

        rows = read_rows("errors.txt")
        self.errors = [_constant(row, "int") for row in rows]
        self.error_texts = {row["name"]: row["text"] for row in rows}

        self.kinds = {row["name"]: self._kind(row) for row in read_rows("kinds.txt")}
        self._add_callback_kinds()

        self.handles: dict[str, list[Constant]] = {}  # by kind
        for row in read_rows("handles.txt"):
            self.handles.setdefault(row["kind"], []).append(_constant(row, self.kinds[row["kind"]].c_type))

    def _kind(self, row: dict[str, str]) -> Kind:
        symbols: list[str] = []
        for pattern in row.get("symbols", "").split():
            names = [constant.name for constant in self.constants if fnmatchcase(constant.name, pattern)]
            if not names:
                raise TableError(f"the kind {row['name']} names {pattern}, which is no constant")
            symbols += names
        return Kind(row["name"], row["form"], row["type"], row.get("large"), tuple(symbols))

    def _add_callback_kinds(self) -> None:
        names = {callback.name for callback in self.callbacks}
        for name in names:
            kind = name.removeprefix("MPI_").lower()
            large = f"{name}_c*" if f"{name}_c" in names else None
            self.kinds[kind] = Kind(kind, "callback", f"{name}*", large)

    def all_constants(self) -> list[Constant]:
        handles = [handle for of_kind in self.handles.values() for handle in of_kind]
        return handles + self.errors + self.constants

    def symbols(self) -> list[str]:
        return sorted({symbol for kind in self.kinds.values() for symbol in kind.symbols})
