"""Results of trials, added up into tables as they arrive."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from syncrank_jax.experiments.grid import Cell

_FIRST_METRICS = ("tau", "exact", "overlap", "converged")


class Part(NamedTuple):
    """Consecutive trials of some cells of one n."""

    n: int
    levels: list[float]
    first: int
    metrics: dict[str, np.ndarray]  # each (trials, levels)

    @property
    def trials(self) -> int:
        return len(next(iter(self.metrics.values())))

    def follows(self, other: "Part") -> bool:
        return (self.n, self.levels, self.first) == (
            other.n,
            other.levels,
            other.first + other.trials,
        )


class Tally:
    """Means and standard errors of each cell's first trials, in memory that does not grow.

    Sums run strictly in trial order, so the table is the same to the last bit however the trials
    were split into parts. With `keep_trials`, the table has a row for each trial instead.
    """

    def __init__(self, cells: list[Cell], targets: list[int], keep_trials: bool = False) -> None:
        self.cells = cells
        self.counts = np.zeros(len(cells), np.int64)
        self._targets = np.array(targets, np.int64)
        self._row = {cell.key: row for row, cell in enumerate(cells)}
        # For each metric and cell: its first value, then the sum and the sum of squares about it.
        self._sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((3, len(cells))))
        self._kept: list[pd.DataFrame] | None = [] if keep_trials else None

    def add(self, part: Part) -> None:
        """Count the trials of `part` that are next in line for a cell, and ignore the rest."""
        rows = np.array([self._row.get((part.n, level), -1) for level in part.levels])
        starts = self.counts[rows] - part.first
        stops = np.minimum(self._targets[rows] - part.first, part.trials)
        wanted = (rows >= 0) & (starts >= 0) & (starts < stops)
        for start, stop in set(zip(starts[wanted], stops[wanted], strict=True)):
            columns = np.flatnonzero(wanted & (starts == start) & (stops == stop))
            values = {name: array[start:stop, columns] for name, array in part.metrics.items()}
            self._add(rows[columns], range(part.first + start, part.first + stop), values)

    def _add(self, rows: np.ndarray, numbers: range, metrics: dict[str, np.ndarray]) -> None:
        self.counts[rows] = numbers.stop
        for name, values in metrics.items():
            sums = self._sums[name]
            if numbers.start == 0:
                sums[0, rows] = np.where(np.isfinite(values[0]), values[0], 0)
            offsets = values - sums[0, rows]
            for total, terms in zip(sums[1:], (offsets, offsets**2), strict=True):
                terms[0] += total[rows]
                total[rows] = np.add.accumulate(terms, out=terms)[-1]
        if self._kept is not None:
            labels = {
                "cell": np.tile(rows, len(numbers)),
                "trial": np.repeat(np.arange(numbers.start, numbers.stop), len(rows)),
            }
            self._kept.append(pd.DataFrame(labels | {k: v.ravel() for k, v in metrics.items()}))

    @property
    def unconverged(self) -> np.ndarray:
        if "converged" not in self._sums:
            return np.zeros_like(self.counts)
        first, total, _ = self._sums["converged"]
        return np.rint(self.counts * (1 - first) - total).astype(np.int64)

    def table(self) -> pd.DataFrame:
        cells = pd.DataFrame([{"n": cell.n, **cell.columns} for cell in self.cells])
        names = [name for name in _FIRST_METRICS if name in self._sums]
        names += sorted(set(self._sums) - set(names))
        if self._kept is not None:
            empty = [pd.DataFrame({"cell": [], "trial": []}, dtype=int)]
            trials = pd.concat(self._kept or empty).sort_values(["cell", "trial"])
            described = cells.iloc[trials["cell"]].reset_index(drop=True)
            return described.join(trials[["trial", *names]].reset_index(drop=True))
        columns = {"trials": self.counts}
        for name in names:
            first, total, squares = self._sums[name]
            with np.errstate(divide="ignore", invalid="ignore"):  # NaN with too few trials
                variance = np.maximum(squares - total**2 / self.counts, 0) / (self.counts - 1)
                columns[f"{name}_mean"] = (first * self.counts + total) / self.counts
                columns[f"{name}_se"] = np.sqrt(variance / self.counts)
        statistics = pd.DataFrame(columns | {"unconverged": self.unconverged})
        numbers, words = cells.select_dtypes("number"), cells.select_dtypes(exclude="number")
        return pd.concat([numbers, statistics, words], axis=1)
