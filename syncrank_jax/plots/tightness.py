"""How often the SDP is tight, and the gap where it is not, against c0."""

import os
from pathlib import Path

import pandas as pd

from syncrank_jax.plots.style import figure
from syncrank_jax.plots.sweep import draw_curves


def plot_tightness(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Save a sweep that was run with `certify`. A path with no suffix gives a PNG and a PDF."""
    with figure(Path(path), width=10) as drawing:
        tight, gap = drawing.subplots(1, 2, sharex=True)
        draw_curves(tight, table, "tight", "c0", x="c0")
        draw_curves(gap, table, "gap", "c0", x="c0")
        tight.set(ylabel="share of trials proved tight", ylim=(-0.03, 1.03))
        gap.set(ylabel="relative gap to the SDP's value")
        estimated = table[table["certificate"] == "estimate"]
        if len(estimated):
            points, label = (estimated["c0"], estimated["tight_mean"]), "estimated, not proved"
            tight.scatter(*points, s=70, facecolors="none", edgecolors="black", label=label)
            tight.set(ylabel="share of tight trials")
            tight.legend()
