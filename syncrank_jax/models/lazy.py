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
from jax import Array, lax
from jax.typing import DTypeLike

from syncrank_jax.models.normals import standard_normals
from syncrank_jax.sync.operators import STATIC, Operator, matmul
from syncrank_jax.sync.planes import Planes


class Basis(NamedTuple):
    """All that has been revealed of W. Rows from `used` on are zero."""

    directions: Array  # (capacity, n), orthonormal rows
    images: Array  # (capacity, n), W times each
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
        rows = jnp.zeros((self.capacity, self.size), self.dtype)
        return Basis(rows, rows, jnp.int32(0), jnp.array(False))

    def apply(self, x: Planes, memory: Basis) -> tuple[Planes, Basis]:
        directions, images, used, overflowed = memory
        known, rest = _split(directions, x.complex())
        correction, rest = _split(directions, rest)  # once leaves rounding along the basis
        remainder = Planes.of(rest)
        length = jnp.sqrt(remainder.dot(remainder))
        is_new = length > 8 * jnp.finfo(self.real_dtype).eps * jnp.sqrt(x.dot(x))
        direction = remainder * jnp.where(is_new, 1 / length, 0)
        image = self._draw_image(direction, memory) * is_new.astype(self.real_dtype)
        answer = Planes.of(matmul(known + correction, images)) + image * length

        overflowed |= is_new & (used == self.capacity)
        answer = answer * jnp.where(overflowed, jnp.nan, 1).astype(self.real_dtype)
        # The barrier orders the writes after the reads, or XLA would copy both arrays each step.
        answer, direction, image, directions, images = lax.optimization_barrier(
            (answer, direction, image, directions, images)
        )
        directions = directions.at[used].set(direction.complex(), mode="drop")
        images = images.at[used].set(image.complex(), mode="drop")
        used = used + (is_new & ~overflowed).astype(jnp.int32)
        return answer, Basis(directions, images, used, overflowed)

    def _draw_image(self, direction: Planes, basis: Basis) -> Planes:
        """W times a unit vector that is orthogonal to the basis."""
        key = jax.random.fold_in(self.key, basis.used)
        draws = standard_normals(
            key, (4, math.ceil(self.size / 2)), self.real_dtype
        )  # 4 is fastest
        fresh = Planes(*draws.reshape(2, -1)[:, : self.size]) * 0.5**0.5
        # Along the basis, symmetry fixes the answer. Along the direction, it is a real N(0, 1).
        fixed = _coordinates(basis.images, direction.complex())
        fixed -= _coordinates(basis.directions, fresh.complex())
        own = (direction.conj() * fresh).sum()
        made_real = Planes((2**0.5 - 1) * own.re, -own.im)
        return fresh + Planes.of(matmul(fixed, basis.directions)) + direction * made_real


def _coordinates(rows: Array, vector: Array) -> Array:
    return matmul(rows, vector.conj()).conj()


def _split(rows: Array, vector: Array) -> tuple[Array, Array]:
    """`vector`'s coordinates in orthonormal `rows`, and what is left of it."""
    coordinates = _coordinates(rows, vector)
    return coordinates, vector - matmul(coordinates, rows)
