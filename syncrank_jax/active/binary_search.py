"""The noisy binary search of Feige et al. (1994), with a bandit test deciding each pair."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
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
from syncrank_jax.errors import one_of

_BOUNDARIES = {"hoeffding-lucb": pair_tests.hoeffding_lucb, "kl-lucb": pair_tests.kl_lucb}
SEARCH_TESTS = (*_BOUNDARIES, "lil-ucb")
_ERRORS = errors_by_kind(2 / 3)
# These tests have no limit, but at such a gap fewer than one in 10^7 outlasts the table.
TABULATED_GAP = 0.05
TABULATED_LENGTH = 2**14


def _walk(
    test: str, key: Array, tree: Tree, chances: Array, rounds: Array, left: Array
) -> tuple[Walk, Array]:
    def going(chosen: Array | bool, walk: Walk) -> Array:
        return chosen & (walk.rounds < rounds)

    if test not in _BOUNDARIES:
        return drawn_walk(
            key, tree, chances, pair_tests.lil_ucb, _ERRORS, partial(going, True), left
        )
    law = pair_law.tabulate(_BOUNDARIES[test], _ERRORS, np.full((1, 3), TABULATED_LENGTH))
    rule = pair_tests.stop_at(_BOUNDARIES[test])
    # One of the two walks makes no round. A `cond` would run both in full under vmap.
    wide = jnp.abs(chances - 0.5).min() >= TABULATED_GAP
    fast, left = tabulated_walk(key, tree, chances, law, jnp.int32(0), partial(going, wide), left)
    slow, left = drawn_walk(key, tree, chances, rule, _ERRORS, partial(going, ~wide), left)
    return jax.tree.map(partial(jnp.where, wide), fast, slow), left


@partial(jax.jit, static_argnames="test")
def binary_search(
    key: Array,
    p: ArrayLike,
    delta: ArrayLike = 0.01,
    budget: ArrayLike = DEFAULT_BUDGET,
    *,
    test: str,
) -> Outcome:
    """Simulate binary search where i beats j with probability `p[i, j]`, by one of `SEARCH_TESTS`.

    >>> p = jnp.array([[0.5, 0.1], [0.9, 0.5]])
    >>> binary_search(jax.random.key(0), p, test="lil-ucb").order.tolist()
    [1, 0]
    """
    key, p, delta, budget = ranker_inputs(key, p, delta, budget)
    one_of("test", test, SEARCH_TESTS)
    log_odds = jnp.log(len(p) / delta)

    def insert(key: Array, tree: Tree, chances: Array, m: Array, left: Array) -> Attempt:
        log_m = jnp.log(m.astype(jnp.float32))
        b = 6 * log_m + 18 * log_odds
        rounds = jnp.ceil((b + jnp.sqrt(b**2 - 4 * log_m**2)) / 2).astype(jnp.int32) - 1
        walk, left = _walk(test, key, tree, chances, rounds, left)
        return Attempt(walk.confirmations > 0, tree.positions[walk.node, 1], left)

    return insertion_sort(key, p, budget, insert)
