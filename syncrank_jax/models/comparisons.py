"""Noisy differences of ranks, observed on a random graph: the ERO and MUN models."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from syncrank_jax.errors import InputError
from syncrank_jax.sync.inputs import check_between

LARGEST_NOISE = {"ero": 1.0, "mun": 1e6}
MOST_PAIRS = 2**30 - 1
"""Pairs are numbered in 32 bits, with room to overshoot the last."""


class ComparisonInstance(NamedTuple):
    """Rows of comparisons, padded with zero weights, and the ranking that they came from."""

    index_a: Array
    index_b: Array
    margin: Array
    """Positive if the first item is the better; without noise, the difference of their places."""
    weight: Array
    """1 for an observed pair, 0 for padding."""
    rank: Array
    """(n,) each item's true place, 0 for the best."""


def ero_model(
    key: Array, n: int, noise: Array | float, edge_probability: float = 1.0
) -> ComparisonInstance:
    """Erdős-Rényi outliers: with probability `noise`, a margin is uniform on -(n-1)..n-1.

    Each pair is observed with `edge_probability`. That and `n` fix the shapes, so are static.

    >>> instance = ero_model(jax.random.key(0), n=4, noise=0.0)
    >>> gaps = instance.rank[instance.index_b] - instance.rank[instance.index_a]
    >>> bool((instance.margin == gaps).all())
    True
    """
    check_between("noise", noise, 0, LARGEST_NOISE["ero"])
    graph_key, choice_key, outlier_key = jax.random.split(key, 3)
    clean = _clean_instance(graph_key, n, edge_probability)
    shape = clean.margin.shape
    outliers = jax.random.randint(outlier_key, shape, 1 - n, n, jnp.int32).astype(jnp.float32)
    is_outlier = jax.random.uniform(choice_key, shape, jnp.float32) < noise
    return clean._replace(margin=jnp.where(is_outlier, outliers, clean.margin))


def mun_model(
    key: Array, n: int, noise: Array | float, edge_probability: float = 1.0
) -> ComparisonInstance:
    """Multiplicative uniform noise: a margin is multiplied by a uniform draw from 1 ± `noise`.

    It is then rounded, and clipped to ±(n-1).

    >>> mun_model(jax.random.key(0), n=4, noise=0.5).margin.shape
    (6,)
    """
    check_between("noise", noise, 0, LARGEST_NOISE["mun"])
    graph_key, noise_key = jax.random.split(key)
    clean = _clean_instance(graph_key, n, edge_probability)
    factor = 1 + noise * jax.random.uniform(noise_key, clean.margin.shape, jnp.float32, -1, 1)
    return clean._replace(margin=jnp.clip(jnp.round(clean.margin * factor), 1 - n, n - 1))


def padded_rows(n: int, edge_probability: float) -> int:
    """Return a number of rows that the observed pairs exceed with probability under 1e-12."""
    pairs = n * (n - 1) // 2
    if not (1 <= pairs <= MOST_PAIRS and 0 < edge_probability <= 1):
        raise InputError(
            f"n must be from 2 to {math.isqrt(2 * MOST_PAIRS):,}, and edge_probability above 0 and "
            f"at most 1, not {n} and {edge_probability}."
        )
    mean = pairs * edge_probability
    return min(pairs, math.ceil(mean + 7.5 * math.sqrt(mean) + 20))


def _clean_instance(key: Array, n: int, edge_probability: float) -> ComparisonInstance:
    rank_key, skip_key = jax.random.split(key)
    rank = jax.random.permutation(rank_key, jnp.arange(n, dtype=jnp.int32))
    pairs, rows = n * (n - 1) // 2, padded_rows(n, edge_probability)
    # Geometric skips visit just the observed pairs, so a sparse graph costs only its edges.
    skips = jnp.ones(rows, jnp.int32)
    if edge_probability < 1:
        waits = jax.random.exponential(skip_key, (rows,), jnp.float32)
        skips += jnp.minimum(waits / -math.log1p(-edge_probability), pairs).astype(jnp.int32)
    pair = jnp.cumsum(skips) - 1
    observed = jax.lax.cummin(((pair >= 0) & (pair < pairs)).astype(jnp.int32))
    pair = jnp.where(observed == 1, pair, jnp.arange(rows, dtype=jnp.int32))
    # Pair number k joins item k mod n to the one that is k // n + 1 further round a circle.
    index_a = pair % n
    index_b = (index_a + pair // n + 1) % n
    margin = (rank[index_b] - rank[index_a]).astype(jnp.float32)
    return ComparisonInstance(index_a, index_b, margin, observed.astype(jnp.float32), rank)
