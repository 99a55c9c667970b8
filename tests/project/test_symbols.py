"""Each library exports the public symbols in its list under symbols/, and no others.

After an intended change, `cmake --build build --target update_symbols` writes the lists anew.
"""

import os
import re
import subprocess
import sys
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from outside import is_elf

LISTS = Path(__file__).with_name("symbols")
LIBRARIES = Path(os.environ["BUILD_FOLDER"], "lib")
OPTIONAL = {"libnccl.so.2"}
PRIVATE = "WEFT_PRIVATE"


class Symbol(NamedTuple):
    name: str
    version: str
    kind: str  # nm's letter
    size_bytes: int


def exports(library: Path, *options: str) -> Iterator[Symbol]:
    command = [os.environ["NM"], "--dynamic", "--defined-only", "--print-size", *options, str(library)]
    for line in subprocess.check_output(command, text=True).splitlines():
        fields = re.fullmatch(r"\w+ (?:(\w{8,}) )?(\w) ([^@]+)@*(.*)", line)
        if fields is None:
            raise ValueError(f"nm printed {line!r}")
        size, kind, name, version = fields.groups()
        if kind != "A":  # the name of a version
            yield Symbol(name, version, kind, int(size or "0", 16))


def public_interface(library: Path) -> list[str]:
    lines = set()
    for symbol in exports(library, "--demangle"):
        # Which inline functions and variables get a copy is up to the optimiser, and a program has its own.
        is_inline = "weft::" in symbol.name and symbol.kind in "WVu"
        if symbol.version != PRIVATE and not is_inline:
            # A program holds its own copy of an exported object, of the size that it was linked with.
            size = f" ({symbol.size_bytes} bytes)" if symbol.kind in "BDRV" else ""
            lines.add(symbol.name + (f" @{symbol.version}" if symbol.version else "") + size)
    # One line stands for a function and its twin in the profiling interface.
    for twin in [line for line in lines if line[0] in "Pp" and line[1:] in lines]:
        lines -= {twin, twin[1:]}
        lines.add(f"[{twin[0]}]{twin[1:]}")
    return sorted(lines)


def built() -> dict[str, Path]:
    return {path.name: path for path in LIBRARIES.rglob("lib*.so*") if is_elf(path)}


def listed(name: str) -> list[str]:
    path = LISTS / f"{name}.txt"
    return path.read_text().splitlines() if path.exists() else []


def update() -> None:
    for name, library in built().items():
        if lines := public_interface(library):
            (LISTS / f"{name}.txt").write_text("".join(f"{line}\n" for line in lines))


class Symbols(unittest.TestCase):
    def test_each_list_has_its_library(self) -> None:
        names = {path.stem for path in LISTS.iterdir()}
        self.assertIn("libweft.so.0", names)
        self.assertEqual(names - OPTIONAL - built().keys(), set())

    def test_the_public_symbols_are_those_of_the_lists(self) -> None:
        for name, library in built().items():
            with self.subTest(name):
                before, now = set(listed(name)), set(public_interface(library))
                changes = [f"gone, which breaks programs: {line}" for line in sorted(before - now)]
                changes += [f"new: {line}" for line in sorted(now - before)]
                if changes:
                    self.fail("\n".join([*changes, "If that is intended, build the target update_symbols."]))

    def test_the_private_symbols_are_all_wefts_own(self) -> None:
        for name, library in built().items():
            with self.subTest(name):
                private = [symbol.name for symbol in exports(library) if symbol.version == PRIVATE]
                self.assertEqual([each for each in private if not re.match("_Z[A-Z]+4weft|weft_", each)], [])


if __name__ == "__main__":
    if sys.argv[1:] == ["--update"]:
        update()
    else:
        unittest.main()
