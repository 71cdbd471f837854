import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import syncrank_jax as sr
from syncrank_jax import reference
from syncrank_jax.models.compression import compress
from syncrank_jax.models.lazy import LazyNoise
from syncrank_jax.models.normals import standard_normals, threefry
from syncrank_jax.models.spiked import Spiked, true_signal
from syncrank_jax.models.stored import (
    PairedNoise,
    PanelNoise,
    SharedNoise,
    StoredNoise,
    draw_normals,
)
from syncrank_jax.sync.planes import Planes

KEY = jax.random.key(0)


def random_vectors(count, n, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.standard_normal((count, n)) + 1j * rng.standard_normal((count, n))).astype("c8")


def assert_is_standard_hermitian_noise(diagonal, off_diagonal):
    for sample in (diagonal.real, 2**0.5 * off_diagonal.real, 2**0.5 * off_diagonal.imag):
        assert stats.kstest(sample, "norm").pvalue > 1e-3
    assert (
        abs(np.corrcoef(off_diagonal.real, off_diagonal.imag)[0, 1]) < 4 / len(off_diagonal) ** 0.5
    )


def test_the_hash_is_jaxs_own():
    words, counters = jax.random.bits(KEY, (2,)), jax.random.bits(KEY, (2, 50))
    expected = jax.extend.random.threefry_2x32(words, counters)
    np.testing.assert_array_equal(jnp.stack(threefry(words, *counters)), expected)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_normals_are_normal_and_no_two_rows_are_related(dtype):
    with jax.enable_x64(dtype == "f8"):
        draws = np.asarray(
            jax.jit(standard_normals, static_argnums=(1, 2))(KEY, (7, 50_000), dtype)
        )
    assert stats.kstest(draws.ravel(), "norm").pvalue > 1e-3
    for moment in (draws, draws**2):
        np.testing.assert_allclose(np.corrcoef(moment), np.eye(7), atol=4 / 50_000**0.5)


def test_the_model_has_the_stated_signal_and_noise():
    n = 301  # odd, so that the last hash is half used
    matrix, signal, rank = map(np.asarray, sr.spiked_model(KEY, n, 3.0))
    noise = (matrix - np.outer(signal, signal.conj())) / 3
    np.testing.assert_array_equal(matrix, matrix.conj().T)
    np.testing.assert_allclose(signal, np.exp(1j * np.pi * (1 - rank / (n - 1))), atol=1e-6)
    assert sorted(rank) == list(range(n)) != list(rank[::-1])
    assert_is_standard_hermitian_noise(noise.diagonal(), noise[np.triu_indices(n, 1)])
    assert np.linalg.norm(noise, 2) == pytest.approx(2 * n**0.5, rel=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma": -1.0}, "must not be negative"),
        ({"sigma": np.ones(2)}, "one number"),
        ({"n": 1}, "n must be between"),
        ({"n": 10**6}, "n must be between"),
        ({"dtype": "complex128"}, "jax_enable_x64"),
        ({"dtype": "float32"}, "complex64 or complex128"),
    ],
)
def test_a_bad_model_is_refused(options, message):
    with pytest.raises(sr.InputError, match=message):
        sr.spiked_model(KEY, **{"n": 5, "sigma": 1.0} | options)


@pytest.mark.parametrize("layout", [StoredNoise, SharedNoise, PairedNoise, PanelNoise])
def test_the_operator_multiplies_like_the_matrix(layout):
    normals, (x,) = draw_normals(KEY, 20, "f4"), random_vectors(1, 20)
    matrix = reference.spiked_matrix(np.asarray(normals, float), 2.0)
    operator = Spiked(true_signal(20, "f4"), jnp.float32(2), layout.of(normals))
    np.testing.assert_allclose(operator @ x, matrix @ x, atol=1e-4)
    np.testing.assert_allclose(
        sr.spiked_model(KEY, 20, 2.0, shuffle=False).matrix, matrix, atol=1e-5
    )


def test_compression_leaves_the_eigensolvers_iterates_unchanged():
    noise, signal = SharedNoise.of(draw_normals(KEY, 120, "f4")), true_signal(120, "f4")
    (start,) = random_vectors(1, 120)
    small = jax.jit(compress, static_argnums=4)(noise, signal, Planes.of(start), 9, 12)
    for sigma in jnp.array([8.0, 30.0]):
        large = sr.leading_eigenvector(Spiked(signal, sigma, noise), x0=start, max_iter=8)
        operator = Spiked(small.signal, sigma, small.noise)
        inner = sr.leading_eigenvector(operator, x0=small.start.complex(), max_iter=8)
        expanded = small.expand(Planes.of(inner.vector[None])).complex()[0]
        assert not large.converged
        assert sr.phase_distance(expanded, large.vector) < 1e-4


@jax.jit(static_argnames="capacity")
def ask(key, queries, capacity):
    noise = LazyNoise(key, queries.shape[1], capacity, queries.dtype.name)

    def one(memory, query):
        answer, memory = noise.apply(Planes.of(query), memory)
        return memory, answer.complex()

    return jax.lax.scan(one, noise.blank_memory(), queries)


@pytest.mark.parametrize(("dtype", "accuracy"), [("c8", 2e-5), ("c16", 1e-13)])
def test_lazy_answers_are_those_of_one_hermitian_matrix(dtype, accuracy):
    a, b, c = random_vectors(3, 12).astype(dtype)
    awkward = [a, b, a, 2j * a - 3 * b, 0 * a, a + 1e-4 * c, 1e-6 * b]
    queries = np.concatenate([awkward, np.eye(12), awkward]).astype(dtype)
    with jax.enable_x64(dtype == "c16"):
        memory, answers = jax.tree.map(np.asarray, ask(KEY, queries, capacity=12))
    matrix = answers[7:19].T
    assert (memory.used, memory.overflowed) == (12, False)
    np.testing.assert_allclose(matrix, matrix.conj().T, atol=accuracy)
    sizes = np.linalg.norm(queries, axis=1, keepdims=True)
    assert np.all(np.abs(answers - queries @ matrix.T) <= accuracy * sizes)


def test_the_lazily_revealed_matrix_has_the_law_of_the_stored_one():
    queries = np.concatenate([random_vectors(2, 4), np.eye(4, dtype="c8")])
    answers = jax.vmap(lambda key: ask(key, queries, capacity=4)[1])(jax.random.split(KEY, 4000))
    for i, j in ((0, 1), (3, 2)):
        columns = np.asarray(answers[:, 2:])
        assert_is_standard_hermitian_noise(columns[:, i, i], columns[:, i, j])


def test_a_full_basis_is_flagged_and_a_larger_one_gives_the_same_answers():
    queries = random_vectors(5, 12)
    (small, answers), (large, expected) = (ask(KEY, queries, capacity=size) for size in (3, 12))
    assert (small.overflowed, large.overflowed) == (True, False)
    np.testing.assert_allclose(answers[:3], expected[:3], atol=1e-5)
    assert np.isnan(answers[3:]).all()
