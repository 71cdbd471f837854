"""Other solvers of `max tr(CX), diag X = 1, X PSD`, tuned: pymanopt, and SCS through cvxpy."""

import math
from functools import cache
from typing import NamedTuple

import jax
import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack


class Answer(NamedTuple):
    objective: float
    certified: bool


class _Matrix:
    """C without its diagonal, acting on factors held as real (2p, n) arrays `[Re Y, Im Y]'`."""

    def __init__(self, matrix):
        given_sparse = sparse.issparse(matrix)
        self.array = matrix.toarray() if given_sparse else np.array(matrix)
        self.n, self.trace = len(self.array), self.array.trace().real
        self.is_complex = np.iscomplexobj(self.array)
        np.fill_diagonal(self.array, 0)
        self.edges = None
        if given_sparse:
            self.edges = sparse.csr_array(matrix - sparse.diags_array(matrix.diagonal()))
        self._parts = None

    def times(self, block):
        p = len(block) // 2
        if self.edges is not None and not self.is_complex:
            return np.ascontiguousarray((self.edges @ block.T).T)
        if self.edges is not None:
            product = (self.edges @ (block[:p] + 1j * block[p:]).T).T
            return np.vstack([product.real, product.imag])
        if not self.is_complex:
            return np.ascontiguousarray(_times_transpose(block, self.array))
        if p == 1:
            product = blas.zgemv(1.0, self.array.T, block[0] + 1j * block[1], trans=1)
            return np.array([product.real, product.imag])
        if self._parts is None:
            self._parts = np.vstack([self.array.real, -self.array.imag])
        both = np.ascontiguousarray(_times_transpose(block, self._parts))
        product = both[:, : self.n].copy()
        product[:p] += both[p:, self.n :]
        product[p:] -= both[:p, self.n :]
        return product

    def answer(self, weights, gap):
        """The objective, and whether a Cholesky factorisation proves it within `gap`."""
        value = weights.sum()
        slack = np.negative(self.array)
        np.fill_diagonal(slack, weights + gap * max(abs(value), abs(value + self.trace)) / self.n)
        factorise = lapack.zpotrf if self.is_complex else lapack.dpotrf
        failed = factorise(slack.T, lower=True, clean=False, overwrite_a=True)[1]
        return Answer(value + self.trace, not failed and math.isfinite(value))


def _per_item(a, b):
    return np.einsum("ki,ki->i", a, b)


# NumPy and SciPy each bring a BLAS, whose threads spin after a call and slow the other's. The
# factorisation needs SciPy's, so everything uses that.
def _times_transpose(block, rows):
    if len(block) < 32:  # this way round, a narrow block is shared better between threads
        return blas.dgemm(1.0, block.T, rows.T, trans_a=True)
    return blas.dgemm(1.0, rows.T, block.T, trans_a=True).T


def _inner(a, b):
    return blas.ddot(a.ravel(), b.ravel())


def _normalised(block):
    return block / np.sqrt(_per_item(block, block))


def _power_steps(matrix, block, count, inertia):
    for _ in range(count):
        product = matrix.times(block)
        lengths = np.sqrt(_per_item(product, product))
        block = _normalised(product + (inertia * lengths + 1e-6 * lengths.mean()) * block)
    return block


def _descend(matrix, block, tol, most_steps, reduction):
    """Riemannian trust regions to a relative residual. Returns the point, its dual and residual."""
    pymanopt = import_pymanopt()
    known = {}

    def evaluated(point):
        if id(point) not in known:
            if len(known) > 2:
                del known[next(iter(known))]
            product = matrix.times(point)
            weights = _per_item(point, product)
            known[id(point)] = weights, weights * point - product, point  # keeps the id in use
        return known[id(point)]

    def curvature(point, move):
        image = evaluated(point)[0] * move - matrix.times(move)
        return image - point * _per_item(point, image)

    weights, gradient, _ = evaluated(block)
    stiffness = np.sqrt(weights**2 + _per_item(gradient, gradient))
    size = math.sqrt(_inner(stiffness, stiffness))
    if _inner(gradient, gradient) > (tol * size) ** 2:
        softness = 1 / np.maximum(stiffness / stiffness.mean(), 1e-3)
        manifold = pymanopt.manifolds.Oblique(*block.shape)
        manifold.inner_product = lambda _, a, b: _inner(a, b)
        manifold.norm = lambda _, a: math.sqrt(_inner(a, a))
        on_manifold = pymanopt.function.numpy(manifold)
        problem = pymanopt.Problem(
            manifold,
            on_manifold(lambda point: -evaluated(point)[0].sum() / 2),
            riemannian_gradient=on_manifold(lambda point: evaluated(point)[1]),
            riemannian_hessian=on_manifold(curvature),
            preconditioner=lambda _, move: move * softness,
        )
        stopping = {"min_gradient_norm": tol * size, "max_iterations": most_steps}
        method = pymanopt.optimizers.TrustRegions(kappa=reduction, theta=0, verbosity=0, **stopping)
        block = method.run(problem, initial_point=block, maxinner=500).point
        weights, gradient, _ = evaluated(block)
    return block, weights, math.sqrt(_inner(gradient, gradient)) / size


@cache
def import_pymanopt():
    """pymanopt turns on JAX's 64-bit types as it loads. Put the setting back."""
    was_enabled = jax.config.jax_enable_x64
    import pymanopt

    jax.config.update("jax_enable_x64", was_enabled)
    return pymanopt


def solve_with_pymanopt(array, gap):
    """A staircase in float64: rank one if an eigenvalue stands out, then a growing rank."""
    matrix, random = _Matrix(array), np.random.default_rng(0)
    n = matrix.n
    block = random.standard_normal((2, n))
    for _ in range(12):
        start = block / math.sqrt(_inner(block, block))
        block = matrix.times(start)
        if _inner(start, block) > 0.98 * math.sqrt(_inner(block, block)):
            block, tol = _power_steps(matrix, _normalised(block + 1e-99), 3, 0), gap**0.5 / 10
            _, weights, residual = _descend(matrix, block, tol, 4, 0.1)
            if residual <= tol and (answer := matrix.answer(weights, gap)).certified:
                return answer
            break

    p, tol = min(math.ceil(0.3 * n**0.5) + 2, n), gap
    block = _power_steps(matrix, _normalised(random.standard_normal((2 * p, n))), 4, 0.9)
    for attempt in range(12):
        block, weights, residual = _descend(matrix, block, tol, 200, 0.3)
        if (answer := matrix.answer(weights, gap)).certified:
            break
        tol = residual / 4
        if attempt % 3 == 2:
            noise = 0.05 * random.standard_normal((2, p // 2, n))
            block = _normalised(np.vstack([block[:p], noise[0], block[p:], noise[1]]))
            p, tol = len(block) // 2, gap
    return answer


def solve_with_scs(array, gap):
    """SCS on the full matrix. It gives no proof, so the caller must check the value."""
    import cvxpy

    lifted = cvxpy.Variable(array.shape, hermitian=True)
    value = cvxpy.real(cvxpy.sum(cvxpy.multiply(array.conj(), lifted)))
    problem = cvxpy.Problem(cvxpy.Maximize(value), [lifted >> 0, cvxpy.diag(lifted) == 1])
    return Answer(problem.solve(solver="SCS", eps=gap), False)
