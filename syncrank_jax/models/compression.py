"""A small spiked model on which an eigensolver takes the same first steps as on the large one.

From a start v, k products with `z z* + sigma W` stay within the span of W^j v and W^j z for
j <= k, whatever sigma is. So one basis of that span, built with 2k products, stands in for the
k products of every noise level. This only rewrites the operator, of which z is a part: the solver
still starts from v, and in exact arithmetic its iterates are unchanged.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.models.rows import combine
from syncrank_jax.models.stored import SharedNoise
from syncrank_jax.sync.blocks import side_by_side
from syncrank_jax.sync.operators import matmul
from syncrank_jax.sync.planes import Planes


class Compressed(NamedTuple):
    """The model's parts in the coordinates of `basis`."""

    basis: Array  # orthonormal vectors, then zeros
    noise: SharedNoise
    signal: Planes
    start: Planes

    def expand(self, weights: Planes) -> Planes:
        """The vector that has each row of `weights` as its coordinates."""
        return combine(weights, self.basis)


class _Lanczos(NamedTuple):
    remainder: Planes  # two rows, orthogonal to the basis, that join it next
    basis: Array
    columns: Array  # the basis transposed, since XLA's product with a transpose is slow
    table: Planes  # table[j, i] is W[i, j] in the basis, for i <= j


def compress(
    noise: SharedNoise, signal: Planes, start: Planes, products: Array, capacity: int
) -> Compressed:
    """Block Lanczos from `start` and `signal`, exact for `products` <= `capacity` products."""
    n, size, dtype = noise.n, 2 * capacity, noise.real_dtype

    def extend(step: Array, carry: _Lanczos) -> _Lanczos:
        remainder, basis, columns, table = carry
        pair = _orthonormalised(remainder)
        basis = _put_rows(basis, side_by_side(pair), step)
        columns = lax.dynamic_update_slice_in_dim(columns, side_by_side(pair).T, 2 * step, 1)
        images = noise.apply_to_rows(pair)
        known = _coordinates(images, columns)
        table = jax.tree.map(lambda rows, new: _put_rows(rows, new, step), table, known)
        return _Lanczos(images - combine(known, basis), basis, columns, table)

    seeds = jax.tree.map(lambda *rows: jnp.stack(rows), start, signal)
    square, wide = jnp.zeros((size, size), dtype), jnp.zeros((size, 2 * n), dtype)
    blank = _Lanczos(seeds, wide, wide.T, Planes(square, square))
    _, basis, columns, table = lax.fori_loop(jnp.int32(0), products, extend, blank)

    # The G that makes W is Re W + Im W.
    normals = jnp.tril(table.re - table.im) + jnp.tril(table.re + table.im, -1).T
    seeds = _coordinates(seeds, columns)
    return Compressed(basis, SharedNoise.of(normals), _row(seeds, 1), _row(seeds, 0))


def _row(rows: Planes, index: int) -> Planes:
    return Planes(rows.re[index], rows.im[index])


def _put_rows(rows: Array, pair: Array, step: Array) -> Array:
    return lax.dynamic_update_slice_in_dim(rows, pair, 2 * step, 0)


def _orthonormalised(pair: Planes) -> Planes:
    first, second = _row(pair, 0), _row(pair, 1)
    first = first * lax.rsqrt(first.dot(first))
    second = second - first * (first.conj() * second).sum()
    second = second * lax.rsqrt(second.dot(second))
    return jax.tree.map(lambda *rows: jnp.stack(rows), first, second)


def _coordinates(vectors: Planes, columns: Array) -> Planes:
    both = jnp.concatenate([side_by_side(vectors), side_by_side(Planes(vectors.im, -vectors.re))])
    return Planes(*jnp.split(matmul(both, columns), 2))
