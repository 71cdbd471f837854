"""The part of a spiked trial that asks whether the SDP is tight."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.models.spiked import Spiked
from syncrank_jax.sync.certificate import estimate_certificate
from syncrank_jax.sync.iteration import iterate
from syncrank_jax.sync.operators import Dense, Memory, Operator
from syncrank_jax.sync.planes import Planes
from syncrank_jax.sync.power import MomentumAscent
from syncrank_jax.sync.relaxation import default_rank, solve_rank_one, solve_relaxation

SWEEP_GAP = 1e-4
_POLISHING_STEPS = 20
_SEARCH_PRODUCTS = 60
ESTIMATE_PRODUCTS = 2 + _POLISHING_STEPS + _SEARCH_PRODUCTS  # the most that one estimate makes


class Tightness(NamedTuple):
    """An entry for each noise level."""

    tight: Array
    gap: Array  # how far the estimator's x falls short of the SDP's value, relatively
    x: Planes  # the SDP's own
    x_gap: Array  # the same for this x
    converged: Array


def prove_tightness(
    signal: Planes, noise: Operator, sigmas: Array, x: Planes, max_iter: Array, rank_one_only: bool
) -> Tightness:
    """Test each level's x, and solve the SDP only where that proves nothing.

    With `rank_one_only`, levels that are not `tight` are left for a second pass.
    """
    stored, rank = Dense(noise.dense()), default_rank(noise)

    def one_level(level: tuple[Array, Planes]) -> Tightness:
        sigma, guess = level
        matrix = Dense(Spiked(signal, sigma, stored).dense())
        if rank_one_only:
            found = solve_rank_one(matrix, guess, SWEEP_GAP, max_iter, rank)
        else:
            found = solve_relaxation(matrix, SWEEP_GAP, max_iter, rank, guess=guess)
        gap = _shortfall(guess.dot(matrix.apply(guess, ())[0]), found.objective)
        x_gap = _shortfall(found.x_objective, found.objective)
        return Tightness(found.tight, gap, Planes.of(found.x), x_gap, found.converged)

    return lax.map(one_level, (sigmas, x))


def estimate_tightness(
    signal: Planes, noise: Operator, sigmas: Array, x: Planes, memory: Memory
) -> tuple[Tightness, Memory]:
    """The same from a few products. The gap is NaN where not tight: only the SDP could tell it."""

    def one_level(memory: Memory, level: tuple[Array, Planes]) -> tuple[Memory, Tightness]:
        sigma, guess = level
        matrix = Spiked(signal, sigma, noise)
        product, memory = matrix.apply(guess, memory)
        state, memory = iterate(matrix, MomentumAscent.start(guess, None, _POLISHING_STEPS), memory)
        found, memory = estimate_certificate(matrix, state.point.x, memory, _SEARCH_PRODUCTS)
        x_gap = jnp.where(found.likely_unique, jnp.zeros_like(sigma), jnp.nan)
        gap = x_gap + _shortfall(guess.dot(product), found.objective)
        is_finite = jnp.isfinite(found.objective)
        return memory, Tightness(found.likely_unique, gap, state.point.x, x_gap, is_finite)

    memory, result = lax.scan(one_level, memory, (sigmas, x))
    return result, memory


def _shortfall(value: Array, optimum: Array) -> Array:
    return jnp.maximum(optimum - value, 0) / jnp.abs(optimum)
