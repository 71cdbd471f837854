"""One call from results to a ranking."""

import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from syncrank_jax.errors import ConvergenceWarning, InputError, whole_number
from syncrank_jax.ranking.compilation import compiled
from syncrank_jax.ranking.fitting import Options, fit_group
from syncrank_jax.ranking.groups import Group, groups
from syncrank_jax.ranking.methods import DEFAULT, Method
from syncrank_jax.ranking.partial import consistent_subset
from syncrank_jax.ranking.reading.inputs import READING_OPTIONS, read_results
from syncrank_jax.ranking.reading.results import Results
from syncrank_jax.ranking.report import Ranking, report
from syncrank_jax.ranking.systems import Weights, joined, list_results, on_one_scale

MOST_RESAMPLES = 100_000
MOST_RESAMPLED_SCORES = 500_000_000


def rank(
    data: Any,
    method: str = DEFAULT,
    *,
    solver: str | None = None,
    scale: str | float | None = None,
    signs: bool = False,
    local_search: bool = False,
    home_advantage: bool = False,
    anchors: Mapping[Hashable, int] | None = None,
    subset: int | None = None,
    system_weights: Weights = None,
    intervals: float | None = None,
    resamples: int = 200,
    seed: int = 0,
    **reading: Any,
) -> Ranking:
    """Rank items from pairwise comparisons.

    Args:
        data: a path, an open file, a DataFrame, a tuple of arrays, a list of rows, or a matrix.
        method: one of `METHODS`. The default is SyncRank, refined against outliers.
        solver: for SyncRank, "eigenvector", "gpm" or "sdp".
        scale: for SyncRank, the margin that is half a turn: "auto", "paper" or a number.
        signs: use only who won, and ignore by how much.
        local_search: move items until no move lowers the number of upsets.
        home_advantage: fit a bonus for the home side, or else for the first side.
        anchors: items whose ranks (from 1, within their component) are known.
        subset: rank only this many items, those whose results agree best among themselves.
        system_weights: with `system=` naming a column, each rating system's weight, by name.
        intervals: a level such as 0.9, to add intervals for the scores and ranks.
        resamples: how many bootstrap refits the intervals use.
        seed: for the bootstrap.
        reading: names of columns, as in `item_a="home"`; see `read_results`.

    >>> import syncrank_jax as sr
    >>> sr.rank([("Ann", "Bo", 2), ("Bo", "Cy", 1), ("Cy", "Ann", -4)]).table["item"].tolist()
    ['Ann', 'Bo', 'Cy']
    """
    if intervals is not None and not (isinstance(intervals, Real) and 0 < intervals < 1):
        raise InputError(f"intervals is a level between 0 and 1, such as 0.9, not {intervals!r}.")
    options = Options(
        Method.checked(method, solver, scale),
        local_search,
        home_advantage,
        dict(anchors or {}),
        intervals,
        whole_number("resamples", resamples, 20, MOST_RESAMPLES),
        whole_number("seed", seed, 0, 2**32 - 1),
    )
    if reading.get("system") is not None and not isinstance(system_weights, Mapping | None):
        raise InputError("The systems in a column have no order: weight them by name, as ann=2.")
    results = read_results(data, **reading)
    if signs:
        results = replace(results, margin=np.sign(results.margin), has_margins=False)
    results = on_one_scale(results, system_weights)
    if subset is not None:
        results = _most_consistent(results, subset)
    _check_against(results, options)
    fitted = [fit_group(group, options) for group in groups(results)]
    ranking = report(results, fitted, home_advantage)
    if not ranking.converged:
        message = f"{options.method.name} stopped before it converged, so the ranking may be off."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return ranking


def aggregate(
    systems: Sequence[Any] | Mapping[Hashable, Any], weights: Weights = None, **options: Any
) -> Ranking:
    """Rank from several rating systems, each in its own unit. `options` are those of `rank`.

    >>> import syncrank_jax as sr
    >>> goals, points = [("Ann", "Bo", 1), ("Bo", "Cy", 1)], [("Cy", "Di", 30)]
    >>> sr.aggregate([goals, points]).table["item"].tolist()
    ['Ann', 'Bo', 'Cy', 'Di']
    """
    reading = {name: options.pop(name) for name in READING_OPTIONS if name in options}
    parts = {}
    for name, data in _named(systems).items():
        try:
            parts[name] = read_results(data, **reading)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return rank(joined(parts), system_weights=weights, **options)


def aggregate_lists(
    lists: Sequence[Iterable[Hashable]] | Mapping[Hashable, Iterable[Hashable]],
    weights: Weights = None,
    *,
    method: str = "syncrank-unrefined",
    **options: Any,
) -> Ranking:
    """Merge ranked lists, each best first. A list may leave items out.

    The default is unrefined: every list agrees with itself exactly, so refinement could take one
    as the truth and the others as outliers.

    >>> import syncrank_jax as sr
    >>> sr.aggregate_lists([["a", "b", "c"], ["b", "a", "c"]], [1, 3]).table["item"].tolist()
    ['b', 'a', 'c']
    """
    parts = {name: list_results(ranked) for name, ranked in _named(lists).items()}
    return aggregate(parts, weights, method=method, **options)


def _named(parts: Sequence[Any] | Mapping[Hashable, Any]) -> Mapping[Hashable, Any]:
    if isinstance(parts, Mapping):
        return parts
    if not isinstance(parts, list | tuple | np.ndarray):
        raise InputError(f"Expected a list or a dict of inputs, not a {type(parts).__name__}.")
    return {f"input {number}": part for number, part in enumerate(parts, 1)}


def _most_consistent(results: Results, size: int) -> Results:
    count = len(results.items)
    size = whole_number("subset", size, 2, count)
    whole = Group(np.arange(count), results)
    rows = whole.comparisons()
    kept = compiled(consistent_subset, rows)(whole.suited(Method()), rows, size)
    return results.among(np.asarray(kept)[:count])


def _check_against(results: Results, options: Options) -> None:
    if missing := [item for item in options.anchors if item not in results.items]:
        raise InputError(f"The anchor {missing[0]!r} is not among the items that are ranked.")
    if options.home_advantage and not results.home.any():
        raise InputError("No row has a home side, so there is no home advantage to fit.")
    if options.intervals and options.resamples * len(results.items) > MOST_RESAMPLED_SCORES:
        most = MOST_RESAMPLED_SCORES // len(results.items)
        raise InputError(f"With {len(results.items):,} items, resamples can be at most {most:,}.")
