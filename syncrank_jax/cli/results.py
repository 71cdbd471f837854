"""`syncrank show` and `syncrank plot`: what a sweep's folder holds, finished or not."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from syncrank_jax.cli.output import Format, FormatOption, print_table, tell

if TYPE_CHECKING:
    import pandas as pd

FolderArgument = Annotated[Path, typer.Argument(help="The --out folder of a sweep.")]

# The statistics that fit a terminal's width. CSV and JSON have them all.
_HEADLINE = ("tau_mean", "tau_se", "exact_mean", "overlap_mean", "tight_mean", "gap_mean")


def show(
    folder: FolderArgument,
    per_trial: Annotated[bool, typer.Option("--per-trial", help="A row for each trial.")] = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Print the table of a sweep's folder."""
    print_sweep(_load(folder, per_trial), format)


def plot(
    folder: FolderArgument,
    metric: Annotated[str, typer.Option(help="tau, exact, overlap or any other.")] = "tau",
) -> None:
    """Draw the figures of a sweep's folder again."""
    draw_figures(_load(folder), folder, metric)


def print_sweep(table: pd.DataFrame, format: Format) -> None:
    if format == Format.TABLE:
        statistics = [name for name in table if name.endswith(("_mean", "_se"))]
        table = table.drop(columns=[name for name in statistics if name not in _HEADLINE])
    print_table(table, format)


def draw_figures(table: pd.DataFrame, folder: Path, metric: str = "tau") -> None:
    from syncrank_jax.plots.sweep import plot_curves, plot_heat_map, spans_a_plane
    from syncrank_jax.plots.tightness import plot_tightness

    plots: dict[str, Callable[..., None]] = {
        f"{metric}_curves": partial(plot_curves, metric=metric)
    }
    if spans_a_plane(table):
        plots[f"{metric}_heatmap"] = partial(plot_heat_map, metric=metric)
    if "tight_mean" in table:
        plots["tightness"] = plot_tightness
    for name, draw in plots.items():
        draw(table, folder / name)
        tell(f"Wrote {folder / name}.png")


def _load(folder: Path, per_trial: bool = False) -> pd.DataFrame:
    from syncrank_jax.experiments.folder import load_sweep

    table = load_sweep(folder, per_trial=per_trial)
    if missing := table.attrs["missing_trials"]:
        tell(f"This sweep is unfinished: {missing:,} trials are missing.")
    return table
