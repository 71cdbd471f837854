import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import syncrank_jax as sr
from syncrank_jax import reference
from syncrank_jax.sync import iteration
from syncrank_jax.sync.eigenvector import RayleighAscent
from syncrank_jax.sync.planes import scrambled

N = 40  # one size for most cases, so that they share compiled programs
SIGNAL = np.exp(1j * np.linspace(0, np.pi, N))
SPIKE = np.outer(SIGNAL, SIGNAL.conj())


def spiked(level, seed=0, n=N):
    normals = np.random.default_rng(seed).standard_normal((n, n))
    return reference.spiked_matrix(normals, level * n**0.5)


def without_rows(matrix, rows):
    matrix = matrix.copy()
    matrix[rows] = matrix[:, rows] = 0
    return matrix


def bipartite():
    side = np.arange(N) % 2
    return SPIKE * (side[:, None] != side)


def ring(twist):
    edges = np.roll(np.eye(N), 1, axis=1) * np.exp(1j * twist / N)
    return edges + edges.conj().T


def assert_converged(result):
    assert np.all(result.converged), result.residual


# name: (matrix, the largest value of x* C x)
KNOWN_OPTIMA = {
    "noiseless": (SPIKE, N**2),
    "zero row": (without_rows(SPIKE, [3]), (N - 1) ** 2),
    "zero matrix": (0 * SPIKE, 0),
    "diagonal": (np.diag(np.arange(N) + 0j), N * (N - 1) / 2),
    "bipartite": (bipartite(), N**2 / 2),
    "disconnected": (SPIKE - bipartite(), N**2 / 2),
    "negative definite": (SPIKE - 200 * np.eye(N), N**2 - 200 * N),
    "minus ones": (-np.ones((N, N), complex), 0),
    "huge": (1e20 * SPIKE, 1e20 * N**2),
    "tiny": (1e-20 * SPIKE, 1e-20 * N**2),
    "twisted ring": (ring(1.0), 2 * N * np.cos(1 / N)),
    "two items": (np.array([[0, 2j], [-2j, 0]]), 4),
    "one item": (np.array([[3.0]]), 3),
    "frustrated real triangle": (-np.array([[0, 1, 1], [1, 0, 1.2], [1, 1.2, 0]]), 1 / 1.2 + 2.4),
}


@pytest.fixture(params=[False, True], ids=["complex64", "complex128"])
def accuracy(request):
    with jax.enable_x64(request.param):
        yield 1e-11 if request.param else 2e-5


@pytest.mark.parametrize("name", KNOWN_OPTIMA)
def test_hard_matrices_give_the_largest_eigenvalue(name, accuracy):
    matrix = KNOWN_OPTIMA[name][0]
    pair, values = sr.leading_eigenvector(matrix), np.linalg.eigvalsh(matrix)
    size, vector = np.abs(values).max(), np.asarray(pair.vector)
    assert_converged(pair)
    assert abs(pair.value - values[-1]) <= accuracy * size
    assert np.linalg.norm(matrix @ vector - values[-1] * vector) <= accuracy * size
    assert np.linalg.norm(vector) == pytest.approx(1, abs=accuracy)


@pytest.mark.parametrize("momentum", [True, False])
@pytest.mark.parametrize("name", KNOWN_OPTIMA)
def test_hard_matrices_give_their_known_optimum(name, momentum, accuracy):
    matrix, optimum = KNOWN_OPTIMA[name]
    solution = sr.gpm(matrix, momentum=momentum)
    x, allowed = np.asarray(solution.x), accuracy * np.abs(matrix).sum()
    assert_converged(solution)
    assert abs(solution.objective - optimum) <= allowed
    assert abs(np.vdot(x, matrix @ x) - optimum) <= allowed
    np.testing.assert_allclose(np.abs(x), 1, atol=accuracy)


def test_a_huge_diagonal_does_not_hide_the_phases():
    solution = sr.gpm(SPIKE + 1e9 * np.eye(N))
    assert sr.max_angle_error(solution.x, SIGNAL) < 1e-5


