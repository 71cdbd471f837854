"""Where a derivative does not exist it is NaN, and where it does it survives hard input."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import syncrank_jax as sr
from syncrank_jax import reference
from syncrank_jax.sync.conjugate_gradients import solve_positive
from syncrank_jax.sync.planes import Planes
from tests.embedding.quick import quick_jit

N = 12
RANDOM = np.random.default_rng(1)
SOUND, CHANGE = (reference.spiked_matrix(RANDOM.standard_normal((N, N)), 1) for _ in range(2))
SIGNAL = np.exp(1j * np.linspace(0, np.pi, N))
SPIKE = np.outer(SIGNAL, SIGNAL.conj())
TWINS = np.kron(np.eye(2), SOUND[:6, :6])
ROOTS = np.exp(2j * np.pi * np.arange(N) / N)
START = SIGNAL * np.exp(0.3j * RANDOM.standard_normal(N))
SOLVERS = [sr.leading_eigenvector, sr.gpm]


@cache
def slopes_program(solve):
    def slopes(matrix, change, x0, max_iter):
        def losses(t):
            x, value, *_ = solve(matrix + t * change, x0=x0, max_iter=max_iter)
            return jnp.stack([jnp.sum(x.imag * jnp.arange(N)), value])

        _, linear = jax.linearize(losses, 0.0)
        return jnp.stack([linear(1.0), jax.jacrev(linear)(1.0)], axis=1)

    return quick_jit(slopes)


def slopes(solve, matrix, change=CHANGE, x0=START, max_iter=1000):
    """The slopes of a loss of the vector and of the value, each in forward and reverse mode."""
    arrays = (np.asarray(array, "c8") for array in (matrix, change, x0))
    return np.asarray(slopes_program(solve)(*arrays, max_iter))


@pytest.mark.parametrize("solve", SOLVERS)
@pytest.mark.parametrize(
    "options",
    [
        {"matrix": SOUND, "max_iter": 2},
        {"matrix": TWINS},
        {"matrix": TWINS, "change": TWINS},
        {"matrix": np.eye(N)},
        {"matrix": 0 * SOUND},
        {"matrix": SOUND * np.nan},
        {"matrix": -np.ones((N, N)), "x0": np.ones(N)},
    ],
    ids=["unconverged", "twins", "twins alike", "identity", "zero", "nan", "stuck at a minimum"],
)
def test_a_derivative_that_does_not_exist_is_nan(solve, options):
    assert np.isnan(slopes(solve, **options)).all()


@pytest.mark.parametrize("solve", SOLVERS)
def test_a_vector_that_sums_to_zero_has_no_derivative_but_its_value_has(solve):
    of_vector, of_value = slopes(solve, np.outer(ROOTS, ROOTS.conj()))
    expected = np.vdot(ROOTS, CHANGE @ ROOTS).real / (1 if solve is sr.gpm else N)
    assert np.isnan(of_vector).all()
    np.testing.assert_allclose(of_value, expected, rtol=1e-4)


@pytest.mark.parametrize("solve", SOLVERS)
def test_a_noiseless_matrix_has_the_derivative_of_first_order_theory(solve):
    x = SIGNAL * np.exp(-1j * np.angle(SIGNAL.sum()))
    push = CHANGE @ x - x * np.vdot(x, CHANGE @ x) / N
    move = 1j * x * (x.conj() * push).imag / N if solve is sr.gpm else push / N
    move -= 1j * x * move.sum().imag / x.sum().real
    expected = move.imag @ np.arange(N) / (1 if solve is sr.gpm else N**0.5)
    np.testing.assert_allclose(slopes(solve, SPIKE)[0], expected, rtol=1e-4)


@pytest.mark.parametrize("solve", SOLVERS)
@pytest.mark.parametrize("size", [1e-20, 1e20])
def test_derivatives_hold_at_any_scale(solve, size):
    expected = slopes(solve, SOUND) * [[1], [size]]
    np.testing.assert_allclose(slopes(solve, size * SOUND, size * CHANGE), expected, rtol=1e-4)


def test_a_failed_lane_spoils_neither_the_others_nor_a_loss_that_masks_it():
    def loss(matrices, mask):
        return jnp.sum(jnp.where(mask, jax.vmap(sr.gpm)(matrices).x[:, 0].imag, 0))

    gradient, matrices = quick_jit(jax.grad(loss)), np.stack([SOUND, TWINS]).astype("c8")
    both, masked = (gradient(matrices, np.array([True, second])) for second in (True, False))
    assert np.isfinite(both[0]).all()
    assert np.isnan(both[1]).all()
    np.testing.assert_array_equal(masked, [both[0], 0 * SOUND])


def test_a_linear_solve_that_fails_gives_nan():
    solve, b = quick_jit(solve_positive), Planes(np.ones(2, "f4"), np.zeros(2, "f4"))
    np.testing.assert_allclose(solve(sr.Dense(np.diag([1.0, 4])), b, 1e-6).re, [1, 0.25], 1e-5)
    for second in (0.0, -4.0):
        assert np.isnan(solve(sr.Dense(np.diag([1.0, second])), b, 1e-6).re).all()


def test_the_sdp_has_a_gradient_only_where_its_optimum_is_unique():
    @quick_jit
    def gradients(matrix):
        def losses(matrix):
            solution = sr.solve_sdp(matrix)
            return jnp.stack([solution.objective, solution.factor[0, 0].real])

        return jax.jacrev(losses)(matrix)

    of_value, of_factor = gradients(SPIKE.astype("c8"))
    np.testing.assert_allclose(of_value, SPIKE.conj(), atol=1e-4)
    assert np.isnan(of_factor).all()
    for matrix in (np.eye(N) - np.ones((N, N)), TWINS):
        assert np.isnan(gradients(matrix.astype("c8"))).all()
