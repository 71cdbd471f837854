"""The accelerated step: conjugate gradients, with the line search read off each gradient."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

# A step's best length is about twice the secant estimate. Going part of the way keeps the
# extrapolation below one step, where errors in it die out, and seldom overshoots.
_BOLDNESS = 1.25


class Momentum(NamedTuple):
    """The last step of an ascent on real arrays, and the gradient where it began.

    The gradients at the two ends of a step tell, at no further product, where along it the
    objective peaks and what the gradient is there. The next step begins at that peak.
    """

    step: Array
    gradient: Array
    damping: Array  # halved each time that a step is refused

    @staticmethod
    def start(like: Array) -> "Momentum":
        return Momentum(jnp.zeros_like(like), jnp.zeros_like(like), jnp.ones((), like.dtype))

    def advance(
        self, gradient: Array, stiffness: Array, refused: Array
    ) -> tuple[Array, "Momentum"]:
        """The next move from the point with this `gradient`, and the momentum after it.

        That point is the end of the last move, unless it was `refused`. Then, and where the last
        step shows no curvature, the ascent starts afresh with `gradient / stiffness`.
        """
        damping = jnp.where(refused, self.damping / 2, 1)
        change, softness = self.gradient - gradient, 1 / stiffness
        curvature = jnp.sum(self.step * change)
        change_squared = jnp.sum(change * change * softness)
        usable = (curvature > 0) & (change_squared > 0) & ~refused

        to_peak = jnp.where(usable, jnp.clip(jnp.sum(self.step * gradient) / curvature, -1, 1), 0)
        length = jnp.where(usable, _BOLDNESS * curvature / change_squared, damping)
        overlap = jnp.sum(gradient * change * softness) / change_squared
        carried = jnp.where(usable, _BOLDNESS * (to_peak - overlap), 0)
        at_peak = gradient - to_peak * change
        step = length * softness * at_peak + carried * self.step
        return step + to_peak * self.step, Momentum(step, at_peak, damping)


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
