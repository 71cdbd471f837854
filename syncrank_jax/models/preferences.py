"""Preference matrices: entry (i, j) is the probability that item i beats item j."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from syncrank_jax.errors import one_of
from syncrank_jax.sync.inputs import check_between

DEFAULT_GAP, LARGEST_GAP = 0.1, 1 / 3


def _uniform(key: Array, shape: tuple[int, ...], low: ArrayLike, high: ArrayLike) -> Array:
    return jax.random.uniform(key, shape, jnp.float32, low, high)


def _from_steps(log_ratios: Array) -> Array:
    """The multinomial logit model, where item i is exp(log_ratios[i]) times as strong as i + 1."""
    weakness = jnp.cumsum(jnp.pad(log_ratios, (1, 0)))
    return jax.nn.sigmoid(weakness[None] - weakness[:, None])


def _homo(key: Array, n: int, gap: Array) -> Array:
    return jnp.full((n, n), 0.5 + gap)


def _mnl(key: Array, n: int, gap: Array) -> Array:
    # At a gap of 0.1, the paper's strengths of U[0.9, 1.1] 1.5^-i.
    jitter = jnp.log1p(gap * _uniform(key, (n,), -1, 1))
    return _from_steps(2 * jnp.arctanh(2 * gap) - jnp.diff(jitter))


def _random(key: Array, n: int, gap: Array) -> Array:
    return 0.5 + gap * _uniform(key, (n, n), 0.8, 1.5)


def _unequal(key: Array, n: int, gap: Array) -> Array:
    gaps = 0.02 * 15 ** _uniform(key, (n - 1,), 0, 1)
    return _from_steps(2 * jnp.arctanh(2 * gaps))


def _non_sst(key: Array, n: int, gap: Array) -> Array:
    draws = _uniform(key, (n, n), 0, 1)
    return jnp.where(jnp.eye(n, k=1, dtype=bool), 0.7 + 0.3 * draws, 0.52 + 0.18 * draws)


def _adjacent_only(key: Array, n: int, gap: Array) -> Array:
    return jnp.where(jnp.eye(n, k=1, dtype=bool), jnp.float32(0.8), jnp.float32(0.51))


# Each gives the part above the diagonal, with the items best first.
INSTANCES: dict[str, Callable[[Array, int, Array], Array]] = {
    "homo": _homo,
    "mnl": _mnl,
    "random": _random,
    "unequal": _unequal,
    "non-sst": _non_sst,
    "adjacent-only": _adjacent_only,
}
INSTANCES_WITH_GAP = ("homo", "mnl", "random")


def preference_matrix(key: Array, instance: str, n: int, gap: ArrayLike = DEFAULT_GAP) -> Array:
    """Draw one of `INSTANCES`, with item 0 the best and item n - 1 the worst.

    `gap`, at most 1/3, sets how far adjacent pairs are from 1/2 in `INSTANCES_WITH_GAP`.

    >>> preference_matrix(jax.random.key(0), "homo", 2, gap=0.25).tolist()
    [[0.5, 0.75], [0.25, 0.5]]
    """
    check_between("gap", gap, 0, LARGEST_GAP)
    upper = INSTANCES[one_of("instance", instance, INSTANCES)](key, n, jnp.float32(gap))
    lead = jnp.triu(upper - 0.5, 1)
    return 0.5 + lead - lead.T
