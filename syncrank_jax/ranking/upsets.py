"""Upsets: pairs whose net result contradicts a ranking. How to count them, and to have fewer."""

import numpy as np
import scipy.sparse

from syncrank_jax.ranking.reading.results import Results


def net_winners(results: Results) -> scipy.sparse.csr_array:
    """Return a matrix with 1 at (i, j) and -1 at (j, i) if i beat j on the total of its margins."""
    shape, ends = (len(results.items),) * 2, (results.index_a, results.index_b)
    totals = scipy.sparse.csr_array((results.weight * results.margin, ends), shape=shape)
    net = (totals - totals.T).sign()
    net.eliminate_zeros()
    return net


def count_upsets(winners: scipy.sparse.csr_array, scores: np.ndarray) -> int:
    """Count the pairs in `net_winners` whose winner does not have the higher score."""
    pairs = winners.tocoo()
    return int(np.sum((pairs.data > 0) & (scores[pairs.row] <= scores[pairs.col])))


def fewer_upsets(winners: scipy.sparse.csr_array, order: np.ndarray) -> np.ndarray:
    """Move each item in turn to the place that removes most upsets, until no move helps.

    `order` lists the items, best first. An item moves no further than it must.
    """
    moved = True
    while moved:
        moved = False
        # Places are fractional within a sweep, so that a move shifts no other item.
        places = np.argsort(order).astype(float)
        for item in order:
            span = slice(winners.indptr[item], winners.indptr[item + 1])
            others = places[winners.indices[span]]
            ascending = np.argsort(others)
            others = others[ascending]
            # Falling below an opponent costs an upset if the item beat it, and saves one if not.
            costs = np.append(0, np.cumsum(winners.data[span][ascending]))
            now = np.searchsorted(others, places[item])
            if costs.min() == costs[now]:
                continue
            best = np.flatnonzero(costs == costs.min())
            slot = best[np.abs(best - now).argmin()]
            above, below = np.r_[-np.inf, others, np.inf][slot : slot + 2]
            step = min(1, below - above) / 3
            if step > 1e-6:  # else the next sweep, with whole places again, makes the move
                places[item] = above + step if slot > now else below - step
                moved = True
        order = np.argsort(places, kind="stable")
    return order
