"""Many simulated runs of the active rankers, summarised in a table."""

import os
import warnings
from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import product
from numbers import Real
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array, lax

from syncrank_jax.active.active_ranking import active_ranking
from syncrank_jax.active.binary_search import SEARCH_TESTS, binary_search
from syncrank_jax.active.bounds import adjacent_floor
from syncrank_jax.active.draws import light_key
from syncrank_jax.active.iir import iir
from syncrank_jax.active.locate_certify import locate_certify
from syncrank_jax.active.outcome import (
    DEFAULT_BUDGET,
    MOST_BUDGET,
    MOST_ITEMS,
    Outcome,
    checked_delta,
)
from syncrank_jax.active.plpac import plpac_ampr
from syncrank_jax.active.probe_rank import probe_rank
from syncrank_jax.errors import InputError, one_of, whole_number
from syncrank_jax.experiments.program import Trial
from syncrank_jax.experiments.runner import Runner, seed_key
from syncrank_jax.models import preferences
from syncrank_jax.models.own_preferences import checked_preferences, order_defect, true_order
from syncrank_jax.ranking.reading.squares import read_square

ALGORITHMS: dict[str, Callable[..., Outcome]] = {
    "locate-certify": locate_certify,
    "iir": iir,
    "probe-rank": probe_rank,
    **{name: partial(binary_search, test=name) for name in SEARCH_TESTS},
    "active-ranking": active_ranking,
    "plpac-ampr": plpac_ampr,
}
MOST_TRIALS = 10_000_000


class _Run(NamedTuple):
    comparisons: Array
    certified: Array
    wrong: Array
    floor: Array


class _Instance(NamedTuple):
    """An instance as data, so that all those of one size share one compiled program."""

    number: int  # its place in `preferences.INSTANCES`, or one past the last for `matrix`
    gap: float
    matrix: np.ndarray


@cache
def _trial(algorithm: str) -> Trial:
    def trial(key: Array, instance: _Instance, delta: Array, budget: Array) -> _Run:
        instance_key, label_key, run_key = jax.random.split(light_key(key), 3)
        n = len(instance.matrix)
        draw = partial(preferences.preference_matrix, instance_key, n=n, gap=instance.gap)
        sources: list[Callable[[], Any]] = [
            *(partial(draw, name) for name in preferences.INSTANCES),
            lambda: instance.matrix,
        ]
        p = lax.switch(instance.number, sources)
        labels = jax.random.permutation(label_key, n)
        outcome = ALGORITHMS[algorithm](run_key, p[labels][:, labels], delta, budget)
        has_order = ~jnp.triu(p < 0.5, 1).any() & (jnp.diagonal(p, 1) > 0.5).all()
        right = has_order & (jnp.diff(labels[outcome.order]) == 1).all()
        wrong = outcome.certified & ~right
        return _Run(outcome.comparisons, outcome.certified, wrong, adjacent_floor(p, delta))

    return trial


def _listed(name: str, values: Any) -> list[Any]:
    many = isinstance(values, Iterable) and not isinstance(values, str)
    listed = list(dict.fromkeys(values)) if many else [values]
    if not listed:
        raise InputError(f"Give at least one {name}.")
    return listed


def _generated_cells(instance: Any, n: Any, gap: Any) -> list[tuple[str, _Instance]]:
    known = list(preferences.INSTANCES)
    names = [one_of("instance", name, known) for name in _listed("instance", instance)]
    sizes = [whole_number("n", size, 2, MOST_ITEMS) for size in _listed("n", n)]
    if gap is None:
        gap = preferences.DEFAULT_GAP
    elif not set(names) <= set(preferences.INSTANCES_WITH_GAP):
        raise InputError(f"gap applies only to {', '.join(preferences.INSTANCES_WITH_GAP)}.")
    if not isinstance(gap, Real) or not 0 <= float(gap) <= preferences.LARGEST_GAP:
        raise InputError(f"gap must be between 0 and 1/3, not {gap!r}.")
    return [
        (name, _Instance(known.index(name), float(gap), np.zeros((size, size), np.float32)))
        for name, size in product(names, sizes)
    ]


