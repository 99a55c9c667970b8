"""Statistics over the rounds, and the parts of tables."""

import math
from dataclasses import dataclass
from statistics import median, quantiles
from typing import Optional

TIE = 0.05
WEFT = "Weft"


@dataclass(frozen=True)
class Series:
    """One row's times, round by round, under one configuration of one library."""

    library: str
    configuration: str
    times: list[float]


def spread(values: list[float]) -> float:
    """Half the interquartile range, as a fraction of the median."""
    if len(values) < 2:
        return 0.0
    lower, middle, upper = quantiles(values, method="inclusive")
    return (upper - lower) / 2 / middle


def fastest(candidates: list[Series]) -> Series:
    return min(candidates, key=lambda series: median(series.times))


def speedup(ours: Series, theirs: Series) -> float:
    """The median of the rounds' ratios: what slows a whole round cancels out."""
    return median(peer / own for own, peer in zip(ours.times, theirs.times))


def verdict(ratio: float, target: Optional[float]) -> str:
    tie = 1 - TIE <= ratio <= 1 + TIE
    if target is None:
        if tie:
            return "tie"
        return "faster" if ratio > 1 else "slower"
    if tie and target == 1:
        return "met (tie)"
    return "met" if ratio >= target else "**missed**"


def format_time(time: float) -> str:
    """Three significant digits, and never an exponent."""
    decimals = max(0, 2 - math.floor(math.log10(time)))
    return f"{time:.{decimals}f}"


def cell(candidates: list[Series]) -> str:
    best = fastest(candidates)
    text = f"{format_time(median(best.times))} ±{spread(best.times):.0%}"
    return f"{text} ({best.configuration})" if len(candidates) > 1 else text


def against_best_peer(candidates: list[Series]) -> tuple[Series, float]:
    ours = fastest([series for series in candidates if series.library == WEFT])
    peer = fastest([series for series in candidates if series.library != WEFT])
    return peer, speedup(ours, peer)


def is_loss(ratio: float) -> bool:
    return ratio < 1 - TIE


def format_ratio(ratio: float) -> str:
    """Rounded down, so that one just short of its target does not look equal to it. A loss is bold."""
    text = f"{math.floor(ratio * 100) / 100:.2f}"
    return f"**{text}**" if is_loss(ratio) else text


def markdown(lines: list[list[str]]) -> str:
    """The first line is the heading."""
    widths = [max(map(len, column)) for column in zip(*lines)]
    ruled = [lines[0], ["-" * width for width in widths], *lines[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in ruled)
