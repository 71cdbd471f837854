"""Weighted least squares on the comparison graph, by conjugate gradients."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from syncrank_jax.ranking.comparisons import Comparisons, Scores, centred
from syncrank_jax.sync.conjugate_gradients import solve_linear
from syncrank_jax.sync.operators import Memory, Operator
from syncrank_jax.sync.planes import Planes

_MOST_STEPS = 20_000  # a chain needs about n, and a well-mixed graph about ten


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _ScaledLaplacian(Operator):
    """S (L + diag(ridge)) S for a diagonal S. Its vectors are real: their `im` is a scalar 0."""

    rows: Comparisons
    ridge: Array
    scale: Array

    @property
    def n(self) -> int:
        return self.rows.n

    @property
    def real_dtype(self) -> jnp.dtype:
        return self.scale.dtype

    def apply(self, x: Planes, memory: Memory) -> tuple[Planes, Memory]:
        scores, rows = self.scale * x.re, self.rows
        image = rows.net(rows.weight * rows.differences(scores)) + self.ridge * scores
        return Planes(self.scale * image, x.im), memory


@jax.jit
def solve_laplacian(
    rows: Comparisons,
    rhs: Array,
    ridge: Array,
    inverse_diagonal: Array,
    tol: float,
    max_iter: int = _MOST_STEPS,
) -> Scores:
    """Solve (L + diag(ridge)) x = rhs, where L is the Laplacian of the rows' weights.

    `inverse_diagonal` is the preconditioner. Where it is 0, x stays 0 and the equation is dropped.
    """
    scale, zero = jnp.sqrt(inverse_diagonal), jnp.zeros((), rhs.dtype)
    operator = _ScaledLaplacian(rows, ridge, scale)
    x, converged = solve_linear(operator, Planes(scale * rhs, zero), tol, max_iter)
    return Scores(x.re * scale, converged)


def fit_margins(rows: Comparisons, degrees: Array, *, ridge: float, tol: float) -> Scores:
    """Minimise the weighted squared error of the margins plus `ridge` times the squared scores."""
    present = degrees > 0
    rhs = centred(rows.net(rows.weight * rows.margin), present)  # rounding leaves a mean behind
    inverse = jnp.where(present, 1 / (degrees + ridge), 0)
    x, converged = solve_laplacian(rows, rhs, jnp.full_like(rhs, ridge), inverse, tol=tol)
    return Scores(centred(x, present), converged)
