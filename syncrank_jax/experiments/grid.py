"""The cells of a sweep, and what a model must say to have them run."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from syncrank_jax.errors import InputError, whole_number
from syncrank_jax.experiments.program import Trial

MOST_CELLS = 100_000
LARGEST_N = 10**8

Numbers: TypeAlias = float | Sequence[float] | np.ndarray


class Cell(NamedTuple):
    """One problem size at one noise level."""

    n: int
    level: float
    columns: dict[str, Any]  # what its row of the table says after n

    @property
    def key(self) -> tuple[int, float]:
        return self.n, self.level


class Batch(NamedTuple):
    """Cells of one n that a single program runs together.

    `trial(key, *args)` returns a dict of metrics, each with an entry for each of `levels` and
    perhaps padding after them. If it flags entries as `UNFINISHED`, `trial.second_pass()` must
    give the trial that finishes them.
    """

    n: int
    levels: list[float]
    trial: Trial
    args: tuple[Any, ...]
    bytes: int  # about what one trial needs, to refuse a hopeless size before compiling
    cost: float  # about how long one trial takes, in any unit, for the time left
    length: int  # of the longest vector that a trial sums
    lanes: int | None = None


class Model(Protocol):
    """A noise model and its estimator: a frozen dataclass of all that affects a trial's result."""

    @property
    def name(self) -> str: ...

    @property
    def dtype(self) -> str: ...

    def cell(self, n: int, axis: str, value: float) -> Cell:
        """The cell at which the quantity named `axis` has this value. Refuses a bad one."""

    def batches(self, n: int, levels: list[float]) -> list[Batch]:
        """Cover these levels. A level's results may not depend on which others are listed."""


def make_grid(model: Model, n: Numbers, axes: dict[str, Numbers | None]) -> tuple[str, list[Cell]]:
    """The one axis that was given, and a cell for each n and value, without repeats."""
    given = [axis for axis, values in axes.items() if values is not None]
    if len(given) != 1:
        found = f"not {' and '.join(given)} together" if given else "but none was given"
        raise InputError(f"Give the noise as one of {', '.join(axes)}, {found}.")
    axis = given[0]
    sizes = [whole_number("n", size, 2, LARGEST_N) for size in _numbers("n", n)]
    values = _numbers(axis, axes[axis])
    if len(sizes) * len(values) > MOST_CELLS:
        raise InputError(
            f"The grid has {len(sizes) * len(values):,} cells; the limit is {MOST_CELLS:,}."
        )
    cells = (model.cell(size, axis, value) for size in sizes for value in values)
    return axis, list({cell.key: cell for cell in cells}.values())


def rounded(number: float) -> float:
    """To twelve digits, so that a level is one cell however it was computed."""
    return float(f"{number:.12g}") + 0.0


def _numbers(name: str, values: Any) -> list[float]:
    try:
        array = np.atleast_1d(np.asarray(values))
    except ValueError:
        array = np.array([None])
    if array.dtype.kind not in "iuf" or array.ndim != 1:
        raise InputError(f"{name} must be a number or a list of numbers, not {values!r}.")
    if len(array) == 0:
        raise InputError(f"The grid is empty: give at least one value of {name}.")
    if np.isnan(array).any():
        raise InputError(f"{name} must be a number, not NaN.")
    return array.astype(float).tolist()
