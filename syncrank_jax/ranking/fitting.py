"""Fit one connected group with everything that the caller asked for."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import jax
import numpy as np

from syncrank_jax.errors import InputError
from syncrank_jax.ranking.anchors import (
    ANCHORED_METHODS,
    anchor_places,
    fit_anchored,
    with_anchors_placed,
)
from syncrank_jax.ranking.bootstrap import interval_columns, resampled_scores
from syncrank_jax.ranking.comparisons import Scores
from syncrank_jax.ranking.compilation import compiled
from syncrank_jax.ranking.groups import Group
from syncrank_jax.ranking.methods import DEFAULT, Method
from syncrank_jax.ranking.refinement import Fit
from syncrank_jax.ranking.upsets import fewer_upsets, net_winners


@dataclass(frozen=True)
class Options:
    method: Method
    local_search: bool = False
    home_advantage: bool = False
    anchors: Mapping[Hashable, int] = field(default_factory=dict)
    intervals: float | None = None
    resamples: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        needs = {"home_advantage": (DEFAULT, "bradley-terry"), "anchors": ANCHORED_METHODS}
        for option, methods in needs.items():
            if getattr(self, option) and self.method.name not in methods:
                raise InputError(f"{option} needs one of these methods: {', '.join(methods)}.")
        asked = [name for name in ("anchors", "local_search", "intervals") if getattr(self, name)]
        if len(asked) > 1:
            raise InputError(f"{asked[0]} and {asked[1]} cannot be combined. Leave one out.")


@dataclass(frozen=True)
class FittedGroup:
    group: Group
    method: Method
    fit: Scores | Fit
    columns: dict[str, np.ndarray]
    """`rank` (from 1), `score` and any intervals, for each of the group's members."""
    converged: bool


def fit_group(group: Group, options: Options) -> FittedGroup:
    count, method = len(group.members), group.suited(options.method)
    rows = group.comparisons(options.home_advantage, pad_items=not method.is_quadratic)
    fit = jax.device_get(compiled(Method.__call__, rows, often=group.is_speck)(method, rows))
    places = anchor_places(options.anchors, group.results.items)
    if is_anchored := places.max() >= 0:
        fit = jax.device_get(fit_anchored(method, rows, fit.scores[:count], places))
    scores, converged = _significant(fit.scores[:count]), bool(fit.converged)

    order = np.argsort(-scores, kind="stable")  # the items are sorted, so ties go by name
    descending = scores[order]
    if is_anchored:
        order = with_anchors_placed(order, places)
    if options.local_search:
        order = fewer_upsets(net_winners(group.results), order)
    place = np.argsort(order)
    columns = {"rank": place + 1, "score": descending[place]}
    if options.intervals:
        samples, settled = resampled_scores(
            rows, method, fit, count, options.resamples, options.seed
        )
        converged &= settled
        columns |= _intervals(samples, options.intervals, columns, float(rows.weight.sum()))
    return FittedGroup(group, method, fit, columns, converged)


def _intervals(samples: np.ndarray, level: float, point: dict, games: float) -> dict:
    count = samples.shape[1]
    bounds = interval_columns(samples, level)
    for name, values in point.items():  # a skewed bootstrap can miss the estimate itself
        bounds[f"{name}_low"] = np.minimum(bounds[f"{name}_low"], values)
        bounds[f"{name}_high"] = np.maximum(bounds[f"{name}_high"], values)
    if games < count - 0.5:  # no result can be checked against another, so the noise is unknown
        widest = (np.nan, np.nan, 1, count)
        return {name: np.full(count, value) for name, value in zip(bounds, widest, strict=True)}
    return {name: _significant(x) if x.dtype.kind == "f" else x for name, x in bounds.items()}


def _significant(scores: np.ndarray) -> np.ndarray:
    """Drop the digits that single precision does not have."""
    largest = float(np.abs(scores).max())
    decimals = 6 - int(np.floor(np.log10(largest))) if 0 < largest < np.inf else 0
    return np.round(scores.astype(float), decimals) + 0.0
