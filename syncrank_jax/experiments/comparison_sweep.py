"""How a sweep covers the ERO and MUN models: any ranking method, on a random graph."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from syncrank_jax import metrics
from syncrank_jax.errors import InputError
from syncrank_jax.experiments.grid import Batch, Cell, rounded
from syncrank_jax.models.comparisons import (
    LARGEST_NOISE,
    MOST_PAIRS,
    ero_model,
    mun_model,
    padded_rows,
)
from syncrank_jax.ranking.comparisons import Comparisons
from syncrank_jax.ranking.methods import DEFAULT, Method

_MODELS = {"ero": ero_model, "mun": mun_model}


@dataclass(frozen=True)
class ComparisonSweep:
    """The settings of a sweep over noisy differences of ranks. See `sweep` for their meaning."""

    name: ClassVar[str]
    dtype: ClassVar[str] = "float32"

    estimator: str = DEFAULT
    edge_probability: float = 1.0
    solver: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "estimator", self._method().name)  # one spelling in manifests
        share = self.edge_probability
        if not (isinstance(share, Real) and 0 < share <= 1):
            raise InputError(f"edge_probability must be above 0 and at most 1, not {share!r}.")

    def _method(self) -> Method:
        return Method.checked(self.estimator, self.solver)

    def cell(self, n: int, axis: str, value: float) -> Cell:
        if axis != "eta":
            raise InputError(f"The {self.name} model takes its noise as eta, not as {axis}.")
        if not 0 <= value <= (most := LARGEST_NOISE[self.name]):
            raise InputError(f"eta must be from 0 to {most:g} for {self.name}, not {value:g}.")
        if math.comb(n, 2) > MOST_PAIRS:
            raise InputError(f"The {self.name} model takes n up to {math.isqrt(2 * MOST_PAIRS):,}.")
        level = rounded(value)
        columns = {"eta": level, "edge_probability": self.edge_probability}
        return Cell(n, level, columns | {"estimator": self.estimator})

    def batches(self, n: int, levels: list[float]) -> list[Batch]:
        trial = ComparisonTrial(self.name, n, float(self.edge_probability), self._method())
        rows = padded_rows(n, self.edge_probability)
        size = 64 * (rows + n) + (16 * n**2 if trial.method.is_quadratic else 0)
        cost = 1000.0 * (rows + n) * len(levels)
        return [Batch(n, levels, trial, (np.array(levels, np.float32),), size, cost, rows)]


class EroSweep(ComparisonSweep):
    name = "ero"


class MunSweep(ComparisonSweep):
    name = "mun"


@dataclass(frozen=True)
class ComparisonTrial:
    """One true ranking, one graph and one set of draws, ranked at each noise level."""

    model: str
    n: int
    edge_probability: float
    method: Method

    def __call__(self, key: Array, levels: Array) -> dict[str, Array]:
        def at(level: Array) -> dict[str, Array]:
            instance = _MODELS[self.model](key, self.n, level, self.edge_probability)
            fit = self.method(Comparisons(*instance[:4], n=self.n))
            rank = metrics.scores_to_ranks(fit.scores)
            return {
                "tau": metrics.tau_of_places(jnp.zeros_like(rank).at[instance.rank].set(rank)),
                "exact": metrics.exact_recovery(rank, instance.rank),
                "converged": fit.converged,
                "max_displacement": metrics.max_displacement(rank, instance.rank),
            }

        return lax.map(at, levels)
