"""Conjugate gradients: a linear solve, and a test of curvature."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.sync.iteration import DEFAULT_MAX_ITER, Progress, iterate
from syncrank_jax.sync.operators import Operator
from syncrank_jax.sync.planes import Planes

# A probe misses a flat direction only if it holds under this share of the usual part of it.
_PROBE_SHARE = 1e-2


class _Descent(NamedTuple):
    """Solves `(A - shift) x = b` for a unit b. Without positive curvature, the residual is NaN."""

    x: Planes
    error: Planes
    direction: Planes
    shift: Array
    progress: Progress

    def query(self) -> Planes:
        return self.direction

    def update(self, query: Planes, product: Planes) -> "_Descent":
        product = product - query * self.shift
        curvature, before = query.dot(product), self.progress.residual**2
        length = jnp.where(curvature > 0, before / curvature, 0)
        error = self.error - product * length
        after = jnp.where(curvature > 0, error.dot(error), jnp.nan)
        progress = self.progress.advance(after, jnp.ones_like(after))
        direction = error + query * (after / before)
        return _Descent(self.x + query * length, error, direction, self.shift, progress)


def _descend(
    operator: Operator,
    b: Planes,
    shift: Array,
    tol: Array | float,
    max_iter: int = DEFAULT_MAX_ITER,
) -> _Descent:
    progress = Progress.start(b, tol, max_iter).advance(b.dot(b), jnp.ones_like(shift))
    return iterate(operator, _Descent(b * 0.0, b, b, shift, progress), ())[0]


def solve_linear(
    operator: Operator, b: Planes, tol: Array | float, max_iter: int = DEFAULT_MAX_ITER
) -> tuple[Planes, Array]:
    """The solution of `A x = b` for a positive A, and whether the residual reached `tol`."""
    largest = b.largest()
    is_zero = largest == 0
    b = b * (1 / jnp.where(is_zero, 1, largest))
    length = jnp.where(is_zero, 1, jnp.sqrt(b.dot(b)))
    end = _descend(operator, b * (1 / length), jnp.zeros_like(length), tol, max_iter)
    return end.x * (length * largest), end.progress.converged | is_zero


def solve_positive(operator: Operator, b: Planes, tol: Array) -> Planes:
    """`solve_linear` for derivatives, which must be NaN if it fails."""
    x, converged = solve_linear(operator, b, tol)
    return x * jnp.where(converged, 1, jnp.nan)


def exceeds(operator: Operator, floor: Array, probe: Planes) -> Array:
    """Whether every eigenvalue is above `floor`, as far as a scrambled `probe` can tell.

    While the curvature stays positive, no step shrinks the part of the residual that lies along
    an eigenvector at or below the floor. So if the residual vanishes, there is none.
    """
    tol = jnp.full_like(floor, _PROBE_SHARE / probe.re.size**0.5)
    return _descend(operator, probe * lax.rsqrt(probe.dot(probe)), floor, tol).progress.converged
