"""From a rough vector to a polished unit-modulus one and, where it holds, a proof of tightness."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from syncrank_jax.sync.dual import RankOne, can_factor
from syncrank_jax.sync.iteration import Progress, aimed_at, choose, iterate
from syncrank_jax.sync.operators import Operator
from syncrank_jax.sync.planes import Planes
from syncrank_jax.sync.power import MomentumAscent
from syncrank_jax.sync.solution import SDPSolution
from syncrank_jax.sync.tracing import when, while_loop


class Candidate(NamedTuple):
    """A feasible point of rank one."""

    factor: Array  # x, then columns of zeros
    x: Array
    objective: Array
    bound: Array  # finite only if x x* is proved the unique optimum, within the gap
    iterations: Array

    def solution(self, tight: Array, converged: Array, estimate: Array, rank: Array) -> SDPSolution:
        factor, x, value, bound, steps = self
        return SDPSolution(
            factor, x, value, bound, rank, tight, tight, converged, estimate, value, steps
        )


def polish(
    operator: Operator,
    trace: Array,
    start: Planes,
    to_beat: Array | float,
    gap: Array,
    max_iter: Array | int,
    patience: Array | int,
    rank: int,
) -> tuple[Candidate, Array]:
    """Climb at rank one. If that reaches `to_beat`, climb as far as can be and try the proof.

    The operator has had its diagonal, of this `trace`, split off. Also returns whether x is
    stationary.
    """
    reachable = Progress.start(start, None, max_iter)
    rough = jnp.maximum(jnp.minimum(gap, 1e-4), reachable.tol)
    finest = jnp.finfo(gap.dtype).eps

    def is_contender(state: MomentumAscent) -> Array:
        value = jnp.sum(state.point.pull.re) * state.progress.scale
        return value + jnp.maximum(state.progress.tol, reachable.tol) * jnp.abs(value) >= to_beat

    def one_round(state: MomentumAscent) -> MomentumAscent:
        state, _ = iterate(operator, state, ())
        progress = state.progress
        tol = jnp.where(progress.tol > reachable.tol, reachable.tol, finest)
        goes_on = is_contender(state) & (progress.tol > finest)
        return state._replace(
            progress=choose(goes_on, aimed_at(tol, progress, reachable, patience), progress)
        )

    # With nothing to beat, there is no need to pause at a rough answer.
    first = jnp.where(to_beat == -jnp.inf, reachable.tol, rough)
    state = MomentumAscent.start(start, first, max_iter)
    state = while_loop(lambda state: state.progress.running, one_round, state)
    point = RankOne.of(state.point.x, state.point.pull * state.progress.scale, trace)
    dual, converged = point.dual, state.progress.residual <= rough

    def prove(_: Array) -> Array:
        return point.separated_bound(operator, dual.shift_for(gap))

    bound = jnp.full_like(gap, jnp.inf)
    if can_factor(operator):
        bound = when(converged & is_contender(state), prove, bound)
    bound = jnp.where(jnp.isfinite(dual.objective), bound, jnp.nan)
    x = point.x.centred().complex()
    factor = jnp.pad(x[:, None], ((0, 0), (0, rank - 1)))
    return Candidate(factor, x, dual.objective, bound, state.progress.iterations), converged
