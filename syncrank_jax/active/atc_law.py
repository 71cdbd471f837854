"""Draw the answer and the length of a whole Attempting-Comparison from one uniform number.

For each number of losses l, there is just one number of wins w at which the test can answer "x
wins". The chance of ending there is that of a fair coin, which is tabulated once, times
(2p)^w (2 - 2p)^l. Losing is the mirror image.
"""

from functools import cache
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from syncrank_jax.active.pair_tests import atc_limit, atc_radius

_WIDTH = 20  # endings looked at in one step: all those of IIR's first guess
_NEVER = -1e30  # a log probability that stays finite when multiplied by zero


class Law(NamedTuple):
    """The endings at which x wins, by guess, by error and by number of losses."""

    wins: Array  # (guesses, errors, endings)
    log_fair: Array  # (guesses, errors, endings) the log probability for a fair coin
    limit: Array  # (guesses, errors) the length of a test that does not end early
    early: Array  # (guesses,) only this many of the first endings can be early


def _endings(guess: float, error: float) -> tuple[np.ndarray, np.ndarray, int]:
    """Follow a fair coin's tallies, and collect the probability that leaves at each ending."""
    limit = int(atc_limit(guess, error, np))
    counts = np.arange(1.0, limit + 1)
    # x wins with fewer losses than this.
    bounds = np.ceil(counts * (0.5 - atc_radius(counts, error, np))).clip(0).astype(int)
    bounds[-1] = limit // 2 + 1
    wins, mass = np.zeros((2, limit // 2 + 1))
    going, fewest = np.ones(1), 0  # going[k] is the chance of fewest + k losses
    for count, bound in enumerate(bounds.tolist(), 1):
        going = np.convolve(going, (0.5, 0.5))
        if (ended := bound - fewest) > 0:
            mass[fewest:bound], wins[fewest:bound] = going[:ended], count - np.arange(fewest, bound)
            going, fewest = going[ended:-ended], bound
    if limit % 2 == 0:
        mass[-1] /= 2  # a coin settles an even tally
    return wins, np.log(mass), limit


@cache
def _tables(guesses: tuple[float, ...], errors: tuple[float, ...]) -> tuple[np.ndarray, ...]:
    endings = {
        (g, e): _endings(guess, error)
        for g, guess in enumerate(guesses)
        for e, error in enumerate(errors)
    }
    shape = (len(guesses), len(errors), max(len(ends[0]) for ends in endings.values()) + _WIDTH)
    wins, log_fair = np.zeros(shape, np.float32), np.full(shape, _NEVER, np.float32)
    limit, early = np.zeros(shape[:2], np.int32), np.zeros(shape[0], np.int32)
    for (g, e), (w, logs, limit[g, e]) in endings.items():
        wins[g, e, : len(w)], log_fair[g, e, : len(w)] = w, logs
        early[g] = max(early[g], (w + np.arange(len(w)) < limit[g, e]).sum())
    return wins, log_fair, limit, early


def tabulate(guesses: tuple[float, ...], errors: tuple[float, ...]) -> Law:
    """The law of the test for every guess of the gap and every allowed error."""
    return Law(*map(jnp.asarray, _tables(guesses, errors)))


def _log_ratios(p: Array) -> tuple[Array, Array]:
    """What a win and a loss add to the log likelihood ratio against a fair coin."""
    return jnp.maximum(jnp.log1p(2 * p - 1), _NEVER), jnp.maximum(jnp.log1p(1 - 2 * p), _NEVER)


def win_probability(law: Law, guess: Array, p: Array) -> Array:
    """The chance that x wins the test, by error and by entry of `p`."""
    # Summing the underdog's endings keeps small probabilities accurate, and certain ones certain.
    per_win, per_loss = (ratio[None, None] for ratio in _log_ratios(jnp.minimum(p, 1 - p)))
    errors = law.limit.shape[1]

    def add_endings(chunk: Array, upset: Array) -> Array:
        corner, size = (guess, jnp.int32(0), chunk * _WIDTH), (1, errors, _WIDTH)
        wins, log_fair = (lax.dynamic_slice(t, corner, size)[0, :, :, None] for t in law[:2])
        losses = (chunk * _WIDTH + jnp.arange(_WIDTH, dtype=jnp.int32)).astype(jnp.float32)
        logs = log_fair + wins * per_win + losses[None, :, None] * per_loss
        return upset + jnp.exp(logs).sum(axis=1)

    chunks = law.limit[guess].max() // 2 // _WIDTH + 1
    upset = lax.fori_loop(jnp.int32(0), chunks, add_endings, jnp.zeros((errors, len(p)), p.dtype))
    return jnp.where(p[None] < 0.5, upset, 1 - upset)


def lengths(law: Law, guess: Array, error: Array, p: Array, won: Array, draw: Array) -> Array:
    """The lengths of tests that x `won` or lost according to `draw < win_probability`.

    The unit interval holds the winning endings from its left and the losing ones from its right.
    """
    per_win, per_loss = _log_ratios(jnp.where(won, p, 1 - p))

    def for_each_test(by_error: Array) -> Array:
        return lax.select_n(error, *(jnp.broadcast_to(value, error.shape) for value in by_error))

    def try_ending(losses: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        rest, length = carry
        wins = for_each_test(law.wins[guess, :, losses])
        log_fair = for_each_test(law.log_fair[guess, :, losses])
        beyond = rest - jnp.exp(log_fair + wins * per_win + losses.astype(p.dtype) * per_loss)
        return beyond, jnp.where(
            (rest >= 0) & (beyond < 0), wins.astype(jnp.int32) + losses, length
        )

    start = (jnp.where(won, draw, 1 - draw), for_each_test(law.limit[guess]))
    return lax.fori_loop(jnp.int32(0), law.early[guess], try_ending, start)[1]
