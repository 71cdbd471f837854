"""Sequential tests of "does x beat y?", each allowed to be wrong with some small probability.

A stopping rule looks at a block of running tallies at once, one row for each test, and says at
which it would stop and with what answer. Draws past the first stop are discarded, which leaves
the law exactly that of comparing one at a time.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

# (count, wins, error) to whether the lead is clear. It takes NumPy arrays as well as JAX's.
Boundary = Callable[[Any, Any, Any], Any]
# (count, wins, error, memory) to where to stop, whether x wins there, and the memory for the next
# block. The first memory is infinite.
StoppingRule = Callable[[Array, Array, Array, Array], tuple[Array, Array, Array]]


def divergence_from_fair(p: Any) -> Any:
    """The Kullback-Leibler divergence of a coin with bias `p` from a fair one."""
    xp = p.__array_namespace__()
    lead = 2 * p - 1
    per_win, per_loss = (xp.log1p(xp.where(side == -1, 0, side)) for side in (lead, -lead))
    return p * per_win + (1 - p) * per_loss


def atc_limit(guess: Any, error: Any) -> Any:
    """The most comparisons that Attempting-Comparison (ATC) makes, given its guess of the gap."""
    xp = error.__array_namespace__()
    return xp.ceil(xp.log(2 / error) / (2 * guess**2))


def atc(count: Any, wins: Any, error: Any) -> Any:
    """Where ATC answers before its limit."""
    log = count.__array_namespace__().log
    return 2 * count * (wins / count - 0.5) ** 2 > log(np.pi**2 * count**2 / (3 * error))


def hoeffding_lucb(count: Any, wins: Any, error: Any) -> Any:
    """Hoeffding-LUCB with gamma = 2. As in the paper, a comparison is a pull of both arms."""
    log, pulls = count.__array_namespace__().log, 2 * count
    return 2 * pulls * (wins / count - 0.5) ** 2 > log(4 * pulls**2 / error)


def kl_lucb(count: Any, wins: Any, error: Any) -> Any:
    """KL-LUCB with gamma = 2: 1/2 has left the confidence interval."""
    log = count.__array_namespace__().log
    return count * divergence_from_fair(wins / count) > log(4.01 * count**2 / error)


def stop_at(boundary: Boundary, limit: Callable[[Array], Any] = lambda _: jnp.inf) -> StoppingRule:
    """Stop at the boundary or after `limit(error)` comparisons, and go by the majority."""

    def rule(count: Array, wins: Array, error: Array, before: Array) -> tuple[Array, Array, Array]:
        stop = boundary(count, wins, error) | (count >= limit(error))
        # Given an even tally, the last comparison is a fair coin.
        won_last = jnp.diff(wins, axis=1, prepend=before) > 0
        return stop, jnp.where(2 * wins == count, won_last, 2 * wins > count), wins[:, -1:]

    return rule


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

    def extend(carry: tuple) -> tuple:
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
