"""Standard normals, drawn faster than `jax.random.normal` draws them on a CPU.

There, JAX runs Threefry as a loop that passes six arrays through memory five times. Written out,
the same hash compiles to one vectorised pass.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_KEY_PARITY = 0x1BD11BDA


def standard_normals(key: Array, shape: tuple[int, int], dtype: DTypeLike) -> Array:
    """A matrix of independent N(0, 1). In float32 none exceeds 5.3 in modulus."""
    words = jax.random.bits(key, (2,), jnp.uint32)  # so that any kind of key will do
    rows, columns = shape

    def hashes(first_row: Array | int, rows: int) -> tuple[Array, Array]:
        i, j = (lax.broadcasted_iota(jnp.uint32, (rows, columns), axis) for axis in (0, 1))
        return threefry(words, i + first_row, j)

    if jnp.dtype(dtype) == jnp.float64:
        a, b = (_leading(word, 26, dtype) for word in hashes(0, rows))
        return _quantile(a * 2.0**26 + b, 52)

    # A hash serves two entries. XLA computes it once for both only if they leave a loop together.
    def pairs(first_row: Array) -> Array:
        return lax.complex(*(_leading(word, 23, dtype) for word in hashes(first_row, quarter)))

    quarter = math.ceil(rows / 4)
    both = lax.map(pairs, jnp.array([0, quarter], jnp.uint32)).reshape(-1, columns)
    half = math.ceil(rows / 2)
    return _quantile(jnp.concatenate([both.real[:half], both.imag[: rows - half]]), 23)


def _quantile(whole: Array, digits: int) -> Array:
    """At the middles of 2^digits equal intervals, so that the law is symmetric and finite."""
    return math.sqrt(2) * lax.erf_inv((whole + 0.5) * 2.0 ** (1 - digits) - 1)


def _leading(word: Array, digits: int, dtype: DTypeLike) -> Array:
    return (word >> (32 - digits)).astype(jnp.int32).astype(dtype)


def threefry(words: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """Threefry-2x32 with 20 rounds (Salmon, Moraes, Dror and Shaw, 2011), as JAX defines it."""
    keys = (words[0], words[1], words[0] ^ words[1] ^ jnp.uint32(_KEY_PARITY))
    a, b = a + keys[0], b + keys[1]
    for group in range(1, 6):
        for bits in _ROTATIONS[(group - 1) % 2]:
            a = a + b
            b = a ^ ((b << bits) | (b >> (32 - bits)))
        a, b = a + keys[group % 3], b + keys[(group + 1) % 3] + group
    return a, b
