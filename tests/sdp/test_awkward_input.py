"""Input on which rounding could give a false proof."""

import jax
import numpy as np
import pytest
from scipy import linalg, sparse

import syncrank_jax as sr


@pytest.mark.parametrize("copies", [1000, 100_000])
def test_repeated_scipy_entries_are_added_before_rounding(copies):
    ends = np.repeat([[0, 1], [1, 0]], copies, axis=1)
    matrix = sparse.coo_array((np.full(2 * copies, 0.1), tuple(ends)))
    assert 0.2 * copies <= sr.certify(matrix, np.ones(2)).upper_bound <= 0.20001 * copies


@pytest.mark.parametrize("value", [0.1, 0.7, 0.3 + 0.1j])
def test_repeated_edges_add_up_to_the_last_bit(value):
    values = np.full(3000, value, "c8" if value.imag else "f4")
    edges = sr.Sparse(np.zeros(3000, "i4"), np.ones(3000, "i4"), values, 2)
    total = 3000 * complex(values[0])
    expected = [[0, total], [total.conjugate(), 0]]
    np.testing.assert_allclose(jax.jit(sr.Sparse.dense)(edges), expected, rtol=1.2e-7)


def test_each_repeat_of_an_edge_has_its_own_gradient():
    def entry(values):
        return sr.Sparse(np.zeros(3, "i4"), np.ones(3, "i4"), values, 2).dense()[0, 1]

    np.testing.assert_allclose(jax.grad(entry)(np.array([0, 0.1, 7], "f4")), 1)


def test_a_huge_diagonal_does_not_make_a_disconnected_graph_unique():
    random = np.random.default_rng(0)
    for diagonal in np.geomspace(1e6, 1e10, 60):
        x = np.exp(1j * random.uniform(-3, 3, 4))
        blocks = (np.outer(part, part.conj()) for part in (x[:2], x[2:]))
        matrix = linalg.block_diag(*blocks) + diagonal * np.eye(4)
        assert not sr.certify(matrix, x).unique


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_huge_diagonal_does_not_hide_a_missing_triangle(form):
    lower = np.tril(np.ones((4, 4)), -1)
    with pytest.raises(sr.InputError, match="not Hermitian"):
        sr.gpm(form(1e6 * np.eye(4) + lower))
    assert sr.gpm(form(1e6 * np.eye(4) + lower + lower.T)).objective == pytest.approx(4e6 + 12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sr.solve_sdp(sr.Sparse([0], [1], np.ones(1), 2), gap=1e-9), "below the rounding"),
        (lambda: sr.gpm(sr.Sparse([0], [1], np.full(1, 1e-50), 2)), "too extreme"),
        (lambda: sr.gpm(sr.Sparse([0.0], [1], [1.0], 2)), "must be integers"),
        (lambda: sr.gpm(np.eye(2), max_iter=2**31), "at most"),
        (lambda: sr.leading_eigenvector(np.eye(2), x0=np.zeros(2)), "all zeros"),
        (lambda: sr.ero_model(jax.random.key(0), 10, noise=20), "from 0 to 1,"),
        (lambda: sr.preference_matrix(jax.random.key(0), "homo", 3, gap=0.6), "gap must be"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(sr.InputError, match=message):
        call()
