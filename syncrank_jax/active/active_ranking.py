"""Active Ranking (Heckel et al., 2019), which sorts by the chance of beating a random opponent.

That is the Borda order. Without strong stochastic transitivity it need not be the true order.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from syncrank_jax.active import draws
from syncrank_jax.active.outcome import DEFAULT_BUDGET, Outcome, outcome, ranker_inputs


@jax.jit
def active_ranking(
    key: Array, p: ArrayLike, delta: ArrayLike = 0.01, budget: ArrayLike = DEFAULT_BUDGET
) -> Outcome:
    """Simulate Active Ranking on items where i beats j with probability `p[i, j]`.

    >>> active_ranking(jax.random.key(0), jnp.array([[0.5, 0.1], [0.9, 0.5]])).order.tolist()
    [1, 0]
    """
    key, p, delta, budget = ranker_inputs(key, p, delta, budget)
    n = len(p)
    borda = jnp.where(jnp.eye(n, dtype=bool), 0, p).sum(axis=1) / (n - 1)
    log_odds = jnp.log(125 * n / delta)
    places = jnp.arange(n, dtype=jnp.int32)

    def play(carry: tuple) -> tuple:
        rounds, jump, left, order, wins, unsettled = carry  # the last three are by place
        drawn = draws.binomial(key, rounds, jump, borda[order])
        wins += jnp.where(unsettled, drawn, 0)
        rounds, left = rounds + jump, left - jump * unsettled.sum(dtype=jnp.int32)

        # Sort the unsettled items among the places that they hold.
        rivals = unsettled[:, None] & unsettled[None] & (places[:, None] != places[None])
        lead = wins[None] - wins[:, None]
        ahead = rivals & ((lead > 0) | ((lead == 0) & (places[None] < places[:, None])))
        free = jnp.nonzero(unsettled, size=n)[0].astype(jnp.int32)
        place = jnp.where(unsettled, free[ahead.sum(axis=1)], places)
        nearest = jnp.where(rivals, jnp.abs(lead), 2**30).min(axis=1)

        t = rounds.astype(jnp.float32)
        needed = 4 * jnp.sqrt(t * (log_odds + jnp.log(jnp.log(1.12 * t))))
        short = needed.astype(jnp.int32) + 1 - nearest
        unsettled &= short > 0
        unsettled &= unsettled.sum() > 1
        # A lead grows by at most one a round, so nothing can settle before the jump's last round.
        jump = jnp.where(unsettled, short, 2**16).min()
        by_place = (jnp.zeros_like(v).at[place].set(v) for v in (order, wins, unsettled))
        return rounds, jump, left, *by_place

    start = (jnp.int32(0), jnp.int32(1), budget, places, jnp.zeros_like(places), jnp.ones(n, bool))
    _, _, left, order, _, unsettled = lax.while_loop(
        lambda c: c[5].any() & (c[2] >= 0), play, start
    )
    return outcome(order, left, budget, ~unsettled.any())
