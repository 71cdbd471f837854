"""From phases to ranks, and how far a ranking or a vector of phases is from the truth."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from syncrank_jax.errors import InputError

# Comparing every pair vectorises so well that it beats O(n log n) up to about this size.
_MOST_TO_COMPARE_IN_PAIRS = 1024


def phase_scores(x: ArrayLike) -> Array:
    """Angles in [-pi, pi] about the mean direction of `x`; higher is better.

    A solver's phases are fixed only up to a common turn. This cuts the circle opposite their
    mean, which needs no knowledge of the truth.

    >>> import jax.numpy as jnp, syncrank_jax as sr
    >>> print(sr.phase_scores(jnp.exp(1j * jnp.array([3.0, 3.5]))).round(2))
    [-0.25  0.25]
    """
    (x,) = _vectors(x)
    return jnp.angle(x * _direction(jnp.sum(x)).conj())


def scores_to_ranks(scores: ArrayLike) -> Array:
    """Each item's place, 0 for the highest score. Ties keep their order, and NaN comes last.

    >>> import jax.numpy as jnp, syncrank_jax as sr
    >>> print(sr.scores_to_ranks(jnp.array([0.1, 0.7, 0.3])))
    [2 0 1]
    """
    return _ranks(*_vectors(_order_kept(scores)))


def phases_to_ranks(x: ArrayLike) -> Array:
    """The ranking that a solver's phases imply: `scores_to_ranks(phase_scores(x))`."""
    return scores_to_ranks(phase_scores(x))


def kendall_tau(a: ArrayLike, b: ArrayLike) -> Array:
    """Kendall's tau-b of two rankings or score vectors, as (1 + tau) / 2, in O(n log n).

    1 is the same order, 0.5 is chance and 0 is the reverse. A vector whose entries are all tied
    says nothing, and gives 0.5. Any NaN gives NaN.

    >>> import jax.numpy as jnp, syncrank_jax as sr
    >>> print(f"{sr.kendall_tau(jnp.array([0, 1, 2, 3]), jnp.array([0, 1, 3, 2])):.3f}")
    0.833
    """
    a, b = _vectors(_order_kept(a), _order_kept(b))
    if jnp.iscomplexobj(a) or jnp.iscomplexobj(b):
        raise InputError("Complex numbers have no order. Pass phases through phase_scores first.")
    return _tau_b(a, b)


def tau_of_places(places: Array) -> Array:
    """`kendall_tau` at a fraction of the cost, for a permutation listed in the true order."""
    return 1 - _inversions(places) / (len(places) * (len(places) - 1) / 2)


def exact_recovery(rank: ArrayLike, true_rank: ArrayLike) -> Array:
    """Whether every item has its true place."""
    return max_displacement(rank, true_rank) == 0


def max_displacement(rank: ArrayLike, true_rank: ArrayLike) -> Array:
    """The most places by which any item is off."""
    rank, true_rank = _vectors(rank, true_rank)
    dtype = jnp.promote_types(rank.dtype, true_rank.dtype)
    rank, true_rank = rank.astype(dtype), true_rank.astype(dtype)
    return jnp.max(jnp.maximum(rank, true_rank) - jnp.minimum(rank, true_rank))


def overlap(x: ArrayLike, signal: ArrayLike) -> Array:
    """`|z* x| / (|z| |x|)`, from 0 to 1. For unit-modulus vectors that is `|z* x| / n`."""
    x, signal = _vectors(x, signal)
    lengths_squared = jnp.sum(_modulus_squared(x)) * jnp.sum(_modulus_squared(signal))
    return jnp.abs(jnp.sum(signal.conj() * x)) / jnp.sqrt(lengths_squared)


def phase_distance(x: ArrayLike, signal: ArrayLike) -> Array:
    """The paper's distance: the least `|x - exp(i t) z|` over all turns t."""
    x, signal = _aligned(x, signal)
    return jnp.sqrt(jnp.sum(_modulus_squared(x - signal)))


def max_angle_error(x: ArrayLike, signal: ArrayLike) -> Array:
    """The largest angle, in radians, between unit-modulus entries after the best turn."""
    x, signal = _aligned(x, signal)
    # Half the angle has the chord and the sum as its sides: one arctangent in place of n.
    chord, base = jnp.max(_modulus_squared(x - signal)), jnp.min(_modulus_squared(x + signal))
    return 2 * jnp.arctan2(jnp.sqrt(chord), jnp.sqrt(base))


def _vectors(*arguments: ArrayLike) -> list[Array]:
    arrays = [jnp.asarray(argument) for argument in arguments]
    shapes = [array.shape for array in arrays]
    if len(set(shapes)) != 1 or len(shapes[0]) != 1 or shapes[0] == (0,):
        found = " and ".join(map(str, shapes))
        raise InputError(f"Expected non-empty vectors of one length, not {found}. Use jax.vmap.")
    return arrays


