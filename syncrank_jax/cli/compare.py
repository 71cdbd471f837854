"""`syncrank compare`: which method does best on the user's own file."""

from typing import Annotated, Any

import typer

from syncrank_jax.cli.columns import source, with_reading_options
from syncrank_jax.cli.output import Format, FormatOption, print_table, tell
from syncrank_jax.cli.rank import METHOD_NAMES


@with_reading_options
def compare(
    file: Annotated[str, typer.Argument(help="Results, or - for standard input.")],
    methods: Annotated[
        str | None,
        typer.Option(help=f"A list from {METHOD_NAMES}. Default: all but syncrank-superiority."),
    ] = None,
    folds: Annotated[int, typer.Option(help="Parts into which the games are split.")] = 5,
    repeats: Annotated[int, typer.Option(help="How many times to split them.")] = 1,
    seed: Annotated[int, typer.Option(help="Seed of the splits.")] = 0,
    format: FormatOption = Format.TABLE,
    **reading: Any,
) -> None:
    """Compare ranking methods by upsets and cross-validated accuracy."""
    from syncrank_jax.ranking.reading.inputs import read_results
    from syncrank_jax.ranking.validation import USUAL_METHODS, compare_methods

    results = read_results(source(file), **reading)
    tell(results.reading)
    chosen = methods or USUAL_METHODS
    print_table(compare_methods(results, chosen, folds=folds, repeats=repeats, seed=seed), format)
