"""`syncrank rank`: a file of results in, a ranking out."""

from pathlib import Path
from typing import Annotated, Any

import typer

from syncrank_jax.cli.arguments import check_plot_path, parse_numbers, plain_option
from syncrank_jax.cli.columns import source, with_reading_options
from syncrank_jax.cli.output import Format, FormatOption, print_table, tell
from syncrank_jax.errors import InputError

METHOD_NAMES = (
    "syncrank, syncrank-unrefined, syncrank-paper, syncrank-superiority, least-squares, huber, "
    "bradley-terry, springrank, rank-centrality, serialrank, svd, svd-normalised"
)


@with_reading_options
def rank(
    files: Annotated[
        list[str],
        typer.Argument(help="Results, or - for standard input. Several files are aggregated."),
    ],
    method: Annotated[str | None, plain_option(f"{METHOD_NAMES}. Default: syncrank.")] = None,
    format: FormatOption = Format.TABLE,
    intervals: Annotated[
        float | None, plain_option("Add intervals at this level, such as 0.9.", metavar="LEVEL")
    ] = None,
    resamples: Annotated[int, typer.Option(help="Bootstrap refits for the intervals.")] = 200,
    seed: Annotated[int, typer.Option(help="Seed of the bootstrap.")] = 0,
    suspicious: Annotated[
        int | None, plain_option("Print the N most suspicious rows, not the ranking.", metavar="N")
    ] = None,
    plot: Annotated[
        Path | None, plain_option("Draw the ranking to a .png, .pdf or .svg file.")
    ] = None,
    home_advantage: Annotated[
        bool, plain_option("Fit a bonus for the home side, or the first.", "--home-advantage")
    ] = False,
    signs: Annotated[bool, plain_option("Use only who won, not by how much.", "--signs")] = False,
    local_search: Annotated[
        bool, plain_option("Move items until no move removes an upset.", "--local-search")
    ] = False,
    anchor: Annotated[
        list[str] | None, plain_option("Fix an item's rank. Can be repeated.", metavar="ITEM=RANK")
    ] = None,
    subset: Annotated[
        int | None, plain_option("Rank only the N items whose results agree best.", metavar="N")
    ] = None,
    lists: Annotated[
        bool, plain_option("Each file is a ranked list: an item a line, best first.", "--lists")
    ] = False,
    system_weights: Annotated[
        str | None, plain_option("Weights of the files (2,1) or of named systems (ann=2,bo=1).")
    ] = None,
    solver: Annotated[str | None, plain_option("For SyncRank: eigenvector, gpm or sdp.")] = None,
    scale: Annotated[
        str | None,
        plain_option("For SyncRank, the margin of half a turn: auto, paper or a number."),
    ] = None,
    **reading: Any,
) -> None:
    """Rank the items in a file of pairwise results."""
    from syncrank_jax.ranking import api
    from syncrank_jax.ranking.reading.inputs import read_list

    if len(set(files)) < len(files):
        raise InputError("A file is given twice. To count it for more, use --system-weights.")
    check_plot_path(plot)
    weights: Any = None
    if system_weights is not None:
        weights = (
            _assignments("--system-weights", system_weights.split(","))
            if "=" in system_weights
            else parse_numbers("--system-weights", system_weights)
        )
    options: dict[str, Any] = {
        "solver": solver,
        "scale": _number_or_word(scale),
        "signs": signs,
        "local_search": local_search,
        "home_advantage": home_advantage,
        "anchors": _assignments("--anchor", anchor or []),
        "subset": subset,
        "intervals": intervals,
        "resamples": resamples,
        "seed": seed,
    } | ({"method": method} if method else {})

    if lists:
        for name in (k for k, value in reading.items() if value is not None and k != "encoding"):
            raise InputError(f"A list has no columns: leave out --{name.replace('_', '-')}.")
        ranked: Any = {file: read_list(source(file), reading["encoding"]) for file in files}
        ranking = api.aggregate_lists(ranked, weights, **options)
    elif len(files) > 1:
        ranking = api.aggregate({f: source(f) for f in files}, weights, **options, **reading)
    else:
        ranking = api.rank(source(files[0]), system_weights=weights, **options, **reading)

    tell("\n".join(ranking.notes))
    print_table(ranking.table if suspicious is None else ranking.suspicious(suspicious), format)
    if plot is not None:
        from syncrank_jax.plots.ranking import plot_ranking

        plot_ranking(ranking.table, plot)


def _assignments(option: str, parts: list[str]) -> dict[str, float]:
    values: dict[str, float] = {}
    for part in parts:
        name, _, text = map(str.strip, part.rpartition("="))
        value = _number_or_word(text)
        if not name or not isinstance(value, float) or name in values:
            raise InputError(f"{option}: cannot use {part!r}. Give each NAME=NUMBER once.")
        values[name] = value
    return values


def _number_or_word(text: str | None) -> float | str | None:
    try:
        return float(text or "")
    except ValueError:
        return text
