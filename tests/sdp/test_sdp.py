import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, sparse  # noqa: F401  (linalg loads the BLAS that JAX factorises with)
from threadpoolctl import threadpool_info, threadpool_limits

import syncrank_jax as sr
from syncrank_jax import reference
from syncrank_jax.models.lazy import LazyNoise
from syncrank_jax.sync import dual
from syncrank_jax.sync.blocks import for_blocks
from syncrank_jax.sync.operators import careful_sum
from tests.embedding.quick import quick_jit
from tests.sdp.checks import GAP, check

N = 50
_solve_batch = jax.jit(jax.vmap(sr.solve_sdp))


def in_batch(matrices):
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        return _solve_batch(np.array(matrices, "c8"))


def in_jit(matrix):
    return jax.tree.map(lambda leaf: leaf[0], jax.device_get(in_batch(4 * [matrix])))


def planted(noise, seed=0, n=N):
    matrix = sr.spiked_model(jax.random.key(seed), n, noise * n**0.5).matrix
    return np.asarray(matrix).astype(complex)


def ring(n, twist):
    matrix = np.roll(np.eye(n), 1, axis=1).astype(complex)
    matrix[-1, 0] = np.exp(1j * twist)
    return matrix + matrix.conj().T


def optimum_by_row_updates(matrix):
    """Brackets the optimum in float64: exact ascent on one row at a time, then an eigenvalue."""
    n, rest = len(matrix), matrix - np.diag(matrix.diagonal())
    factor = np.random.default_rng(0).standard_normal((n, 24)).view(complex)
    for _ in range(40):
        for i in np.tile(np.arange(n), 30):
            pull = rest[i] @ factor
            factor[i] = pull / np.linalg.norm(pull)
        weights = np.sum(factor.conj() * (matrix @ factor), axis=1).real
        excess = -n * np.linalg.eigvalsh(np.diag(weights) - matrix)[0]
        if excess < 1e-8 * abs(weights.sum()):
            return weights.sum()
    raise AssertionError("the reference did not converge")


def stress_cases():
    """Each matrix, its optimum, and whether it is tight."""
    signal = np.exp(1j * np.arange(N))
    clean = np.outer(signal, signal.conj())
    same_side = np.equal.outer(np.arange(N) < 25, np.arange(N) < 25)
    kept = np.arange(N) > 0
    return {
        "zero row": (clean * np.outer(kept, kept), 49**2, False),
        "zero": (np.zeros((N, N), complex), 0, False),
        "diagonal": (np.diag(np.arange(N) - 7 + 0j), 875, False),
        "disconnected": (clean * same_side, 1250, False),
        "bipartite": (clean * ~same_side, 1250, True),
        "negative diagonal": (clean - 200 * np.eye(N), 2500 - 10_000, True),
        "huge diagonal": (clean + 2**20 * np.eye(N), 2500 + 2**20 * N, True),
        "minus ones": (-np.ones((N, N), complex), 0, False),
        "ring with twist pi": (ring(N, np.pi), 2 * N * np.cos(np.pi / N), False),
        "ring with twist 1": (ring(N, 1), 2 * N * np.cos(1 / N), True),
        "huge": (1e20 * clean, 2.5e23, True),
        "tiny": (1e-20 * clean, 2.5e-17, True),
    }


@pytest.mark.parametrize("solve", [sr.solve_sdp, in_jit], ids=["eager", "jit"])
@pytest.mark.parametrize("name", stress_cases())
def test_stress_cases(name, solve):
    matrix, optimum, tight = stress_cases()[name]
    solution = solve(matrix)
    check(solution, matrix, optimum)
    assert solution.tight == tight


@pytest.mark.parametrize("scale", [1, 1e20, 1e-20])
def test_noisy_problem_at_any_scale(scale):
    matrix = planted(0.8)
    solution = sr.solve_sdp(scale * matrix)
    check(solution, scale * matrix, scale * optimum_by_row_updates(matrix))
    assert not solution.tight
    assert 2 <= solution.rank <= 4


@given(st.integers(0, 10**6), st.floats(0, 3), st.sampled_from([1e-2, 1e-4, 1e-5]))
def test_bound_is_above_every_feasible_value(seed, noise, gap):
    matrix = planted(noise, seed)
    solution, sharp = sr.solve_sdp(matrix, gap), sr.solve_sdp(matrix, 2e-6)
    factor = np.asarray(sharp.factor, complex)
    factor /= np.linalg.norm(factor, axis=1, keepdims=True)
    check(solution, matrix, np.vdot(factor, matrix @ factor).real, gap)


def test_long_ring_winds_the_right_way_and_leaves_blas_as_it_was():
    matrix = ring(200, 1)
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        solution = sr.solve_sdp(matrix)  # stored, but solved as a list of edges
        assert threadpool_info() == before  # held to one thread only meanwhile
    check(solution, matrix, 400 * np.cos(1 / 200))
    assert solution.tight


def test_rank_leaves_out_columns_that_are_still_fading():
    for seed in range(10):
        matrix = planted(1.5, seed)
        spectrum = np.linalg.svd(sr.solve_sdp(matrix, 2e-6).factor, compute_uv=False) ** 2
        assert sr.solve_sdp(matrix).rank == np.sum(spectrum > 1e-4 * spectrum[0])


