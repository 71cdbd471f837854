"""Sparse problems with known optima."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

import syncrank_jax as sr
from syncrank_jax.sync import eager
from tests.sdp.checks import check


@pytest.fixture(autouse=True)
def quick_compilation(monkeypatch):
    """Each graph is solved once, so its time goes to compiling."""
    usual = eager.compiler_options
    monkeypatch.setattr(
        eager, "compiler_options", lambda *kind: usual(*kind) | eager.OLDER_EMITTERS
    )


def read_instance(shared, name):
    folder = shared / "data" / "sdp"
    n, optimum = pd.read_csv(folder / "optima.csv", index_col="name").loc[name, ["n", "optimum"]]
    rows = pd.read_csv(folder / f"{name}.csv")
    values = np.exp(-1j * rows.angle) if "angle" in rows else rows.value / (1 + (rows.i == rows.j))
    half = sparse.csr_array((values, (rows.i, rows.j)), shape=(int(n), int(n)))
    return half + half.conj().T, optimum


@pytest.mark.parametrize(
    "name",
    [
        *("mcp100", "mcp124-1", "mcp124-4", "mcp250-1", "mcp250-3", "mcp500-1", "mcp500-3"),
        *("maxG11", "maxG32", "maxG51"),
    ],
)
def test_max_cut_optima(shared, name):
    matrix, optimum = read_instance(shared, name)
    given = matrix
    if name != "maxG32":  # zero rows and edges pad the other nine to one compiled program
        matrix.resize(1000, 1000)
        upper = sparse.coo_array(sparse.triu(matrix) - sparse.diags_array(matrix.diagonal()) / 2)
        edges = (np.pad(part, (0, 7000 - upper.nnz)) for part in (*upper.coords, upper.data))
        given = sr.Sparse(*map(jnp.asarray, edges), size=1000)
    check(sr.solve_sdp(given), matrix, optimum)


def test_thin_graph_is_not_left_wound_the_wrong_way():
    nodes, tight = np.arange(500), 0
    for seed in range(8):  # another winding of such a ring is nearly within the gap
        angles = np.random.default_rng(seed).uniform(0, 2 * np.pi, 500)
        values = np.exp(1j * (angles - np.roll(angles, -1) + 1 / 500))
        edges = nodes, np.roll(nodes, -1), values
        tight += int(sr.solve_sdp(sr.Sparse(*map(jnp.asarray, edges), size=500)).tight)
    assert tight == 8


@pytest.mark.parametrize("name", ["csail", "mit", "intel"])
def test_pose_graph_angles(shared, name):
    matrix, optimum = read_instance(shared, f"{name}_rotations")
    solution = sr.solve_sdp(matrix)
    check(solution, matrix, optimum)
    assert solution.tight

    exact = np.asarray(solution.x, complex)
    exact /= abs(exact)
    for _ in range(4):  # Newton's method on the angles, with the first one held
        turned = sparse.diags_array(exact.conj()) @ matrix @ sparse.diags_array(exact)
        pull = turned.sum(axis=1)
        hessian = (sparse.diags_array(pull.real) - turned.real).tocsc()
        exact[1:] *= np.exp(1j * spsolve(hessian[1:, 1:], pull.imag[1:]))
    assert np.vdot(exact, matrix @ exact).real == pytest.approx(optimum, rel=1e-11)
    turns = np.asarray(solution.x) * exact.conj()
    assert np.abs(np.angle(turns / turns.mean())).max() < 0.01
