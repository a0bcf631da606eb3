"""The plot: a panel for each figure, and in it a bar for each contender."""

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure


def bars(panels: Mapping[str, Mapping[str, Sequence[float]]], file: Path) -> None:
    """A bar is the median, and its whisker runs from the least to the most."""
    rcParams["svg.fonttype"] = "none"
    figure = Figure(figsize=(3.6 * len(panels), 2.4), layout="constrained")
    for axes, (title, row) in zip(
        figure.subplots(ncols=len(panels), sharey=True), panels.items(), strict=True
    ):
        medians = [statistics.median(values) for values in row.values()]
        below = [m - min(values) for m, values in zip(medians, row.values(), strict=True)]
        above = [max(values) - m for m, values in zip(medians, row.values(), strict=True)]
        colours = ["#1f6feb" if name.startswith("wakeline") else "#9aa4b2" for name in row]
        drawn = axes.barh(list(row), medians, xerr=[below, above], color=colours)
        axes.bar_label(drawn, fmt="%.1f", padding=3)
        axes.set_title(title, fontsize=10, loc="left")
        axes.margins(x=0.2)
        axes.spines[["top", "right"]].set_visible(False)
        axes.yaxis.set_inverted(True)
    figure.savefig(file, metadata={"Date": None, "Creator": None})
