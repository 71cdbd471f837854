"""A partial ranking: the items, of a given number, whose results agree best among themselves."""

import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.ranking.baselines import springrank
from syncrank_jax.ranking.comparisons import Comparisons, ratio
from syncrank_jax.ranking.methods import Method
from syncrank_jax.ranking.synchronise import embed, margin_unit
from syncrank_jax.sync.eigenvector import leading_eigenvector

_ROUNDS = 40


def consistent_subset(method: Method, rows: Comparisons, size: Array | int) -> Array:
    """Return a mask of `size` items whose margins among themselves fit one ranking well.

    This is the power method, keeping only the `size` strongest entries at each step.
    """
    present = rows.degrees() > 0
    if method.win_loss:
        return _without_upsets(rows, present, size)
    # At this scale, margins drawn at random spread evenly round the circle and cancel.
    matrix = embed(rows, margin_unit(rows) / 0.95)

    def step(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        pull = matrix @ state[0]
        kept = _strongest(jnp.abs(pull), present, size)
        return jnp.where(kept, ratio(pull, jnp.abs(pull).astype(pull.dtype)), 0), kept

    return lax.fori_loop(0, _ROUNDS, step, (leading_eigenvector(matrix).vector, present))[1]


def _without_upsets(rows: Comparisons, present: Array, size: Array | int) -> Array:
    """Wins have no angles that could agree exactly, so shed the most upsetting items instead."""
    count, goal = jnp.sum(present.astype(rows.weight.dtype)), jnp.asarray(size, rows.weight.dtype)

    def shed(kept: Array, done: Array) -> tuple[Array, None]:
        inside = rows.with_rows(weight=jnp.where(jnp.logical_and(*rows.ends(kept)), rows.weight, 0))
        gaps = inside.differences(springrank(inside).scores)
        agreement = inside.weight * jnp.sign(inside.margin * gaps)
        merit = ratio(inside.collect(agreement, agreement), jnp.sqrt(inside.degrees()))
        return _strongest(merit, kept, jnp.round(count * (goal / count) ** done)), None

    return lax.scan(shed, present, jnp.linspace(1 / _ROUNDS, 1, _ROUNDS, dtype=count.dtype))[0]


def _strongest(merit: Array, among: Array, size: Array | int) -> Array:
    places = jnp.argsort(jnp.argsort(jnp.where(among, -merit, jnp.inf))).astype(jnp.int32)
    return among & (places < jnp.asarray(size).astype(jnp.int32))
