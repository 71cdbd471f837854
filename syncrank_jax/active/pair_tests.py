"""Sequential tests of "does x beat y?", each allowed to be wrong with some small probability.

A stopping rule looks at a block of running tallies at once, and says at which it would stop and
with what answer. Draws past the first stop are discarded, which leaves the law exactly that of
comparing one at a time.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from syncrank_jax.active import draws

BLOCK = 512  # comparisons drawn at once
_UNDECIDED = 2 * BLOCK + 2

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
        won_last = jnp.diff(wins, prepend=before[None]) > 0
        return stop, jnp.where(2 * wins == count, won_last, 2 * wins > count), wins[-1]

    return rule


def lil_ucb(count: Array, wins: Array, error: Array, lowest: Array) -> tuple[Array, Array, Array]:
    """lil'UCB with ε = 0.01, β = 1 and λ = 9, between the pair and an arm that always gives 1/2.

    The constant arm is pulled until its index falls below the pair's, so its pulls follow from
    the lowest index that the pair has had. They are not comparisons, and are not counted.
    """

    def bonus(pulls: Array) -> Array:
        return 2.2 * jnp.sqrt(1.01 * jnp.log((jnp.log(1.01 * pulls) + 2) / error) / (2 * pulls))

    index = wins / count + bonus(count)
    lows = _running(lax.cummin, jnp.minimum, lowest, index)
    rival_pulls = jnp.floor((count - 1) / 9)
    won = (rival_pulls >= 1) & (
        jnp.append(lowest, lows[:-1]) > 0.5 + bonus(jnp.maximum(rival_pulls, 1))
    )
    lost = index <= 0.5 + bonus(9 * count)
    return won | lost, won, lows[-1]


def run_test(
    key: Array, rule: StoppingRule, p: Array, error: Array, limit: Array
) -> tuple[Array, Array]:
    """Return a test's answer and its number of comparisons.

    A test that is still going after `limit` comparisons is abandoned with a larger count.
    """
    steps = jnp.arange(1, BLOCK + 1, dtype=jnp.int32)

    def extend(carry: tuple) -> tuple:
        done, total, memory, _ = carry
        flips = draws.uniform(key, done, (BLOCK,)) < p
        wins = _running(lax.cumsum, jnp.add, total, flips.astype(jnp.int32))
        count = (done + steps).astype(jnp.float32)
        stop, won, memory = rule(count, wins.astype(jnp.float32), error, memory)
        # One reduction finds the first stop, and carries its answer in the lowest bit.
        first = jnp.where(stop, 2 * steps + won.astype(jnp.int32), _UNDECIDED).min()
        return done + jnp.minimum(first // 2, BLOCK), wins[-1], memory, first

    start = (jnp.int32(0), jnp.int32(0), jnp.float32(jnp.inf), jnp.int32(_UNDECIDED))
    done, _, _, first = lax.while_loop(
        lambda c: (c[3] == _UNDECIDED) & (c[0] <= limit), extend, start
    )
    return first % 2 == 1, done


def _running(cumulative: Callable, combine: Callable, before: Array, values: Array) -> Array:
    """`cumulative` of the values, continued from `before`. A CPU is quickest one at a time."""

    def in_turn() -> Array:
        return lax.scan(lambda total, value: (combine(total, value),) * 2, before, values)[1]

    return lax.platform_dependent(cpu=in_turn, default=lambda: combine(before, cumulative(values)))
