"""Results, split into the groups of items that comparisons connect."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from syncrank_jax.ranking.comparisons import Comparisons
from syncrank_jax.ranking.methods import Method
from syncrank_jax.ranking.packing import merged, padded, padded_to
from syncrank_jax.ranking.reading.results import Results

_CROWD, _SPECK_ROWS = 100, 16


@dataclass(frozen=True)
class Group:
    """Items that are joined by comparisons, and those comparisons with the items renumbered."""

    members: np.ndarray
    results: Results
    is_speck: bool = False
    """One of a crowd of tiny groups, for which a program of their own is worth compiling."""

    def comparisons(self, home_advantage: bool = False, pad_items: bool = True) -> Comparisons:
        rows = merged(self.results, home_advantage)
        if self.is_speck:
            return padded_to(rows, _SPECK_ROWS + 1, _SPECK_ROWS)
        return padded(rows, pad_items)

    def suited(self, method: Method) -> Method:
        """Tell `method` whether this group's margins only say who won."""
        results = self.results
        sizes = np.abs(results.margin)
        all_alike = not np.any((sizes != 0) & (sizes != sizes.max(initial=0)))
        # In a handful of games, or in a bare chain, equal margins can be chance.
        is_telling = results.weight.sum() >= max(10, len(self.members))
        return replace(method, win_loss=bool(not results.has_margins or (all_alike and is_telling)))


def groups(results: Results) -> Iterator[Group]:
    """Yield the connected groups, largest first. Nothing in one depends on another."""
    n = len(results.items)
    # A few rows for each item nearly always join a large input, and save a pass over all of it.
    for step in (max(len(results.margin) // (8 * n), 1), 1):
        ends = results.index_a[::step], results.index_b[::step]
        graph = scipy.sparse.coo_array((np.ones(len(ends[0]), bool), ends), shape=(n, n))
        count, labels = connected_components(graph, directed=False)
        if count == 1:
            yield Group(np.arange(n), results)
            return
    members, rows = (_positions(keys, count) for keys in (labels, labels[results.index_a]))
    local = np.empty(n, np.int64)
    for items in members:
        local[items] = np.arange(len(items))
    renumbered = replace(results, index_a=local[results.index_a], index_b=local[results.index_b])
    for label in np.argsort(-np.bincount(labels), kind="stable"):
        inside = replace(renumbered.take(rows[label]), items=results.items[members[label]])
        yield Group(members[label], inside, count > _CROWD and len(rows[label]) <= _SPECK_ROWS)


def _positions(labels: np.ndarray, count: int) -> list[np.ndarray]:
    ends = np.cumsum(np.bincount(labels, minlength=count))
    return np.split(np.argsort(labels, kind="stable"), ends[:-1])
