"""A file that holds a square of numbers, such as a preference matrix."""

import os
from dataclasses import replace

import numpy as np

from syncrank_jax.errors import InputError
from syncrank_jax.ranking.reading.sheet import read_sheet
from syncrank_jax.ranking.reading.values import folded, numbers


def read_square(path: str | os.PathLike) -> np.ndarray:
    """Read it with or without the items' names above it and to its left."""
    sheet = read_sheet(path, {})
    cells = sheet.cells.map(str.strip)
    cells = cells.loc[(cells != "").any(axis=1), (cells != "").any(axis=0)]
    if len(cells) < 2:
        raise InputError(f"{path} has fewer than two rows of probabilities.")
    top, side = (edge.tolist()[1:] for edge in (cells.iloc[0], cells.iloc[:, 0]))
    if not sheet.has_header and top == side and len(set(top)) > 1:  # the names are numbers
        cells = cells.iloc[1:, 1:]
    elif sheet.has_header and (cells.shape[1] > len(cells) or cells.iloc[-1, 0][:1].isalpha()):
        columns = {folded(sheet.headers[column]): column for column in cells.columns[1:]}
        names = cells.iloc[:, 0].map(folded)
        if names.duplicated().any():
            raise InputError(f"{path}: two rows are named {names[names.duplicated()].iloc[0]!r}.")
        if unmatched := set(names) ^ set(columns):
            raise InputError(f"{path}: {min(unmatched)!r} must name both a row and a column.")
        cells = cells[[columns[name] for name in names]]
    body = replace(sheet, cells=cells, is_continental=False)  # no probability has thousands
    return np.column_stack([numbers(body, column, None) for column in cells])
