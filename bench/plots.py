"""Draws the comparison on one node. Matplotlib lives in an environment of its own, and runs draw_plots.py."""

import json
import subprocess
import sys
from pathlib import Path
from statistics import median

from libraries import cache_folder
from mpi_rows import Results
from rows import KINDS

FOLDER = Path(__file__).resolve().parent
CURVES = {"pingpong": "Ping-pong, one way", "stream": "A message in a stream", "allreduce": "Allreduce"}


def describe(results: Results) -> dict[str, object]:
    curves = {}
    for operation, title in CURVES.items():
        rows = sorted(
            (row for row in results.rows() if row.operation == operation), key=lambda row: row.size or 0
        )
        curves[title] = {
            library: [(row.size, median(results.best(row, library).times)) for row in rows]
            for library in results.libraries()
        }
    return {
        "ratios": {kind: [results.ratio(row) for row in rows] for kind, rows in KINDS.items()},
        "curves": curves,
    }


def draw(results: Results, folder: Path) -> None:
    subprocess.run([FOLDER.parent / "scripts" / "setup", "plots"], stdout=sys.stderr, check=True)
    folder.mkdir(parents=True, exist_ok=True)
    python = cache_folder() / "apps" / "plots" / "bin" / "python"
    text = json.dumps(describe(results))
    subprocess.run([python, "-B", FOLDER / "draw_plots.py", folder], input=text, text=True, check=True)
