"""One door for every kind of input."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from syncrank_jax.errors import InputError, one_of
from syncrank_jax.ranking.reading.layouts import ROLES
from syncrank_jax.ranking.reading.matrices import matrix_results
from syncrank_jax.ranking.reading.results import Results
from syncrank_jax.ranking.reading.sheet import File, Sheet, read_sheet, read_text
from syncrank_jax.ranking.reading.tables import sheet_results
from syncrank_jax.ranking.reading.values import tidy

READING_OPTIONS = (*ROLES, "a_wins", "decimal", "encoding")
_ARRAY_COLUMNS = {
    2: ("winner", "loser"),
    3: ("item_a", "item_b", "margin"),
    4: ("item_a", "item_b", "margin", "weight"),
}


def read_list(file: File, encoding: str | None = None) -> list[Any]:
    """Read one name from each line that is not blank."""
    return [name for line in read_text(file, encoding).split("\n") if (name := tidy(line))]


def read_results(
    data: Any,
    *,
    decimal: str | None = None,
    encoding: str | None = None,
    a_wins: object = None,
    **columns: Any,
) -> Results:
    """Read and check comparisons.

    `data` is a path, an open file, a DataFrame, a dict of columns, a tuple of arrays, a list of
    rows, or a square matrix (dense, SciPy sparse, or a DataFrame with its items on both axes).
    Unnamed arrays and rows are (winner, loser) or (item_a, item_b, margin[, weight]). `columns`
    name the column for a role, as in `item_a="home"`, where its header is not recognised.

    >>> read_results([("Ann", "Bo", 2), ("Bo", "Cy", -1)]).margin
    array([ 2., -1.])
    """
    named = {one_of("option", role, READING_OPTIONS): name for role, name in columns.items()}
    named = {role: name for role, name in named.items() if name is not None}
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
    if isinstance(data, Results):
        return data
    if isinstance(data, pd.DataFrame):
        if not named and len(data) > 1 and _labels_match(data):
            return matrix_results(_real(data.loc[:, data.index]), data.index)
    elif scipy.sparse.issparse(data):
        return matrix_results(data)
    elif isinstance(data, str | os.PathLike) or hasattr(data, "read"):
        return sheet_results(read_sheet(data, named, encoding), named, decimal, a_wins)
    elif getattr(data, "ndim", 0) == 2 and data.shape[0] == data.shape[1] and _is_real(data):
        return matrix_results(np.asarray(data))
    else:
        data = _frame(list(data) if isinstance(data, Iterator) else data)
    cells = data.set_axis(range(data.shape[1]), axis=1).reset_index(drop=True)
    return sheet_results(Sheet(cells, list(data.columns), "a table"), named, decimal, a_wins)


def _is_real(array: Any) -> bool:
    return np.asarray(array).dtype.kind in "iufb"


def _labels_match(frame: pd.DataFrame) -> bool:
    square = frame.shape[0] == frame.shape[1] and frame.index.is_unique
    return square and set(frame.index) == set(frame.columns)


def _real(frame: pd.DataFrame) -> np.ndarray:
    try:
        return frame.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"A matrix of results must hold numbers: {error}.") from None


def _frame(data: Any) -> pd.DataFrame:
    try:
        if isinstance(data, tuple):
            # A Series would be aligned by its index, and a JAX array read element by element.
            arrays = (part if isinstance(part, list) else np.asarray(part) for part in data)
            frame = pd.DataFrame(dict(enumerate(arrays)))
        elif isinstance(data, Mapping | list):
            frame = pd.DataFrame(data)
        else:
            frame = pd.DataFrame(np.asarray(data))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Cannot read comparisons from this {type(data).__name__}: {error}. Give a path, a "
            "DataFrame, a tuple of equally long arrays, a list of rows, or a square matrix."
        ) from None
    if frame.empty:
        raise InputError("There are no comparisons to rank.")
    if list(frame.columns) != list(range(frame.shape[1])):
        return frame
    is_square = frame.shape[0] == frame.shape[1] and _is_real(frame)
    if is_square and isinstance(data, list) and isinstance(data[0], list):
        raise InputError(
            "A square list of lists could be a matrix or rows. Give a matrix as an array, "
            "and rows as tuples."
        )
    if frame.shape[1] not in _ARRAY_COLUMNS:
        raise InputError(
            "Unnamed columns must be (winner, loser) or (item_a, item_b, margin[, weight]), "
            f"but there are {frame.shape[1]}. Give columns as a tuple, and rows as a list."
        )
    return frame.set_axis(_ARRAY_COLUMNS[frame.shape[1]], axis=1)
