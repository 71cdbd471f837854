"""Gaussian noise that is sampled one direction at a time, as a solver asks for it.

A solver sees W only through its products. Given the answers so far, W is still Gaussian on the
directions not yet asked, so each new answer can be drawn from its conditional law. The answers
then have exactly the joint law of products with one stored W, in O(n) memory each (Y. M. Lu,
"Householder Dice", arXiv 2101.07464).
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike

from syncrank_jax.models.normals import standard_normals
from syncrank_jax.models.rows import combine
from syncrank_jax.sync.blocks import side_by_side
from syncrank_jax.sync.operators import STATIC, Operator, matmul
from syncrank_jax.sync.planes import Planes


class Basis(NamedTuple):
    """All that has been revealed of W. Rows from `used` on are zero."""

    directions: Array  # orthonormal
    images: Array  # W times each
    used: Array
    overflowed: Array  # a query found no room; every answer from that one on is NaN


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class LazyNoise(Operator):
    """The spiked model's W, never stored, with room for `capacity` independent queries."""

    key: Array
    size: int = field(metadata=STATIC)
    capacity: int = field(metadata=STATIC)
    dtype: DTypeLike = field(default="complex64", metadata=STATIC)

    @property
    def n(self) -> int:
        return self.size

    @property
    def real_dtype(self) -> jnp.dtype:
        return jnp.finfo(self.dtype).dtype

    def blank_memory(self) -> Basis:
        rows = jnp.zeros((self.capacity, 2 * self.size), self.real_dtype)
        return Basis(rows, rows, jnp.int32(0), jnp.array(False))

    def apply(self, x: Planes, memory: Basis) -> tuple[Planes, Basis]:
        directions, images, used, overflowed = memory
        x = Planes(x.re[None], x.im[None])
        known, rest = _split(x, directions)
        correction, rest = _split(rest, directions)  # once leaves rounding along the basis
        length = jnp.sqrt(rest.dot(rest))
        is_new = length > 8 * jnp.finfo(self.real_dtype).eps * jnp.sqrt(x.dot(x))
        direction = rest * jnp.where(is_new, 1 / length, 0)
        overflowed |= is_new & (used == self.capacity)

        # Each array is read only before its new row is known or after it is written. Otherwise
        # XLA would copy it whole. Without room the last row is spoilt, and nothing is answered.
        row = jnp.minimum(used, self.capacity - 1)
        in_row = (jnp.arange(self.capacity, dtype=jnp.int32) == row)[None]
        directions = _add_to_row(directions, row, direction)
        image = _image(direction, self._fresh_normals(used), directions, images, in_row)
        images = _add_to_row(images, row, image * is_new.astype(self.real_dtype))

        weights = known + correction
        weights = Planes(weights.re + jnp.where(in_row & is_new, length, 0), weights.im)
        answer = combine(weights, images) * jnp.where(overflowed, jnp.nan, 1).astype(length.dtype)
        used = used + (is_new & ~overflowed).astype(jnp.int32)
        return Planes(answer.re[0], answer.im[0]), Basis(directions, images, used, overflowed)

    def _fresh_normals(self, used: Array) -> Planes:
        shape = (4, math.ceil(self.size / 2))  # four rows are drawn fastest
        draws = standard_normals(jax.random.fold_in(self.key, used), shape, self.real_dtype)
        return Planes(*draws.reshape(2, 1, -1)[..., : self.size]) * 0.5**0.5


def _image(
    direction: Planes, fresh: Planes, directions: Array, images: Array, in_row: Array
) -> Planes:
    """W times the newest of `directions`, which has no row in `images` yet."""
    drawn = _coordinates(fresh, directions)
    # Along the others, symmetry fixes the answer. Along the direction, it is a real N(0, 1).
    wanted = _coordinates(direction, images)
    wanted = Planes(wanted.re + jnp.where(in_row, 2**0.5 * drawn.re, 0), wanted.im)
    return fresh + combine(wanted - drawn, directions)


def _coordinates(vector: Planes, rows: Array) -> Planes:
    turned = Planes(vector.im, -vector.re)
    return Planes(*(matmul(rows, side_by_side(part)[0])[None] for part in (vector, turned)))


def _split(vector: Planes, rows: Array) -> tuple[Planes, Planes]:
    """`vector`'s coordinates in orthonormal `rows`, and what is left of it."""
    known = _coordinates(vector, rows)
    return known, vector - combine(known, rows)


def _add_to_row(rows: Array, index: Array, vector: Planes) -> Array:
    return rows.at[index].add(side_by_side(vector)[0], mode="promise_in_bounds")
