"""The rows of the comparison, and Weft's target in each."""

import re
from dataclasses import dataclass
from typing import Optional

KIB = 1024
MIB = 1024 * KIB
OPERATIONS = ("pingpong", "barrier", "broadcast", "allreduce")


@dataclass(frozen=True)
class Row:
    operation: str
    size_bytes: int = 0

    @property
    def argument(self) -> str:
        """The row's name on the benchmark program's command line and in its output."""
        return "barrier" if self.operation == "barrier" else f"{self.operation}:{self.size_bytes}"

    @property
    def title(self) -> str:
        if self.operation == "barrier":
            return "barrier"
        for unit, name in ((MIB, "MiB"), (KIB, "KiB")):
            if self.size_bytes > 0 and self.size_bytes % unit == 0:
                return f"{self.operation} {self.size_bytes // unit} {name}"
        return f"{self.operation} {self.size_bytes} B"

    @property
    def target(self) -> Optional[float]:
        """How many times as fast as the best peer Weft is meant to be."""
        if self.operation == "allreduce":
            return 1.5 if self.size_bytes >= 256 * KIB else 1.0
        return 1.0 if self in (Row("barrier"), Row("pingpong", 8)) else None


DEFAULT_ROWS = (
    *(Row("pingpong", size) for size in (8, 4 * KIB, 256 * KIB, 4 * MIB)),
    Row("barrier"),
    *(Row("broadcast", size) for size in (8, 256 * KIB, 25 * MIB)),
    *(Row("allreduce", size) for size in (8, 512, 4 * KIB, 32 * KIB, 256 * KIB, 2 * MIB, 25 * MIB, 64 * MIB)),
)


def parse_rows(text: str) -> list[Row]:
    """Reads a list such as "pingpong,allreduce:256K". A bare operation stands for its default rows."""
    rows = []
    for item in text.split(","):
        if item in OPERATIONS:
            rows += [row for row in DEFAULT_ROWS if row.operation == item]
            continue
        match = re.fullmatch(r"(pingpong|broadcast|allreduce):([0-9]+)([KM]?)", item)
        if not match:
            raise ValueError(f"'{item}' is neither one of {', '.join(OPERATIONS)} nor like allreduce:256K")
        size_bytes = int(match[2]) * {"": 1, "K": KIB, "M": MIB}[match[3]]
        if size_bytes % 4 != 0:
            raise ValueError(f"the size in '{item}' is not a multiple of 4 bytes")
        rows.append(Row(match[1], size_bytes))
    return list(dict.fromkeys(rows))
