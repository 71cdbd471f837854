"""The checked list of results that every kind of input becomes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from syncrank_jax.errors import InputError
from syncrank_jax.ranking.reading.layouts import plain

MOST_ITEMS = 10_000_000
MOST_ROWS = 200_000_000
# Fits run in single precision, where larger values could overflow.
LARGEST_NUMBER = 1e18
LARGEST_WEIGHT = 1e12


@dataclass(frozen=True)
class Results:
    """Row k says that `items[index_a[k]]` beat `items[index_b[k]]` by `margin[k]`."""

    items: pd.Index
    index_a: np.ndarray
    index_b: np.ndarray
    margin: np.ndarray
    weight: np.ndarray
    home: np.ndarray
    """1 where the first side played at home, 0 on neutral ground."""
    system: np.ndarray
    """Which of `systems` each row comes from."""
    row: np.ndarray
    """Each row's position in its input; `places` turns it into a line."""
    has_margins: bool
    """False if the input only says who won."""
    reading: str
    """How the input was understood, for the user to check."""
    systems: tuple = (0,)
    places: tuple[Callable[[np.ndarray], np.ndarray], ...] = (lambda rows: rows + 1,)
    """One function for each system."""

    def take(self, rows: np.ndarray) -> "Results":
        """Keep some rows, given as a mask or as positions, and all the items."""
        return replace(self, **{name: getattr(self, name)[rows] for name in ROW_FIELDS})

    def among(self, kept: np.ndarray) -> "Results":
        """Keep the items in a mask, and the rows between them."""
        inside, position = self.take(kept[self.index_a] & kept[self.index_b]), np.cumsum(kept) - 1
        index_a, index_b = position[inside.index_a], position[inside.index_b]
        return replace(inside, items=self.items[kept], index_a=index_a, index_b=index_b)


ROW_FIELDS = ("index_a", "index_b", "margin", "weight", "home", "system", "row")


def check_size(rows: int, items: int = 0) -> None:
    for count, most, what in ((rows, MOST_ROWS, "rows"), (items, MOST_ITEMS, "items")):
        if count > most:
            raise InputError(f"The input has {count:,} {what}; the limit is {most:,}.")


def usable(results: Results, description: str) -> Results:
    """Skip and count the rows that say nothing, and describe what is left."""
    check_size(len(results.margin), len(results.items))
    unplayed = np.isnan(results.margin)
    alone = ~unplayed & (results.index_a == results.index_b)
    weightless = ~unplayed & ~alone & (results.weight == 0)
    reasons = {"unplayed": unplayed, "self-comparisons": alone, "with weight 0": weightless}
    skipped = ", ".join(f"{rows.sum():,} {why}" for why, rows in reasons.items() if rows.any())
    if skipped:
        results = results.take(~(unplayed | alone | weightless))
        skipped = f" Skipped: {skipped}."
    if not len(results.margin):
        raise InputError(f"There are no comparisons to rank.{skipped}")
    played = np.zeros(len(results.items), bool)
    played[results.index_a] = played[results.index_b] = True
    if not played.all():
        results = results.among(played)
        skipped += f" Items left with no comparison, and not ranked: {(~played).sum():,}."
    skipped += _lookalikes(results.items)
    draws = np.count_nonzero(results.margin == 0)
    return replace(
        results,
        reading=f"Read {len(results.margin):,} comparisons of {len(results.items):,} items, "
        f"{draws:,} drawn ({description}).{skipped}",
    )


def _lookalikes(items: pd.Index) -> str:
    """Point out two names that differ only in letter case, spacing or punctuation."""
    seen: dict[str, str] = {}
    for name in items.tolist() if items.dtype.kind == "O" else ():
        if isinstance(name, str) and (other := seen.setdefault(plain(name) or name, name)) != name:
            return f" {other!r} and {name!r} look alike, but are ranked as two items."
    return ""
