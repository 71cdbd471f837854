"""Sorting and counting pairs, in the forms that XLA runs fastest."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike

# Comparing every pair vectorises so well that it beats O(n log n) up to about these sizes.
_MOST_TO_RANK_IN_PAIRS = 1024
_MOST_TO_COUNT_IN_PAIRS = 4096
_BLOCK_BITS = 9
_MOST_TO_SORT_DIRECTLY = 2**14
_MOST_TO_SORT_BY_DIGITS = 2**24


def places_from_top(scores: Any) -> Any:
    """0 for the highest score. Ties keep their order, and NaN comes last."""
    if isinstance(scores, np.ndarray):
        places = np.empty(len(scores), np.int32)
        places[_order(_without_nan(scores), descending=True)] = np.arange(len(scores))
        return places
    return _places_on_device(scores)


@jax.jit
def _places_on_device(scores: Array) -> Array:
    scores, n = _without_nan(scores), len(scores)
    if n > _MOST_TO_RANK_IN_PAIRS:
        index = jnp.arange(n, dtype=jnp.int32)
        return index.at[_order(scores, descending=True)].set(index, unique_indices=True)
    return _count_others(
        scores, lambda other, is_earlier: jnp.where(is_earlier, other >= scores, other > scores)
    )


def dense_places(values: np.ndarray) -> np.ndarray:
    """How many distinct values lie below each, for 64-bit numbers."""
    if len(values) <= _MOST_TO_SORT_DIRECTLY:
        order = np.argsort(values)
    else:
        with np.errstate(over="ignore"):
            order = np.asarray(_order(values.astype(np.float32)))
        order = order[np.argsort(values[order], kind="stable")]  # linear, if little is out of place
    ordered, places = values[order], np.zeros(len(values), np.int32)
    places[order[1:]] = np.cumsum(ordered[1:] != ordered[:-1], dtype=np.int32)
    return places


def _without_nan(values: Any) -> Any:
    is_float = jnp.issubdtype(values.dtype, jnp.floating)
    return values.__array_namespace__().fmax(values, -np.inf) if is_float else values


def _order(values: Any, descending: bool = False) -> Any:
    """A stable `argsort`, as plain sorts of integers, which are several times faster on a CPU."""
    n = len(values)
    if values.dtype.itemsize > 4 or n > _MOST_TO_SORT_BY_DIGITS:
        return jnp.argsort(values, descending=descending, stable=True).astype(jnp.int32)
    keys = ~_as_unsigned(values) if descending else _as_unsigned(values)
    if isinstance(keys, np.ndarray):
        return np.sort(_packed(keys, np.arange(n, dtype=np.uint32))).astype(np.int32)
    position_bits = max((n - 1).bit_length(), 1)
    positions = jnp.arange(n, dtype=jnp.uint32)

    # Each word holds some digits of a key above its position, and the lowest digits go first.
    def sort_by_digits(order: Array, shift: Array) -> tuple[Array, None]:
        words = lax.sort(keys[order] >> shift << position_bits | positions, is_stable=False)
        return order[(words & (2**position_bits - 1)).astype(jnp.int32)], None

    shifts = jnp.arange(0, 32, 32 - position_bits, dtype=jnp.uint32)
    return lax.scan(sort_by_digits, positions.astype(jnp.int32), shifts)[0]


def _packed(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    return high.astype(np.uint64) << 32 | low


def _as_unsigned(values: Any) -> Any:
    """32-bit words in the same order as `values`."""
    middle = np.uint32(2**31)
    if jnp.issubdtype(values.dtype, jnp.floating):
        bits = values.astype(np.float32).view(np.uint32)
        return values.__array_namespace__().where(bits >= middle, -bits, bits + middle)
    words = values.astype(np.uint32)
    return words + middle if jnp.issubdtype(values.dtype, jnp.signedinteger) else words


def _count_others(
    values: Array, counts: Callable[[Array, Array], Array], dtype: DTypeLike = jnp.int32
) -> Array:
    """For each item, how many values satisfy `counts(value, value stands before the item)`."""
    index = jnp.arange(len(values), dtype=dtype)

    # A loop, because XLA would store the whole n x n table of a broadcast comparison.
    def add(position: Array, total: Array) -> Array:
        other = lax.dynamic_index_in_dim(
            values, position, keepdims=False, allow_negative_indices=False
        )
        return total + counts(other, position.astype(dtype) < index).astype(dtype)

    return lax.fori_loop(np.int32(0), np.int32(len(values)), add, jnp.zeros_like(index), unroll=8)


def _count(per_item: Array) -> Array:
    """Add up counts of pairs as floats, since n^2 overflows 32-bit integers."""
    return jnp.sum(per_item.astype(float))


def inversions(permutation: Array) -> Array:
    """The number of pairs that stand in descending order."""
    n = len(permutation)
    index = jnp.arange(n, dtype=jnp.int32)
    if n <= _MOST_TO_COUNT_IN_PAIRS:
        return _count_inverted_pairs(permutation)

    # A radix sort from the top bit. Values that agree above a bit fill an aligned block, and a
    # pair is inverted where its first differing bit is a one before a zero.
    def split_blocks(carry: tuple[Array, Array], bit: Array) -> tuple[tuple[Array, Array], None]:
        values, found = carry
        is_high = (values >> bit) & 1
        start = index >> (bit + 1) << (bit + 1)
        highs_before = jnp.cumsum(is_high, dtype=jnp.int32) - is_high - start // 2
        target = jnp.where(is_high, start + (1 << bit) + highs_before, index - highs_before)
        values = jnp.zeros_like(values).at[target].set(values, unique_indices=True)
        return (values, found + _count(highs_before * (1 - is_high))), None

    bits = jnp.arange((n - 1).bit_length() - 1, _BLOCK_BITS - 1, -1, dtype=jnp.int32)
    values, found = lax.scan(split_blocks, (permutation, jnp.zeros((), float)), bits)[0]
    block = 2**_BLOCK_BITS
    blocks = jnp.pad(values % block, (0, -n % block), constant_values=block).reshape(-1, block)
    return found + jnp.sum(jax.vmap(_count_inverted_pairs)(blocks))


def _count_inverted_pairs(small_numbers: Array) -> Array:
    values = small_numbers.astype(jnp.int16)  # twice as many fit a register
    counts = _count_others(values, lambda other, earlier: earlier & (other > values), jnp.int16)
    return _count(counts)


def _untied_pairs(*sorted_keys: Array) -> Array:
    """The number of pairs that differ in any key: each item differs from all before its run."""
    differs = jnp.any(jnp.stack([key != jnp.roll(key, 1) for key in sorted_keys]), axis=0)
    return _count(lax.cummax(jnp.where(differs, jnp.arange(len(differs), dtype=jnp.int32), 0)))


def tau_b(a: Any, b: Any) -> Array:
    """(1 + tau) / 2, for real vectors of one length. NumPy's arrays are sorted by NumPy."""
    if all(isinstance(v, np.ndarray) and v.itemsize <= 4 for v in (a, b)):
        words = np.sort(_packed(_as_unsigned(a), _as_unsigned(b)))
        firsts, seconds = (words >> 32).astype(np.uint32), words.astype(np.uint32)
        return _tau_of_sorted(
            firsts, seconds, _order(seconds), np.isnan(a).any() | np.isnan(b).any()
        )
    return _tau_on_device(a, b)


@jax.jit
def _tau_on_device(a: Array, b: Array) -> Array:
    has_nan = jnp.any(jnp.isnan(a) | jnp.isnan(b))
    a, b = lax.sort((a, b), num_keys=2, is_stable=False)
    return _tau_of_sorted(a, b, _order(b), has_nan)


@jax.jit
def _tau_of_sorted(a: Array, b: Array, by_b: Array, has_nan: Array) -> Array:
    """For pairs in the order of `a`, and then of `b`."""
    untied_a, untied_b = _untied_pairs(a), _untied_pairs(b[by_b])
    untied_both = untied_a + (untied_b - _untied_pairs(a, b))
    # A permutation has as many inversions as its inverse, so `by_b` serves for the places.
    balance = untied_both - 2 * inversions(by_b)
    pairs = jnp.where(untied_a == untied_b, untied_a, jnp.sqrt(untied_a * untied_b))
    tau = jnp.clip(balance / jnp.where(pairs == 0, jnp.inf, pairs), -1, 1)
    return jnp.where(has_nan, jnp.nan, (1 + tau) / 2)
