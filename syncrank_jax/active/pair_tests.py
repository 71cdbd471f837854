"""Sequential tests of "does x beat y?", each allowed to be wrong with some small probability.

A stopping rule looks at a block of running tallies at once, one row for each test, and says at
which it would stop and with what answer. Draws past the first stop are discarded, which leaves
the law exactly that of comparing one at a time.
"""

from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import xlog1py


class StoppingRule(Protocol):
    def __call__(
        self, count: Array, wins: Array, error: Array, memory: Array
    ) -> tuple[Array, Array, Array]:
        """Where to stop, whether x wins there, and a memory for the next block (first infinite)."""


def atc_limit(guess: Array | float, error: Array | float, xp=jnp) -> Array:  # type: ignore[no-untyped-def]
    """The most comparisons that Attempting-Comparison makes, given its `guess` of the gap."""
    return xp.ceil(xp.log(2 / error) / (2 * guess**2))


def atc_radius(count: Array | np.ndarray, error: Array | float, xp=jnp) -> Array:  # type: ignore[no-untyped-def]
    """How far from 1/2 a win share must be for Attempting-Comparison to answer early."""
    return xp.sqrt(xp.log(np.pi**2 * count**2 / (3 * error)) / (2 * count))


def attempting_comparison(guess: Array) -> StoppingRule:
    """The paper's ATC: stop early on a clear lead, and at the limit go by the majority."""

    def rule(count: Array, wins: Array, error: Array, memory: Array) -> tuple[Array, Array, Array]:
        lead = wins / count - 0.5
        stop = (jnp.abs(lead) > atc_radius(count, error)) | (count >= atc_limit(guess, error))
        # Given an even tally, the last comparison is a fair coin.
        won_last = jnp.diff(wins, axis=1, prepend=memory) > 0
        return stop, jnp.where(lead == 0, won_last, lead > 0), wins[:, -1:]

    return rule


def hoeffding_lucb(
    count: Array, wins: Array, error: Array, memory: Array
) -> tuple[Array, Array, Array]:
    """Hoeffding-LUCB with γ = 2. Like the authors, it takes a comparison as a pull of both arms."""
    pulls, lead = 2 * count, wins / count - 0.5
    return 2 * pulls * lead**2 > jnp.log(4 * pulls**2 / error), lead > 0, memory


def divergence_from_fair(p: Array) -> Array:
    """The Kullback-Leibler divergence of a coin with bias `p` from a fair one."""
    lead = 2 * p - 1
    return xlog1py(p, lead) + xlog1py(1 - p, -lead)


def kl_lucb(count: Array, wins: Array, error: Array, memory: Array) -> tuple[Array, Array, Array]:
    """KL-LUCB with γ = 2: stop when 1/2 leaves the confidence interval."""
    share = wins / count
    stop = count * divergence_from_fair(share) > jnp.log(4.01 * count**2 / error)
    return stop, share > 0.5, memory


def lil_ucb(count: Array, wins: Array, error: Array, lowest: Array) -> tuple[Array, Array, Array]:
    """lil'UCB with ε = 0.01, β = 1 and λ = 9, between the pair and an arm that always gives 1/2.

    The constant arm is pulled until its index falls below the pair's, so its pulls follow from
    the lowest index that the pair has had. They are not comparisons, and are not counted.
    """

    def bonus(pulls: Array) -> Array:
        return 2.2 * jnp.sqrt(1.01 * jnp.log((jnp.log(1.01 * pulls) + 2) / error) / (2 * pulls))

    index = wins / count + bonus(count)
    lows = lax.cummin(jnp.concatenate([lowest, index], axis=1), axis=1)
    rival_pulls = jnp.floor((count - 1) / 9)
    won = (rival_pulls >= 1) & (lows[:, :-1] > 0.5 + bonus(jnp.maximum(rival_pulls, 1)))
    lost = index <= 0.5 + bonus(9 * count)
    return won | lost, won, lows[:, -1:]


def run_tests(
    key: Array, rule: StoppingRule, p: Array, error: Array, wanted: Array, limit: Array, block: int
) -> tuple[Array, Array]:
    """Run the `wanted` tests side by side; return their answers and their numbers of comparisons.

    A test that is still going after `limit` comparisons is abandoned with a larger count.
    """
    steps = jnp.arange(1, block + 1, dtype=jnp.int32)[None]

    def extend(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        done, going, total, memory, answer, length = carry
        draws = jax.random.uniform(jax.random.fold_in(key, done), (len(p), block), jnp.float32)
        wins = total[:, None] + jnp.cumsum(draws < p[:, None], axis=1, dtype=jnp.int32)
        count = (done + steps).astype(jnp.float32)
        stop, won, memory = rule(count, wins.astype(jnp.float32), error[:, None], memory)
        # One reduction finds the first stop, and carries its answer in the lowest bit.
        first = jnp.where(stop, 2 * steps + won.astype(jnp.int32), 2 * block + 2).min(axis=1)
        answer = jnp.where(going, first % 2 == 1, answer)
        length = jnp.where(going, done + first // 2, length)
        return done + block, going & (first // 2 > block), wins[:, -1], memory, answer, length

    zeros = jnp.zeros(len(p), jnp.int32)
    memory = jnp.full((len(p), 1), jnp.inf, jnp.float32)
    start = (jnp.int32(0), wanted, zeros, memory, jnp.zeros_like(wanted), zeros)
    *_, answer, length = lax.while_loop(lambda c: c[1].any() & (c[0] <= limit), extend, start)
    return answer, length
