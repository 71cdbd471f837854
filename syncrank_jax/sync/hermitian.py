"""Probes of whether a matrix is Hermitian, which cost far less than its transpose."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from syncrank_jax.sync.operators import Dense, MatrixFree, Operator, matmul
from syncrank_jax.sync.planes import Planes, scrambled
from syncrank_jax.sync.tracing import when

_DOMINANT_DIAGONAL = 30


def is_skew(operator: Operator) -> Array | bool:
    """Whether a probe finds the operator not Hermitian. The other kinds cannot be."""
    if isinstance(operator, Dense):
        return _is_skew(operator.matrix)
    return isinstance(operator, MatrixFree) and _acts_skew(operator)


def is_skew_scipy(entries: Any, dtype: DTypeLike) -> bool:
    """The same for a SciPy matrix in COO form, to be solved in the precision of `dtype`."""
    sizes, allowance = np.abs(entries.data), 4 * _skew_allowance(dtype)
    if not np.isfinite(largest := sizes.max(initial=0)):
        # The solver reports those that it sees, and it sees only the upper triangle.
        return bool(np.isfinite(sizes[entries.row <= entries.col]).all())
    is_loop = entries.row == entries.col
    if np.abs(entries.data[is_loop].imag).max(initial=0) > allowance * largest:
        return True
    rest = entries.copy()
    rest.data[is_loop] = 0
    probe = 1 + np.random.default_rng(0).random(entries.shape[0])
    difference = np.abs(rest @ probe - (probe @ rest).conj()).max()
    return not difference <= allowance * sizes[~is_loop].max(initial=0)


def _skew_allowance(dtype: DTypeLike) -> float:
    return 0.1 * float(jnp.finfo(dtype).eps) ** 0.5


@jax.jit
def _is_skew(matrix: Array) -> Array:
    """Compare C v with C* v for one scrambled v."""
    operator = Dense(matrix)
    probe = scrambled(operator.n, operator.real_dtype)
    if not jnp.iscomplexobj(matrix):
        probe = Planes(probe.re, jnp.zeros_like(probe.im))
    direct = matmul(matrix, probe.complex() if jnp.iscomplexobj(matrix) else probe.re)
    adjoint, _ = operator.apply(probe, ())
    difference = Planes.of(direct) - adjoint
    allowance = _skew_allowance(matrix.dtype)

    def compare_entries(found: Array) -> Array:
        rest = Planes.of(operator.split_diagonal()[0].dense())
        skew_part = rest - Planes(rest.re.T, -rest.im.T)
        return found | (skew_part.largest() > allowance * rest.largest())

    # Solvers remove the diagonal, so a large one must not hide the rest from the probe.
    off_diagonal = adjoint - probe * jnp.real(jnp.diagonal(matrix))
    is_hidden = adjoint.largest() > _DOMINANT_DIAGONAL * off_diagonal.largest()
    return when(is_hidden, compare_entries, difference.largest() > allowance * adjoint.largest())


@jax.jit
def _acts_skew(operator: MatrixFree) -> Array:
    """v* C v is real for every v exactly when C is Hermitian."""
    probe = scrambled(operator.n, operator.real_dtype)
    image, _ = operator.apply(probe, ())
    terms = probe.conj() * image
    rounding = _skew_allowance(operator.real_dtype) * terms.largest() * operator.n**0.5
    return jnp.abs(jnp.sum(terms.im)) > rounding
