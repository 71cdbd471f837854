"""Complex arrays held as two real ones, on which XLA's loops and products are much faster."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array, lax


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Planes:
    """The real and imaginary parts of a complex array."""

    re: Array
    im: Array

    @staticmethod
    def of(x: Array) -> "Planes":
        return Planes(jnp.real(x), jnp.imag(x))

    def complex(self) -> Array:
        return lax.complex(self.re, self.im)

    def __add__(self, other: "Planes") -> "Planes":
        return Planes(self.re + other.re, self.im + other.im)

    def __sub__(self, other: "Planes") -> "Planes":
        return Planes(self.re - other.re, self.im - other.im)

    def __mul__(self, other: "Planes | Array | float") -> "Planes":
        if not isinstance(other, Planes):
            return Planes(self.re * other, self.im * other)
        return Planes(
            self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re
        )

    def conj(self) -> "Planes":
        return Planes(self.re, -self.im)

    def outer(self) -> "Planes":
        """The matrix `v v*` of a vector."""
        column = Planes(self.re[:, None], self.im[:, None])
        return column * Planes(self.re[None, :], -self.im[None, :])

    def sum(self) -> "Planes":
        return Planes(jnp.sum(self.re), jnp.sum(self.im))

    def dot(self, other: "Planes") -> Array:
        """The real inner product, `Re(self* other)`."""
        return jnp.sum(self.re * other.re + self.im * other.im)

    def largest(self) -> Array:
        """The largest real or imaginary part in modulus: a size that cannot overflow."""
        return jnp.max(jnp.maximum(jnp.abs(self.re), jnp.abs(self.im)))

    def normalised(self) -> "Planes":
        """Each entry over its modulus, for entries known to be neither tiny nor huge."""
        return self * lax.rsqrt(self.re**2 + self.im**2)

    def phase(self) -> "Planes":
        """Each entry over its modulus, at any scale. Zero becomes one and NaN stays NaN."""
        size = jnp.maximum(jnp.abs(self.re), jnp.abs(self.im))
        is_zero = size == 0
        size = jnp.where(is_zero, 1, size)
        return Planes(jnp.where(is_zero, 1, self.re / size), self.im / size).normalised()

    def centred(self) -> "Planes":
        """The same vector, turned so that its sum is real and positive."""
        return self * self.sum().phase().conj()


def scrambled(n: int, dtype: jnp.dtype) -> Planes:
    """A fixed vector with no pattern that a real problem would share: parts in (-1/2, 1/2)."""

    def part(offset: int) -> Array:
        # MurmurHash3's finaliser, which compiles far faster than a random number generator.
        bits = 2 * jnp.arange(n, dtype=jnp.uint32) + offset
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 0x9E3779B1)):
            bits = (bits ^ (bits >> shift)) * jnp.uint32(factor)
        return ((bits >> 9).astype(dtype) + 0.5) / 2**23 - 0.5

    return Planes(part(1), part(2))
