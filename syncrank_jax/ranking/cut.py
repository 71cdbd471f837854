"""Phases lie on a circle; a ranking needs a place where last ends and first begins."""

import math

import jax.numpy as jnp
from jax import Array

from syncrank_jax.ranking.comparisons import Comparisons, centred


def best_cut(rows: Comparisons, angles: Array, present: Array) -> Array:
    """Unroll `angles` from the place that leaves the least weight of upsets, and centre them.

    Ties go to the widest gap. All n places are scored in O(rows + n log n): moving the last
    item to first place adds its losses to the upsets and removes its wins, whatever the order.
    """
    angles = jnp.where(present, angles, jnp.inf)
    order = jnp.argsort(angles).astype(jnp.int32)
    places = jnp.arange(rows.n, dtype=jnp.int32)
    change = rows.net(rows.weight * jnp.sign(rows.margin))
    upsets = jnp.concatenate([jnp.zeros(1, change.dtype), -jnp.cumsum(change[order])[:-1]])
    ascending = angles[order]
    top = jnp.max(jnp.where(present, angles, -jnp.inf))
    gaps = ascending - jnp.where(places == 0, top - 2 * math.pi, jnp.roll(ascending, 1))
    upsets = jnp.where(present[order], upsets, jnp.inf)
    slack = 4 * jnp.finfo(upsets.dtype).eps * jnp.sum(jnp.abs(change))
    lowest = ascending[jnp.argmax(jnp.where(upsets <= jnp.min(upsets) + slack, gaps, -1))]
    return centred(jnp.where(angles < lowest, angles + 2 * math.pi, angles), present)
