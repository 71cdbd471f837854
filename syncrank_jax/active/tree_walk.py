"""The random walk on a preference interval tree, shared by IIR and the binary-search baselines.

The sorted list has its m items at positions 1 to m, best first. Position 0 holds a sentinel that
beats everything, and position m + 1 one that loses to everything. A node is an interval of
positions; the root is (0, m + 1), and a leaf has no position strictly inside it.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from syncrank_jax.active import draws, pair_law
from syncrank_jax.active.outcome import Outcome, move_up, outcome
from syncrank_jax.active.pair_tests import StoppingRule, run_test

ROOT, LEAF, INNER = range(3)  # a round there makes up to one, two and three tests


class Walk(NamedTuple):
    """Where a walk stands."""

    node: Array  # a heap index: the root is 1, and k has the children 2k and 2k + 1
    confirmations: Array  # of the current leaf; no other leaf can have any
    rounds: Array


class Tree(NamedTuple):
    """By heap index: the positions that a node tests, in turn, and the kind of node it is."""

    positions: Array  # (nodes, 3): the worse end, the better end and the middle
    kind: Array  # (nodes,)


class Attempt(NamedTuple):
    """The end of a walk."""

    inserted: Array
    slot: Array  # how many listed items are better than the newcomer
    left: Array  # of the budget; negative once it is exceeded


def _start() -> Walk:
    return Walk(jnp.int32(1), jnp.int32(0), jnp.int32(0))


def _interval_tree(m: Array, n: int) -> Tree:
    """The tree of a list of `m` < `n` items, padded to a size that depends on `n` alone."""
    better, worse = jnp.zeros(1, jnp.int32), (m + 1)[None]
    levels = [jnp.zeros((1, 3), jnp.int32)]
    for _ in range((n - 1).bit_length() + 1):
        middle = (better + worse + 1) // 2
        levels.append(jnp.stack([worse, better, middle], axis=1))
        better = jnp.stack([better, middle], axis=1).ravel()
        worse = jnp.stack([middle, worse], axis=1).ravel()
    positions = jnp.concatenate(levels)
    kind = jnp.where(positions[:, 0] - positions[:, 1] == 1, jnp.int32(LEAF), jnp.int32(INNER))
    return Tree(positions, kind.at[1].set(ROOT))


def errors_by_kind(q: float) -> np.ndarray:
    """The error allowed to each test of a round, for the round to be right with probability q."""
    return 1 - q ** (1 / np.arange(1, 4))


def _tests_made(kind: Array, beats_worse: Array, beats_better: Array) -> Array:
    """Which of a node's three tests a round makes: the first failed check ends it."""
    inside = beats_worse & ~beats_better
    checks = kind != ROOT
    return jnp.stack([checks, checks & beats_worse, ~checks | (inside & (kind == INNER))], axis=-1)


