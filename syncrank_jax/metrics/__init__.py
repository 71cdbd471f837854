"""From phases to ranks, and how far a ranking or a vector of phases is from the truth."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from syncrank_jax.errors import InputError
from syncrank_jax.metrics.ordering import dense_places, inversions, places_from_top, tau_b


def phase_scores(x: ArrayLike) -> Array:
    """Angles in [-pi, pi] about the mean direction of `x`; higher is better.

    A solver's phases are fixed only up to a common turn. This cuts the circle opposite their
    mean, which needs no knowledge of the truth.

    >>> import jax.numpy as jnp, syncrank_jax as sr
    >>> print(sr.phase_scores(jnp.exp(1j * jnp.array([3.0, 3.5]))).round(2))
    [-0.25  0.25]
    """
    return jnp.angle(_centred(x))


def scores_to_ranks(scores: ArrayLike) -> Array:
    """Each item's place, 0 for the highest score. Ties keep their order, and NaN comes last.

    >>> import jax.numpy as jnp, syncrank_jax as sr
    >>> print(sr.scores_to_ranks(jnp.array([0.1, 0.7, 0.3])))
    [2 0 1]
    """
    return jnp.asarray(places_from_top(*_ordered_vectors(scores)))


def phases_to_ranks(x: ArrayLike) -> Array:
    """The ranking that a solver's phases imply: `scores_to_ranks(phase_scores(x))`."""
    x = _centred(x)
    # A stand-in that rises with the angle and, unlike an arctangent, vectorises.
    size = jnp.abs(x.real) + jnp.abs(x.imag)
    height = x.imag / jnp.where(size == 0, 1, size)
    return scores_to_ranks(jnp.where(x.real < 0, jnp.copysign(2, height) - height, height))


def kendall_tau(a: ArrayLike, b: ArrayLike) -> Array:
    """Kendall's tau-b of two rankings or score vectors, as (1 + tau) / 2, in O(n log n).

    1 is the same order, 0.5 is chance and 0 is the reverse. A vector whose entries are all tied
    says nothing, and gives 0.5. Any NaN gives NaN.

    >>> import jax.numpy as jnp, syncrank_jax as sr
    >>> print(f"{sr.kendall_tau(jnp.array([0, 1, 2, 3]), jnp.array([0, 1, 3, 2])):.3f}")
    0.833
    """
    return tau_b(*_ordered_vectors(a, b))


def tau_of_places(places: Array) -> Array:
    """`kendall_tau` at a fraction of the cost, for a permutation listed in the true order."""
    return 1 - inversions(places) / (len(places) * (len(places) - 1) / 2)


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
    return _of_one_length([jnp.asarray(argument) for argument in arguments])


def _ordered_vectors(*arguments: ArrayLike) -> list[Any]:
    """Vectors of which only the order counts. Those that are not JAX's stay in NumPy."""
    arrays = _of_one_length([_order_kept(argument) for argument in arguments])
    if any(array.dtype.kind in "cOSU" for array in arrays):
        raise InputError("Only real numbers have an order. Pass phases through phase_scores first.")
    return arrays


def _of_one_length(arrays: list[Any]) -> list[Any]:
    shapes = [array.shape for array in arrays]
    if len(set(shapes)) != 1 or len(shapes[0]) != 1 or shapes[0] == (0,):
        found = " and ".join(map(str, shapes))
        raise InputError(f"Expected non-empty vectors of one length, not {found}. Use jax.vmap.")
    return arrays


def _order_kept(values: ArrayLike) -> Array | np.ndarray:
    """Replace 64-bit numbers by their places, where JAX would round distinct ones into ties."""
    if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(values)):
        return jnp.asarray(values)
    array = np.asarray(values)
    if array.dtype.kind not in "iuf" or array.dtype == jax.dtypes.canonicalize_dtype(array.dtype):
        return array
    places = dense_places(array.ravel()).reshape(array.shape)
    missing = np.isnan(array)
    return np.where(missing, np.nan, places).astype(np.float32) if missing.any() else places


def _modulus_squared(x: Array) -> Array:
    return x.real**2 + x.imag**2


def _direction(number: Array) -> Array:
    number = jnp.where(number == 0, 1, number)
    return number / jnp.abs(number).astype(number.dtype)


def _centred(x: ArrayLike) -> Array:
    (x,) = _vectors(x)
    return x * _direction(jnp.sum(x)).conj()


def _aligned(x: ArrayLike, signal: ArrayLike) -> tuple[Array, Array]:
    x, signal = _vectors(x, signal)
    return x, signal * _direction(jnp.sum(signal.conj() * x))
