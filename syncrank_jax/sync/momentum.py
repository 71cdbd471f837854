"""The accelerated step: conjugate gradients, with the line search read off each gradient."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

# A step's best length is about twice the secant estimate. Going part of the way keeps the peak
# near the step's end, where errors in its gradient die out, and seldom overshoots.
_BOLDNESS = 1.25
_FURTHEST_PEAK = 2  # in steps; beyond it, the gradient there is not trusted


class Momentum(NamedTuple):
    """The last step of an ascent on real arrays, and the gradient where it began.

    Each move is that of L-BFGS with this one pair. The gradients at the two ends of a step also
    tell, at no further product, where along it the objective peaks and what the gradient is there.
    Measuring the next step from that peak makes the steps conjugate.
    """

    step: Array
    gradient: Array
    damping: Array  # halved each time that a step is refused

    @staticmethod
    def start(like: Array) -> "Momentum":
        return Momentum(jnp.zeros_like(like), jnp.zeros_like(like), jnp.ones((), like.dtype))

    def advance(
        self, found: Array, gradient: Array, stiffness: Array, refused: Array
    ) -> tuple[Array, "Momentum"]:
        """The next move from the best point, which has this `gradient`, and the momentum after it.

        The last step ended at a point with the gradient `found`, which is the best unless it was
        `refused`. Where that step shows no curvature, the move is `gradient / stiffness`.
        """
        change, softness = self.gradient - found, 1 / stiffness
        curvature = jnp.sum(self.step * change)
        change_squared = jnp.sum(change * change * softness)
        usable = (curvature > 0) & (change_squared > 0)

        to_peak = jnp.where(usable, jnp.sum(self.step * gradient) / curvature, 0)
        length = jnp.where(usable, _BOLDNESS * curvature / change_squared, 1)
        overlap = jnp.sum(gradient * change * softness) / change_squared
        carried = jnp.where(usable, to_peak + _BOLDNESS * (to_peak - overlap), 0)
        damping = jnp.where(refused, self.damping / 2, 1)
        move = damping * (length * softness * (gradient - to_peak * change) + carried * self.step)

        to_peak = jnp.where(refused | (jnp.abs(to_peak) > _FURTHEST_PEAK), 0, to_peak)
        return move, Momentum(move - to_peak * self.step, gradient - to_peak * change, damping)
