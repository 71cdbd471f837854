"""Every ranking method behind one name and one array function."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real

import jax

from syncrank_jax.errors import InputError, one_of
from syncrank_jax.ranking import baselines, robust
from syncrank_jax.ranking.comparisons import Comparisons, Scores
from syncrank_jax.ranking.refinement import Fit
from syncrank_jax.ranking.synchronise import SOLVERS, superiority, synchronise

DEFAULT = "syncrank"
# Each variant of SyncRank, with its solver and scale when none is asked for.
_VARIANTS = {
    DEFAULT: ("gpm", "auto"),
    "syncrank-unrefined": ("gpm", "auto"),
    "syncrank-paper": ("eigenvector", "paper"),
    "syncrank-superiority": ("eigenvector", "paper"),
}
_BASELINES: dict[str, Callable[[Comparisons], Scores | Fit]] = {
    "least-squares": baselines.least_squares,
    "huber": baselines.huber,
    "bradley-terry": baselines.bradley_terry,
    "springrank": baselines.springrank,
    "rank-centrality": baselines.rank_centrality,
    "serialrank": baselines.serialrank,
    "svd": baselines.svd_rank,
    "svd-normalised": partial(baselines.svd_rank, normalised=True),
}
METHODS = (*_VARIANTS, *_BASELINES)
"""The names that `rank` and `score_items` take as `method`, with the default first."""
MOST_SUPERIORITY_ITEMS = 16_384


@dataclass(frozen=True)
class Method:
    """A method and its settings: all that is static about a fit."""

    name: str = DEFAULT
    solver: str | None = None
    scale: str | float | None = None
    win_loss: bool = False

    @staticmethod
    def checked(name: str, solver: str | None = None, scale: str | float | None = None) -> "Method":
        spellings = {known.replace("-", ""): known for known in METHODS}
        letters = "".join(filter(str.isalpha, str(name).lower()))
        name = one_of("method", spellings.get(letters, name), METHODS)
        if name in _BASELINES and (solver, scale) != (None, None):
            raise InputError(f"solver and scale are settings of SyncRank, not of {name}.")
        if solver is not None:
            one_of("solver", solver, SOLVERS)
        is_size = isinstance(scale, Real) and 0 < float(scale) < math.inf
        if not is_size and scale not in (None, "auto", "paper"):
            raise InputError(f"scale must be 'auto', 'paper' or a positive number, not {scale!r}.")
        return Method(name, solver, scale)

    @property
    def is_quadratic(self) -> bool:
        """Whether it may form an n x n matrix, so that padding the items is dear."""
        return self.solver == "sdp" or self.name == "syncrank-superiority"

    def completed(self) -> "Method":
        """Fill in the solver and scale of a variant of SyncRank."""
        solver, scale = _VARIANTS[self.name]
        return replace(self, solver=self.solver or solver, scale=self.scale or scale)

    def __call__(self, rows: Comparisons) -> Scores | Fit:
        if self.win_loss and self.name == DEFAULT:
            rows = rows.signs()
        if self.name in _BASELINES:
            return _BASELINES[self.name](rows)
        if self.name == DEFAULT and self.solver is None and self.scale in (None, "auto"):
            return robust.syncrank(rows, win_loss=self.win_loss)
        if self.name == "syncrank-superiority":
            if rows.n > MOST_SUPERIORITY_ITEMS:
                raise InputError(f"{self.name} ranks at most {MOST_SUPERIORITY_ITEMS:,} items.")
            rows = superiority(rows)
        settings = self.completed()
        start = synchronise(rows, solver=settings.solver, scale=settings.scale)
        if self.name != DEFAULT:
            return start
        return robust.refine(rows, start.scores, win_loss=self.win_loss)


@partial(jax.jit, static_argnames=("method", "solver", "scale", "win_loss"))
def score_items(
    rows: Comparisons,
    method: str = DEFAULT,
    *,
    solver: str | None = None,
    scale: str | float | None = None,
    win_loss: bool = False,
) -> Scores | Fit:
    """Score one connected group of items by any of `METHODS`, under `jit` and `vmap`.

    The result has `scores` (higher is better) and `converged`. Set `win_loss` if the margins only
    say who won. `rank` is the form that reads, checks and splits its input.

    >>> import jax.numpy as jnp, syncrank_jax as sr
    >>> rows = sr.Comparisons(jnp.array([0, 1]), jnp.array([1, 2]), jnp.ones(2), jnp.ones(2), n=3)
    >>> print(sr.score_items(rows, "least-squares").scores.round(2))
    [ 1.  0. -1.]
    """
    return replace(Method.checked(method, solver, scale), win_loss=win_loss)(rows)
