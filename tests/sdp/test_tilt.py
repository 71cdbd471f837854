import jax
import jax.numpy as jnp
import numpy as np
import pytest

import syncrank_jax as sr
from syncrank_jax.sync.dual import Dual
from syncrank_jax.sync.factor import FactorPoint
from syncrank_jax.sync.tilt import tilt_for

N, RANK = 50, 8


def unfinished(seed):
    """A matrix with no diagonal, and a factor of it left at a residual of 4e-4, in float64."""
    random = np.random.default_rng(seed)
    upper = np.triu(random.standard_normal((N, 2 * N)).view(complex), 1).astype("c8")
    matrix = (upper + upper.conj().T).astype(complex)
    factor = random.standard_normal((N, 2 * RANK)).view(complex)
    while True:
        factor /= np.linalg.norm(factor, axis=1, keepdims=True)
        product = matrix @ factor
        weights = np.sum(factor.conj() * product, axis=1).real
        if np.linalg.norm(product - weights[:, None] * factor) < 4e-4 * np.linalg.norm(weights):
            break
        factor = product + N**0.5 * 2 * factor
    gradient = product - weights[:, None] * factor
    blocks = (jnp.asarray(np.hstack([a.real, a.imag]), "f4") for a in (factor, gradient))
    return matrix, FactorPoint(*blocks, jnp.asarray(weights[:, None], "f4"))


def least_bound(matrix, weights):
    weights = np.asarray(weights, float)
    return weights.sum() - N * np.linalg.eigvalsh(np.diag(weights) - matrix)[0]


def test_tilt_narrows_the_gap():
    shares = []
    for seed in range(10):
        matrix, point = unfinished(seed)
        weights, tilt = np.asarray(point.weights[:, 0], float), np.asarray(jax.jit(tilt_for)(point))
        plain, tilted = (least_bound(matrix, weights + t) - weights.sum() for t in (0, tilt))
        shares.append(tilted / plain)
    assert max(shares) < 1
    assert np.median(shares) < 0.7


@pytest.mark.parametrize("noise", [0, 1e-4, 1e-2, 1e6, np.nan])
def test_no_tilt_gives_a_false_bound(noise):
    matrix, point = unfinished(0)
    dual, operator = Dual(point.weights[:, 0], jnp.float32(0)), sr.Dense(jnp.asarray(matrix, "c8"))
    error = noise * np.random.default_rng(1).standard_normal(N).astype("f4")
    tilt = jax.jit(tilt_for)(point) + error
    shifts = jnp.asarray(np.geomspace(1e-6, 1, 200), "f4")
    bounds = np.asarray(tilted_bounds(dual, operator, shifts, tilt))
    used = np.asarray(tilt) if noise < 1 else 0  # a wild one is dropped
    assert bounds.min() >= least_bound(matrix, np.asarray(dual.weights, float) + used)
    assert np.isinf(bounds[0])
    assert np.isfinite(bounds[-1])


@jax.jit
def tilted_bounds(dual, operator, shifts, tilt):
    return jax.lax.map(lambda shift: dual.tilted_bound(operator, shift, tilt), shifts)
