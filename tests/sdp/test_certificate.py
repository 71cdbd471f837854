import jax
import jax.numpy as jnp
import numpy as np
import pytest

import syncrank_jax as sr
from syncrank_jax import reference
from syncrank_jax.models.lazy import LazyNoise
from syncrank_jax.models.spiked import Spiked, true_signal
from syncrank_jax.sync.certificate import estimate_certificate
from syncrank_jax.sync.iteration import iterate
from syncrank_jax.sync.power import MomentumAscent
from tests.embedding.quick import quick_jit

N = 50
THRESHOLD = (N / np.log(N)) ** 0.5


def matrices(sigmas):
    normals = np.random.default_rng(1).standard_normal((len(sigmas), N, N))
    return np.array(list(map(reference.spiked_matrix, normals, np.asarray(sigmas))), "c8")


def solve_and_certify(stack):
    def one(matrix):
        x = sr.gpm(matrix).x
        return jax.device_get((x, sr.certify(matrix, x)))

    return jax.tree.map(lambda *leaves: np.stack(leaves), *map(one, stack))


def margins(stack, x):
    """In float64, after Newton's method: the least eigenvalue of S off x, over the largest y."""
    stack, x = np.asarray(stack, complex), np.asarray(x, complex)
    x, eye = x / abs(x), np.eye(N)
    for _ in range(3):
        turned = x.conj()[:, :, None] * stack * x[:, None, :]
        pull = turned.sum(axis=2)
        slack = pull.real[:, :, None] * eye - turned
        x = x * np.exp(1j * np.linalg.solve(slack.real + 1, pull.imag[:, :, None])[:, :, 0])
    return np.linalg.eigvalsh(slack + 10)[:, 0] / pull.real.max(axis=1)


def test_random_instances_near_the_threshold():
    stack = matrices(np.linspace(0.9, 1.1, 1200) * THRESHOLD)
    x, certificate = solve_and_certify(stack)
    margin = margins(stack, x)
    assert 400 < np.sum(margin > 0) < 800
    assert not np.any(certificate.unique & (margin <= 0))
    assert not np.any(certificate.optimal & (margin < -2e-6))
    assert not np.any(certificate.refuted & (margin > 0))
    assert np.mean(certificate.unique[margin > 0]) >= 0.97
    assert np.mean(certificate.refuted[margin < 0]) >= 0.97


def test_no_false_certificate_at_each_instances_own_threshold():
    def judged(sigmas):
        stack = matrices(sigmas)
        x, certificate = solve_and_certify(stack)
        return margins(stack, x), certificate

    sigmas, step = np.full(40, THRESHOLD), THRESHOLD / 4
    near = 0
    for _ in range(24):  # bisection visits every distance, down to the rounding of sigma
        margin, certificate = judged(sigmas)
        assert not np.any(certificate.unique & (margin <= 0))
        assert not np.any(certificate.refuted & (margin > 0))
        assert np.all(certificate.unique[margin > 1e-4])
        near += np.sum((margin < 0) & (margin > -1e-6))
        sigmas, step = sigmas + step * np.sign(margin), step / 2
    assert near > 50


def test_bound_holds_for_any_vector():
    matrix = matrices([1.0])[0]
    best = sr.gpm(matrix)
    for spread in (0.03, 3):
        x = best.x * np.exp(1j * spread * np.random.default_rng(0).standard_normal(N))
        certificate = sr.certify(matrix, x)
        assert certificate.refuted
        assert not (certificate.optimal)
        assert not (certificate.unique)
        assert not (certificate.estimate)
        assert certificate.objective < best.objective <= certificate.upper_bound < np.inf


def test_not_proved_is_not_refuted():
    matrix = matrices([1.3 * THRESHOLD])[0]
    x = sr.gpm(matrix).x
    assert sr.certify(matrix, x).refuted
    hasty = sr.certify(matrix, x, products=2)
    assert not (hasty.optimal)
    assert not (hasty.refuted)
    weights = (np.conj(x) * (matrix @ np.asarray(x, complex))).real
    least = np.linalg.eigvalsh(np.diag(weights) - matrix)[0]
    assert weights.sum() - N * least <= hasty.upper_bound < np.inf  # the best bound that x gives


@pytest.mark.parametrize("blocks", [np.eye(2), np.zeros((2, 2))], ids=["disconnected", "zero"])
def test_optimal_but_not_unique(blocks):
    matrix = np.kron(blocks, np.ones((N // 2, N // 2), complex))
    certificate = sr.certify(matrix, np.ones(N, complex))
    assert certificate.optimal
    assert not (certificate.unique)
    assert not (certificate.refuted)
    assert certificate.upper_bound >= matrix.sum().real


@pytest.mark.parametrize("entry", [0.1, 1 / 3, 0.7, 1.9])
def test_bound_covers_rounding_errors_that_all_lean_one_way(entry):
    matrix = np.full((1000, 1000), entry, "f4")
    certificate = sr.certify(matrix, np.ones(1000))
    assert certificate.unique
    assert float(certificate.upper_bound) >= matrix.sum(dtype=float)


def test_matrix_free_result_is_labelled_an_estimate():
    for c0, tight in ((0.5, True), (1.5, False)):
        matrix = matrices([c0 * THRESHOLD])[0]
        certificate = sr.certify(matrix, sr.gpm(matrix).x, matrix_free=True)
        assert certificate.estimate
        assert not (certificate.optimal)
        assert not (certificate.unique)
        assert certificate.upper_bound == np.inf
        assert (certificate.likely_unique, certificate.refuted) == (tight, not tight)


def test_operator_too_large_to_factor_gets_an_estimate():
    signal = jnp.exp(1j * jnp.arange(20_000.0))
    operator = sr.MatrixFree(lambda z, x: z * jnp.vdot(z, x), signal, len(signal))
    certificate = sr.certify(operator, signal)
    assert certificate.estimate
    assert certificate.likely_unique
    assert not certificate.optimal


def test_estimate_sees_the_matrix_that_the_solver_saw():
    @quick_jit
    def run(key):
        signal = true_signal(300, jnp.float32)
        matrix = Spiked(signal, jnp.float32(3), LazyNoise(key, 300, 64))
        start = MomentumAscent.start(signal, None, 30)
        state, memory = iterate(matrix, start, matrix.blank_memory())
        certificate, after = estimate_certificate(matrix, state.point.x, memory, 20)
        return state.result().objective, certificate, after.used - memory.used

    objective, certificate, products = run(jax.random.key(0))
    assert certificate.likely_unique
    assert certificate.objective == pytest.approx(float(objective), rel=1e-6)
    assert 0 < products <= 20


@pytest.mark.parametrize(
    ("matrix", "x", "cause"),
    [
        (np.ones((N, N)), np.ones(N) / 7, "modulus 1"),
        (np.ones((N, N)), np.full(N, np.nan), "modulus 1"),
        (np.ones((N, N)), np.ones(3), "shape"),
        (np.full((N, N), np.nan), np.ones(N), "NaN"),
        (np.triu(np.ones((N, N))), np.ones(N), "not Hermitian"),
    ],
)
def test_bad_input_is_refused(matrix, x, cause):
    with pytest.raises(sr.InputError, match=cause):
        sr.certify(matrix.astype(complex), x.astype(complex))


def test_bad_input_proves_nothing_under_jit():
    certificate = quick_jit(sr.certify)(jnp.tril(jnp.ones((N, N), "c8")), jnp.ones(N, "c8"))
    assert not (certificate.optimal)
    assert not (certificate.unique)
    assert not (certificate.refuted)
    assert np.isnan(certificate.upper_bound)
