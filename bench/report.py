"""Statistics over the rounds, and the parts of tables."""

import math
from dataclasses import dataclass, field, replace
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
    # What a cache line took between the two CPUs, if that was measured: NaN where it changed during the row.
    distances: list[float] = field(default_factory=list)

    def rounds_at(self, distance: float) -> list[int]:
        return [index for index, own in enumerate(self.distances) if are_alike(own, distance)]


def are_alike(distance: float, other: float) -> bool:
    """Cores that share a cache and cores that do not differ by far more."""
    return distance < 2 * other and other < 2 * distance


def spread(values: list[float]) -> float:
    """Half the interquartile range, as a fraction of the median."""
    if len(values) < 2:
        return 0.0
    lower, middle, upper = quantiles(values, method="inclusive")
    return (upper - lower) / 2 / middle


def fastest(candidates: list[Series]) -> Series:
    return min(candidates, key=lambda series: median(series.times))


def paired_ratios(ours: Series, theirs: Series) -> list[float]:
    """Each of our rounds meets the nearest of theirs in which the CPUs were as far apart, if there is one."""
    if not ours.distances:
        return [peer / own for own, peer in zip(ours.times, theirs.times)]
    ratios = []
    for index, distance in enumerate(ours.distances):
        if alike := [(abs(other - index), other) for other in theirs.rounds_at(distance)]:
            ratios.append(theirs.times[min(alike)[1]] / ours.times[index])
    return ratios


def speedup(ours: Series, theirs: Series) -> float:
    """The median of the rounds' ratios: what slows a whole round cancels out."""
    return median(paired_ratios(ours, theirs) or paired_ratios(replace(ours, distances=[]), theirs))


def in_commonest_state(candidates: list[Series]) -> list[Series]:
    """Keeps the rounds at the distance that most had, so that times can stand side by side."""
    distances = [distance for series in candidates for distance in series.distances]
    usual = max(
        distances, key=lambda each: sum(are_alike(each, other) for other in distances), default=math.nan
    )
    kept = [
        replace(each, times=[each.times[index] for index in each.rounds_at(usual)], distances=[])
        for each in candidates
    ]
    return [some if some.times else whole for some, whole in zip(kept, candidates)]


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
    peers = [series for series in candidates if series.library != WEFT]
    peer = min(peers, key=lambda each: speedup(ours, each))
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
