"""Weighted least squares on the comparison graph, by conjugate gradients."""

import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.ranking.comparisons import Comparisons, Scores, centred, ratio


def solve_laplacian(
    rows: Comparisons,
    rhs: Array,
    ridge: Array | float,
    inverse_diagonal: Array,
    *,
    tol: float,
    max_iter: int,
) -> Scores:
    """Solve (L + diag(ridge)) x = rhs, where L is the Laplacian of the rows' weights.

    `inverse_diagonal` is the preconditioner. Where it is 0, x stays 0 and the equation is dropped.
    """

    def step(state: tuple) -> tuple:
        x, residual, direction, size, count = state
        image = rows.net(rows.weight * rows.differences(direction)) + ridge * direction
        length = ratio(size, jnp.sum(direction * image))
        residual = residual - length * image
        new_size = jnp.sum(inverse_diagonal * residual**2)
        turned = inverse_diagonal * residual + new_size / size * direction
        return x + length * direction, residual, turned, new_size, count + 1

    size = jnp.sum(inverse_diagonal * rhs**2)
    goal = tol**2 * size
    x, _, _, size, _ = lax.while_loop(
        lambda state: (state[3] > goal) & (state[4] < max_iter),
        step,
        (jnp.zeros_like(rhs), rhs, inverse_diagonal * rhs, size, jnp.int32(0)),
    )
    return Scores(x, size <= goal)


def fit_margins(rows: Comparisons, degrees: Array, *, ridge: float, tol: float) -> Scores:
    """Minimise the weighted squared error of the margins plus `ridge` times the squared scores."""
    present = degrees > 0
    rhs = centred(rows.net(rows.weight * rows.margin), present)  # rounding leaves a mean behind
    inverse = jnp.where(present, 1 / (degrees + ridge), 0)
    # A chain needs about n steps, and a well-mixed graph about ten.
    x, converged = solve_laplacian(rows, rhs, ridge, inverse, tol=tol, max_iter=20_000)
    return Scores(centred(x, present), converged)
