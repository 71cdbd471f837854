"""Several rating systems, or several ranked lists, as one list of results."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from syncrank_jax.errors import InputError
from syncrank_jax.ranking.reading.inputs import read_results
from syncrank_jax.ranking.reading.results import ROW_FIELDS, Results
from syncrank_jax.ranking.reading.values import names

Weights = Sequence[float] | Mapping[Hashable, float] | None
_LONGEST_LIST_IN_FULL = 500


def joined(parts: Mapping[Hashable, Results]) -> Results:
    """Concatenate results, each as a system of its own. Items with equal names are the same."""
    if not parts:
        raise InputError("There is nothing to aggregate.")
    if any(len(part.systems) > 1 for part in parts.values()):
        raise InputError("Give either several inputs or a system column, not both.")
    every = list(parts.values())
    (codes,), items = names(pd.concat([part.items.to_series() for part in every]))
    starts = np.cumsum([len(part.items) for part in every])
    every = [
        replace(part, index_a=new[part.index_a], index_b=new[part.index_b], system=part.system + k)
        for k, (part, new) in enumerate(zip(every, np.split(codes, starts), strict=False))
    ]
    return Results(
        items=items,
        **{name: np.concatenate([getattr(part, name) for part in every]) for name in ROW_FIELDS},
        has_margins=any(part.has_margins for part in every),
        reading="\n".join(f"{name}: {part.reading}" for name, part in parts.items()),
        systems=tuple(parts),
        places=tuple(part.places[0] for part in every),
    )


def on_one_scale(results: Results, weights: Weights) -> Results:
    """Put every system's margins in the first system's unit, and weight its rows."""
    shares = _shares(results.systems, weights)
    if len(results.systems) == 1:
        return results
    sizes = pd.Series(np.abs(results.margin))[results.margin != 0]
    units = sizes.groupby(results.system[sizes.index]).quantile(0.95, interpolation="higher")
    stretch = (units.iloc[:1].sum() / units).reindex(range(len(shares)), fill_value=1).to_numpy()
    pooled = replace(
        results,
        margin=results.margin * stretch[results.system],
        weight=results.weight * shares[results.system],
    )
    return pooled.take(pooled.weight > 0)


def _shares(systems: tuple, weights: Weights) -> np.ndarray:
    if weights is None:
        return np.ones(len(systems))
    if isinstance(weights, Mapping):
        if unknown := [name for name in weights if name not in systems]:
            raise InputError(f"There is a weight for {unknown[0]!r}, but no such system.")
        weights = [weights.get(name, 1.0) for name in systems]
    shares = pd.to_numeric(pd.Series(list(weights)), errors="coerce").to_numpy(float)
    if len(shares) != len(systems):
        raise InputError(f"There are {len(shares)} weights for {len(systems)} systems.")
    if not (np.isfinite(shares).all() and shares.min() >= 0 and shares.max() > 0):
        raise InputError(f"Systems' weights must be 0 or more, and not all 0: {list(weights)}.")
    return shares / shares[shares > 0].mean()


def list_results(ranked: Iterable[Hashable]) -> Results:
    """Turn a list, best first, into comparisons whose margins are differences of places."""
    if isinstance(ranked, str):
        raise InputError(f"A ranked list is a sequence of items, not the text {ranked!r:.40}.")
    items = pd.Series(list(ranked), dtype=object)
    (codes,), _ = names(items)
    if (repeated := pd.Series(codes).duplicated() & (codes >= 0)).any():
        raise InputError(f"{items[repeated].iloc[0]!r} stands twice in one ranked list.")
    if (count := len(items)) < 2:
        raise InputError("A ranked list needs at least two items.")
    lags = np.arange(1, count)
    if count > _LONGEST_LIST_IN_FULL:  # evenly spaced lags say as much, in linear space
        lags = np.linspace(1, count - 1, 64).astype(int)
    better = np.concatenate([np.arange(count - lag) for lag in lags])
    margin = np.repeat(lags, count - lags)
    results = read_results((items.to_numpy()[better], items.to_numpy()[better + margin], margin))
    return replace(results, reading=f"Read a ranked list of {count:,} items.")
