"""From results on the host to padded arrays, one connected group at a time, and back."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
import pandas as pd
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from syncrank_jax.ranking.comparisons import Comparisons
from syncrank_jax.ranking.methods import Method
from syncrank_jax.ranking.reading.results import Results


@dataclass(frozen=True)
class Group:
    """Items that are joined by comparisons, and those comparisons with the items renumbered."""

    members: np.ndarray
    results: Results

    def comparisons(self, home_advantage: bool = False) -> Comparisons:
        return padded(merged(self.results, home_advantage))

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
        yield Group(members[label], inside)


def _positions(labels: np.ndarray, count: int) -> list[np.ndarray]:
    ends = np.cumsum(np.bincount(labels, minlength=count))
    return np.split(np.argsort(labels, kind="stable"), ends[:-1])


def merged(results: Results, home_advantage: bool = False) -> Comparisons:
    """Merge identical rows, and put them in an order that depends only on what they say.

    So the order of the input cannot even change the rounding. The arrays are still NumPy's.
    """
    a, b = results.index_a.astype(np.int32), results.index_b.astype(np.int32)
    turn = np.sign(b - a).astype(np.float32)
    low, high = np.minimum(a, b), np.maximum(a, b)
    margin = results.margin.astype(np.float32) * turn + np.float32(0)  # -0 becomes 0
    home = results.home * turn + np.float32(0) if home_advantage else None
    key = pd.util.hash_array(low.astype(np.int64) << 32 | high) + margin.view(np.uint32)
    if home is not None:
        key += home.view(np.uint32).astype(np.uint64) << np.uint64(16)
    order = np.argsort(key)
    columns: list[Any] = [x[order] for x in (low, high, margin, home) if x is not None]
    is_new = np.ones(len(order), bool)
    is_new[1:] = np.any([x[1:] != x[:-1] for x in columns], axis=0)
    starts = np.flatnonzero(is_new)
    weight = np.add.reduceat(results.weight[order], starts)
    if (total := weight.sum()) < len(order):  # weights count games, and a row is at least one
        weight *= len(order) / total
    low, high, margin, *rest = (column[starts] for column in columns)
    columns = [low, high, margin, weight.astype(np.float32)]
    return Comparisons(*columns, len(results.items), *rest)


def padded(rows: Comparisons) -> Comparisons:
    """Round the sizes up, so that inputs of a similar size share one compiled program."""
    n, extra = _rounded_size(rows.n, 64), _rounded_size(rows.margin.size, 1024) - rows.margin.size
    spread = np.arange(extra, dtype=np.int32) % n  # sums into one item would wait for each other
    a, b = (np.append(index, spread) for index in (rows.index_a, rows.index_b))
    margin, weight, home = (
        x if x is None else np.pad(x, (0, extra)) for x in (rows.margin, rows.weight, rows.home)
    )
    return jax.device_put(Comparisons(a, b, margin, weight, n, home))  # type: ignore[arg-type]


def _rounded_size(size: int, least: int) -> int:
    """Steps are coarse while compiling costs more than padding, and an eighth after that."""
    if size > 1 << 16:
        step = 1 << ((size - 1).bit_length() - 4)
        return -(-size // step) * step
    while least < size:
        least *= 4
    return least
