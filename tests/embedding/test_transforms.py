"""The solvers inside `scan` and `shard_map`, their trace counts and their memory."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import syncrank_jax as sr
from syncrank_jax import reference
from tests.embedding.quick import quick_jit

pytestmark = pytest.mark.usefixtures("strict")

N = 6
NORMALS = np.random.default_rng(0).standard_normal((4, N, N))
MATRICES = np.stack([reference.spiked_matrix(g, 0.5) for g in NORMALS]).astype("c8")
ROWS, COLUMNS = np.triu_indices(N, 1)


def scores(matrix):
    entries = matrix[ROWS, COLUMNS]
    return sr.differentiable_scores(ROWS, COLUMNS, jnp.angle(entries), n=N, scale=jnp.pi).scores


LOSSES = {
    "eigenvector": lambda c: sr.leading_eigenvector(c).vector[0].imag,
    "gpm": lambda c: sr.gpm(sr.MatrixFree(lambda _, x: c @ x, None, N)).x[0].imag,
    "sdp": lambda c: sr.solve_sdp(c).objective,
    "ranking": lambda c: scores(c)[0],
}


@pytest.mark.parametrize("name", LOSSES)
def test_a_gradient_passes_through_shard_map_and_scan(name):
    mesh = jax.make_mesh((1,), ("lane",), (jax.sharding.AxisType.Auto,), devices=jax.devices()[:1])
    lanes = jax.P("lane")
    losses = jax.shard_map(
        lambda matrices: jax.lax.map(LOSSES[name], matrices),
        mesh=mesh,
        in_specs=lanes,
        out_specs=lanes,
    )
    program = quick_jit(jax.value_and_grad(lambda matrices: losses(matrices).sum()))
    step = 0.02 * MATRICES[::-1].conj()
    (above, _), (below, _) = program(MATRICES + step), program(MATRICES - step)
    slope = np.sum(np.asarray(program(MATRICES)[1]) * step).real
    np.testing.assert_allclose(slope, (above - below) / 2, rtol=5e-3)


@pytest.mark.parametrize(
    ("solve", "changed"),
    [
        (sr.leading_eigenvector, {"tol": 1e-3, "max_iter": 50}),
        (sr.gpm, {"tol": 1e-3, "max_iter": 50}),
        (sr.solve_sdp, {"gap": 1e-3, "max_iter": 50}),
    ],
)
def test_new_values_trace_nothing_again(solve, changed):
    calls = []

    def matvec(matrix, x):
        calls.append(1)
        return matrix @ x

    def trace(matrix, options):  # a new function each time, so only the solver's own cache helps
        jax.eval_shape(lambda c: solve(sr.MatrixFree(matvec, c, N), **options), matrix)
        return len(calls)

    first = trace(MATRICES[0], changed)
    assert trace(MATRICES[1], {name: 2 * value for name, value in changed.items()}) == first > 0


def test_a_training_step_is_traced_once():
    chex.clear_trace_counter()

    @quick_jit
    @chex.assert_max_traces(n=1)
    def step(matrix, tol):
        return jax.grad(lambda c: sr.gpm(c, tol=tol).objective)(matrix)

    for matrix, tol in zip(MATRICES, (1e-3, 1e-4, 1e-5, 1e-6), strict=True):
        np.testing.assert_allclose(np.abs(step(matrix, tol)), 1, atol=1e-5)


def test_a_gradient_stores_no_steps():
    n, edges = 1000, np.zeros(5000, "i4")

    def loss(values):
        return sr.gpm(sr.Sparse(edges, edges, values, n), max_iter=10**6).x[0].imag

    compiled = quick_jit(jax.grad(loss)).lower(np.ones(len(edges), "c8")).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 20 * 8 * (n + len(edges))