@given(seed=st.integers(0, 10**6), level=st.floats(0, 0.4))
def test_solvers_match_the_reference_where_the_answer_is_unique(seed, level):
    matrix = spiked(level, seed)
    values, vectors = np.linalg.eigh(matrix)
    assert reference.phase_distance(sr.leading_eigenvector(matrix).vector, vectors[:, -1]) < 2e-5
    expected = reference.gpm(matrix, vectors[:, -1], max(0, -values[0] / 2), tol=1e-10).x
    assert reference.max_angle_error(sr.gpm(matrix).x, expected) < 1e-4
    assert reference.max_angle_error(sr.gpm(matrix, momentum=False).x, expected) < 1e-4


@pytest.mark.parametrize("momentum", [True, False])
def test_every_noise_level_ends_at_a_local_maximum(momentum, accuracy):
    levels = np.repeat([0.5, 0.8, 1, 2, 100], 8)
    matrices = np.stack([spiked(level, seed) for seed, level in enumerate(levels)])
    solutions = jax.jit(jax.vmap(lambda c: sr.gpm(c, momentum=momentum)))(matrices)
    assert_converged(solutions)
    for matrix, x in zip(matrices, np.asarray(solutions.x), strict=True):
        coupling = (x.conj()[:, None] * matrix * x).real
        curvatures = np.linalg.eigvalsh(np.diag(coupling.sum(1)) - coupling)
        assert curvatures[0] > -1e-4 * curvatures[-1]


@pytest.mark.parametrize("momentum", [True, False])
def test_the_objective_never_falls(momentum):
    def objective(steps):
        return sr.gpm(spiked(2), x0=SIGNAL, max_iter=steps, momentum=momentum).objective

    path = np.asarray(jax.vmap(objective)(jnp.arange(60)))
    assert np.diff(path).min() > -1e-6 * path[-1]
    assert path[-1] > path[1]


def test_momentum_saves_most_steps_under_heavy_noise():
    matrix = spiked(2)
    assert sr.gpm(matrix).iterations < sr.gpm(matrix, momentum=False).iterations / 2


def test_momentum_never_stalls_where_conjugate_directions_run_out():
    matrices = np.stack([spiked(1.5, seed, n=3) for seed in range(5000)])
    solutions = jax.jit(jax.vmap(sr.gpm))(matrices)
    assert_converged(solutions)
    assert solutions.iterations.max() < 300


def test_momentum_settles_a_path_in_about_as_many_steps_as_it_has_items():
    # So do conjugate gradients on its Laplacian. The plain step needs their square.
    start = np.exp(0.3j * np.random.default_rng(0).standard_normal(N))
    solution = sr.gpm(np.eye(N, k=1) + np.eye(N, k=-1) + 0j, x0=start, tol=1e-5)
    assert_converged(solution)
    assert solution.iterations < 2 * N


@pytest.mark.parametrize("shift", [0.0, 30.0])
def test_a_fixed_shift_takes_exactly_the_papers_steps(shift):
    matrix, x = spiked(1), SIGNAL
    for _ in range(3):
        x = reference.phase(matrix @ x + shift * x)
    solution = sr.gpm(matrix, x0=SIGNAL, shift=shift, max_iter=3)
    assert (solution.iterations, solution.converged) == (3, False)
    assert reference.max_angle_error(solution.x, x) < 1e-4


def test_the_papers_step_reports_that_it_cycles_under_heavy_noise():
    assert not sr.gpm(spiked(3), shift=0, max_iter=2000).converged


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("where", [(2, 2), (2, 5)])
@pytest.mark.parametrize("solve", [sr.leading_eigenvector, sr.gpm])
def test_non_finite_input_never_reports_convergence(solve, where, bad):
    matrix = SPIKE.copy()
    matrix[where] = matrix[where[::-1]] = bad
    assert not solve(matrix).converged
    assert not solve(SPIKE, x0=np.where(np.arange(N) == 2, bad, SIGNAL)).converged


