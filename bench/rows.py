"""The rows of the comparison, the kinds that they fall into, and their floors."""

import re
from dataclasses import dataclass
from typing import Optional

KIB = 1024
MIB = 1024 * KIB
SIZED_COLLECTIVES = (
    *("broadcast", "allreduce", "reduce", "reduce_scatter", "scan", "exscan"),
    *("gather", "scatter", "allgather", "alltoall", "alltoallv"),
)
OVERLAPPED = ("ibroadcast", "iallreduce", "ialltoall")
ACCESSES = ("put", "get", "private_put", "private_get")
SIZED = (
    "pingpong",
    "ring",
    "stream",
    "strided",
    "indexed",
    *ACCESSES,
    "accumulate",
    *SIZED_COLLECTIVES,
    *OVERLAPPED,
)
COUNTED = ("threads", "posted", "unexpected")
PLAIN = ("barrier", "fetchadd", "swap", "private_fetchadd")


@dataclass(frozen=True)
class Row:
    operation: str
    size: Optional[int] = None  # in bytes, or a count for the operations of COUNTED

    @property
    def argument(self) -> str:
        """The row's name on the benchmark program's command line and in its output."""
        return self.operation if self.size is None else f"{self.operation}:{self.size}"

    @property
    def title(self) -> str:
        if self.size is None:
            return self.operation
        return f"{self.operation} {self.size if self.operation in COUNTED else name_size(self.size)}"


def name_size(size_bytes: int) -> str:
    for unit, name in ((MIB, "MiB"), (KIB, "KiB")):
        if size_bytes > 0 and size_bytes % unit == 0:
            return f"{size_bytes // unit} {name}"
    return f"{size_bytes} B"


def _rows(operations: tuple[str, ...], sizes: tuple[int, ...]) -> tuple[Row, ...]:
    return tuple(Row(operation, size) for operation in operations for size in sizes)


LADDER = tuple(8**power for power in range(1, 9))  # 8 B to 16 MiB
SPARSE_LADDER = (8, 512, 32 * KIB, 2 * MIB)
LARGEST = 64 * MIB

# Each kind weighs the same in the mean.
Kinds = dict[str, tuple[Row, ...]]
KINDS: Kinds = {
    "latency": _rows(("pingpong",), (*LADDER, LARGEST)),
    "bandwidth": _rows(("stream",), (*LADDER[2:], LARGEST)) + _rows(("ring",), LADDER[3:]),
    "rate": _rows(("stream",), LADDER[:2]),
    "threads": _rows(("threads",), (1, 2, 4)),
    "queues": _rows(("posted", "unexpected"), (16, 128, 1024)),
    "datatypes": _rows(("strided", "indexed"), SPARSE_LADDER[1:]),
    "access": _rows(ACCESSES, SPARSE_LADDER),
    "atomics": (*map(Row, PLAIN[1:]), *_rows(("accumulate",), SPARSE_LADDER[1:])),
    "collectives": (Row("barrier"), *_rows(SIZED_COLLECTIVES, LADDER), Row("allreduce", LARGEST)),
    "overlap": _rows(OVERLAPPED, SPARSE_LADDER[1:]),
}
NETWORK_KINDS: Kinds = {
    "latency": _rows(("pingpong",), LADDER),
    "bandwidth": _rows(("stream",), LADDER[3:]),
    "rate": _rows(("stream",), LADDER[:1]),
    "datatypes": _rows(("strided",), SPARSE_LADDER[1:]),
    "access": _rows(("put", "get"), SPARSE_LADDER),
    "atomics": (Row("fetchadd"),),
    "collectives": (Row("barrier"), *_rows(("broadcast", "allreduce", "alltoall"), SPARSE_LADDER)),
}
CROWDED_KINDS: Kinds = {
    "messages": _rows(("ring",), SPARSE_LADDER[:3]),
    "collectives": (
        Row("barrier"),
        *_rows(("broadcast", "allreduce"), (8, 32 * KIB, 256 * KIB)),
        *_rows(("allgather", "alltoall"), (8, 4 * KIB)),
    ),
}


@dataclass(frozen=True)
class Floor:
    """What the machine needs for a row on private memory, and on memory that both ranks map."""

    private: Row
    shared: Optional[Row]
    limit: float  # of Weft's time over the first


FLOORS = {
    Row("pingpong", 8): Floor(Row("line"), None, 1.5),
    Row("barrier"): Floor(Row("meeting"), None, 1.5),
    Row("allreduce", 8): Floor(Row("meeting"), None, 1.5),
    **{
        Row(operation, size): Floor(Row(private, size), Row(shared, size), 1.25)
        for operation, private, shared in (
            ("pingpong", "two_copies", "one_copy"),
            ("allreduce", "private_sum", "shared_sum"),
        )
        for size in (256 * KIB, 2 * MIB, 16 * MIB, LARGEST)
    },
}


def _parse_row(item: str) -> Row:
    match = re.fullmatch(rf"({'|'.join(SIZED + COUNTED)}):([0-9]+)([KM]?)", item)
    if not match:
        names = ", ".join((*KINDS, *SIZED, *COUNTED[1:], *PLAIN))
        raise ValueError(f"'{item}' is neither like allreduce:256K nor one of {names}")
    size = int(match[2]) * {"": 1, "K": KIB, "M": MIB}[match[3]]
    if match[1] in SIZED and size % 4 != 0:
        raise ValueError(f"the size in '{item}' is not a multiple of 4 bytes")
    return Row(match[1], size)


def parse_rows(text: str, kinds: Kinds) -> Kinds:
    """Reads a list such as "latency,allreduce:256K". A kind or an operation stands for its usual rows."""
    chosen: dict[Row, str] = {}
    for item in text.split(","):
        for known in (kinds, KINDS):
            usual = {
                row: kind for kind, rows in known.items() for row in rows if item in (kind, row.operation)
            }
            if usual:
                break
        if not usual:
            row = _parse_row(item)
            alike = [
                (each != row, kind)
                for kind in KINDS
                for each in KINDS[kind]
                if each.operation == row.operation
            ]
            usual = {row: min(alike)[1]}
        chosen |= usual
    return {kind: tuple(row for row in chosen if chosen[row] == kind) for kind in chosen.values()}
