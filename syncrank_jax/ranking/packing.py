"""From results on the host to arrays of one of a few shapes."""

import numpy as np

from syncrank_jax.ranking.comparisons import Comparisons
from syncrank_jax.ranking.reading.results import Results

_LEAST_ITEMS, _LEAST_ROWS = 64, 1024


def merged(results: Results, home_advantage: bool = False) -> Comparisons:
    """Merge identical rows, and put them in an order that depends only on what they say.

    So the order of the input does not even change the rounding. The arrays are still NumPy's.
    """
    a, b = results.index_a.astype(np.int32), results.index_b.astype(np.int32)
    turn, zero = np.sign(b - a).astype(np.float32), np.float32(0)  # adding it turns -0 into 0
    values = [results.margin, *([results.home] if home_advantage else [])]
    columns = [np.minimum(a, b), np.maximum(a, b)]
    columns += [column.astype(np.float32) * turn + zero for column in values]
    order = _order_by_content(columns)
    columns, weight = [column[order] for column in columns], results.weight[order]
    repeats = np.all([column[1:] == column[:-1] for column in columns], axis=0)
    if repeats.any():
        starts = np.flatnonzero(np.append(True, ~repeats))
        columns, weight = [column[starts] for column in columns], np.add.reduceat(weight, starts)
    if (total := weight.sum()) < len(order):  # weights count games, and a row is at least one
        weight = weight * (len(order) / total)
    columns.insert(3, weight.astype(np.float32))
    return Comparisons(*columns[:4], len(results.items), *columns[4:])  # type: ignore


def _order_by_content(columns: list[np.ndarray]) -> np.ndarray:
    """Sort by a hash whose low bits hold the row's number: several times quicker than argsort."""
    size = len(columns[0])
    key = np.zeros(size, np.uint64)
    for column in columns:
        key += column.view(np.uint32)
        key *= np.uint64(0x9E3779B97F4A7C15)
    low_bits = np.uint64((1 << size.bit_length()) - 1)
    key &= ~low_bits
    key |= np.arange(size, dtype=np.uint64)
    key.sort()
    return (key & low_bits).view(np.int64)


def padded(rows: Comparisons, pad_items: bool = True) -> Comparisons:
    """Round the sizes up, so that inputs of a similar size share one compiled program."""
    n = _rounded_size(rows.n, _LEAST_ITEMS) if pad_items or rows.n < _LEAST_ITEMS else rows.n
    return padded_to(rows, n, _rounded_size(rows.margin.size, _LEAST_ROWS))


def padded_to(rows: Comparisons, n: int, size: int) -> Comparisons:
    extra = size - rows.margin.size
    spread = np.arange(extra, dtype=np.int32) % n  # sums into one item would wait for each other
    a, b = (np.append(index, spread) for index in (rows.index_a, rows.index_b))
    margin, weight, home = (
        x if x is None else np.append(x, np.zeros(extra, np.float32))
        for x in (rows.margin, rows.weight, rows.home)
    )
    return Comparisons(a, b, margin, weight, n, home)  # type: ignore[arg-type]


def _rounded_size(size: int, least: int) -> int:
    """Steps are coarse while compiling costs more than padding, and an eighth after that."""
    if size > 1 << 16:
        step = 1 << ((size - 1).bit_length() - 4)
        return -(-size // step) * step
    while least < size:
        least *= 4
    return least
