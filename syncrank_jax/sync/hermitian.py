"""Probes of whether a matrix is Hermitian, which cost far less than its transpose."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from syncrank_jax.sync.operators import Dense, MatrixFree, Operator, matmul
from syncrank_jax.sync.planes import Planes, scrambled


def is_skew(operator: Operator) -> Array | bool:
    """Whether a probe finds the operator not Hermitian. The other kinds cannot be."""
    if isinstance(operator, Dense):
        return _is_skew(operator.matrix)
    return isinstance(operator, MatrixFree) and _acts_skew(operator)


def is_skew_scipy(entries: Any, upper: np.ndarray) -> bool:
    """The same for a SciPy matrix in COO form, of which only the `upper` values will be used."""
    largest = np.abs(upper).max(initial=0)
    if not np.isfinite(largest):
        return False  # that is for the solver to report
    probe = 1 + np.random.default_rng(0).random(entries.shape[0])
    with np.errstate(invalid="ignore"):
        difference = np.abs(entries @ probe - (probe @ entries).conj()).max()
    return not difference <= 4 * _skew_allowance(upper.dtype) * largest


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
    return difference.largest() > _skew_allowance(matrix.dtype) * adjoint.largest()


@jax.jit
def _acts_skew(operator: MatrixFree) -> Array:
    """v* C v is real for every v exactly when C is Hermitian."""
    probe = scrambled(operator.n, operator.real_dtype)
    image, _ = operator.apply(probe, ())
    terms = probe.conj() * image
    rounding = _skew_allowance(operator.real_dtype) * terms.largest() * operator.n**0.5
    return jnp.abs(jnp.sum(terms.im)) > rounding
