"""Ascent on a factor, in rounds, until the gap is proved."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from syncrank_jax.sync.blocks import for_blocks
from syncrank_jax.sync.dual import Dual, can_factor, least_eigenvalue
from syncrank_jax.sync.factor import FactorAscent, OptaxAscent
from syncrank_jax.sync.iteration import Progress, aimed_at, iterate
from syncrank_jax.sync.operators import Operator
from syncrank_jax.sync.planes import Planes
from syncrank_jax.sync.tilt import tilt_for
from syncrank_jax.sync.tracing import when, while_loop

_MOST_ROUNDS = 8
_ROUGH_RESIDUAL, _FINE_RESIDUAL = 4, 0.5  # times the gap; a tilt proves most problems at the first
_QUICK_STEPS = 80
_ESTIMATE_PRODUCTS = 300


class Climb(NamedTuple):
    state: FactorAscent | OptaxAscent
    rounds: Array
    gap_is_met: Array
    bound: Array  # infinite until the gap is proved

    def dual(self, trace: Array) -> Dual:
        return Dual(self.state.point.weights[:, 0] * self.state.progress.scale, trace)


def climb_to_gap(
    operator: Operator,
    trace: Array,
    start: Planes,
    gap: Array,
    max_iter: Array | int,
    optimizer: Any,
) -> Climb:
    """Ascend, try to prove the gap, and on failure ascend to a smaller residual."""
    blocks = for_blocks(operator)
    reachable = Progress.start(start, None, max_iter)
    fine = jnp.maximum(_FINE_RESIDUAL * gap, reachable.tol)
    rough = jnp.maximum(_ROUGH_RESIDUAL * gap, fine)
    first = reachable._replace(tol=rough if can_factor(operator) else fine)
    state: FactorAscent | OptaxAscent
    if optimizer is None:
        state = FactorAscent.start(start, first)
    else:
        state = OptaxAscent.start(start, first, optimizer, blocks)

    def one_round(climb: Climb) -> Climb:
        state, _ = iterate(blocks, climb.state, ())
        dual = climb._replace(state=state).dual(trace)
        shift, bound, progress = dual.shift_for(gap), climb.bound, state.progress
        # A slow climb means a thin graph, where a rough factor may round to x wound the wrong way.
        too_soon = (progress.iterations > _QUICK_STEPS) & progress._replace(tol=fine).running
        too_soon &= progress.tol > fine

        def prove(_: Array) -> Array:
            return dual.tilted_bound(operator, shift, tilt_for(state.point) * progress.scale)

        if can_factor(operator):
            bound = when(~too_soon, prove, bound)
            gap_is_met = jnp.isfinite(bound)
        else:
            gap_is_met = least_eigenvalue(operator, dual, _ESTIMATE_PRODUCTS, ())[0].value >= -shift
        tol = jnp.where(too_soon, fine, progress.residual / 3)
        aimed = aimed_at(tol, progress, reachable, progress.iterations + 100)
        return Climb(state._replace(progress=aimed), climb.rounds + 1, gap_is_met, bound)

    def unfinished(climb: Climb) -> Array:
        return climb.state.progress.running & ~climb.gap_is_met & (climb.rounds < _MOST_ROUNDS)

    unbounded = jnp.full_like(gap, jnp.inf)
    return while_loop(
        unfinished, one_round, Climb(state, jnp.int32(0), jnp.array(False), unbounded)
    )
