"""Statistics over the rounds, and the table that shows them."""

import math
from dataclasses import dataclass
from statistics import geometric_mean, median, quantiles
from typing import Optional

from rows import COLLECTIVE_ROWS, SIZED_COLLECTIVES, Row

TIE = 0.05


@dataclass(frozen=True)
class Series:
    """One row's times, round by round, under one configuration of one library."""

    library: str
    configuration: str
    microseconds: list[float]


def spread(values: list[float]) -> float:
    """Half the interquartile range, as a fraction of the median."""
    if len(values) < 2:
        return 0.0
    lower, middle, upper = quantiles(values, method="inclusive")
    return (upper - lower) / 2 / middle


def fastest(candidates: list[Series]) -> Series:
    return min(candidates, key=lambda series: median(series.microseconds))


def speedup(ours: Series, theirs: Series) -> float:
    """The median of the rounds' ratios: what slows a whole round cancels out."""
    return median(peer / own for own, peer in zip(ours.microseconds, theirs.microseconds))


def verdict(ratio: float, target: Optional[float]) -> str:
    tie = 1 - TIE <= ratio <= 1 + TIE
    if target is None:
        if tie:
            return "tie"
        return "faster" if ratio > 1 else "slower"
    if tie and target == 1:
        return "met (tie)"
    return "met" if ratio >= target else "**missed**"


def format_time(microseconds: float) -> str:
    """Three significant digits, and never an exponent."""
    decimals = max(0, 2 - math.floor(math.log10(microseconds)))
    return f"{microseconds:.{decimals}f}"


def cell(candidates: list[Series]) -> str:
    best = fastest(candidates)
    text = f"{format_time(median(best.microseconds))} ±{spread(best.microseconds):.0%}"
    return f"{text} ({best.configuration})" if len(candidates) > 1 else text


def _against_best_peer(candidates: list[Series], subject: str) -> tuple[Series, float]:
    ours = fastest([series for series in candidates if series.library == subject])
    peer = fastest([series for series in candidates if series.library != subject])
    return peer, speedup(ours, peer)


def _comparison(row: Row, candidates: list[Series], subject: str) -> list[str]:
    peer, ratio = _against_best_peer(candidates, subject)
    target = "-" if row.target is None else f"{row.target:.1f}"
    # Rounded down, so that a ratio just short of its target does not look equal to it.
    return [peer.library, f"{math.floor(ratio * 100) / 100:.2f}", target, verdict(ratio, row.target)]


def table(results: dict[Row, list[Series]], subject: str) -> str:
    """A Markdown table. It compares `subject` with the other libraries if both sides ran."""
    libraries = list(dict.fromkeys(series.library for row in results.values() for series in row))
    compared = subject in libraries and len(libraries) > 1
    lines = [["row", *libraries, *(["best peer", "ratio", "target", "result"] if compared else [])]]
    for row, candidates in results.items():
        cells = [cell([series for series in candidates if series.library == name]) for name in libraries]
        lines.append([row.title, *cells, *(_comparison(row, candidates, subject) if compared else [])])
    return markdown(lines)


def collectives_summary(results: dict[Row, list[Series]], subject: str) -> str:
    """The ratios of all the collectives' rows as one grid, and their geometric mean."""
    ratios = {row: _against_best_peer(results[row], subject)[1] for row in COLLECTIVE_ROWS}

    def text_of(ratio: float) -> str:
        return f"**{ratio:.2f}**" if ratio < 1 - TIE else f"{ratio:.2f}"

    sizes = [row.title.split(" ", 1)[1] for row in ratios if row.operation == SIZED_COLLECTIVES[0]]
    lines = [["collective", *sizes]]
    for name in SIZED_COLLECTIVES:
        lines.append([name, *(text_of(ratio) for row, ratio in ratios.items() if row.operation == name)])
    mean = geometric_mean(ratios.values())
    summary = f"The barrier: {text_of(ratios[Row('barrier')])}. The geometric mean: {mean:.2f}"
    return f"{markdown(lines)}\n\n{summary}; its target of 1.5 is {verdict(mean, 1.5)}."


def abi_table(results: dict[Row, list[Series]], translated: dict[Row, list[Series]], subject: str) -> str:
    """`translated` has the times of `subject` behind other ABIs."""
    ratios = {}
    for row, candidates in results.items():
        peer, ratio = _against_best_peer(candidates, subject)
        ratios[row.title] = [ratio, *(speedup(series, peer) for series in translated[row])]
    ratios["geometric mean"] = [geometric_mean(column) for column in zip(*ratios.values())]
    heading = ["row", "standard ABI", *(series.library for series in next(iter(translated.values())))]
    lines = [[title, *(f"{ratio:.2f}" for ratio in values)] for title, values in ratios.items()]
    return markdown([heading, *lines])


def markdown(lines: list[list[str]]) -> str:
    """The first line is the heading."""
    widths = [max(map(len, column)) for column in zip(*lines)]
    ruled = [lines[0], ["-" * width for width in widths], *lines[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in ruled)
