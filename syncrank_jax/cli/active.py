"""`syncrank active`: choose which pairs to compare, in simulation or with a person."""

from pathlib import Path
from typing import Annotated

import typer

from syncrank_jax.cli.active_sort import sort
from syncrank_jax.cli.arguments import check_plot_path, parse_numbers
from syncrank_jax.cli.output import Format, FormatOption, print_table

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
        matrix=matrix,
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
