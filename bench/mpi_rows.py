"""Times the rows of bench/mpi with Weft and its peers, and judges them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import Optional

import jobs
import report
from libraries import Library
from report import WEFT, Series
from rows import FLOORS, KINDS, LADDER, SIZED_COLLECTIVES, Kinds, Row, name_size

SOURCES = Path(__file__).resolve().parent / "mpi"
# A virtual machine's speed changes within seconds, so the jobs that are compared should be short.
MOST_ROWS_IN_A_JOB = 24


def build_program(
    library: Library, folder: str, compile_flags: Sequence[str] = (), link_flags: Sequence[str] = ()
) -> Path:
    program = Path(folder) / f"bench_{library.name}"
    sources = sorted(map(str, SOURCES.glob("*.c")))
    command = [*library.compiler, "-O2", "-pthread", f"-I{SOURCES.parent.parent}", *compile_flags, *sources]
    jobs.run([*command, "-o", str(program), *library.link_flags, *link_flags], {}, time_limit_seconds=300)
    return program


def floor_rows(row: Row) -> list[Row]:
    floor = FLOORS.get(row)
    return [] if floor is None else [floor.private, *([floor.shared] if floor.shared else [])]


def heats(kinds: Kinds) -> list[tuple[bool, list[Row]]]:
    """Splits the rows among jobs, and marks those with threads.

    Threads and windows get jobs of their own, since both leave some libraries slower for good.
    """
    groups: dict[str, list[Row]] = {}
    for kind, rows in kinds.items():
        groups.setdefault(
            {"threads": kind, "access": "windows", "atomics": "windows"}.get(kind, ""), []
        ).extend(rows)
    parts = []
    for name, group in groups.items():
        size = math.ceil(len(group) / math.ceil(len(group) / MOST_ROWS_IN_A_JOB))
        parts += [(name == "threads", group[start : start + size]) for start in range(0, len(group), size)]
    return parts


@dataclass
class Results:
    kinds: Kinds
    times: dict[Row, list[Series]] = field(default_factory=dict)  # also of the floors

    def add(self, contender: jobs.Contender, rows: Sequence[Row]) -> None:
        for row in rows:
            self.times.setdefault(row, []).append(contender.series(row.argument))

    def rows(self) -> list[Row]:
        return [row for rows in self.kinds.values() for row in rows]

    def libraries(self) -> list[str]:
        return list(dict.fromkeys(series.library for series in self.times[self.rows()[0]]))

    def is_comparison(self) -> bool:
        return WEFT in self.libraries() and len(self.libraries()) > 1

    def shown(self, row: Row) -> list[Series]:
        return report.in_commonest_state(self.times[row])

    def best(self, row: Row, library: str) -> Series:
        return report.fastest([series for series in self.shown(row) if series.library == library])

    def ratio(self, row: Row) -> float:
        return report.against_best_peer(self.times[row])[1]

    def mean(self, without: Sequence[str] = ()) -> float:
        return geometric_mean(
            geometric_mean(map(self.ratio, rows)) for kind, rows in self.kinds.items() if kind not in without
        )


def table(results: Results) -> str:
    libraries = results.libraries()
    lines = [["row", *libraries, *(["best peer", "ratio"] if results.is_comparison() else [])]]
    for row in results.rows():
        candidates = results.shown(row)
        cells = [
            report.cell([series for series in candidates if series.library == name]) for name in libraries
        ]
        if results.is_comparison():
            peer, ratio = report.against_best_peer(results.times[row])
            cells += [peer.library, report.format_ratio(ratio)]
        lines.append([row.title, *cells])
    return report.markdown(lines)


def collectives_grid(results: Results) -> str:
    lines = [["collective", *map(name_size, LADDER)]]
    for name in SIZED_COLLECTIVES:
        lines.append([name, *(report.format_ratio(results.ratio(Row(name, size))) for size in LADDER)])
    return report.markdown(lines)


def summary(results: Results, target: Optional[float]) -> str:
    """The mean of each kind, and of all. `target` is the least that the last should be."""
    lines = [["kind", "rows", "geometric mean", "least", "most", "rows lost"]]
    for kind, rows in results.kinds.items():
        ratios = [results.ratio(row) for row in rows]
        figures = map(report.format_ratio, (geometric_mean(ratios), min(ratios), max(ratios)))
        lines.append([kind, str(len(rows)), *figures, str(sum(map(report.is_loss, ratios)))])
    lost = [row.title for row in results.rows() if report.is_loss(results.ratio(row))]
    mean = results.mean()
    verdict = report.verdict(mean, target)
    verdict = verdict if target is None else f"target {target:g}: {verdict}"
    text = f"The mean of the kinds is {report.format_ratio(mean)} ({verdict})."
    if set(results.kinds) == set(KINDS):
        text += (
            f" Without threads and queues it is {report.format_ratio(results.mean(('threads', 'queues')))}."
        )
    return f"{report.markdown(lines)}\n\n{text}\nRows more than 5% behind: {', '.join(lost) or 'none'}."


def floors_table(results: Results) -> str:
    lines = [["row", WEFT, "floor", "Weft's time over it", "target", "floor in shared memory"]]
    for row in results.rows():
        if row in FLOORS:
            floor = FLOORS[row]
            measured = [
                next(each for each in results.times[name] if each.library == WEFT)
                for name in (row, *floor_rows(row))
            ]
            ratio = 1 / report.speedup(measured[0], measured[1])
            ours, private, *mapped = report.in_commonest_state(measured)
            target = f"{floor.limit:g}: {'met' if ratio <= floor.limit else '**missed**'}"
            shared = report.cell(mapped) if mapped else ""
            # Rounded up, so that a ratio just over its limit does not look equal to it.
            shown = f"{math.ceil(ratio * 100) / 100:.2f}"
            lines.append([row.title, report.cell([ours]), report.cell([private]), shown, target, shared])
    return report.markdown(lines) if lines[1:] else ""


def abi_table(results: Results, translated: Results) -> str:
    """`translated` has Weft's times behind other ABIs."""
    ratios = {}
    for row in results.rows():
        peer, ratio = report.against_best_peer(results.times[row])
        ratios[row.title] = [ratio, *(report.speedup(series, peer) for series in translated.times[row])]
    ratios["geometric mean"] = [geometric_mean(column) for column in zip(*ratios.values())]
    lines = [[title, *map(report.format_ratio, values)] for title, values in ratios.items()]
    return report.markdown([["row", "standard ABI", *translated.libraries()], *lines])
