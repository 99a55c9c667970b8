"""Turns what plots.py writes to standard input into ratios.svg and times.svg, in the folder that is given."""

import json
import sys
from pathlib import Path
from statistics import geometric_mean

import matplotlib
from matplotlib.figure import Figure

from report import WEFT, is_loss
from rows import name_size

Curve = list[tuple[int, float]]


def ratios_figure(ratios: dict[str, list[float]]) -> Figure:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    axes = figure.subplots()
    for place, values in enumerate(ratios.values()):
        colours = ["tab:red" if is_loss(value) else "tab:blue" for value in values]
        axes.scatter(values, [place] * len(values), c=colours, alpha=0.5, linewidths=0)
        axes.scatter(geometric_mean(values), place, c="black", marker="|", s=250)
    axes.axvline(1, color="grey")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("the best peer's time over Weft's: a dot for each row, and a bar for their mean")
    axes.set_yticks(range(len(ratios)), list(ratios))
    axes.invert_yaxis()
    return figure


def times_figure(panels: dict[str, dict[str, Curve]]) -> Figure:
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    for axes, (title, curves) in zip(figure.subplots(ncols=len(panels), sharey=True), panels.items()):
        for library, curve in curves.items():
            axes.loglog(*zip(*curve), marker=".", label=library, linewidth=2.2 if library == WEFT else 1)
        sizes = [size for size, _ in curves[WEFT]][::2]
        axes.set_xticks(sizes, map(name_size, sizes))
        axes.minorticks_off()
        axes.yaxis.set_major_formatter("{x:g}")
        axes.set_title(title)
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("microseconds")
    figure.axes[0].legend()
    return figure


def main() -> None:
    data = json.load(sys.stdin)
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "weft"})
    for name, figure in (("ratios", ratios_figure(data["ratios"])), ("times", times_figure(data["curves"]))):
        figure.savefig(Path(sys.argv[1]) / f"{name}.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
