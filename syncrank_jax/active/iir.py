"""Iterative-Insertion-Ranking (Ren, Liu and Shroff, 2019), and the binary search it improves on."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from syncrank_jax.active import atc_law, pair_tests
from syncrank_jax.active.outcome import DEFAULT_BUDGET, Outcome, ranker_inputs
from syncrank_jax.active.tree_walk import (
    Attempt,
    Tree,
    Walk,
    drawn_walk,
    errors_by_kind,
    insertion_sort,
    start_of_walk,
    step,
    tests_made,
)
from syncrank_jax.errors import one_of

TABULATED_GUESSES = 6  # later attempts, for gaps below about 0.003, draw every comparison
_Q = 15 / 16  # the chance that a round of ATI is right, if the guess is small enough
_ROUNDS = 256  # simulated in one step: at the usual delta, a whole attempt

SEARCH_TESTS: dict[str, pair_tests.StoppingRule] = {
    "hoeffding-lucb": pair_tests.hoeffding_lucb,
    "kl-lucb": pair_tests.kl_lucb,
    "lil-ucb": pair_tests.lil_ucb,
}


class _Limits(NamedTuple):
    """When an Attempting-Insertion (ATI) ends."""

    rounds: Array
    error: Array

    def confirmed(self, count: Array, rounds: Array) -> Array:
        t = jnp.maximum(rounds, 1).astype(jnp.float32)
        spread = jnp.sqrt(t / 2 * jnp.log(jnp.pi**2 * t**2 / (3 * self.error)))
        return count.astype(jnp.float32) > 1 + t / 2 + spread

    def going(self, walk: Walk) -> Array:
        return (walk.rounds < self.rounds) & ~self.confirmed(walk.count, walk.rounds)

    def inserted(self, walk: Walk) -> Array:
        return self.confirmed(walk.count, walk.rounds) | (16 * walk.count >= 16 + 5 * self.rounds)


def _guess(attempt: Array | int) -> Array | float:
    return 0.25 * 0.5**attempt


def _tabulated_walk(
    key: Array, tree: Tree, chances: Array, attempt: Array, limits: _Limits, left: Array
) -> tuple[Walk, Array]:
    """ATI's walk with one random number for each test.

    Only the answers steer the walk, so its sequential part is a few scalar operations a round.
    Where it should have stopped, and how long each test took, are worked out afterwards.
    """
    law = atc_law.tabulate(
        tuple(map(_guess, range(TABULATED_GUESSES))), tuple(errors_by_kind(_Q).tolist())
    )
    by_node = atc_law.win_probability(law, attempt, chances)[tree.kind[:, None], tree.positions]

    def stretch(carry: tuple[Walk, Array]) -> tuple[Walk, Array]:
        walk, left = carry
        draws = jax.random.uniform(jax.random.fold_in(key, walk.rounds), (_ROUNDS, 3), jnp.float32)

        def one_round(walk: Walk, draw: Array) -> tuple[Walk, Walk]:
            beats = draw < by_node[walk.node]
            return step(walk, tree.kind[walk.node], (beats[0], beats[1], beats[2])), walk

        last, trail = lax.scan(one_round, walk, draws)
        index = jnp.arange(_ROUNDS, dtype=jnp.int32)
        made = jnp.where(limits.going(trail), _ROUNDS, index).min()
        walk = jax.tree.map(lambda past, now: jnp.append(past, now)[made], trail, last)

        kind, beats = tree.kind[trail.node], draws < by_node[trail.node]
        counted = tests_made(kind, beats[:, 0], beats[:, 1]) & (index < made)[:, None]
        p = chances[tree.positions[trail.node]]
        tests = (jnp.repeat(kind, 3), p.ravel(), beats.ravel(), draws.ravel())
        lengths = atc_law.lengths(law, attempt, *tests)
        return walk, left - jnp.where(counted.ravel(), lengths, 0).sum(dtype=jnp.int32)

    start = (start_of_walk(), left)
    return lax.while_loop(lambda c: limits.going(c[0]) & (c[1] >= 0), stretch, start)


def _drawn_walk(
    key: Array, tree: Tree, chances: Array, attempt: Array, limits: _Limits, left: Array
) -> tuple[Walk, Array]:
    rule = pair_tests.attempting_comparison(jnp.asarray(_guess(attempt.astype(jnp.float32))))
    return drawn_walk(key, tree, chances, rule, _Q, limits.going, left, block=2048)


def _iterative_insertion(
    error: Array, key: Array, tree: Tree, chances: Array, m: Array, left: Array
) -> Attempt:
    """The paper's IAI: attempt the insertion with ever smaller guesses of the gap."""
    depth = 33 - lax.clz(m)  # 1 + ceil(log2(m + 1))

    def attempt(walker, carry: tuple[Array, Attempt]) -> tuple[Array, Attempt]:  # type: ignore[no-untyped-def]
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
    p, delta, budget = ranker_inputs(p, delta, budget)
    return insertion_sort(key, p, budget, partial(_iterative_insertion, delta / (len(p) - 1)))


@partial(jax.jit, static_argnames="test")
def binary_search(
    key: Array,
    p: ArrayLike,
    delta: ArrayLike = 0.01,
    budget: ArrayLike = DEFAULT_BUDGET,
    *,
    test: str,
) -> Outcome:
    """Simulate the noisy binary search of Feige et al., deciding pairs by one of `SEARCH_TESTS`.

    >>> p = jnp.array([[0.5, 0.1], [0.9, 0.5]])
    >>> binary_search(jax.random.key(0), p, test="kl-lucb").order.tolist()
    [1, 0]
    """
    p, delta, budget = ranker_inputs(p, delta, budget)
    rule = SEARCH_TESTS[one_of("test", test, SEARCH_TESTS)]
    log_odds = jnp.log(len(p) / delta)

    def insert(key: Array, tree: Tree, chances: Array, m: Array, left: Array) -> Attempt:
        log_m = jnp.log(m.astype(jnp.float32))
        b = 6 * log_m + 18 * log_odds
        rounds = jnp.ceil((b + jnp.sqrt(b**2 - 4 * log_m**2)) / 2).astype(jnp.int32) - 1
        walk, left = drawn_walk(
            key, tree, chances, rule, 2 / 3, lambda walk: walk.rounds < rounds, left, block=512
        )
        return Attempt(walk.count > 0, tree.positions[walk.node, 1], left)

    return insertion_sort(key, p, budget, insert)
