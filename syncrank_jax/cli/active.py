"""`syncrank active`: choose which pairs to compare, in simulation or with a person."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from syncrank_jax.cli.active_sort import sort
from syncrank_jax.cli.arguments import check_plot_path, parse_numbers
from syncrank_jax.cli.output import Format, FormatOption, print_table
from syncrank_jax.errors import InputError

if TYPE_CHECKING:
    import numpy as np

ALGORITHM_NAMES = (
    "locate-certify, iir, probe-rank, hoeffding-lucb, kl-lucb, lil-ucb, active-ranking, plpac-ampr"
)
INSTANCE_NAMES = "homo, mnl, random, unequal, non-sst, adjacent-only"

active = typer.Typer(
    help="Find an exact order by choosing which pairs to compare.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
active.command()(sort)


@active.command()
def simulate(
    algorithm: Annotated[
        str, typer.Option(help=f"One or more, or all, of: {ALGORITHM_NAMES}.")
    ] = "locate-certify",
    instance: Annotated[
        str | None, typer.Option(help=f"One or more, or all, of: {INSTANCE_NAMES}. Default: homo.")
    ] = None,
    n: Annotated[
        str | None, typer.Option(help="Numbers of items: 10,20 or 10:100:10. Default: 20.")
    ] = None,
    trials: Annotated[int, typer.Option(help="Runs for each row of the table.")] = 100,
    matrix: Annotated[
        Path | None, typer.Option(help="Your own instance: a file of P(row beats column).")
    ] = None,
    gap: Annotated[
        float | None, typer.Option(help="Of homo, mnl and random, from 1/2. Default: 0.1.")
    ] = None,
    delta: Annotated[float, typer.Option(help="The allowed chance of a wrong order.")] = 0.01,
    budget: Annotated[
        float, typer.Option(help="The most comparisons in one run.", metavar="COUNT")
    ] = 1e8,
    seed: Annotated[int, typer.Option(help="Seed of the instances and the comparisons.")] = 0,
    plot: Annotated[
        Path | None, typer.Option(help="Draw comparisons against n to a .png, .pdf or .svg file.")
    ] = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Count the comparisons that active rankers need."""
    from syncrank_jax.experiments.active import simulate_active

    check_plot_path(plot)
    table = simulate_active(
        _names(algorithm, ALGORITHM_NAMES),
        None if instance is None else _names(instance, INSTANCE_NAMES),
        None if n is None else parse_numbers("--n", n),  # type: ignore[arg-type]
        trials,
        matrix=None if matrix is None else _read_matrix(matrix),
        gap=gap,
        delta=delta,
        budget=budget,  # type: ignore[arg-type]
        seed=seed,
    )
    print_table(table, format)
    if plot is not None:
        from syncrank_jax.plots.active import plot_active

        plot_active(table, plot)


def _names(text: str, every: str) -> list[str]:
    text = text.lower()
    return (every if text == "all" else text).replace(",", " ").split()


def _read_matrix(path: Path) -> np.ndarray:
    """A square of numbers, with or without the items' names above it and to its left."""
    import numpy as np

    from syncrank_jax.ranking.reading.sheet import Sheet, read_sheet
    from syncrank_jax.ranking.reading.values import numbers

    sheet = read_sheet(path, {})
    cells = sheet.cells.map(str.strip)
    cells = cells.loc[(cells != "").any(axis=1), (cells != "").any(axis=0)]
    if len(cells) < 2:
        raise InputError(f"{path} has fewer than two rows of probabilities.")
    top, side = (edge.tolist()[1:] for edge in (cells.iloc[0], cells.iloc[:, 0]))
    if not sheet.has_header and top == side and len(set(top)) > 1:  # the names are numbers
        cells = cells.iloc[1:, 1:]
    elif sheet.has_header and (cells.shape[1] > len(cells) or cells.iloc[-1, 0][:1].isalpha()):
        columns = {str(sheet.headers[column]).casefold(): column for column in cells.columns[1:]}
        names = cells.iloc[:, 0].str.casefold()
        if names.duplicated().any():
            raise InputError(f"{path}: two rows are named {names[names.duplicated()].iloc[0]!r}.")
        if unmatched := set(names) ^ set(columns):
            raise InputError(f"{path}: {min(unmatched)!r} must name both a row and a column.")
        cells = cells[[columns[name] for name in names]]
    body = Sheet(cells, sheet.headers, sheet.description, sheet.has_header, "line", sheet.places)
    return np.column_stack([numbers(body, column, None) for column in cells])
