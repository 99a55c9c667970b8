"""The rows of the comparison, and Weft's target in each."""

import re
from dataclasses import dataclass
from typing import Optional

KIB = 1024
MIB = 1024 * KIB
SIZED_COLLECTIVES = (
    *("broadcast", "allreduce", "reduce", "reduce_scatter", "scan", "exscan"),
    *("gather", "scatter", "allgather", "alltoall", "alltoallv"),
)
SIZED = ("pingpong", "rate", *SIZED_COLLECTIVES, "put", "get")
UNSIZED = ("barrier", "fetchadd", "am", "gpu", "pytorch")
COLLECTIVES = ("barrier", *SIZED_COLLECTIVES)


@dataclass(frozen=True)
class Row:
    operation: str
    size_bytes: int = 0

    @property
    def argument(self) -> str:
        """The row's name on the benchmark program's command line and in its output."""
        return self.operation if self.operation in UNSIZED else f"{self.operation}:{self.size_bytes}"

    @property
    def title(self) -> str:
        if self.operation in UNSIZED:
            return self.operation
        for unit, name in ((MIB, "MiB"), (KIB, "KiB")):
            if self.size_bytes > 0 and self.size_bytes % unit == 0:
                return f"{self.operation} {self.size_bytes // unit} {name}"
        return f"{self.operation} {self.size_bytes} B"

    @property
    def target(self) -> Optional[float]:
        """How many times as fast as the best peer Weft is meant to be."""
        if self.operation == "allreduce":
            return 1.5 if self.size_bytes >= 256 * KIB else 1.0
        if self.operation in COLLECTIVES:
            return 1.0
        return {Row("pingpong", 8): 1.0, Row("rate", 8): 1.5}.get(self)


# No MPI call: it stands for the table of latency.py.
ACTIVE_MESSAGES = Row("am")
# The same for gpu.py and pytorch.py. They run only on request.
GPU = Row("gpu")
PYTORCH = Row("pytorch")
DEFAULT_ROWS = (
    *(Row("pingpong", size) for size in (8, 4 * KIB, 256 * KIB, 4 * MIB)),
    Row("rate", 8),
    Row("barrier"),
    *(Row("broadcast", size) for size in (8, 256 * KIB, 25 * MIB)),
    *(Row("allreduce", size) for size in (8, 512, 4 * KIB, 32 * KIB, 256 * KIB, 2 * MIB, 25 * MIB, 64 * MIB)),
    *(Row(operation, size) for operation in ("put", "get") for size in (8, 256 * KIB)),
    Row("fetchadd"),
    ACTIVE_MESSAGES,
)
# The list "collectives": each power of 8, and 64 MiB.
COLLECTIVE_ROWS = (
    Row("barrier"),
    *(Row(name, size) for name in SIZED_COLLECTIVES for size in (*(8**n for n in range(1, 9)), 64 * MIB)),
)


def parse_rows(text: str) -> list[Row]:
    """Reads a list such as "pingpong,allreduce:256K". A bare operation stands for its default rows."""
    rows: list[Row] = []
    for item in text.split(","):
        if item == "collectives":
            rows += COLLECTIVE_ROWS
            continue
        if item in SIZED + UNSIZED:
            defaults = [row for row in (*DEFAULT_ROWS, GPU, PYTORCH) if row.operation == item]
            rows += defaults or [row for row in COLLECTIVE_ROWS if row.operation == item]
            continue
        match = re.fullmatch(rf"({'|'.join(SIZED)}):([0-9]+)([KM]?)", item)
        if not match:
            operations = ", ".join(SIZED + UNSIZED)
            raise ValueError(f"'{item}' is neither one of {operations} nor like allreduce:256K")
        size_bytes = int(match[2]) * {"": 1, "K": KIB, "M": MIB}[match[3]]
        if size_bytes % 4 != 0:
            raise ValueError(f"the size in '{item}' is not a multiple of 4 bytes")
        rows.append(Row(match[1], size_bytes))
    return list(dict.fromkeys(rows))