def _matrix_cell(matrix: Any) -> tuple[str, _Instance]:
    if isinstance(matrix, str | os.PathLike):
        matrix = read_square(matrix)
    elif isinstance(matrix, pd.DataFrame) and set(matrix.index) == set(matrix.columns):
        matrix = matrix[matrix.index]
    p = checked_preferences(matrix)
    whole_number("The number of items", len(p), 2, MOST_ITEMS)
    if defect := order_defect(p):
        warnings.warn(
            f"No true order exists: {defect}. A run that notices this ends at the budget. One that "
            "does not settles on some order, which counts as an error.",
            stacklevel=3,
        )
    order = true_order(p)
    best_first = p[np.ix_(order, order)] if len(order) == len(p) else p
    return "matrix", _Instance(len(preferences.INSTANCES), 0.0, best_first)


def simulate_active(
    algorithm: str | Iterable[str] = "locate-certify",
    instance: str | Iterable[str] | None = None,
    n: int | Iterable[int] | None = None,
    trials: int = 100,
    *,
    matrix: Any = None,
    gap: float | None = None,
    delta: float = 0.01,
    budget: int = DEFAULT_BUDGET,
    seed: int = 0,
    progress: bool = True,
) -> pd.DataFrame:
    """Count the comparisons of each algorithm on each instance type and n: a row for each.

    Every trial draws a new instance and shuffles its labels; all algorithms get the same ones.
    The default is "homo" with 20 items. A `matrix` of probabilities, or the path of one, replaces
    `instance` and `n`.

    `error_rate` is the share of trials that certified a wrong order, and `uncertified_rate` the
    share that certified none. A trial that reaches `budget` counts as that many comparisons, so
    where some are uncertified the mean is too low. `floor` is the mean `adjacent_floor`.

    >>> table = simulate_active("probe-rank", "homo", n=4, trials=5)
    >>> table[["algorithm", "n", "error_rate"]].values.tolist()
    [['probe-rank', 4, 0.0]]
    """
    algorithms = [one_of("algorithm", name, ALGORITHMS) for name in _listed("algorithm", algorithm)]
    trials = whole_number("trials", trials, 1, MOST_TRIALS)
    delta, budget = checked_delta(delta), whole_number("budget", budget, 1, MOST_BUDGET)
    if matrix is None:
        cells = _generated_cells(
            "homo" if instance is None else instance, 20 if n is None else n, gap
        )
    elif instance is None and n is None and gap is None:
        cells = [_matrix_cell(matrix)]
    else:
        raise InputError("A matrix is the whole instance: give no instance, n or gap with it.")

    key, rows = seed_key(seed), []
    for name, (label, source) in product(algorithms, cells):
        size = len(source.matrix)
        runner = Runner(_trial(name), key, (source, delta, budget), trials, plain_sums=True)
        runs = runner.collect(trials, progress)
        comparisons = pd.Series(runs.comparisons, dtype=float)
        rows.append(
            {
                "algorithm": name,
                "instance": label,
                "n": size,
                "trials": trials,
                "comparisons_mean": comparisons.mean(),
                "comparisons_se": comparisons.sem(),
                "error_rate": runs.wrong.mean(),
                "uncertified_rate": (~runs.certified).mean(),
                "floor": runs.floor.mean(dtype=float),
            }
        )
        if cut_short := (~runs.certified & (runs.comparisons == budget)).sum():
            warnings.warn(
                f"{name} on {label}, n = {size}: {cut_short:,} of {trials:,} trials reached the "
                f"budget of {budget:,} comparisons without certifying an order, so the mean is too "
                "low. A larger budget helps unless items are tied or preferences are cyclic.",
                stacklevel=2,
            )
    return pd.DataFrame(rows)