def test_rank_grows_from_a_start_that_is_too_narrow():
    matrix = planted(1.5)
    optimum = optimum_by_row_updates(matrix)
    stuck = sr.solve_sdp(matrix, rank=2, max_rank=2)
    assert not stuck.certified
    assert not stuck.converged
    assert stuck.objective < optimum * (1 - GAP) < optimum <= stuck.upper_bound < 2 * optimum
    grown = sr.solve_sdp(matrix, rank=2)
    check(grown, matrix, optimum)
    assert grown.factor.shape[1] > 2


def test_too_few_steps_are_not_passed_off_as_converged():
    solution = sr.solve_sdp(planted(1.5), max_iter=3)
    assert not (solution.certified)
    assert not (solution.converged)
    assert not (solution.tight)
    assert solution.upper_bound >= optimum_by_row_updates(planted(1.5))


@pytest.mark.parametrize(
    "optimizer", [optax.sgd(0.3, momentum=0.8), optax.lbfgs()], ids=["sgd", "lbfgs"]
)
def test_optax_optimizer(optimizer):
    matrix = planted(0.8)
    solution = sr.solve_sdp(matrix, optimizer=optimizer)
    check(solution, matrix, optimum_by_row_updates(matrix))
    assert solution.iterations != sr.solve_sdp(matrix).iterations


def test_batch_matches_single_solves_and_isolates_bad_input():
    good = [planted(0.2), planted(1.0)]
    with_nan = good[0].copy()
    with_nan[3, 4] = np.nan
    batch = in_batch([*good, with_nan, np.triu(good[0])])
    assert batch.certified.tolist() == [True, True, False, False]
    assert batch.tight.tolist() == [True, False, False, False]
    assert np.isnan(batch.objective[2:]).all()
    singles = jnp.array([sr.solve_sdp(matrix).objective for matrix in good])
    chex.assert_trees_all_close(batch.objective[:2], singles, rtol=GAP)


def test_double_precision_reaches_a_finer_gap():
    matrix = planted(0.8)
    with pytest.raises(sr.InputError, match="jax_enable_x64"):
        sr.solve_sdp(matrix, 1e-9)
    with jax.enable_x64(True):
        solution = sr.solve_sdp(matrix, 1e-9)
        assert solution.factor.dtype == jnp.complex128
        assert solution.certified
        assert float(solution.objective) == pytest.approx(optimum_by_row_updates(matrix), rel=1e-8)


def test_matrix_free_operator_is_proved_if_small_and_estimated_if_not(monkeypatch):
    matrix = planted(0.8, n=20)
    optimum = optimum_by_row_updates(matrix)
    check(sr.solve_sdp(sr.MatrixFree(jnp.matmul, jnp.array(matrix), 20)), matrix, optimum)
    monkeypatch.setattr(dual, "LARGEST_FORMED_N", 10)
    solution = sr.solve_sdp(sr.MatrixFree(jnp.dot, jnp.array(matrix), 20))
    assert solution.estimate
    assert solution.converged
    assert not solution.certified
    assert solution.upper_bound == np.inf
    assert solution.objective == pytest.approx(optimum, rel=GAP)


@pytest.mark.parametrize(
    ("matrix", "options", "cause"),
    [
        (np.full((N, N), np.nan + 0j), {}, "NaN"),
        (np.diag([np.inf, *np.ones(N - 1, complex)]), {}, "infinity"),
        (np.triu(np.ones((N, N), complex)), {}, "not Hermitian"),
        (sparse.csr_array(np.tril(np.ones((3, 3)), -1)), {}, "not Hermitian"),
        (sparse.csr_array(np.array([[0, 1], [np.nan, 0]])), {}, "not Hermitian"),
        (np.eye(3), {"gap": 0}, "between 0 and 1"),
        (np.eye(3), {"gap": np.nan}, "between 0 and 1"),
        (np.eye(3), {"gap": "small"}, "between 0 and 1"),
        (np.eye(3), {"rank": 0}, "rank"),
        (np.eye(3), {"optimizer": "adam"}, "optax"),
    ],
)
def test_bad_input_is_refused(matrix, options, cause):
    with pytest.raises(sr.InputError, match=cause):
        sr.solve_sdp(matrix, **options)


def test_lazy_noise_is_refused():
    with pytest.raises(sr.InputError, match="lazily"):
        sr.solve_sdp(LazyNoise(jax.random.key(0), 10, 4))


@pytest.mark.parametrize("n", [20, 300])  # held whole, and as real parts
def test_products_without_the_diagonal(n):
    random = np.random.default_rng(0)
    matrix = reference.spiked_matrix(random.standard_normal((n, n)), 1.0)
    block = random.standard_normal((n, 6)).view(complex)

    @quick_jit
    def products(matrix, block):
        rest, trace = sr.Dense(matrix).split_diagonal()
        return rest @ block[:, 0], for_blocks(rest) @ block, trace

    vector, many, trace = products(matrix, block)
    expected = (matrix - np.diag(matrix.diagonal())) @ block
    np.testing.assert_allclose(many, expected, atol=3e-6 * np.abs(expected).max())
    np.testing.assert_allclose(vector, expected[:, 0], atol=3e-6 * np.abs(expected).max())
    assert trace == pytest.approx(matrix.trace().real, rel=1e-6)


def test_careful_sum_survives_cancellation():
    values = np.random.default_rng(0).standard_normal(2000).astype("f4")
    values[[0, -1]] = 1e4, -1e4
    assert jax.jit(careful_sum)(values) == pytest.approx(values.sum(dtype=float), rel=2e-7)
