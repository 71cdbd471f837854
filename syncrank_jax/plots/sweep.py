"""A sweep's table as a heat map or as curves."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from syncrank_jax.errors import InputError, one_of
from syncrank_jax.plots.style import COLOURS, figure, log_axis

LABELS = {
    "n": "number of items n",
    "snr_db": "SNR (dB)",
    "sigma": "noise level σ",  # noqa: RUF001
    "c0": "c₀ = σ / √(n / ln n)",  # noqa: RUF001
    "eta": "noise level η",
    "tau": "Kendall's τ (0.5 is chance)",
    "exact": "share of exact rankings",
    "overlap": "overlap |z*x| / n",
    "converged": "share of trials that converged",
    "max_displacement": "largest displacement (places)",
    "max_angle_error": "largest angle error (rad)",
}
_SERIES = {"n": "n = {:,.0f}", "snr_db": "{:.3g} dB", "c0": "c₀ = {:.3g}"}
_LOG_SPAN = 20  # positive values further apart than this factor get a logarithmic axis


def spans_a_plane(table: pd.DataFrame) -> bool:
    """Whether there are several sizes and several noise levels, as a heat map needs."""
    cells, axis = _drawable(table, "tau", None)
    return cells["n"].nunique() > 1 and cells[axis].nunique() > 1


def plot_heat_map(
    table: pd.DataFrame, path: str | os.PathLike[str], metric: str = "tau", axis: str | None = None
) -> None:
    """Save a metric's mean over noise and n. A path with no suffix gives a PNG and a PDF."""
    with figure(Path(path)) as drawing:
        draw_heat_map(drawing.subplots(), table, metric, axis)


def plot_curves(
    table: pd.DataFrame, path: str | os.PathLike[str], metric: str = "tau", axis: str | None = None
) -> None:
    """Save a metric's mean against noise or n, whichever has more values."""
    with figure(Path(path)) as drawing:
        draw_curves(drawing.subplots(), table, metric, axis)


def draw_heat_map(axes: Axes, table: pd.DataFrame, metric: str, axis: str | None = None) -> None:
    cells, axis = _drawable(table, metric, axis)
    means = cells.pivot_table(f"{metric}_mean", index="n", columns=axis, dropna=False)
    low, high = (0.5, 1.0) if metric == "tau" else (None, None)
    x, y = _edges(means.columns.to_numpy()), _edges(means.index.to_numpy())
    mesh = axes.pcolormesh(x, y, means, vmin=low, vmax=high, cmap="viridis", rasterized=True)
    axes.figure.colorbar(mesh, ax=axes, label=_label(metric))
    axes.set(xlabel=_label(axis), ylabel=_label("n"), title=_title(cells))
    for side, values in ((axes.xaxis, means.columns), (axes.yaxis, means.index)):
        if _is_wide(values.to_numpy()):
            log_axis(side)
    if len(means.index) <= 10:
        axes.set_yticks(means.index, [f"{n:,}" for n in means.index])
    if _mark_unconverged(axes, cells, axis, "n"):
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15))


def draw_curves(
    axes: Axes, table: pd.DataFrame, metric: str, axis: str | None = None, x: str | None = None
) -> None:
    cells, axis = _drawable(table, metric, axis)
    x = x or ("n" if cells["n"].nunique() > cells[axis].nunique() else axis)
    series = axis if x == "n" else "n"
    values = np.unique(cells[series])
    # More curves than colours could not be told apart; the heat map shows every cell.
    spread = np.linspace(0, len(values) - 1, min(len(values), len(COLOURS))).round().astype(int)
    cells = cells[cells[series].isin(values[spread])].sort_values(x)
    for value, curve in cells.groupby(series):
        mean, error = curve[f"{metric}_mean"], 2 * curve[f"{metric}_se"].fillna(0)
        label = _SERIES.get(series, _label(series).split()[-1] + " = {:.3g}").format(value)
        (line,) = axes.plot(curve[x], mean, label=label, markevery=len(curve) // 25 + 1)
        axes.vlines(curve[x], mean - error, mean + error, color=line.get_color(), linewidth=1)
    _mark_unconverged(axes, cells, x, f"{metric}_mean")
    axes.set(xlabel=_label(x), ylabel=_label(metric), title=f"{_title(cells)}; bars: ±2 s.e.")
    if _is_wide(cells[x].to_numpy()):
        log_axis(axes.xaxis)
    axes.legend()


def _drawable(table: pd.DataFrame, metric: str, axis: str | None) -> tuple[pd.DataFrame, str]:
    if "trials" not in table or not table["trials"].any():
        raise InputError("There is nothing to draw: give a sweep's table with finished trials.")
    one_of("metric", metric, [name[:-5] for name in table if name.endswith("_mean")])
    levels = [name for name in ("snr_db", "c0", "sigma", "eta") if name in table]
    # A table read from CSV has lost its attrs. Its axis is the one that all sizes share.
    axis = axis or table.attrs.get("axis") or min(levels, key=lambda name: table[name].nunique())
    one_of("axis", axis, levels)
    if not np.isfinite(table[axis]).all():  # no noise at all is an infinite SNR
        axis = "sigma"
    return table[table["trials"] > 0], axis


def _label(name: str) -> str:
    return LABELS.get(name, name.replace("_", " "))


def _title(cells: pd.DataFrame) -> str:
    fewest, most = cells["trials"].min(), cells["trials"].max()
    trials = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    estimator = cells.attrs.get("settings", {}).get("estimator")
    return f"{estimator + ', ' if estimator else ''}{trials} trials a cell"


def _is_wide(values: np.ndarray) -> bool:
    """Whether the values look geometric: far apart, and crowded at the low end."""
    low, high = values.min(), values.max()
    return bool(low > 0 and high >= _LOG_SPAN * low and np.percentile(values, 40) < 0.35 * high)


def _edges(centres: np.ndarray) -> np.ndarray:
    """Cell boundaries halfway between the centres, on the scale that the axis will have."""
    wide = _is_wide(centres)
    points = np.log(centres) if wide else centres.astype(float)
    if len(points) == 1:
        return points + np.array([-0.5, 0.5])
    padded = np.pad(points, 1, mode="reflect", reflect_type="odd")
    edges = (padded[1:] + padded[:-1]) / 2
    return np.exp(edges) if wide else edges


def _mark_unconverged(axes: Axes, cells: pd.DataFrame, x: str, y: str) -> bool:
    marked = cells[cells["unconverged"] > 0]
    if len(marked):
        label = f"cells with unconverged trials ({marked['unconverged'].sum():,} in all)"
        axes.scatter(marked[x], marked[y], marker="x", color="red", label=label, zorder=3)
    return len(marked) > 0
