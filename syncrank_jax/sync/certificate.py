"""The dual certificate: a proof that a unit-modulus vector is the global maximum of x* C x."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from syncrank_jax.errors import InputError
from syncrank_jax.sync.dual import RankOne, can_factor, has_memory, least_eigenvalue
from syncrank_jax.sync.eager import LARGEST_N_FOR_ONE_BLAS_THREAD, run_checked
from syncrank_jax.sync.hermitian import is_skew
from syncrank_jax.sync.inputs import (
    NOT_FINITE,
    as_operator,
    as_vector,
    check_gap,
    known_not_finite,
    known_true,
    planes_like,
)
from syncrank_jax.sync.operators import Memory, Operator
from syncrank_jax.sync.planes import Planes
from syncrank_jax.sync.tracing import when

DEFAULT_PRODUCTS = 200
_MODULUS_TOLERANCE = 1e-3


class Certificate(NamedTuple):
    """The result of `certify`. Where neither `optimal` nor `refuted` holds, nothing is proved."""

    optimal: Array
    """Proved: x is a global maximum, and `x x*` solves the SDP, to within `gap`."""
    unique: Array
    """Proved: x is optimal, and the SDP has no other solution."""
    refuted: Array
    """Proved: `x x*` does not solve the SDP. x may still be the best unit-modulus vector."""
    objective: Array
    """`x* C x`, diagonal included."""
    upper_bound: Array
    """Proved: neither the SDP nor any vector exceeds it. Infinite for an estimate."""
    estimate: Array
    """The matrix was not factored, so `optimal` and `unique` could not be proved."""
    likely_unique: Array
    """`unique`, or for an estimate, that a search found nothing against it."""


def certify(
    matrix: Any,
    x: Any,
    *,
    gap: Array | float | None = None,
    matrix_free: bool | None = None,
    products: Array | int = DEFAULT_PRODUCTS,
) -> Certificate:
    """Test whether `S = diag(Re(conj(x) Cx)) - C` is positive semidefinite, of rank n - 1.

    Args:
        matrix: an (n, n) Hermitian array, a SciPy sparse matrix or an `Operator`.
        x: (n,) of unit modulus, such as `gpm(matrix).x`.
        gap: how near the bound, relatively, counts as optimal. By default 2e-6, rising
            with n to 1.2e-4, in single precision.
        matrix_free: estimate from products alone. By default, only what is too large to factor.
        products: the most products to spend on looking for a negative eigenvalue of S.

    >>> import jax, syncrank_jax as sr
    >>> C = sr.spiked_model(jax.random.key(0), n=50, sigma=1.0).matrix
    >>> certificate = sr.certify(C, sr.gpm(C).x)
    >>> print(certificate.optimal, certificate.unique, certificate.refuted)
    True True False
    """
    operator = as_operator(matrix)
    vector = as_vector("x", x, operator)
    if gap is not None:
        check_gap(gap, operator)
    if known_true(products < 2):
        raise InputError(f"products must be at least 2, not {products}.")
    if matrix_free is None:
        matrix_free = not can_factor(operator)
    elif not matrix_free and has_memory(operator):
        raise InputError("A lazily sampled operator cannot be factored: leave out matrix_free.")
    certificate = run_checked(
        _certificate,
        operator,
        vector,
        gap,
        products,
        matrix_free=bool(matrix_free),
        one_blas_thread_to=LARGEST_N_FOR_ONE_BLAS_THREAD,
    )
    if known_not_finite(certificate.objective):
        off_the_circle = "Every entry of x must have modulus 1. Pass x / abs(x)."
        raise InputError(off_the_circle if _is_off_the_circle(vector) else NOT_FINITE)
    return certificate


@partial(jax.jit, static_argnames="matrix_free")
def _certificate(
    operator: Operator,
    x: Array,
    gap: Array | float | None,
    products: Array | int,
    matrix_free: bool,
) -> Certificate:
    """`certify` for arguments that are already checked. Bad values give a NaN objective."""
    is_bad = _is_off_the_circle(x) | is_skew(operator)
    phases = planes_like(x, operator).phase() * jnp.where(is_bad, jnp.nan, 1)
    if matrix_free:
        return estimate_certificate(operator, phases, operator.blank_memory(), products, gap)[0]

    operator, point, _ = _evaluate(operator, phases, ())
    dual, gap = point.dual, _gap_or_default(gap, operator)
    shift = dual.shift_for(gap)
    bound = point.separated_bound(operator, shift)
    unique, no = jnp.isfinite(bound), jnp.array(False)

    def search(unproved: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        least, _ = least_eigenvalue(operator, dual, products, ())
        refuted = least.value < -(shift + least.rounding)
        first = jnp.where(refuted, least.error + least.rounding - 1.01 * least.value, shift)
        bound = dual.bound(operator, first)
        optimal = jnp.isfinite(bound) & ~refuted
        return dual.widened_bound(operator, 2 * first, bound), optimal, refuted

    bound, optimal, refuted = when(~unique, search, (bound, unique, no))
    return Certificate(optimal, unique, refuted, dual.objective, bound, no, unique)


def estimate_certificate(
    operator: Operator,
    x: Planes,
    memory: Memory,
    products: Array | int,
    gap: Array | float | None = None,
) -> tuple[Certificate, Memory]:
    """The matrix-free estimate for a unit-modulus x, in at most `products` products.

    Given the `memory` that a solver left, it sees the same lazily sampled matrix.
    """
    operator, point, memory = _evaluate(operator, x, memory)
    dual, gap = point.dual, _gap_or_default(gap, operator)
    lift = point.lift(point.largest_weight)
    least, memory = least_eigenvalue(operator, dual, products - 1, memory, lift)
    refuted = least.value < -(dual.shift_for(gap) + least.rounding)
    # Near a maximum, the objective falls with the square of the imbalance.
    is_stationary = point.imbalance <= jnp.sqrt(gap * dual.size) * jnp.sqrt(point.largest_weight)
    likely = (least.value > point.separation) & is_stationary
    no, unbounded = jnp.array(False), jnp.full_like(dual.objective, jnp.inf)
    return Certificate(no, no, refuted, dual.objective, unbounded, ~no, likely), memory


def _evaluate(operator: Operator, x: Planes, memory: Memory) -> tuple[Operator, RankOne, Memory]:
    """The operator without its diagonal, and the dual point of a unit-modulus x."""
    operator, trace = operator.split_diagonal()
    product, memory = operator.apply(x, memory)
    return operator, RankOne.of(x, x.conj() * product, trace), memory


def _gap_or_default(gap: Array | float | None, operator: Operator) -> Array:
    if gap is None:  # the rounding errors of a product can all lean one way
        gap = float(jnp.finfo(operator.real_dtype).eps) * min(max(16, operator.n / 4), 1024)
    return jnp.asarray(gap).astype(operator.real_dtype)


def _is_off_the_circle(x: Array) -> Array:
    return ~jnp.all(jnp.abs(jnp.abs(x) - 1) <= _MODULUS_TOLERANCE)
