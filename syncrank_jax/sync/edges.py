"""Lists of edges, from SciPy's matrices and from arrays that are nearly all zeros."""

from typing import Any

import numpy as np

from syncrank_jax.sync.operators import LARGEST_FORMED_N, Dense, Operator, Sparse

_SPARSE_DENSITY = 0.03  # below it, a list of edges multiplies faster than the array
_LEAST_N = 128


def upper_edges(rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> tuple[Any, Any, Any]:
    """From the entries of a Hermitian matrix to the rows, columns and values of a `Sparse`."""
    upper = rows <= columns
    rows, columns = rows[upper].astype(np.int32), columns[upper].astype(np.int32)
    return rows, columns, values[upper] / (1 + (rows == columns)).astype("f4")


def sparse_if_faster(operator: Operator) -> Operator:
    """The edges of a stored matrix that is nearly all zeros. It cannot be used under `jit`."""
    if not isinstance(operator, Dense) or not _LEAST_N <= operator.n <= LARGEST_FORMED_N:
        return operator  # a longer list of edges would not be factored
    matrix = np.asarray(operator.matrix)
    for rows in (matrix[:: operator.n // 8], matrix):  # a few rows dismiss most matrices
        filled = rows != 0
        if np.count_nonzero(filled) > _SPARSE_DENSITY * rows.size:
            return operator
    rows, columns = np.divmod(np.flatnonzero(filled).astype(np.int64), operator.n)
    edges = upper_edges(rows, columns, matrix[rows, columns])
    # Padding to one of a few lengths lets similar graphs share a compiled program.
    count = len(edges[0])
    padding = -count % 2 ** max(count.bit_length() - 4, 0) if count else 1
    padded: list[Any] = [np.pad(part, (0, padding)) for part in edges]
    return Sparse(padded[0], padded[1], padded[2], operator.n)
