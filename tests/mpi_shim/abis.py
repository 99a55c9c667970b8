"""Where each ABI's header and library are, and how to read them."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Union

BUILD = Path(os.environ["BUILD_FOLDER"])
PEERS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft/peers"
CC = os.environ.get("CC", "cc")


def output_of(*command: Union[str, Path], stdin: str = "") -> str:
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120, check=False)
    if result.returncode != 0:
        raise AssertionError(f"{command} gave {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout


def exports(library: Path) -> dict[str, int]:
    """The symbols that a library defines, with the size of each object. A function has size 0."""
    listing = output_of(os.environ.get("NM", "nm"), "--dynamic", "--defined-only", "--print-size", library)
    rows = [line.split() for line in listing.splitlines()]
    return {row[3]: int(row[1], 16) if row[2] in "BDRV" else 0 for row in rows if len(row) == 4}


@dataclass(frozen=True)
class Abi:
    header: Path
    library: Path

    def preprocessed(self, *options: str) -> str:
        return output_of(CC, "-E", "-P", *options, f"-I{self.header.parent}", self.header)

    def prototypes(self) -> dict[str, str]:
        """By name, without attributes."""
        found = re.findall(
            r"\b((?!typedef)\w+\s+(P?MPI_[A-Z][a-z_]\w*)\s*\([^()]*(?:\(\*\w+\)[^()]*)?\))",
            self.preprocessed(),
        )
        return {name: prototype for prototype, name in found if not re.search("_function(_c)?$", name)}


WEFT = {
    "standard": Abi(BUILD / "include/mpi.h", BUILD / "lib/libmpi_abi.so.1"),
    "mpich": Abi(BUILD / "generated/mpich/include/mpi.h", BUILD / "lib/weft/mpich/libmpi.so.12"),
    "openmpi": Abi(BUILD / "generated/openmpi/include/mpi.h", BUILD / "lib/weft/openmpi/libmpi.so.40"),
}
