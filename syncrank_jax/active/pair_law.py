"""Draw the answer and the length of a whole sequential test from one uniform number.

For each number of losses l, there is just one number of wins w at which the test can answer "x
wins". The chance of ending there is that of a fair coin, which is tabulated once, times
(2p)^w (2 - 2p)^l. Losing is the mirror image.
"""

from functools import cache
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from syncrank_jax.active.pair_tests import Boundary

_WIDTH = 20  # endings looked at in one step: all those of IIR's first guess
_NEVER = -1e30  # a log probability that stays finite when multiplied by zero


class Law(NamedTuple):
    """The endings at which x wins, by variant of the test, by error and by number of losses."""

    wins: Array  # (variants, errors, endings)
    log_fair: Array  # (variants, errors, endings) the log probability for a fair coin
    limit: Array  # (variants, errors) the length at which the majority decides
    early: Array  # (variants,) only this many of the first endings can come before the limit


def _losing_bounds(boundary: Boundary, error: float, limit: int) -> list[int]:
    """After each number of comparisons, x wins if it has fewer losses than this."""
    count = np.arange(1.0, limit + 1)
    low, high = np.zeros(limit), np.ceil(count / 2)
    while (low < high).any():
        losses = (low + high) // 2
        clear = boundary(count, count - losses, error) & (low < high)
        low, high = np.where(clear, losses + 1, low), np.where(clear, high, losses)
    return [*low[:-1].astype(int).tolist(), limit // 2 + 1]


def _endings(boundary: Boundary, error: float, limit: int, size: int) -> np.ndarray:
    """Follow a fair coin's tallies. Returns the wins at each ending, and its log probability."""
    wins, log_fair = endings = np.array([np.zeros(size), np.full(size, _NEVER)])
    going, fewest = np.ones(1), 0  # going[k] is the chance of fewest + k losses
    for count, bound in enumerate(_losing_bounds(boundary, error, limit), 1):
        going = np.convolve(going, (0.5, 0.5))
        if (ended := bound - fewest) > 0:
            wins[fewest:bound] = count - np.arange(fewest, bound)
            log_fair[fewest:bound] = np.log(going[:ended])
            going, fewest = going[ended:-ended], bound
    if limit % 2 == 0:
        log_fair[limit // 2] -= np.log(2)  # a coin settles an even tally
    return endings


@cache
def _tables(
    boundary: Boundary, errors: tuple[float, ...], limits: tuple[tuple[int, ...], ...]
) -> tuple[np.ndarray, ...]:
    limit = np.array(limits, np.int32)
    size = limit.max() // 2 + _WIDTH
    endings = [
        _endings(boundary, errors[e], int(most), size) for (_, e), most in np.ndenumerate(limit)
    ]
    wins, log_fair = np.stack(endings, axis=1, dtype=np.float32).reshape(2, *limit.shape, size)
    early = (wins > 0) & (wins + np.arange(size) < limit[:, :, None])
    return wins, log_fair, limit, early.sum(axis=2, dtype=np.int32).max(axis=1)


def tabulate(boundary: Boundary, errors: np.ndarray, limits: np.ndarray) -> Law:
    """The law of `pair_tests.stop_at(boundary)`, with `limits` by variant and by error."""
    tables = _tables(boundary, tuple(errors.tolist()), tuple(map(tuple, limits.tolist())))
    return Law(*map(jnp.asarray, tables))


def _log_ratios(p: Array) -> tuple[Array, Array]:
    """What a win and a loss add to the log likelihood ratio against a fair coin."""
    return jnp.maximum(jnp.log1p(2 * p - 1), _NEVER), jnp.maximum(jnp.log1p(1 - 2 * p), _NEVER)


def win_probability(law: Law, variant: Array, p: Array) -> Array:
    """The chance that x wins the test, by error and by entry of `p`."""
    # Summing the underdog's endings keeps small probabilities accurate, and certain ones certain.
    per_win, per_loss = (ratio[None] for ratio in _log_ratios(jnp.minimum(p, 1 - p)))
    errors = law.limit.shape[1]

    def add_endings(chunk: Array, upset: Array) -> Array:
        corner, size = (variant, jnp.int32(0), chunk * _WIDTH), (1, errors, _WIDTH)
        wins, log_fair = (lax.dynamic_slice(t, corner, size)[0, :, :, None] for t in law[:2])
        losses = (chunk * _WIDTH).astype(jnp.float32)
        for k in range(_WIDTH):  # written out, the sum is one vectorised pass
            upset += jnp.exp(log_fair[:, k] + wins[:, k] * per_win + (losses + k) * per_loss)
        return upset

    # An upset with l losses or more has probability below exp(-4 l gap²).
    relevant = jnp.minimum(5 / jnp.square(p - 0.5).min(), 2**30).astype(jnp.int32)
    chunks = jnp.minimum(law.limit[variant].max() // 2, relevant) // _WIDTH + 1
    upset = lax.fori_loop(jnp.int32(0), chunks, add_endings, jnp.zeros((errors, len(p)), p.dtype))
    return jnp.where(p[None] < 0.5, upset, 1 - upset)


def lengths(law: Law, variant: Array, error: Array, p: Array, won: Array, draw: Array) -> Array:
    """The lengths of tests that x `won` or lost according to `draw < win_probability`.

    The unit interval holds the winning endings from its left and the losing ones from its right.
    """
    per_win, per_loss = _log_ratios(jnp.where(won, p, 1 - p))

    def for_each_test(by_error: Array) -> Array:
        return lax.select_n(error, *(jnp.broadcast_to(value, error.shape) for value in by_error))

    def try_ending(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        losses, rest, length = carry
        wins = for_each_test(law.wins[variant, :, losses])
        log_fair = for_each_test(law.log_fair[variant, :, losses])
        beyond = rest - jnp.exp(log_fair + wins * per_win + losses.astype(p.dtype) * per_loss)
        ends_here = (rest >= 0) & (beyond < 0)
        return losses + 1, beyond, jnp.where(ends_here, wins.astype(jnp.int32) + losses, length)

    def some_may_end_early(carry: tuple[Array, Array, Array]) -> Array:
        return (carry[0] < law.early[variant]) & (carry[1].max() >= 0)

    start = (jnp.int32(0), jnp.where(won, draw, 1 - draw), for_each_test(law.limit[variant]))
    return lax.while_loop(some_may_end_early, try_ending, start)[2]
