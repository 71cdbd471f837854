"""The leading eigenvector, by conjugate gradients on the Rayleigh quotient."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.errors import InputError
from syncrank_jax.sync.derivatives import eigenpair_of
from syncrank_jax.sync.eager import run_checked
from syncrank_jax.sync.inputs import as_operator, as_vector, check_stopping, known_true, planes_like
from syncrank_jax.sync.iteration import DEFAULT_MAX_ITER, Progress, iterate
from syncrank_jax.sync.operators import Operator
from syncrank_jax.sync.planes import Planes, scrambled
from syncrank_jax.sync.tracing import with_closure_exposed


class Eigenpair(NamedTuple):
    """The result of `leading_eigenvector`."""

    vector: Array
    """(n,) complex, of unit length, turned so that its sum is real and positive."""
    value: Array
    """The largest eigenvalue (not the largest in modulus)."""
    residual: Array
    """`|Cv - value v|` over the largest `|Cv|` met on the way."""
    iterations: Array
    """Steps taken, one product each."""
    converged: Array
    """Whether `residual <= tol`. Never true for a matrix with NaN or infinity."""


class RayleighAscent(NamedTuple):
    """Each step turns `x` to the best point in the plane of `x` and `direction`."""

    x: Planes
    image: Planes  # C x, kept up to date without a product of its own
    direction: Planes  # of unit length, orthogonal to x
    value: Array
    slope: Array  # Re(direction* C x)
    size_squared: Array
    progress: Progress

    @staticmethod
    def start(x0: Planes, tol: Array | float | None, max_iter: Array | int) -> "RayleighAscent":
        zero = jnp.zeros((), x0.re.dtype)
        nothing = jax.tree.map(jnp.zeros_like, x0)
        x0 = x0 * (1 / x0.largest())
        x0 = x0 * lax.rsqrt(x0.dot(x0))
        progress = Progress.start(x0, tol, max_iter)
        return RayleighAscent(nothing, nothing, x0, zero, zero, zero, progress)

    def query(self) -> Planes:
        return self.direction

    def update(self, query: Planes, product: Planes) -> "RayleighAscent":
        product, progress = self.progress.rescale(product)
        curvature = query.dot(product)
        # The plane's 2 x 2 eigenproblem. The first step goes all the way to the start.
        spread = jnp.sqrt((self.value - curvature) ** 2 + 4 * self.slope**2)
        cos, sin = _half_angle(self.value - curvature, 2 * self.slope, spread)
        cos, sin = jnp.where(progress.is_first, 0, cos), jnp.where(progress.is_first, 1, sin)
        x, image = self.x * cos + query * sin, self.image * cos + product * sin
        across, across_image = query * cos - self.x * sin, product * cos - self.image * sin

        # Measured, not taken from the 2 x 2 problem, so that rounding cannot build up.
        value = x.dot(image) / x.dot(x)
        gradient = image - x * value
        error_squared = gradient.dot(gradient)
        size_squared = jnp.maximum(self.size_squared, value**2 + error_squared)

        # Daniel's coefficient needs as few products as Lanczos; Polak and Ribiere's a few more.
        beta = gradient.dot(across_image) / spread
        direction = gradient + across * jnp.where(progress.is_first | (spread == 0), 0, beta)
        direction = direction - x * x.dot(direction)
        length_squared = direction.dot(direction)
        direction = direction * lax.rsqrt(jnp.where(length_squared == 0, 1, length_squared))
        progress = progress.advance(error_squared, size_squared)
        slope = direction.dot(gradient)
        return RayleighAscent(x, image, direction, value, slope, size_squared, progress)

    def result(self) -> Eigenpair:
        progress = self.progress
        vector = (self.x * lax.rsqrt(self.x.dot(self.x))).centred().complex()
        value = self.value * progress.scale
        return Eigenpair(vector, value, progress.residual, progress.iterations, progress.converged)


def _half_angle(x: Array, y: Array, length: Array) -> tuple[Array, Array]:
    """The cosine and sine of half the angle of (x, y), up to a common sign."""
    tangent = y / jnp.where(length == 0, 1, length + jnp.abs(x))
    larger = lax.rsqrt(1 + tangent**2)
    return jnp.where(x < 0, tangent, 1) * larger, jnp.where(x < 0, 1, tangent) * larger


def leading_eigenvector(
    matrix: Any,
    *,
    x0: Any = None,
    tol: Array | float | None = None,
    max_iter: Array | int = DEFAULT_MAX_ITER,
) -> Eigenpair:
    """The eigenvector of a Hermitian matrix for its largest eigenvalue, from products alone.

    `vector` and `value` are differentiable in the matrix. Their derivatives are NaN if the solver
    did not converge or the eigenvalue is repeated.

    Args:
        matrix: an (n, n) array, a SciPy sparse matrix or an `Operator`.
        x0: the start. It must not be orthogonal to the answer; the default is a scrambled vector.
        tol: the relative residual to reach; by default, as small as the dtype allows.
        max_iter: the most steps to take.

    >>> import jax.numpy as jnp, syncrank_jax as sr
    >>> pair = sr.leading_eigenvector(jnp.array([[-5.0, 0.0], [0.0, 2.0]]))
    >>> print(f"{pair.value:.3f}", pair.converged)
    2.000 True
    """
    operator = as_operator(matrix)
    check_stopping(tol, max_iter)
    start = None if x0 is None else as_vector("x0", x0, operator)
    if start is not None and known_true(~start.any()):
        raise InputError("x0 must not be all zeros. Leave it out for the default start.")
    return run_checked(solve_eigenvector, operator, start, tol, max_iter)


@jax.jit
def solve_eigenvector(
    operator: Operator, x0: Array | None, tol: Array | float | None, max_iter: Array | int
) -> Eigenpair:
    """`leading_eigenvector` for arguments that are already checked."""
    operator = with_closure_exposed(operator)
    fixed, x0, tol, max_iter = lax.stop_gradient((operator, x0, tol, max_iter))
    start = scrambled(fixed.n, fixed.real_dtype) if x0 is None else planes_like(x0, fixed)
    state = RayleighAscent.start(start, tol, max_iter)
    state, _ = iterate(fixed, state, fixed.blank_memory())
    pair, size = state.result(), jnp.sqrt(state.size_squared) * state.progress.scale
    residual = jnp.where(pair.converged, pair.residual, jnp.nan)
    vector, value = eigenpair_of(operator, pair.vector, pair.value, size, residual)
    return pair._replace(vector=vector, value=value)
