"""A better dual point for a factor that has not quite converged.

Such a factor's slack matrix S is negative mostly along the factor's short columns. A shift of the
whole diagonal pays for that as if they were long; a tilt of it pays only for their length, so the
gap is proved in about half the steps. The tilt is a guess: the factorisation is still the proof.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from syncrank_jax.sync.blocks import halves
from syncrank_jax.sync.conjugate_gradients import solve_positive
from syncrank_jax.sync.factor import FactorPoint
from syncrank_jax.sync.operators import Memory, Operator, matmul
from syncrank_jax.sync.planes import Planes

_LEAST_SHARE = 1e-3  # of X's largest eigenvalue; shorter columns are mostly error
_RIDGE = 0.03  # there may be more equations than rows, and a real problem repeats them
_TOL = 0.1


def principal_axes(point: FactorPoint) -> tuple[Array, Array, Array]:
    """X's eigenvalues, rising; the turn of Y to its eigenvectors; and `Y* S Y` after that turn."""
    factor, gradient = halves(point.factor).complex(), halves(point.gradient).complex()
    spectrum, axes = jnp.linalg.eigh(_overlaps(factor, factor))
    return spectrum, axes, -_overlaps(axes, matmul(_overlaps(factor, gradient), axes))


def tilt_for(point: FactorPoint) -> Array:
    """A small addition to the weights that cancels the negative part of S on the factor's span."""
    spectrum, axes, slack = principal_axes(point)
    scales = jnp.where(spectrum > _LEAST_SHARE * spectrum[-1], spectrum**-0.5, 0)
    scales = scales.astype(axes.dtype)[None, :]
    values, turn = jnp.linalg.eigh(scales.T * slack * scales)
    fit = _Fit(matmul(halves(point.factor).complex(), matmul(axes * scales, turn)))
    missing = Planes.of(jnp.diag(jnp.maximum(-values, 0)))
    return fit.diagonal(solve_positive(fit, missing, jnp.asarray(_TOL, values.dtype)))


def _overlaps(a: Array, b: Array) -> Array:
    return matmul(a.conj().T, b)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Fit(Operator):
    """The normal equations for the least diagonal D with a given `basis* D basis`."""

    basis: Array

    @property
    def n(self) -> int:
        return self.basis.shape[1]

    @property
    def real_dtype(self) -> jnp.dtype:
        return jnp.finfo(self.basis.dtype).dtype

    def diagonal(self, form: Planes) -> Array:
        terms = matmul(self.basis, form.complex()) * self.basis.conj()
        return len(self.basis) * jnp.sum(terms.real, axis=1)

    def apply(self, x: Planes, memory: Memory) -> tuple[Planes, Memory]:
        weighted = Planes.of(self.basis) * self.diagonal(x)[:, None]
        return Planes.of(_overlaps(self.basis, weighted.complex())) + x * _RIDGE, memory
