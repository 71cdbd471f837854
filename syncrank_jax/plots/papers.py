"""The figures of `syncrank reproduce`, each drawn from the table of the same name."""
# ruff: noqa: RUF001

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from syncrank_jax.plots.active import plot_active
from syncrank_jax.plots.style import COLOURS, MARKERS, figure, log_axis
from syncrank_jax.plots.sweep import LABELS, draw_curves, draw_heat_map

_BARS = "bars: ±2 s.e."
_THEORY: dict[str, Any] = {"color": "black", "marker": "", "linestyle": "--", "linewidth": 1}
_DOTTED: dict[str, Any] = _THEORY | {"linestyle": ":"}
_HOLLOW: dict[str, Any] = {"linestyle": "", "markerfacecolor": "white", "markersize": 6}
_THRESHOLDS = {"chance": "better than chance", "tight": "tight SDP", "exact": "exact order"}
_PROOF_PANELS = {
    "C_noise": ("Lemma 4.2", "‖W‖₂ / √n"),
    "eigenvector_ratio": ("Lemma 4.3, where it applies", "d(x₀, z) / the lemma's bound"),
    "C_entry": ("Lemma 4.4", "angle error / (σ √(ln n / n))"),
    "kappa_1": ("Theorem 4.6: κ₁", "leave-one-out distance"),
    "kappa_2": ("Theorem 4.6: κ₂", "‖Wx‖∞ / √(n ln n)"),
    "kappa_3": ("Theorem 4.6: κ₃", "d(x, z) / √n"),
    "C_conv": ("Theorem 4.7", "d(x, z) / (σ / √n)"),
}


def _look(number: int) -> dict[str, Any]:
    return {"color": COLOURS[number], "marker": MARKERS[number]}


def _figure1(table: pd.DataFrame, path: Path) -> None:
    truth, right = table["true_rank"], table["true_rank"] == table["predicted_rank"]
    with figure(path, 9.6, 3.9) as drawing:
        ranks, angles = drawing.subplots(1, 2)
        ranks.plot(truth, truth, **_THEORY, label="truth")
        angles.plot(truth, table["true_angle"], **_THEORY, label="truth")
        for number, (label, rows) in enumerate((("right", table[right]), ("wrong", table[~right]))):
            look = {"linestyle": "", "label": f"{label} place ({len(rows)})", **_look(number)}
            ranks.plot(rows["true_rank"], rows["predicted_rank"], **look)
            angles.errorbar(rows["true_rank"], rows["angle"], 2 * rows["angle_sd"], **look)
        exact, trials = table["exact_share"].iloc[0], table["trials"].iloc[0]
        title = f"one trial, n = {len(table)}, 10 dB ({exact:.0%} of {trials:,} are exact)"
        ranks.set(xlabel="true rank (1 is best)", ylabel="predicted rank", title=title)
        title = "the same trial; bars: ±2 s.d. over trials"
        angles.set(xlabel="true rank (1 is best)", ylabel="estimated angle (rad)", title=title)
        ranks.legend()


def _figure2(table: pd.DataFrame, path: Path) -> None:
    cells, unshifted = (table[table["step"] == step] for step in ("shifted", "unshifted"))
    sizes = np.unique(cells["n"])
    with figure(path, 11, 4.4) as drawing:
        heat, curves = drawing.subplots(1, 2, width_ratios=(1.15, 1))
        draw_heat_map(heat, cells, "tau", "snr_db")
        n = np.linspace(sizes[0], sizes[-1])
        outline = [withStroke(linewidth=3, foreground="white")]
        for label, variance, style in (
            ("the paper's transition, -20 dB", np.full_like(n, 100), ":"),
            ("signal emerges, σ = √n", n, "-"),
            ("tight SDP, σ = √(n / ln n)", n / np.log(n), "--"),
        ):
            look = _THEORY | {"linestyle": style, "linewidth": 1.3, "path_effects": outline}
            heat.plot(-10 * np.log10(variance), n, label=label, **look)
        heat.legend(loc="upper right", frameon=True, framealpha=0.9, fontsize="small")

        ends = cells[cells["n"].isin(sizes[[0, -1]])]
        draw_curves(curves, ends, "tau", "snr_db", x="snr_db")
        _draw_theory(curves, ends, "snr_db", "n")
        if len(unshifted):
            points = (unshifted["snr_db"], unshifted["tau_mean"], 2 * unshifted["tau_se"])
            look = _HOLLOW | {"color": "black", "marker": "D", "markersize": 4}
            curves.errorbar(*points, label="the paper's unshifted step", **look)
        curves.legend(loc="lower right", fontsize="small")
        drawing.set_layout_engine("constrained", wspace=0.06)


