"""A square matrix of win counts or of margins to results."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from syncrank_jax.errors import InputError
from syncrank_jax.ranking.reading.results import LARGEST_WEIGHT, Results, check_size, usable


def matrix_results(matrix: Any, items: pd.Index | None = None) -> Results:
    """Read entry (i, j) as i's wins over j or, if any entry is negative, as i's margin over j.

    Zero and NaN mean that the pair never met; in a sparse matrix of margins, a stored zero is
    a draw.
    """
    if matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind not in "iufb":
        raise InputError(f"A matrix must be square and real, not {matrix.shape} of {matrix.dtype}.")
    check_size(0, matrix.shape[0])
    entries = scipy.sparse.coo_array(matrix, dtype=float, copy=True)
    entries.sum_duplicates()
    met = ~np.isnan(entries.data)
    row, column, value = entries.row[met], entries.col[met], entries.data[met]
    if (huge := np.abs(value) > LARGEST_WEIGHT).any():
        place = f"({row[huge][0]}, {column[huge][0]})"
        raise InputError(f"Matrix entry {place} is {value[huge][0]}, beyond ±{LARGEST_WEIGHT:g}.")
    ones = np.ones(len(value))
    has_margins = bool((value < 0).any())
    margin, weight = (value, ones) if has_margins else (ones, value)
    zeros = np.zeros(len(value), np.int32)
    items = pd.RangeIndex(matrix.shape[0]) if items is None else items
    results = Results(items, row, column, margin, weight, zeros, zeros, row, has_margins, "")
    if not has_margins:
        return usable(results, "a matrix; entry (i, j) counts the wins of i over j")
    if (row < column).any() and (row > column).any():
        known = scipy.sparse.csr_array((value, (row, column)), shape=matrix.shape)
        if abs(known + known.T).max() > 1e-6 * abs(known).max():
            raise InputError(
                "A matrix with negative entries holds margins, so entry (j, i) must be minus "
                "entry (i, j), or one triangle must be empty."
            )
        results = results.take(row < column)
    return usable(results, "a matrix; entry (i, j) is the margin of i over j")
