"""Probe-Rank (Lou et al., 2022): probe pairs to find the best remaining item, and repeat."""

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from syncrank_jax.active import draws
from syncrank_jax.active.outcome import DEFAULT_BUDGET, MOST_BUDGET, Outcome, outcome, ranker_inputs

_NO_LEVEL = 99


def _closure(beats: Array, news: Array) -> Array:
    """All that follows from `news` and from `beats`, which is transitive already."""

    def square(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        paths = carry[0].astype(jnp.float32)
        wider = carry[0] | (jnp.matmul(paths, paths, precision="highest") > 0)
        return wider, (wider != carry[0]).any()

    return lax.while_loop(lambda carry: carry[1], square, (beats | news, news.any()))[0]


@jax.jit
def probe_rank(
    key: Array, p: ArrayLike, delta: ArrayLike = 0.01, budget: ArrayLike = DEFAULT_BUDGET
) -> Outcome:
    """Simulate Probe-Rank on items where i beats j with probability `p[i, j]`.

    >>> probe_rank(jax.random.key(0), jnp.array([[0.5, 0.1], [0.9, 0.5]])).order.tolist()
    [1, 0]
    """
    key, p, delta, budget = ranker_inputs(key, p, delta, budget)
    n = len(p)
    error = 2 * delta / n**2
    # Pair k joins item k mod n to the one that is k // n + 1 further round a circle.
    turns, first = jnp.divmod(jnp.arange(n * (n - 1) // 2, dtype=jnp.int32), n)
    second = (first + turns + 1) % n
    chance = p[first, second]

    def batch(level: Array) -> Array:
        tau = level.astype(jnp.float32)
        size = jnp.ceil(2 * 4**tau * jnp.log(jnp.pi**2 * tau**2 / (6 * error)))
        return jnp.minimum(size, 1.01 * MOST_BUDGET).astype(jnp.int32)

    def draw_level(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        level, verdict = carry
        wins = draws.binomial(key, level, batch(level), chance)
        lead = wins.astype(jnp.float32) / batch(level).astype(jnp.float32) - 0.5
        decides = (verdict == 0) & (jnp.abs(lead) > 0.5 ** (level + 1).astype(jnp.float32))
        return level + 1, jnp.where(decides, jnp.where(lead > 0, level, -level), verdict)

    # What a pair's probes would say does not depend on when they are made, so draw it beforehand:
    # the level at which the pair is decided, with the sign of the winner.
    _, verdict = lax.while_loop(
        lambda c: (c[1] == 0).any() & (batch(c[0]) <= budget),
        draw_level,
        (jnp.int32(1), jnp.zeros_like(first)),
    )
    verdict = jnp.zeros((n, n), jnp.int32).at[first, second].set(verdict)
    verdict -= verdict.T

    def eligible(beats: Array) -> Array:
        """The undecided pairs that touch an unbeaten item among those not yet output."""
        undecided = ~(beats | beats.T | jnp.eye(n, dtype=bool))
        # The output items are those above every item that still has an undecided pair.
        unbeaten = ~(beats & undecided.any(axis=1)[:, None]).any(axis=0)
        weight = unbeaten.astype(jnp.float32)
        return undecided & (weight[:, None] + weight[None] > 0)

    def probe(carry: tuple) -> tuple:
        left, beats, levels, pairs = carry
        level = jnp.where(pairs, levels, _NO_LEVEL).min()
        probed = pairs & (levels == level)
        count, size = probed.sum(dtype=jnp.int32) // 2, batch(level)
        left = jnp.where(count <= left // size, left - count * size, -1)
        beats = _closure(beats, probed & (verdict == level) & (left >= 0))
        return left, beats, levels + probed.astype(jnp.int32), eligible(beats)

    nothing = jnp.zeros((n, n), bool)
    start = (budget, nothing, jnp.ones((n, n), jnp.int32), eligible(nothing))
    left, beats, _, _ = lax.while_loop(lambda c: c[3].any() & (c[0] >= 0), probe, start)
    order = jnp.argsort(beats.sum(axis=0) - beats.sum(axis=1)).astype(jnp.int32)
    return outcome(
        order, left, budget, beats[order[:-1], order[1:]].all() & ~(beats & beats.T).any()
    )
