"""PLPAC-AMPR (Szörényi et al., 2015) at ε = 0. Its guarantee holds for the MNL model only.

Each round sorts every group of items with overlapping rank intervals by a noisy quicksort, and
tallies the order. The published cap of 3 (k + 1) ln k comparisons on one sort is left out: it
cannot bind below 20 items, and above that is over twice the mean cost.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from syncrank_jax.active import draws
from syncrank_jax.active.outcome import DEFAULT_BUDGET, Outcome, outcome, ranker_inputs

_IN_RANGE: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def _count(mask: Array) -> Array:
    return mask.sum(axis=-1, dtype=jnp.int32)


def _so_far(ahead: Array) -> Array:
    """The running sums of the signs along each row, as a product: a CPU's cumsum is slow."""
    upper = jnp.triu(jnp.ones((ahead.shape[1],) * 2, jnp.float32))
    signs = jnp.sign(ahead).astype(jnp.float32)
    return jnp.matmul(signs, upper, precision="highest").astype(jnp.int32)


def _quicksorts(key: Array, p: Array, group: Array, block: int) -> tuple[Array, Array]:
    """Sort within the groups `block` times over, a level of recursion at a time.

    A part is known by the first place that it covers, as a group is. Returns the items' places,
    (n, block), and each round's comparisons.
    """
    n = len(p)
    item, sort = (lax.broadcasted_iota(jnp.int32, (n, block), axis) for axis in (0, 1))
    # The pivot of a part is its item of highest priority, whose low bits hold the item.
    priority = (draws.uniform(key, jnp.int32(0), item.shape) * 2**19).astype(jnp.int32) << 11 | item

    def over_part(combine: str, place: Array, values: Array) -> Array:
        """Each item's "max" or "add" of the `values` in its part."""
        cell, empty = place * block + sort, jnp.zeros(place.size, jnp.int32)
        return getattr(empty.at[cell], combine)(values, **_IN_RANGE).at[cell].get(**_IN_RANGE)

    def pivots(place: Array) -> Array:
        return over_part("max", place, priority) & 2047

    def level(carry: tuple) -> tuple:
        depth, place, pivot, cost = carry
        chance = p.ravel().at[item * n + pivot].get(**_IN_RANGE)
        compares = pivot != item
        wins = compares & (draws.uniform(key, depth, item.shape) < chance)
        winners = over_part("add", place, wins.astype(jnp.int32))
        place += jnp.where(wins, 0, winners + compares.astype(jnp.int32))
        return depth + 1, place, pivots(place), cost + compares.astype(jnp.int32)

    place = group[:, None] + 0 * sort
    start = (jnp.int32(1), place, pivots(place), 0 * sort)
    _, place, _, cost = lax.while_loop(lambda c: (c[2] != item).any(), level, start)
    return place, cost.sum(axis=0, dtype=jnp.int32)


@jax.jit
def plpac_ampr(
    key: Array, p: ArrayLike, delta: ArrayLike = 0.01, budget: ArrayLike = DEFAULT_BUDGET
) -> Outcome:
    """Simulate PLPAC-AMPR on items where i beats j with probability `p[i, j]`.

    >>> plpac_ampr(jax.random.key(0), jnp.array([[0.5, 0.1], [0.9, 0.5]])).order.tolist()
    [1, 0]
    """
    key, p, delta, budget = ranker_inputs(key, p, delta, budget)
    n = len(p)
    block = 32 if n > 50 else 64  # rounds drawn at once; those after a split are discarded
    item, later = jnp.arange(n, dtype=jnp.int32), jnp.arange(1, block + 1, dtype=jnp.int32)

    def sure_lead(rounds: Array) -> Array:
        seen = rounds.astype(jnp.float32)
        return jnp.sqrt(2 * seen * jnp.log(4 * (n * seen) ** 2 / delta)).astype(jnp.int32) + 1

    def split(group: Array, lead: Array, rounds: Array) -> tuple[Array, Array]:
        """The connected components of the overlapping rank intervals, and the likely order."""
        together = group[:, None] == group[None]
        surely = jnp.where(together, lead >= sure_lead(rounds), group[:, None] < group[None])
        best, worst = surely.sum(axis=0, dtype=jnp.int32), n - 1 - _count(surely)
        bridged = ((best[None] <= item[:, None]) & (item[:, None] < worst[None])).any(axis=1)
        component = lax.cummax(jnp.where(jnp.roll(bridged, 1), 0, item))[best]
        group = _count(component[None] < component[:, None])
        return group, jnp.argsort(n * group + _count(lead < 0)).astype(jnp.int32)

    def play(carry: tuple) -> tuple:
        rounds, left, lead, group, order = carry
        place, cost = _quicksorts(jax.random.fold_in(key, rounds), p, group, block)
        # A group can split only where an item surely beats the next one.
        above, below = order[:-1], order[1:]
        leads = lead[above, below][:, None] + _so_far(place[below] - place[above])
        sure = (group[above] == group[below])[:, None] & (leads >= sure_lead(rounds + later)[None])
        played = jnp.where(sure.any(axis=0), later, block).min()
        counted = jnp.where((later <= played)[None], place, 0).astype(jnp.int16)
        ahead = jnp.clip(counted[None] - counted[:, None], -1, 1)
        lead += ahead.sum(axis=2, dtype=jnp.int16).astype(jnp.int32)
        left -= jnp.where(later <= played, cost, 0).sum(dtype=jnp.int32)
        is_news = sure.any() | (leads[:, -1] < 0).any()
        group, order = lax.cond(
            is_news, lambda: split(group, lead, rounds + played), lambda: (group, order)
        )
        return rounds + played, left, lead, group, order

    def is_sorted(group: Array, order: Array) -> Array:
        return (group[order] == item).all()

    start = (jnp.int32(0), budget, jnp.zeros((n, n), jnp.int32), 0 * item, item)
    _, left, _, group, order = lax.while_loop(
        lambda c: ~is_sorted(*c[3:]) & (c[1] >= 0), play, start
    )
    return outcome(order, left, budget, is_sorted(group, order))
