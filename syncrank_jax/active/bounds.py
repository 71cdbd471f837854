"""Bounds on the comparisons that exact ranking takes.

Every `p` here lists its items best first, and gives NaN if it does not. A name that ends in
`_shape` is a bound known only up to a constant factor: plot its slope, never its height.
"""

import jax.numpy as jnp
from jax import Array
from jax.scipy.special import entr
from jax.typing import ArrayLike

from syncrank_jax.active.pair_tests import divergence_from_fair


def _best_first(p: ArrayLike) -> Array:
    p = jnp.asarray(p, jnp.float32)
    return jnp.where(jnp.triu(p < 0.5, 1).any(), jnp.nan, p)


def _neighbour_gaps(p: ArrayLike) -> Array:
    """Each item's smaller gap to its two neighbours in the true order."""
    gaps = jnp.pad(jnp.diagonal(_best_first(p), 1) - 0.5, 1, constant_values=jnp.inf)
    return jnp.minimum(gaps[:-1], gaps[1:])


def _smallest_gaps(p: ArrayLike) -> Array:
    """Each item's smallest gap to any other."""
    p = _best_first(p)
    return jnp.where(jnp.eye(len(p), dtype=bool), jnp.inf, jnp.abs(p - 0.5)).min(axis=1)


def _weighted_logs(gaps: Array, log_odds: Array) -> Array:
    # ln ln(1 / gap) is negative for a gap above 1/e, where it says nothing.
    return ((jnp.log(jnp.maximum(-jnp.log(gaps), 1)) + log_odds) / gaps**2).sum()


def _lower_shape(gaps: Array, delta: ArrayLike) -> Array:
    total = (gaps**-2).sum()
    entropy = entr(jnp.nan_to_num(gaps**-2 / total)).sum()
    return _weighted_logs(gaps, entropy - jnp.log(jnp.float32(delta)))


def adjacent_floor(p: ArrayLike, delta: ArrayLike = 0.01) -> Array:
    """The fewest comparisons that any ranker with error at most `delta` can average on `p`.

    It is (1 - 2 delta) ln((1 - delta) / delta) times the sum over adjacent pairs of 1 / KL(p, 1/2),
    and holds, constant included, at every n.

    >>> round(float(adjacent_floor([[0.5, 0.6], [0.4, 0.5]])))
    224
    """
    error = jnp.minimum(jnp.float32(delta), 0.5)
    per_nat = 1 / divergence_from_fair(jnp.diagonal(_best_first(p), 1))
    return (1 - 2 * error) * jnp.log((1 - error) / error) * per_nat.sum()


def known_gap_asymptote(n: int, gap: ArrayLike) -> Array:
    """What noisy sorting needs and takes as n grows, if all pairs have one known gap.

    This is the limit of Gu and Xu (2023) for vanishing error: a yardstick, not a bound at this n.

    >>> round(float(known_gap_asymptote(100, 0.1)), -2)
    28500.0
    """
    gap = jnp.float32(gap)
    per_nat = 1 / divergence_from_fair(0.5 + gap) + 1 / (4 * gap * jnp.arctanh(2 * gap))
    return n * jnp.log(jnp.float32(n)) * per_nat


def lower_bound_shape(p: ArrayLike, delta: ArrayLike = 0.01) -> Array:
    """The paper's lower bound for any ranker (delta < 1/12), up to an unknown constant.

    >>> round(float(lower_bound_shape([[0.5, 0.6], [0.4, 0.5]])))
    1226
    """
    return _lower_shape(_neighbour_gaps(p), delta)


def mnl_lower_bound_shape(p: ArrayLike, delta: ArrayLike = 0.01) -> Array:
    """The lower bound for a ranker that knows that `p` is MNL, up to an unknown constant.

    It is the same whether a query compares two items or picks the winner of a longer list.

    >>> round(float(mnl_lower_bound_shape([[0.5, 0.6], [0.4, 0.5]])))
    1226
    """
    return _lower_shape(_smallest_gaps(p), delta)


def iir_upper_bound_shape(p: ArrayLike, delta: ArrayLike = 0.01) -> Array:
    """The most that IIR needs, up to an unknown constant.

    >>> round(float(iir_upper_bound_shape([[0.5, 0.6], [0.4, 0.5]])))
    1226
    """
    gaps = _smallest_gaps(p)
    return _weighted_logs(gaps, jnp.log(len(gaps) / jnp.float32(delta)))
