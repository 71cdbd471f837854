"""From what users pass to what solvers take, with the checks that can be made on the way."""

import math
import sys
from numbers import Real
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from syncrank_jax.errors import InputError
from syncrank_jax.sync.edges import upper_edges
from syncrank_jax.sync.hermitian import is_skew, is_skew_scipy
from syncrank_jax.sync.operators import Dense, MatrixFree, Operator, Sparse
from syncrank_jax.sync.planes import Planes

NOT_FINITE = "The matrix holds NaN or infinity, or its entries are too large to add up."
_NOT_HERMITIAN = (
    "The matrix is not Hermitian: C[j, i] must be the conjugate of C[i, j]. "
    "Fill in both triangles, or pass (C + C.conj().T) / 2."
)
_NOT_HERMITIAN_MATVEC = "matvec is not Hermitian: u* matvec(v) must be conj(v* matvec(u))."
_MOST_STEPS = 2 * 10**9  # they are counted in 32 bits
_SINGLE_PRECISION_RANGE = (1e-30, 1e30)  # leaves room for sums and for small vector entries


def known_true(condition: Array | bool) -> bool:
    """Whether `condition` holds, as far as can be told: under `jit` or `vmap` it cannot."""
    try:
        return bool(condition)
    except jax.errors.ConcretizationTypeError:
        return False


def known_not_finite(number: Array | float) -> bool:
    """Whether a scalar is NaN or infinite, as far as can be told."""
    try:
        return not math.isfinite(number)
    except jax.errors.ConcretizationTypeError:
        return False


def as_operator(matrix: Any) -> Operator:
    """Accept an operator, an array or a SciPy sparse matrix. The caller still probes for skew."""
    if isinstance(matrix, Dense):
        matrix = matrix.dense()
    if isinstance(matrix, Sparse):
        return _checked_edges(matrix)
    if isinstance(matrix, MatrixFree):
        check_precision(matrix.dtype)
    if isinstance(matrix, Operator):
        return matrix
    scipy_sparse = sys.modules.get("scipy.sparse")  # whoever has such a matrix has imported it
    if scipy_sparse is not None and scipy_sparse.issparse(matrix):
        return _from_scipy(matrix)
    array = _floating(matrix, "The matrix")
    _check_square(array.shape)
    return Dense(array)


def refuse_if_skew(operator: Operator) -> None:
    if known_true(is_skew(operator)):
        raise InputError(_NOT_HERMITIAN if isinstance(operator, Dense) else _NOT_HERMITIAN_MATVEC)


def as_vector(name: str, vector: Any, operator: Operator) -> Array:
    """Check that `vector` has one entry for each row of `operator`."""
    array = _floating(vector, name)
    if array.shape != (operator.n,):
        raise InputError(f"{name} must have shape ({operator.n},), not {array.shape}.")
    return array


def planes_like(vector: Array, operator: Operator) -> Planes:
    """`vector` in the precision of `operator`."""
    return jax.tree.map(lambda part: part.astype(operator.real_dtype), Planes.of(vector))


def check_stopping(tol: Array | float | None, max_iter: Array | int) -> None:
    for name, value in (("tol", tol), ("max_iter", max_iter)):
        if value is not None and known_true(value < 0):
            raise InputError(f"{name} must not be negative, but is {value}.")
    if isinstance(max_iter, Real) and max_iter > _MOST_STEPS:
        raise InputError(f"max_iter must be at most {_MOST_STEPS:,}, not {max_iter}.")


def check_between(name: str, value: Any, least: float, most: float) -> None:
    """Refuse a number outside the range, where its value is known."""
    if known_not_finite(value) or known_true((value < least) | (value > most)):
        raise InputError(f"{name} must be from {least:g} to {most:.4g}, not {value}.")


