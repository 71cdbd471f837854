"""The accelerated step: a scaled gradient plus a share of the last step."""

import jax.numpy as jnp
from jax import Array


def secant_step(gradient: Array, stiffness: Array, last_step: Array, change: Array) -> Array:
    """An ascent step fitted to the last one (L-BFGS with one pair), on real arrays.

    `gradient / stiffness` is the plain step, and `change` is how much the gradient fell over
    `last_step`. Where that shows no curvature, the plain step is returned.
    """
    curvature = jnp.sum(last_step * change)
    soft_change = change / stiffness
    change_squared = jnp.sum(change * soft_change)
    usable = (curvature > 0) & (change_squared > 0)
    inverse_curvature = jnp.where(usable, 1 / curvature, 0)
    length = jnp.where(usable, curvature / change_squared, 1)
    along = inverse_curvature * jnp.sum(last_step * gradient)
    overlap = length * (jnp.sum(gradient * soft_change) - along * change_squared)
    momentum = along - inverse_curvature * overlap
    return length * (gradient / stiffness - along * soft_change) + momentum * last_step
