"""Draws docs/speed.svg from the first table of docs/performance.md."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
SHOWN = ("amlfast.sample", "Polars", "DuckDB", "pandas")

if __name__ == "__main__":
    lines = (DOCS / "performance.md").read_text(encoding="utf-8").splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("|")]
    seconds = [next(float(row[1]) for row in rows if row[0] == name) for name in SHOWN]
    axes = Figure(figsize=(7, 2.4), layout="constrained").subplots()
    bars = axes.barh(SHOWN, seconds, color=["#0b6e4f", *["#9aa5b1"] * (len(SHOWN) - 1)])
    axes.bar_label(bars, fmt="%.2f s", padding=4)
    axes.set(title="Seconds for a 3 GB file on two cores (shorter is faster)", xticks=[])
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "amlfast"}):
        axes.figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})