def test_a_zero_start_is_not_an_eigenvector():
    assert not jax.jit(sr.leading_eigenvector)(SPIKE, x0=np.zeros(N, complex)).converged


def test_every_form_of_a_matrix_gives_one_answer():
    matrix = spiked(0.3).astype("c8")
    rows, columns = np.triu_indices(N)
    values = matrix[rows, columns] / np.where(rows == columns, 2, 1)
    expected = sr.gpm(matrix)
    for operator in (
        sparse.csr_array(matrix),
        sr.Sparse(jnp.asarray(rows), jnp.asarray(columns), jnp.asarray(values), N),
        sr.MatrixFree(jnp.matmul, jnp.asarray(matrix), N),
    ):
        solution = sr.gpm(operator)
        np.testing.assert_allclose(solution.x, expected.x, atol=1e-4)
        np.testing.assert_allclose(solution.objective, expected.objective, rtol=1e-5)


def test_testing_in_blocks_as_on_an_accelerator_changes_nothing(monkeypatch):
    matrix = spiked(0.3, n=17)
    expected = sr.gpm(matrix)
    monkeypatch.setitem(iteration.STEPS_PER_TEST, jax.default_backend(), 5)
    with jax.disable_jit():  # so that no program traced before is used
        solution = sr.gpm(matrix)
    assert abs(solution.iterations - expected.iterations) <= 1
    np.testing.assert_allclose(solution.x, expected.x, atol=1e-5)


def test_families_that_finish_at_different_times_batch_together():
    matrix, weights = jnp.asarray(spiked(0.3)), jnp.array([[0.0, 0.0, 0.0], [0.1, 1.0, 9.0]])
    start = RayleighAscent.start(scrambled(N, jnp.float32), None, 1000)

    def member(weight):
        return sr.Dense(jnp.asarray(SPIKE) + weight * matrix)

    def top_values(weights):
        states = jax.vmap(lambda _: start)(weights)
        states, _ = iteration.iterate_family(member, weights, states, (), width=2)
        return jax.vmap(RayleighAscent.result)(states).value

    expected = [[np.linalg.eigvalsh(member(w).matrix)[-1] for w in row] for row in weights]
    np.testing.assert_allclose(jax.jit(jax.vmap(top_values))(weights), expected, rtol=1e-5)


def one_wrong_entry():
    matrix = spiked(0.3, n=300)
    matrix[5, 7] += 1
    return matrix


@pytest.mark.parametrize("solve", [sr.leading_eigenvector, sr.gpm])
@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (np.ones((3, 4)), {}, "square"),
        (np.ones((2, 3, 3)), {}, "vmap"),
        (np.ones((0, 0)), {}, "not empty"),
        ([["a"]], {}, "numbers"),
        (np.triu(SPIKE), {}, "not Hermitian"),
        (np.triu(SPIKE.real), {}, "not Hermitian"),
        (np.outer(SIGNAL, SIGNAL), {}, "not Hermitian"),
        (1e-20 * np.triu(SPIKE), {}, "not Hermitian"),
        (one_wrong_entry(), {}, "not Hermitian"),
        (sparse.csr_array(np.triu(SPIKE)), {}, "not Hermitian"),
        (sr.MatrixFree(jnp.matmul, np.triu(SPIKE), N), {}, "not Hermitian"),
        (sr.Sparse(np.array([0]), np.array([2]), np.array([1.0]), 2), {}, "between 0 and 1"),
        (1e-60 * SPIKE, {}, "single precision"),
        (SPIKE, {"x0": np.ones(3)}, "x0 must have shape"),
        (SPIKE, {"tol": -1}, "tol must not be negative"),
    ],
)
def test_bad_input_is_refused_with_its_cause(solve, matrix, options, message):
    with pytest.raises(sr.InputError, match=message):
        solve(matrix, **options)


def test_momentum_and_a_fixed_shift_exclude_each_other():
    with pytest.raises(sr.InputError, match="either momentum or shift"):
        sr.gpm(SPIKE, momentum=True, shift=1.0)
