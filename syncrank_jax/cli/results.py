"""`syncrank show` and `syncrank plot`: what a sweep's folder holds, finished or not."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from syncrank_jax.cli.output import Format, FormatOption, print_table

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
    draw_figures(folder, metric)


def print_sweep(table: pd.DataFrame, format: Format) -> None:
    if format == Format.TABLE:
        statistics = [name for name in table if name.endswith(("_mean", "_se"))]
        table = table.drop(columns=[name for name in statistics if name not in _HEADLINE])
    print_table(table, format)


def draw_figures(folder: Path, metric: str = "tau") -> None:
    from syncrank_jax.plots.sweep import plot_sweep
    from syncrank_jax.plots.tightness import plot_tightness

    table = _load(folder)
    paths = plot_sweep(table, folder.expanduser(), metric)
    if "tight_mean" in table:
        plot_tightness(table, folder.expanduser() / "tightness")
        paths.append(folder.expanduser() / "tightness.png")
    for path in paths:
        print(f"Wrote {path}", file=sys.stderr)


def _load(folder: Path, per_trial: bool = False) -> pd.DataFrame:
    from syncrank_jax.experiments.folder import load_sweep

    table = load_sweep(folder.expanduser(), per_trial=per_trial)
    if missing := table.attrs["missing_trials"]:
        print(f"This sweep is unfinished: {missing:,} trials are missing.", file=sys.stderr)
    return table