def _order_kept(values: ArrayLike) -> ArrayLike:
    """Replace 64-bit numbers by their places, where JAX would round distinct ones into ties."""
    if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(values)):
        return values
    array = np.asarray(values)
    if array.dtype.kind not in "iuf" or array.dtype == jax.dtypes.canonicalize_dtype(array.dtype):
        return array
    places = np.unique(array, return_inverse=True)[1].astype(np.int32).reshape(array.shape)
    return np.where(np.isnan(array), np.nan, places) if np.isnan(array).any() else places


def _modulus_squared(x: Array) -> Array:
    return x.real**2 + x.imag**2


def _direction(number: Array) -> Array:
    number = jnp.where(number == 0, 1, number)
    return number / jnp.abs(number).astype(number.dtype)


def _aligned(x: ArrayLike, signal: ArrayLike) -> tuple[Array, Array]:
    x, signal = _vectors(x, signal)
    return x, signal * _direction(jnp.sum(signal.conj() * x))


@jax.jit
def _ranks(scores: Array) -> Array:
    if jnp.issubdtype(scores.dtype, jnp.floating):
        scores = jnp.where(jnp.isnan(scores), -jnp.inf, scores)
    if len(scores) > _MOST_TO_COMPARE_IN_PAIRS:
        return _inverse(jnp.argsort(scores, descending=True, stable=True))
    return _count_others(
        scores, lambda other, is_earlier: (other > scores) | (is_earlier & (other == scores))
    )


def _count_others(values: Array, counts: Callable[[Array, Array], Array]) -> Array:
    """For each item, how many values satisfy `counts(value, value stands before the item)`."""
    index = jnp.arange(len(values), dtype=jnp.int32)

    # A loop, because XLA would store the whole n x n table of a broadcast comparison.
    def add(position: Array, total: Array) -> Array:
        other = lax.dynamic_index_in_dim(
            values, position, keepdims=False, allow_negative_indices=False
        )
        return total + counts(other, position < index).astype(jnp.int32)

    return lax.fori_loop(np.int32(0), np.int32(len(values)), add, jnp.zeros_like(index), unroll=8)


def _inverse(permutation: Array) -> Array:
    index = jnp.arange(len(permutation), dtype=jnp.int32)
    return jnp.zeros_like(index).at[permutation].set(index, unique_indices=True)


def _count(per_item: Array) -> Array:
    """Add up counts of pairs as floats, since n^2 overflows 32-bit integers."""
    return jnp.sum(per_item.astype(float))


def _inversions(permutation: Array) -> Array:
    """The number of pairs that stand in descending order."""
    n = len(permutation)
    index = jnp.arange(n, dtype=jnp.int32)
    if n <= _MOST_TO_COMPARE_IN_PAIRS:
        return _count(
            _count_others(permutation, lambda other, is_earlier: is_earlier & (other > permutation))
        )

    # A radix sort from the top bit. Values that agree above a bit fill an aligned block, and a
    # pair is inverted where its first differing bit is a one before a zero.
    def split_blocks(carry: tuple[Array, Array], bit: Array) -> tuple[tuple[Array, Array], None]:
        values, inversions = carry
        is_high = (values >> bit) & 1
        start = index >> (bit + 1) << (bit + 1)
        highs_before = jnp.cumsum(is_high, dtype=jnp.int32) - is_high - start // 2
        target = jnp.where(is_high, start + (1 << bit) + highs_before, index - highs_before)
        values = jnp.zeros_like(values).at[target].set(values, unique_indices=True)
        return (values, inversions + _count(highs_before * (1 - is_high))), None

    bits = jnp.arange((n - 1).bit_length() - 1, -1, -1, dtype=jnp.int32)
    return lax.scan(split_blocks, (permutation, jnp.zeros((), float)), bits)[0][1]


def _untied_pairs(*sorted_keys: Array) -> Array:
    """The number of pairs that differ in any key: each item differs from all before its run."""
    differs = jnp.any(jnp.stack([key != jnp.roll(key, 1) for key in sorted_keys]), axis=0)
    return _count(lax.cummax(jnp.where(differs, jnp.arange(len(differs), dtype=jnp.int32), 0)))


@jax.jit
def _tau_b(a: Array, b: Array) -> Array:
    a, b = lax.sort((a, b), num_keys=2, is_stable=False)
    sorted_b, order = lax.sort((b, jnp.arange(len(b), dtype=jnp.int32)), num_keys=1)
    untied_a, untied_b = _untied_pairs(a), _untied_pairs(sorted_b)
    untied_both = untied_a + (untied_b - _untied_pairs(a, b))
    # A permutation has as many inversions as its inverse, so `order` serves for the places.
    balance = untied_both - 2 * _inversions(order)
    pairs = jnp.where(untied_a == untied_b, untied_a, jnp.sqrt(untied_a * untied_b))
    tau = jnp.clip(balance / jnp.where(pairs == 0, jnp.inf, pairs), -1, 1)
    return jnp.where(jnp.any(jnp.isnan(a) | jnp.isnan(b)), jnp.nan, (1 + tau) / 2)
