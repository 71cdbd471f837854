"""Iterative-Insertion-Ranking (Ren, Liu and Shroff, 2019)."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from syncrank_jax.active import pair_law, pair_tests
from syncrank_jax.active.outcome import DEFAULT_BUDGET, Outcome, ranker_inputs
from syncrank_jax.active.tree_walk import (
    Attempt,
    Tree,
    Walk,
    drawn_walk,
    errors_by_kind,
    insertion_sort,
    tabulated_walk,
)

TABULATED_GUESSES = 6  # later attempts, for gaps below about 0.003, draw every comparison
_ERRORS = errors_by_kind(15 / 16)


class _Limits(NamedTuple):
    """When an Attempting-Insertion (ATI) ends."""

    rounds: Array
    error: Array

    def confirmed(self, count: Array, rounds: Array) -> Array:
        t = jnp.maximum(rounds, 1).astype(jnp.float32)
        spread = jnp.sqrt(t / 2 * jnp.log(jnp.pi**2 * t**2 / (3 * self.error)))
        return count.astype(jnp.float32) > 1 + t / 2 + spread

    def going(self, walk: Walk) -> Array:
        return (walk.rounds < self.rounds) & ~self.confirmed(walk.confirmations, walk.rounds)

    def inserted(self, walk: Walk) -> Array:
        return self.confirmed(walk.confirmations, walk.rounds) | (
            16 * walk.confirmations >= 16 + 5 * self.rounds
        )


def _atc_limit(failed: Any, error: Any) -> Any:
    """The guess of the gap starts at 1/4, and halves with each failed attempt."""
    return pair_tests.atc_limit(0.25 * 0.5**failed, error)


def _tabulated_walk(
    key: Array, tree: Tree, chances: Array, failed: Array, limits: _Limits, left: Array
) -> tuple[Walk, Array]:
    lengths = _atc_limit(np.arange(TABULATED_GUESSES)[:, None], _ERRORS)
    law = pair_law.tabulate(pair_tests.atc, _ERRORS, lengths)
    return tabulated_walk(key, tree, chances, law, failed, limits.going, left)


def _drawn_walk(
    key: Array, tree: Tree, chances: Array, failed: Array, limits: _Limits, left: Array
) -> tuple[Walk, Array]:
    rule = pair_tests.stop_at(pair_tests.atc, partial(_atc_limit, failed.astype(jnp.float32)))
    return drawn_walk(key, tree, chances, rule, _ERRORS, limits.going, left)


def _iterative_insertion(
    error: Array, key: Array, tree: Tree, chances: Array, m: Array, left: Array
) -> Attempt:
    """The paper's IAI: attempt the insertion with ever smaller guesses of the gap."""
    depth = 33 - lax.clz(m)  # 1 + ceil(log2(m + 1))

    def attempt(walker: Callable, carry: tuple[Array, Attempt]) -> tuple[Array, Attempt]:
        failed, last = carry
        share = 6 * error / (jnp.pi * (failed + 1).astype(jnp.float32)) ** 2
        rounds = jnp.ceil(512 / 25 * jnp.log(2 / share)).astype(jnp.int32)
        limits = _Limits(jnp.maximum(4 * depth, rounds), share)
        walk, left = walker(
            jax.random.fold_in(key, failed), tree, chances, failed, limits, last.left
        )
        return failed + 1, Attempt(limits.inserted(walk), tree.positions[walk.node, 1], left)

    def unsure(carry: tuple[Array, Attempt]) -> Array:
        return ~carry[1].inserted & (carry[1].left >= 0)

    carry = (jnp.int32(0), Attempt(jnp.array(False), m, left))
    carry = lax.while_loop(
        lambda c: unsure(c) & (c[0] < TABULATED_GUESSES), partial(attempt, _tabulated_walk), carry
    )
    return lax.while_loop(unsure, partial(attempt, _drawn_walk), carry)[1]


@jax.jit
def iir(
    key: Array, p: ArrayLike, delta: ArrayLike = 0.01, budget: ArrayLike = DEFAULT_BUDGET
) -> Outcome:
    """Simulate IIR on items where i beats j with probability `p[i, j]`.

    >>> p = jnp.array([[0.5, 0.2, 0.9], [0.8, 0.5, 0.9], [0.1, 0.1, 0.5]])
    >>> iir(jax.random.key(0), p).order.tolist()
    [1, 0, 2]
    """
    key, p, delta, budget = ranker_inputs(key, p, delta, budget)
    return insertion_sort(key, p, budget, partial(_iterative_insertion, delta / (len(p) - 1)))
