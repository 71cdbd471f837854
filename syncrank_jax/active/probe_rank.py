"""Probe-Rank (Lou et al., 2022): probe pairs to find the best remaining item, and repeat.

A set of items is held as the bits of some words. A relation is a (words, n) array, with a set for
each item.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from syncrank_jax.active import draws
from syncrank_jax.active.outcome import DEFAULT_BUDGET, MOST_BUDGET, Outcome, outcome, ranker_inputs

_LEVELS = 14  # one probe at the last costs more than any budget


def _packed(flags: Array) -> Array:
    """The set, or the relation, whose members are flagged along the first axis."""
    padded = jnp.pad(flags, [(0, -len(flags) % 32)] + [(0, 0)] * (flags.ndim - 1))
    bits = padded.reshape(-1, 32, *flags.shape[1:]).astype(jnp.uint32)
    return (bits << lax.broadcasted_iota(jnp.uint32, bits.shape, 1)).sum(axis=1, dtype=jnp.uint32)


def _members(words: Array, n: int) -> Array:
    return (words[:, None] >> jnp.arange(32, dtype=jnp.uint32)[None] & 1).ravel()[:n] > 0


def _sizes(relation: Array) -> Array:
    return lax.population_count(relation).sum(axis=0, dtype=jnp.int32)


class _Known(NamedTuple):
    """All that follows from the decided pairs. Each item is in both of its own sets."""

    below: Array
    above: Array

    def with_wins(self, wins: Array) -> "_Known":
        n = wins.shape[1]

        def next_winner(known: _Known) -> Array:
            has_news = (wins & ~known.below).any(axis=0)
            return jnp.where(has_news, jnp.arange(n, dtype=jnp.int32), -1).max()

        def learn(carry: tuple[_Known, Array]) -> tuple[_Known, Array]:
            (below, above), winner = carry
            up, losers = above[:, winner], _members(wins[:, winner], n)
            down = jnp.bitwise_or.reduce(jnp.where(losers[None], below, 0), axis=1)
            known = _Known(
                below | jnp.where(_members(up, n)[None], down[:, None], 0),
                above | jnp.where(_members(down, n)[None], up[:, None], 0),
            )
            return known, next_winner(known)

        return lax.while_loop(lambda carry: carry[1] >= 0, learn, (self, next_winner(self)))[0]

    def eligible(self) -> Array:
        """The undecided pairs that touch an unbeaten item among those not yet output."""
        undecided = (
            ~(self.below | self.above) & _packed(jnp.ones(self.below.shape[1], bool))[:, None]
        )
        # The output items are those above every item that still has an undecided pair.
        unbeaten = _sizes(self.above & _packed(undecided.any(axis=0))[:, None]) == 1
        return jnp.where(unbeaten[None], undecided, undecided & _packed(unbeaten)[:, None])


def _verdicts(key: Array, p: Array, size: Array, level: Array) -> Array:
    """Whom each item beats in a probe of `size` comparisons: by a share of 2^-(level + 1)."""
    n, needed = len(p), (size + (size >> level)) // 2 + 1

    def for_pairs(half: Array) -> Array:
        """Draws for half of the rows suffice to fill the lower triangle."""
        return jnp.concatenate([half, half[: n // 2][::-1, ::-1]])

    # A comparison is won if a uniform draw is below p, so k are won if the k-th least draw is.
    ranks = jnp.stack([size - needed + 1, needed])
    low, high = map(for_pairs, draws.order_statistics(key, size, ranks, (n - n // 2, n)))
    return _packed(jnp.tril(low > p, -1) | jnp.tril(high < p, -1).T)


class _Search(NamedTuple):
    left: Array
    known: _Known
    pairs: Array  # to probe next, at `level`
    level: Array  # counted from 0, and `_LEVELS` at the end
    probed: Array  # a relation for each level


@jax.jit
def probe_rank(
    key: Array, p: ArrayLike, delta: ArrayLike = 0.01, budget: ArrayLike = DEFAULT_BUDGET
) -> Outcome:
    """Simulate Probe-Rank on items where i beats j with probability `p[i, j]`.

    >>> probe_rank(jax.random.key(0), jnp.array([[0.5, 0.1], [0.9, 0.5]])).order.tolist()
    [1, 0]
    """
    key, p, delta, budget = ranker_inputs(key, p, delta, budget)
    n, levels = len(p), jnp.arange(_LEVELS, dtype=jnp.int32)
    error, tau = 2 * delta / n**2, (levels + 1).astype(jnp.float32)
    sizes = jnp.ceil(2 * 4**tau * jnp.log(jnp.pi**2 * tau**2 / (6 * error)))
    sizes = jnp.minimum(sizes, 1.01 * MOST_BUDGET).astype(jnp.int32)

    def planned(left: Array, known: _Known, probed: Array) -> _Search:
        eligible = known.eligible()
        is_due = (eligible[None] & ~probed).any(axis=(1, 2)) & (left >= 0)
        level = jnp.where(is_due, levels, _LEVELS).min()
        return _Search(left, known, eligible & ~probed[level], level, probed)

    def probe(wins: Array, search: _Search) -> _Search:
        left, known, pairs, level, probed = search
        count, size = _sizes(pairs).sum(dtype=jnp.int32) // 2, sizes[level]
        left = jnp.where(count <= left // size, left - count * size, -1)
        known = known.with_wins(jnp.where(left >= 0, pairs & wins[level], 0))
        return planned(left, known, probed.at[level].set(probed[level] | pairs))

    # What a pair's probe would say does not depend on when it is made, so all of a level's are
    # drawn when the first is needed.
    def deepen(carry: tuple[Array, _Search]) -> tuple[Array, _Search]:
        wins, search = carry
        deepest = search.level
        drawn = _verdicts(jax.random.fold_in(key, deepest), p, sizes[deepest], deepest + 1)
        wins = wins.at[deepest].set(drawn)
        return wins, lax.while_loop(
            # Under vmap a finished run comes here too, with `deepest` at `_LEVELS`.
            lambda search: (search.level <= deepest) & (search.level < _LEVELS),
            lambda search: probe(wins, search),
            search,
        )

    itself = _packed(jnp.eye(n, dtype=bool))
    nothing = jnp.zeros((_LEVELS, *itself.shape), jnp.uint32)
    start = nothing, planned(budget, _Known(itself, itself), nothing)
    _, search = lax.while_loop(lambda carry: carry[1].level < _LEVELS, deepen, start)
    losses, victories = _sizes(search.known.above), _sizes(search.known.below)
    order = jnp.argsort(losses - victories).astype(jnp.int32)
    is_chain = (losses[order] == jnp.arange(1, n + 1, dtype=jnp.int32)).all()
    return outcome(order, search.left, budget, is_chain & (losses + victories == n + 1).all())