def _step(walk: Walk, kind: Array, beats: tuple[Array, Array, Array]) -> Walk:
    """One round, given whether the newcomer beats each of the node's three positions."""
    inside = (kind == ROOT) | (beats[0] & ~beats[1])
    child = 2 * walk.node + (~beats[2]).astype(jnp.int32)
    stay = (kind == LEAF) & (inside | (walk.confirmations > 0))
    node = jnp.where(stay, walk.node, jnp.where(inside, child, walk.node // 2))
    count = jnp.where(stay, jnp.where(inside, walk.confirmations + 1, walk.confirmations - 1), 0)
    return Walk(node, count, walk.rounds + 1)


def drawn_walk(
    key: Array,
    tree: Tree,
    chances: Array,
    rule: StoppingRule,
    errors: np.ndarray,
    going: Callable[[Walk], Array],
    left: Array,
) -> tuple[Walk, Array]:
    """Walk while `going` and within the budget, drawing every comparison. Returns what is left."""
    by_kind = jnp.asarray(errors, jnp.float32)

    def one_round(carry: tuple[Walk, Array]) -> tuple[Walk, Array]:
        walk, left = carry
        kind, p = tree.kind[walk.node], chances[tree.positions[walk.node]]

        def test(k: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            beats, left = carry
            limit = jnp.where(_tests_made(kind, beats[0], beats[1])[k], left, -1)
            test_key = jax.random.fold_in(key, 3 * walk.rounds + k)
            won, length = run_test(test_key, rule, p[k], by_kind[kind], limit)
            return beats.at[k].set(won), left - length

        beats, left = lax.fori_loop(jnp.int32(0), jnp.int32(3), test, (jnp.zeros(3, bool), left))
        return _step(walk, kind, (beats[0], beats[1], beats[2])), left

    return lax.while_loop(lambda c: going(c[0]) & (c[1] >= 0), one_round, (_start(), left))


def tabulated_walk(
    key: Array,
    tree: Tree,
    chances: Array,
    law: pair_law.Law,
    variant: Array,
    going: Callable[[Walk], Array],
    left: Array,
) -> tuple[Walk, Array]:
    """The same walk, with one random number for each test.

    Only the answers steer the walk, so its sequential part is a few scalar operations a round.
    Where it should have stopped, and how long each test took, are worked out afterwards.
    """
    by_node = pair_law.win_probability(law, variant, chances)[tree.kind[:, None], tree.positions]
    # Rounds in one step: at the usual delta, all of them.
    block = 8 * math.ceil(512 / 25 * math.log(330 * len(chances)) / 8)

    def stretch(carry: tuple[Walk, Array]) -> tuple[Walk, Array]:
        walk, left = carry
        luck = draws.uniform(key, walk.rounds, (block, 3))

        def one_round(walk: Walk, draw: Array) -> tuple[Walk, Walk]:
            beats = draw < by_node[walk.node]
            return _step(walk, tree.kind[walk.node], (beats[0], beats[1], beats[2])), walk

        last, trail = lax.scan(one_round, walk, luck)
        index = jnp.arange(block, dtype=jnp.int32)
        made = jnp.where(going(trail), block, index).min()
        walk = jax.tree.map(lambda past, now: jnp.append(past, now)[made], trail, last)

        kind, beats = tree.kind[trail.node], luck < by_node[trail.node]
        counted = _tests_made(kind, beats[:, 0], beats[:, 1]) & (index < made)[:, None]
        p = chances[tree.positions[trail.node]]
        tests = (jnp.repeat(kind, 3), p.ravel(), beats.ravel(), luck.ravel())
        lengths = pair_law.lengths(law, variant, *tests)
        return walk, left - jnp.where(counted.ravel(), lengths, 0).sum(dtype=jnp.int32)

    start = (_start(), left)
    return lax.while_loop(lambda c: going(c[0]) & (c[1] >= 0), stretch, start)


def insertion_sort(
    key: Array,
    p: Array,
    budget: Array,
    insert: Callable[[Array, Tree, Array, Array, Array], Attempt],
) -> Outcome:
    """Insert the items in turn by `insert(key, tree, chances, m, left)`.

    `chances` holds, by position, the probability that the newcomer wins.
    """
    n = len(p)

    def insert_next(carry: tuple) -> tuple:
        m, order, left, sound = carry
        chances = jnp.pad(jnp.where(jnp.arange(n, dtype=jnp.int32) < m, p[m][order], 1), (1, 0))
        attempt = insert(jax.random.fold_in(key, m), _interval_tree(m, n), chances, m, left)
        return m + 1, move_up(order, m, attempt.slot), attempt.left, sound & attempt.inserted

    start = (jnp.int32(1), jnp.arange(n, dtype=jnp.int32), budget, jnp.array(True))
    _, order, left, sound = lax.while_loop(lambda c: (c[0] < n) & (c[2] >= 0), insert_next, start)
    return outcome(order, left, budget, sound)
