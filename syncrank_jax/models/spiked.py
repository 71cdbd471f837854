"""The spiked Gaussian model, C = z z* + sigma W."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike

from syncrank_jax.errors import InputError, whole_number
from syncrank_jax.models.stored import draw_normals
from syncrank_jax.sync.inputs import check_precision, known_true
from syncrank_jax.sync.operators import Memory, Operator
from syncrank_jax.sync.planes import Planes

_LARGEST_FORMED_N = 100_000  # 80 GB


class Instance(NamedTuple):
    """One draw of the spiked model."""

    matrix: Array
    """(n, n) Hermitian: `outer(signal, conj(signal)) + sigma W`."""
    signal: Array
    """(n,) unit modulus. The angles are evenly spaced on [0, pi]; higher is better."""
    rank: Array
    """(n,) each item's true place, 0 for the best."""


def tightness_scale(n: int) -> float:
    """The noise level at which c0 is 1."""
    return math.sqrt(n / math.log(n))


def true_rank(n: int) -> Array:
    """Places when items are not shuffled: the last is the best.

    Ties are broken towards the first item, so this order gains nothing from them.
    """
    return jnp.arange(n - 1, -1, -1, dtype=jnp.int32)


def true_signal(n: int, real_dtype: DTypeLike) -> Planes:
    """Half a circle, since on a full one no method could tell who is first."""
    angles = jnp.arange(n, dtype=real_dtype) * (jnp.pi / (n - 1))
    return Planes(jnp.cos(angles), jnp.sin(angles))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Spiked(Operator):
    """`z z* + sigma W`, never formed, so that every noise level can share one W."""

    signal: Planes
    sigma: Array
    noise: Operator

    @property
    def n(self) -> int:
        return self.noise.n

    @property
    def real_dtype(self) -> jnp.dtype:
        return self.noise.real_dtype

    def blank_memory(self) -> Memory:
        return self.noise.blank_memory()

    def apply(self, x: Planes, memory: Memory) -> tuple[Planes, Memory]:
        noise, memory = self.noise.apply(x, memory)
        return self.signal * (self.signal.conj() * x).sum() + noise * self.sigma, memory

    def dense(self) -> Array:
        return (self.signal.outer() + Planes.of(self.noise.dense()) * self.sigma).complex()


def spiked_model(
    key: Array,
    n: int,
    sigma: Array | float,
    *,
    dtype: DTypeLike = "complex64",
    shuffle: bool = True,
) -> Instance:
    """Draw `C = z z* + sigma W`. W is Hermitian: CN(0, 1) off its diagonal and N(0, 1) on it.

    Args:
        key: a JAX random key. One key gives the same W at every `sigma`.
        n: the number of items.
        sigma: the noise level; the SNR in dB is `-20 log10(sigma)`.
        dtype: complex64, or complex128 where JAX has 64-bit types enabled.
        shuffle: put the items in a random order. Sweeps do not; it changes no metric's law.

    >>> import jax, syncrank_jax as sr
    >>> instance = sr.spiked_model(jax.random.key(0), n=4, sigma=0.1, shuffle=False)
    >>> print(instance.matrix.shape, instance.rank)
    (4, 4) [3 2 1 0]
    """
    n = whole_number("n", n, 2, _LARGEST_FORMED_N)
    if jnp.ndim(sigma) != 0:
        raise InputError("sigma must be one number. Use jax.vmap for several.")
    if known_true(sigma < 0):
        raise InputError(f"sigma must not be negative, but is {sigma}.")
    if jnp.dtype(dtype) not in (jnp.complex64, jnp.complex128):
        raise InputError(f"dtype must be complex64 or complex128, not {jnp.dtype(dtype)}.")
    check_precision(dtype)
    return _draw(key, sigma, n, jnp.finfo(dtype).dtype, shuffle)


@partial(jax.jit, static_argnums=(2, 3, 4))
def _draw(key: Array, sigma: Array | float, n: int, dtype: jnp.dtype, shuffle: bool) -> Instance:
    signal, rank = true_signal(n, dtype), true_rank(n)
    if shuffle:  # the law of W is the same in any order, so only the signal moves
        order = jax.random.permutation(jax.random.fold_in(key, 2**31), rank)
        signal, rank = Planes(signal.re[order], signal.im[order]), rank[order]
    spike = signal.outer()
    g = draw_normals(key, n, dtype) * jnp.asarray(sigma).astype(dtype)
    # Symmetrising the sum makes the matrix Hermitian to the last bit.
    re, im = lax.optimization_barrier((spike.re + g, spike.im + g))
    return Instance(lax.complex(re + re.T, im - im.T) / 2, signal.complex(), rank)
