"""A basis of complex vectors, held as real rows: each real part, then its imaginary part."""

import jax.numpy as jnp
from jax import Array

from syncrank_jax.sync.operators import matmul
from syncrank_jax.sync.planes import Planes


def combine(weights: Planes, rows: Array) -> Planes:
    """k sums of the m `rows`, for (k, m) `weights`."""
    re, im = jnp.split(matmul(jnp.concatenate([weights.re, weights.im]), rows), 2)
    (re_re, re_im), (im_re, im_im) = jnp.split(re, 2, axis=1), jnp.split(im, 2, axis=1)
    return Planes(re_re - im_im, re_im + im_re)
