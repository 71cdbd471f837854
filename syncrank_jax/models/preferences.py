"""Preference matrices: entry (i, j) is the probability that item i beats item j."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from syncrank_jax.errors import InputError, one_of

DEFAULT_GAP = 0.1
SUM_TOLERANCE = 1.1e-3  # of p[i, j] + p[j, i], so that entries rounded to three places pass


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
    upper = INSTANCES[one_of("instance", instance, INSTANCES)](key, n, jnp.float32(gap))
    lead = jnp.triu(upper - 0.5, 1)
    return 0.5 + lead - lead.T


def checked_preferences(matrix: object) -> np.ndarray:
    """Return a user's matrix in float32, or say why it is not a preference matrix.

    The diagonal is ignored. Ties and cycles are allowed: see `order_defect`.
    """
    try:
        p = np.asarray(matrix)
        p = p.astype(np.float64, casting="unsafe" if p.dtype == object else "same_kind")
    except (TypeError, ValueError) as error:
        raise InputError("A preference matrix must be a square table of real numbers.") from error
    if p.ndim != 2 or p.shape[0] != p.shape[1] or len(p) < 2:
        raise InputError(
            f"A preference matrix must be square, with two items or more, not of shape {p.shape}."
        )
    np.fill_diagonal(p, 0.5)
    for i, j in np.argwhere(~((p >= 0) & (p <= 1)))[:1]:
        raise InputError(
            f"Not a preference matrix: row {i + 1}, column {j + 1} holds {p[i, j]:g}, "
            "which is not a probability between 0 and 1."
        )
    for i, j in np.argwhere(np.abs(p + p.T - 1) > SUM_TOLERANCE)[:1]:
        raise InputError(
            f"Not a preference matrix: row {i + 1}, column {j + 1} holds {p[i, j]:g} and "
            f"row {j + 1}, column {i + 1} holds {p[j, i]:g}, but the two must add up to 1."
        )
    return (0.5 + (p - p.T) / 2).astype(np.float32)


def true_order(p: np.ndarray) -> np.ndarray:
    """The items best first, each beaten by none that follows. With a cycle it stops short."""
    beats = p > 0.5
    defeats = beats.sum(axis=0)
    order = []
    while (unbeaten := np.flatnonzero(defeats == 0)).size:
        order.append(unbeaten[0])
        defeats -= beats[unbeaten[0]]
        defeats[unbeaten[0]] = -1
    return np.array(order, int)


def order_defect(p: np.ndarray) -> str | None:
    """Why `p` has no single true order, with items numbered from 1, or None if it has one."""
    order = true_order(p)
    if len(order) == len(p):
        for k in np.flatnonzero(p[order[:-1], order[1:]] == 0.5)[:1]:
            return f"items {order[k] + 1} and {order[k + 1] + 1} are exactly tied"
        return None
    # Every item left over is beaten by another one, so following defeats must come round.
    left = np.setdiff1d(np.arange(len(p)), order)
    trail = [left[0]]
    while (winner := left[p[left, trail[-1]].argmax()]) not in trail:
        trail.append(winner)
    cycle = [winner, *reversed(trail[trail.index(winner) :])]
    return f"preferences are cyclic (item {' beats '.join(str(item + 1) for item in cycle)})"
