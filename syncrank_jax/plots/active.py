"""Comparisons against the number of items, for the active rankers."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from syncrank_jax.plots.style import COLOURS, MARKERS, figure, log_axis

_PANELS_IN_A_ROW = 3


def plot_active(table: pd.DataFrame, path: str | os.PathLike) -> None:
    """Draw a table from `simulate_active`: a panel for each instance type, with its floor.

    Bars are two standard errors. A hollow point had uncertified trials, so its true mean is higher.
    """
    panels = list(table.groupby("instance", sort=False))
    algorithms = list(table["algorithm"].unique())
    columns = min(len(panels), _PANELS_IN_A_ROW)
    rows = -(-len(panels) // columns)
    with figure(Path(path), width=2.6 + 3.6 * columns, height=0.4 + 3.6 * rows) as drawing:
        shown: list[Axes] = []
        for number, (instance, cells) in enumerate(panels):
            axes = drawing.add_subplot(rows, columns, number + 1, sharey=next(iter(shown), None))
            shown.append(axes)
            _draw_panel(axes, cells.sort_values("n"), algorithms)
            axes.set(title=str(instance), xlabel="Items, n")
            axes.set_ylabel("" if number % columns else "Mean comparisons")
        # The shared axis takes its ticks from the range of one panel, so give that the whole range.
        shown[-1].update_datalim(np.concatenate([axes.dataLim.get_points() for axes in shown]))
        log_axis(shown[-1].yaxis)
        legend = {line.get_label(): line for axes in shown for line in axes.get_lines()}
        labels = [label for label in (*algorithms, "floor", "not all certified") if label in legend]
        drawing.legend([legend[label] for label in labels], labels, loc="outside right center")


def _draw_panel(axes: Axes, cells: pd.DataFrame, algorithms: list[str]) -> None:
    for algorithm, line in cells.groupby("algorithm", sort=False):
        look = algorithms.index(algorithm) % len(COLOURS)
        colour, marker = COLOURS[look], MARKERS[look]
        n, mean, bar = line["n"], line["comparisons_mean"], 2 * line["comparisons_se"]
        axes.plot(n, mean, color=colour, marker=marker, label=algorithm)
        axes.vlines(n, (mean - bar).clip(lower=mean / 10), mean + bar, color=colour)
        if (cut := line["uncertified_rate"] > 0).any():
            hollow = {"linestyle": "", "markersize": 7, "markerfacecolor": "white"}
            axes.plot(n[cut], mean[cut], color=colour, marker=marker, **hollow)  # type: ignore[arg-type]
            axes.plot([], [], color="grey", marker="o", label="not all certified", **hollow)  # type: ignore[arg-type]
    floor = cells.groupby("n")["floor"].mean()
    if not (floor := floor[np.isfinite(floor)]).empty:
        axes.plot(floor, color="grey", linestyle="--", marker="_", label="floor")
    axes.locator_params(axis="x", integer=True)
