"""Which method suits these results: upsets, and accuracy on games that were held out."""

from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace
from threading import Event
from typing import Any

import numpy as np
import pandas as pd

from syncrank_jax.errors import InputError, whole_number
from syncrank_jax.ranking.fitting import Options, fit_group
from syncrank_jax.ranking.groups import groups
from syncrank_jax.ranking.methods import METHODS, Method
from syncrank_jax.ranking.reading.inputs import read_results
from syncrank_jax.ranking.reading.results import Results
from syncrank_jax.ranking.systems import on_one_scale
from syncrank_jax.ranking.upsets import count_upsets, net_winners

# Superiority scores take n x n memory and have not been seen to win, so they run on request.
USUAL_METHODS = tuple(name for name in METHODS if name != "syncrank-superiority")
_MOST_ROWS_IN_THREADS = 1_000_000


def compare_methods(
    data: Any,
    methods: Sequence[str] = USUAL_METHODS,
    *,
    folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
    **reading: Any,
) -> pd.DataFrame:
    """Return a row per method, the most accurate first.

    `upsets` counts the pairs whose net result contradicts the ranking of all the data. `accuracy`
    is the share of held-out decisive games whose winner scored higher; a tie earns half.

    >>> import syncrank_jax as sr
    >>> games = [(a, b, b - a) for a in range(6) for b in range(a)]
    >>> sr.compare_methods(games, ["least-squares"])[["upsets", "accuracy"]].values.tolist()
    [[0.0, 1.0]]
    """
    chosen = dict.fromkeys(
        map(Method.checked, methods.split(",") if isinstance(methods, str) else methods)
    )
    if not chosen:
        raise InputError(f"Name at least one method from: {', '.join(METHODS)}.")
    folds = whole_number("folds", folds, 2, 1000)
    repeats = whole_number("repeats", repeats, 1, 1000)
    seed = whole_number("seed", seed, 0, 2**32 - 1)
    results = on_one_scale(read_results(data, **reading), None)
    winners = net_winners(results)
    decisive = results.weight[results.margin != 0].sum()
    if not decisive:
        raise InputError("Every game is a draw, so there is no winner to predict.")
    games = decisive / min(results.weight.mean(), 1)

    is_over = Event()

    def judged(method: Method) -> dict[str, Any]:
        scores, converged = item_scores(results, method)
        right = 0.0
        for training, held_out in splits(results, folds, repeats, seed):
            if is_over.is_set():
                raise CancelledError
            trained, settled = item_scores(training, method)
            right += games_called(held_out, trained)
            converged &= settled
        upsets, accuracy = count_upsets(winners, scores), min(right / (repeats * decisive), 1)
        return {
            "method": method.name,
            "accuracy": accuracy,
            "accuracy_se": (accuracy * (1 - accuracy) / games) ** 0.5,
            "upsets": upsets,
            "upset_share": upsets / max(winners.nnz // 2, 1),
            "converged": converged,
        }

    # One method compiles while another is traced. Large inputs would only multiply the memory.
    with ThreadPoolExecutor(3 if len(results.margin) <= _MOST_ROWS_IN_THREADS else 1) as pool:
        try:
            table = pd.DataFrame(list(pool.map(judged, chosen)))
        finally:
            is_over.set()  # after Ctrl-C or an error, the pool would wait for every fold
    return table.sort_values("accuracy", ascending=False, kind="stable", ignore_index=True)


def item_scores(results: Results, method: Method) -> tuple[np.ndarray, bool]:
    """Return every item's score, centred within its component, and whether all fits converged."""
    scores, converged = np.zeros(len(results.items)), True
    for group in groups(results):
        fitted = fit_group(group, Options(method))
        scores[group.members] = fitted.columns["score"]
        converged &= fitted.converged
    return scores, converged


def games_called(results: Results, scores: np.ndarray) -> float:
    """Return the weight of decisive games whose winner has the higher score; a tie earns half."""
    calls = np.sign(scores[results.index_a] - scores[results.index_b]) * np.sign(results.margin)
    return float(np.sum((results.weight * (1 + calls) / 2)[results.margin != 0]))


def splits(results: Results, folds: int, repeats: int, seed: int) -> Iterator[tuple[Results, ...]]:
    """Yield (training, held-out) results. Whole weights are counts, and are dealt out singly."""
    keys = results.home, results.weight, results.margin, results.index_b, results.index_a
    results = results.take(np.lexsort(keys))  # so that the order of the rows does not matter
    is_count = (results.weight % 1 == 0).all()
    games = results.weight.astype(np.int64) if is_count else np.ones(len(results.weight), np.int64)
    random = np.random.default_rng(seed)
    for _ in range(repeats):
        left = games
        for fold in range(folds):
            drawn = random.binomial(left, 1 / (folds - fold))
            left = left - drawn
            parts = (results.weight / games * part for part in (games - drawn, drawn))
            yield tuple(replace(results, weight=part).take(part > 0) for part in parts)