def check_gap(gap: Array | float, operator: Operator) -> None:
    least = 8 * float(np.finfo(operator.real_dtype).eps)
    if isinstance(gap, float) and least <= gap < 1:
        return  # the usual case, at a tenth of the cost
    is_number = isinstance(gap, Real) or getattr(gap, "shape", None) == ()
    if not is_number or known_not_finite(gap) or known_true((gap <= 0) | (gap >= 1)):
        raise InputError(f"gap must be one number between 0 and 1, not {gap}.")
    if known_true(gap < least):
        raise InputError(
            f"A gap of {gap:.1e} is below the rounding of {operator.real_dtype}, {least:.1e}. "
            "Double precision needs jax.config.update('jax_enable_x64', True) and a 64-bit matrix."
        )


def _floating(values: Any, name: str) -> Array:
    if not isinstance(values, jax.Array):
        values = np.asarray(values)
        if values.dtype.kind not in "biufc":
            raise InputError(f"{name} must hold numbers, not {values.dtype}.")
        values = jnp.asarray(_narrowed(values, name))
    is_wide_float = values.dtype.kind in "fc" and values.dtype.itemsize >= 4
    return values if is_wide_float else values.astype(float)


def _narrowed(values: np.ndarray, name: str) -> np.ndarray:
    """`values` in single precision, unless JAX has its 64-bit types enabled."""
    dtype = jax.dtypes.canonicalize_dtype(values.dtype)
    if dtype == values.dtype:
        return values
    parts = np.ascontiguousarray(values).view(values.real.dtype)
    largest = max(float(parts.max(initial=0)), -float(parts.min(initial=0)))
    low, high = _SINGLE_PRECISION_RANGE
    if 0 < largest < low or high < largest < np.inf:
        raise InputError(
            f"{name} has entries of size {largest:.1e}, too extreme for single precision. "
            "Rescale it, or call jax.config.update('jax_enable_x64', True)."
        )
    return values.astype(dtype if dtype.kind in "fc" else np.float32)


def _check_square(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or shape[0] != shape[1] or shape[0] == 0:
        hint = " Use jax.vmap for a stack of matrices." if len(shape) > 2 else ""
        raise InputError(f"The matrix must be square and not empty, but has shape {shape}.{hint}")


def _from_scipy(matrix: Any) -> Sparse:
    """It keeps NumPy arrays, which a compiled program takes faster than JAX converts them."""
    _check_square(matrix.shape)
    dtype = np.result_type(matrix.dtype, np.float32)
    if not getattr(matrix, "has_canonical_format", True):  # add repeats up before any rounding
        matrix = matrix.tocoo().astype(np.result_type(dtype, float)).tocsr()
        matrix.sum_duplicates()
    entries = matrix.tocoo().astype(dtype, copy=False)
    rows, columns, upper = upper_edges(entries.row, entries.col, entries.data)
    values = _narrowed(upper, "The matrix")
    if is_skew_scipy(entries, values.dtype):
        raise InputError(_NOT_HERMITIAN)
    return Sparse(rows, columns, cast(Array, values), matrix.shape[0])


def _checked_edges(edges: Sparse) -> Sparse:
    rows, columns = jnp.asarray(edges.rows), jnp.asarray(edges.columns)
    edges = Sparse(rows, columns, _floating(edges.values, "values"), edges.size)
    if len({rows.shape, columns.shape, edges.values.shape}) != 1 or rows.ndim != 1:
        raise InputError("rows, columns and values must be vectors of one length.")
    if not {rows.dtype.kind, columns.dtype.kind} <= set("iu"):
        raise InputError(
            f"rows and columns must be integers, not {rows.dtype} and {columns.dtype}."
        )
    if known_true(_has_stray_index(edges)):
        raise InputError(f"rows and columns must lie between 0 and {edges.n - 1}.")
    return edges


def check_precision(dtype: DTypeLike) -> None:
    if jnp.dtype(dtype) != jax.dtypes.canonicalize_dtype(dtype):
        raise InputError(f"{jnp.dtype(dtype)} needs jax.config.update('jax_enable_x64', True).")


@jax.jit
def _has_stray_index(operator: Sparse) -> Array:
    ends = jnp.concatenate([operator.rows, operator.columns])
    return jnp.any((ends < 0) | (ends >= operator.n))
