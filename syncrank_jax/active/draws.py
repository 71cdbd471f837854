"""Random numbers for the rankers, which make very many small draws.

On a CPU each use of JAX's own generators is a loop, slow both to run and to compile. The keys made
here work with all of `jax.random`, but hash their counter in a few operations, as SplitMix does.
"""

import math
from itertools import accumulate

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend.random import define_prng_impl


def _mix(word: Array) -> Array:
    """A bijection in which each bit of the input flips each bit of the output half of the time."""
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B)):
        word = (word ^ (word >> shift)) * jnp.uint32(factor)
    return word ^ (word >> 16)


def _hashed(words: Array, counter: Array) -> Array:
    return _mix(_mix(counter * jnp.uint32(0x9E3779B9) + words[0]) ^ words[1])


def _bits(words: Array, width: int, shape: tuple[int, ...]) -> Array:
    assert width == 32, "the rankers draw in single precision"
    return _hashed(words, lax.iota(jnp.uint32, math.prod(shape))).reshape(shape)


def _fold_in(words: Array, number: Array | int) -> Array:
    # The words change places, so that no child's words are among its parent's draws.
    return _hashed(~words[::-1], 2 * number + lax.iota(jnp.uint32, 2))


def _split(words: Array, shape: tuple[int, ...]) -> Array:
    numbers = lax.iota(jnp.uint32, math.prod(shape))
    return jax.vmap(_fold_in, (None, 0))(words, numbers).reshape(*shape, 2)


_LIGHT = define_prng_impl(
    key_shape=(2,),
    seed=lambda seed: jax.random.key_data(jax.random.key(seed, impl="threefry2x32")),
    split=_split,
    random_bits=_bits,
    fold_in=_fold_in,
    name="syncrank_light",
    tag="light",
)


def light_key(key: Array) -> Array:
    """A quick key, seeded with 64 bits from any other."""
    return jax.random.wrap_key_data(jax.random.bits(key, (2,), jnp.uint32), impl=_LIGHT)


def uniform(key: Array, step: Array, shape: tuple[int, ...]) -> Array:
    """The uniform draws of one numbered step."""
    return jax.random.uniform(jax.random.fold_in(key, step), shape, jnp.float32)


def binomial(key: Array, step: Array, count: Array, p: Array) -> Array:
    """The wins in one numbered step of `count` comparisons, each won with probability `p`."""
    key = jax.random.fold_in(key, step)
    return jax.random.binomial(key, count.astype(p.dtype), p, dtype=p.dtype).astype(jnp.int32)


def order_statistics(key: Array, count: Array, ranks: Array, shape: tuple[int, ...]) -> Array:
    """For each of the rising `ranks` k, the k-th least of the same `count` uniform draws."""
    spacings = jnp.diff(ranks, prepend=0, append=count + 1).astype(jnp.float32)
    *sums, total = accumulate(_gammas(key, spacings, math.prod(shape)))
    return jnp.stack([(part / total).reshape(shape) for part in sums])


def _gammas(key: Array, orders: Array, count: int) -> Array:
    """Marsaglia and Tsang's method, for orders of 1 or more. JAX's own draws one at a time."""
    centre, shape = orders[:, None] - 1 / 3, (len(orders), count)

    def attempt(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        step, found = carry
        y = jax.random.normal(jax.random.fold_in(key, step), shape, jnp.float32)
        y *= lax.rsqrt(9 * centre)
        # What is left of log(1 + y) after three terms, as a series where they would cancel.
        series = -(y**4) * (1 / 4 - y * (1 / 5 - y * (1 / 6 - y / 7)))
        rest = jnp.where(jnp.abs(y) < 0.1, series, jnp.log(1 + y) - y + y**2 / 2 - y**3 / 3)
        keeps = (found == 0) & (uniform(key, step + 1, shape) < jnp.exp(3 * centre * rest))
        return step + 2, jnp.where(keeps, centre * (1 + y) ** 3, found)

    start = jnp.int32(0), jnp.zeros(shape, jnp.float32)
    return lax.while_loop(lambda carry: carry[1].min() == 0, attempt, start)[1]
