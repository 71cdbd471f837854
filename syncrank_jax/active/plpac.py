"""PLPAC-AMPR (Szörényi et al., 2015) at ε = 0. Its guarantee holds for the MNL model only."""

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from syncrank_jax.active.outcome import DEFAULT_BUDGET, Outcome, outcome, ranker_inputs


def _same(labels: Array) -> Array:
    return labels[:, None] == labels[None]


def _count(mask: Array) -> Array:
    return mask.sum(axis=-1, dtype=jnp.int32)


def _budgeted_quicksort(key: Array, p: Array, group: Array) -> tuple[Array, Array]:
    """Sort every group at once, a level of recursion at a time, each within its own budget.

    Returns, for each item, how many of its group came out above it, and the comparisons made.
    """
    item = jnp.arange(len(p), dtype=jnp.int32)
    together = _same(group)
    size = _count(together).astype(jnp.float32)
    allowance = 1 + (3 * (size + 1) * jnp.log(size)).astype(jnp.int32)

    def level(carry: tuple) -> tuple:
        depth, above, allowance, total, _ = carry
        pick, luck = jax.random.uniform(jax.random.fold_in(key, depth), (2, len(p)), jnp.float32)
        part = together & _same(above)
        pivot = lax.argmax(jnp.where(part, pick[None], -1), 1, jnp.int32)
        compares = pivot != item
        cost = _count(together & compares[None])
        compares &= cost <= allowance
        side = jnp.where(compares, jnp.where(luck < p[item, pivot], jnp.int32(-1), 1), 0)
        above += _count(part & (side[None] < side[:, None]))
        return depth + 1, above, allowance - cost, total + _count(compares), compares.any()

    start = (jnp.int32(0), jnp.zeros_like(item), allowance, jnp.int32(0), jnp.array(True))
    _, above, _, total, _ = lax.while_loop(lambda carry: carry[4], level, start)
    return above, total


@jax.jit
def plpac_ampr(
    key: Array, p: ArrayLike, delta: ArrayLike = 0.01, budget: ArrayLike = DEFAULT_BUDGET
) -> Outcome:
    """Simulate PLPAC-AMPR on items where i beats j with probability `p[i, j]`.

    >>> plpac_ampr(jax.random.key(0), jnp.array([[0.5, 0.1], [0.9, 0.5]])).order.tolist()
    [1, 0]
    """
    p, delta, budget = ranker_inputs(p, delta, budget)
    n = len(p)
    log_odds = jnp.log(4 * n**2 / delta)
    item = jnp.arange(n, dtype=jnp.int32)

    def groups(wins: Array) -> Array:
        """Label the items by the connected components of their overlapping rank intervals."""
        seen = jnp.maximum(wins + wins.T, 1).astype(jnp.float32)
        surely = (wins - wins.T).astype(jnp.float32) > jnp.sqrt(
            2 * seen * (log_odds + 2 * jnp.log(seen))
        )
        best, worst = _count(surely.T), n - 1 - _count(surely)
        bridged = ((best[None] <= item[:, None]) & (item[:, None] < worst[None])).any(axis=1)
        return _count(~bridged[None] & (item[None] < best[:, None]))

    def unsorted(group: Array) -> Array:
        return _count(_same(group).ravel()) > n

    def sort_groups(carry: tuple) -> tuple:
        left, wins, group = carry
        above, cost = _budgeted_quicksort(jax.random.fold_in(key, left), p, group)
        wins += (_same(group) & (above[:, None] < above[None])).astype(jnp.int32)
        return left - cost, wins, groups(wins)

    start = (budget, jnp.zeros((n, n), jnp.int32), jnp.zeros_like(item))
    left, wins, group = lax.while_loop(lambda c: unsorted(c[2]) & (c[0] >= 0), sort_groups, start)
    order = jnp.lexsort((_count(wins < wins.T), group)).astype(jnp.int32)
    return outcome(order, left, budget, ~unsorted(group))