def _figure3(table: pd.DataFrame, path: Path) -> None:
    with figure(path, 7.6) as drawing:
        axes = drawing.subplots()
        draw_curves(axes, table, "tau", "c0", x="n")
        _draw_theory(axes, table, "n", "c0")
        axes.axhline(0.5, **_DOTTED, label="chance")
        log_axis(axes.xaxis)
        axes.set_xticks(table["n"].unique())
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), title="σ = c₀ √(n / ln n)")


def _draw_theory(axes: Axes, table: pd.DataFrame, x: str, series: str) -> None:
    for _, rows in table.sort_values(x).groupby(series):
        axes.plot(rows[x], rows["tau_theory"], **_THEORY)
    axes.plot([], [], **_THEORY, label="small-noise theory")


def _proof(table: pd.DataFrame, path: Path) -> None:
    levels = sorted(table["c0"].unique())

    def draw(axes: Axes, rows: pd.DataFrame, x: str) -> None:
        for c0, line in rows.groupby("c0"):
            look = _look(levels.index(c0))
            axes.errorbar(line[x], line["mean"], 2 * line["se"], label=f"c₀ = {c0:g}", **look)
        axes.set_ylim(0, 1.15 * axes.get_ylim()[1])

    with figure(path, 12, 6.2) as drawing:
        *panels, rates = drawing.subplots(2, 4).flat
        for axes, (name, (title, label)) in zip(panels, _PROOF_PANELS.items(), strict=True):
            draw(axes, table[table["quantity"] == name], "n")
            axes.set(title=title, xlabel=LABELS["n"], ylabel=label)
            log_axis(axes.xaxis)
            axes.set_xticks(table["n"].unique())
        n = table["n"].max()
        draw(rates, table[(table["quantity"] == "contraction") & (table["n"] == n)], "step")
        rates.set(title=f"Theorem 4.5, n = {n}", xlabel="iteration", ylabel="step / step before")
        rates.locator_params(axis="x", integer=True)
        panels[0].legend(title=f"{table['trials'].min()} trials; {_BARS}", loc="lower center")


def _thresholds(table: pd.DataFrame, path: Path) -> None:
    with figure(path, 8.6, 4.6) as drawing:
        axes = drawing.subplots()
        for number, (name, rows) in enumerate(table.groupby("threshold", sort=False)):
            fit, n, look = rows.iloc[0], rows["n"], _look(number)
            label = (
                f"{_THRESHOLDS[name]}\nσ = {fit.factor:.2f} n^b, "
                f"b = {fit.exponent:.3f} ± {fit.exponent_se:.3f}"
            )
            axes.errorbar(n, rows["sigma"], 2 * rows["sigma_se"], linestyle="", label=label, **look)
            axes.plot(n, fit.factor * n**fit.exponent, color=look["color"], marker="", linewidth=1)
            if len(estimated := rows[rows["estimated"]]):
                points = (estimated["n"], estimated["sigma"])
                axes.plot(*points, label="estimated, not proved", zorder=3, **_HOLLOW, **look)
            axes.plot(n, rows["theory"], **_DOTTED)
        label = "theory: √n, √(n / ln n),\nand swaps of neighbours"
        axes.plot([], [], **_DOTTED, label=label)
        title = f"the most noise that each goal bears; {_BARS}"
        axes.set(xlabel=LABELS["n"], ylabel=LABELS["sigma"], title=title)
        log_axis(axes.xaxis)
        log_axis(axes.yaxis)
        drawing.legend(loc="outside right center", labelspacing=1)


def _methods(table: pd.DataFrame, path: Path) -> None:
    panels = table.groupby(["edge_probability", "model"], sort=True)
    rows = table["edge_probability"].nunique()
    with figure(path, 10, 0.6 + 3.2 * rows) as drawing:
        grid = drawing.subplots(rows, table["model"].nunique(), squeeze=False)
        for axes, ((share, model), cells) in zip(grid.flat, panels, strict=True):
            for number, (method, line) in enumerate(cells.groupby("estimator", sort=False)):
                points = (line["eta"], line["tau_mean"], 2 * line["tau_se"])
                style = "--" if method == "syncrank" else "-"  # it often lies on least squares
                axes.errorbar(*points, label=method, linestyle=style, **_look(number))
            title = f"{model.upper()}, {share:.0%} of pairs observed"
            axes.set(xlabel=LABELS["eta"], ylabel=LABELS["tau"], title=title)
        title = f"n = {table['n'].max()}, {table['trials'].min()} trials\n{_BARS}"
        drawing.legend(*axes.get_legend_handles_labels(), loc="outside right center", title=title)


FIGURES: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    "figure1": _figure1,
    "figure2": _figure2,
    "figure3": _figure3,
    "proof": _proof,
    "thresholds": _thresholds,
    "methods": _methods,
    "active": plot_active,
}
