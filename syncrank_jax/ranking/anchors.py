"""Anchors: items whose places are known, as hard constraints on the rest."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from syncrank_jax.errors import InputError, whole_number
from syncrank_jax.ranking.comparisons import Comparisons, Scores
from syncrank_jax.ranking.compilation import compiled
from syncrank_jax.ranking.methods import DEFAULT, Method
from syncrank_jax.ranking.refinement import Fit
from syncrank_jax.ranking.robust import refine
from syncrank_jax.ranking.synchronise import synchronise

ANCHORED_METHODS = (DEFAULT, "syncrank-unrefined", "syncrank-paper")


def anchor_places(anchors: Mapping[Hashable, int], items: pd.Index) -> np.ndarray:
    """Return each item's known place in one group, from 0, or -1. `anchors` counts from 1."""
    places = np.full(len(items), -1)
    for item, rank in anchors.items():
        if item in items:
            place = whole_number(f"The rank of anchor {item!r}", rank, 1, len(items)) - 1
            if place in places:
                raise InputError(f"Two anchors in one group have rank {rank}; one is {item!r}.")
            places[items.get_loc(item)] = place
    return places


def fit_anchored(
    method: Method, rows: Comparisons, free_scores: np.ndarray, places: np.ndarray
) -> Scores | Fit:
    """Fit again with each anchor held at the score that belongs to its place."""
    method, count = method.completed(), len(places)
    ladder = np.sort(free_scores)[::-1]
    if method.scale == "paper":
        ladder = (count - 1) / 2 - np.arange(count)
        method = replace(method, scale=float(count - 1))
    pinned = np.pad(places >= 0, (0, rows.n - count))
    held = np.where(pinned, np.pad(ladder[places], (0, rows.n - count)), 0).astype(np.float32)
    return compiled(_fit_around, rows)(method, rows, pinned, held)


def _fit_around(method: Method, rows: Comparisons, pinned: Array, held: Array) -> Scores | Fit:
    """Anchors with fixed differences are one item whose rows carry offsets, for any solver."""
    hub = pinned.argmax().astype(jnp.int32)
    a, b = rows.ends(jnp.where(pinned, hub, jnp.arange(rows.n, dtype=jnp.int32)))
    margin, weight = rows.margin - rows.differences(held), jnp.where(a != b, rows.weight, 0)
    joined = rows.with_rows(index_a=a, index_b=b, margin=margin, weight=weight)
    scores, converged = synchronise(joined, solver=method.solver, scale=method.scale)
    scores = jnp.where(pinned, held, jnp.where(rows.degrees() > 0, scores - scores[hub], 0))
    if method.name != DEFAULT:
        return Scores(scores, converged)
    return refine(rows, scores, win_loss=method.win_loss, pinned=pinned)


def with_anchors_placed(order: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Put the anchors in their places, and fill the others with the rest of `order`."""
    placed = np.full(len(order), -1)
    placed[places[places >= 0]] = np.flatnonzero(places >= 0)
    placed[placed < 0] = order[places[order] < 0]
    return placed
