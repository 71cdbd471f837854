"""Derivatives along a curve of matrices, against finite differences in double precision."""

from functools import cache, partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import syncrank_jax as sr
from syncrank_jax import reference
from tests.embedding.quick import quick_jit

pytestmark = pytest.mark.usefixtures("strict")

N = 10
RANDOM = np.random.default_rng(0)
CLEAN, NOISY, SLOPE, BEND = (
    reference.spiked_matrix(RANDOM.standard_normal((N, N)), sigma) for sigma in (1, 30, 1, 1)
)
ROWS, COLUMNS = (index.astype("i4") for index in np.triu_indices(N))
TASTE = RANDOM.standard_normal((2, N))
STEP = 2e-3
POINTS = STEP * np.arange(-2.0, 3.0)


def dense(matrix):
    return matrix


def sparse(matrix):
    halving = np.where(ROWS == COLUMNS, 0.5, 1).astype(matrix.dtype)
    return sr.Sparse(ROWS, COLUMNS, matrix[ROWS, COLUMNS] * halving, N)


def matrix_free(matrix):
    return sr.MatrixFree(jnp.matmul, matrix, N, matrix.dtype)


def closure(matrix):
    order = jnp.argsort(matrix.real[0])  # a traced integer array must be found as well
    return sr.MatrixFree(lambda _, x: matrix[:, order] @ x[order], None, N, matrix.dtype)


def curve(t, origin):
    t = t.astype("c16" if t.dtype == "f8" else "c8")
    return origin.astype(t.dtype) + t * SLOPE.astype(t.dtype) + t**2 * BEND.astype(t.dtype)


def of_vector(x):
    """A loss that a common turn would change."""
    taste = TASTE.astype(x.real.dtype)
    return jnp.sum(taste[0] * x.real**2 + taste[1] * x.imag)


def eigenvector(form, t):
    pair = sr.leading_eigenvector(form(curve(t, CLEAN)))
    return of_vector(pair.vector) + pair.value / N


def gpm(form, t):
    solution = sr.gpm(form(curve(t, CLEAN)))
    return of_vector(solution.x) + solution.objective / N**2


def sdp(form, t):
    solution = sr.solve_sdp(form(curve(t, NOISY)), 1e-13 if t.dtype == "f8" else 2e-6, rank=4)
    return solution.objective / N**2 + of_vector(solution.x)


def ranking(_, t):
    entries = curve(t, CLEAN)[ROWS, COLUMNS]
    weight = jnp.where(ROWS == 0, 0, jnp.abs(entries))  # item 0 is padding
    scores, _ = sr.differentiable_scores(ROWS, COLUMNS, jnp.angle(entries) / 2, weight, n=N)
    return jnp.sum(TASTE[0].astype(t.dtype) * jnp.exp(scores))


def forward(f):
    return lambda t: jax.jvp(f, (t,), (jnp.ones_like(t),))


def forward_over_reverse(f):
    """`jit(vmap(jvp(grad)))`: each point's value, its slope by both modes, and its curvature."""

    def everything(t):
        (value, reverse_slope), (forward_slope, bend) = forward(jax.value_and_grad(f))(t)
        return value, jnp.stack([reverse_slope, forward_slope]), bend

    return quick_jit(jax.vmap(everything))


@cache
def sampled(loss, form, dtype):
    with jax.enable_x64(dtype == "f8"):
        return jax.device_get(forward_over_reverse(partial(loss, form))(POINTS.astype(dtype)))


def finite_differences(loss):
    values = sampled(loss, dense, "f8")[0]
    slope, bend = [1, -8, 0, 8, -1] @ values, [-1, 16, -30, 16, -1] @ values
    return slope / (12 * STEP), bend / (12 * STEP**2)


@pytest.mark.parametrize(
    ("loss", "form", "dtype"),
    [
        (eigenvector, dense, "f8"),
        (eigenvector, matrix_free, "f4"),
        (gpm, dense, "f8"),
        (gpm, sparse, "f4"),
        (sdp, dense, "f8"),
        (sdp, closure, "f4"),
        (ranking, dense, "f8"),
        (ranking, dense, "f4"),
    ],
)
def test_forward_over_reverse_matches_finite_differences(loss, form, dtype):
    _, slopes, bends = sampled(loss, form, dtype)
    slope, bend = finite_differences(loss)
    assert slopes.dtype == bends.dtype == dtype
    np.testing.assert_allclose(slopes[2], slope, rtol=1e-7 if dtype == "f8" else 1e-4)
    np.testing.assert_allclose(bends[2], bend, rtol=1e-5 if dtype == "f8" else 1e-3)


@pytest.mark.parametrize(
    ("loss", "form"), [(eigenvector, sparse), (gpm, closure), (sdp, sparse), (ranking, dense)]
)
def test_reverse_over_each_mode_from_outside_jit_and_vmap(loss, form):
    f = jax.jit(jax.vmap(partial(loss, form)))

    def mean_slope(t):
        along, linear = jax.linearize(f, t)
        (reverse,) = jax.linear_transpose(linear, t)(jnp.ones_like(along))
        return jnp.sum(0.3 * linear(jnp.ones_like(t)) + 0.7 * reverse)

    with jax.enable_x64(True):
        bends = quick_jit(jax.grad(mean_slope))(np.zeros(1))
    np.testing.assert_allclose(bends, finite_differences(loss)[1], rtol=1e-5)


def test_the_sdp_of_these_tests_is_not_tight():
    assert np.linalg.eigvalsh(slack_of(NOISY, np.asarray(quick_jit(sr.gpm)(NOISY).x)))[0] < -1


def slack_of(matrix, x):
    return np.diag((x.conj() * (matrix @ x)).real) - matrix


class TestVariants(chex.TestCase):
    @chex.variants(with_jit=True, without_jit=True)
    def test_the_gradient_of_an_eigenvalue_is_its_hermitian_projector(self):
        gradient = self.variant(jax.grad(lambda c: sr.leading_eigenvector(c).value))
        vector = np.linalg.eigh(CLEAN)[1][:, -1]
        expected = np.outer(vector.conj(), vector)
        np.testing.assert_allclose(gradient(jnp.asarray(CLEAN)), expected, atol=1e-5)


def test_a_real_matrix_has_the_gradient_that_eigh_gives():
    def loss(vector):
        return jnp.sum(TASTE[0].astype("f4") * jnp.abs(vector) ** 2)

    matrix = CLEAN.real.astype("f4")
    ours = quick_jit(jax.grad(lambda c: loss(sr.leading_eigenvector(c).vector)))(matrix)
    theirs = quick_jit(jax.grad(lambda c: loss(jnp.linalg.eigh(c)[1][:, -1])))(matrix)
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
