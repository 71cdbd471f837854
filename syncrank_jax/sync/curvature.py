"""How sharply the objective falls away from a solver's answer, and so how far the answer moves.

Each curvature is a real-linear symmetric operator, scaled to have eigenvalues near 1. Directions
that change nothing, such as a common turn of all phases, are lifted to be near 1 as well. So it is
positive definite exactly where the answer is an isolated maximum.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.errors import InputError
from syncrank_jax.sync.blocks import for_blocks
from syncrank_jax.sync.conjugate_gradients import exceeds, solve_positive
from syncrank_jax.sync.iteration import finest_tolerance
from syncrank_jax.sync.operators import Dense, Derived, Memory, Operator, matmul
from syncrank_jax.sync.planes import Planes, scrambled

# A curvature counts from this many times the residual, and a residual from this many epsilons.
_MARGIN = 16
_LEAST_STIFFNESS = 1e-5  # of the largest

Product: TypeAlias = Callable[[Planes], Planes]


def _laid_out_for(operator: Operator, point: Planes) -> Operator:
    return operator if point.re.ndim == 1 else for_blocks(operator)


def product(operator: Operator, point: Planes) -> Planes:
    """`C point` for a vector or a block of them, in the form to differentiate."""
    if operator.blank_memory() != ():
        raise InputError("A lazily sampled operator has no derivative. Store the matrix.")
    laid_out = _laid_out_for(operator, point)

    def times(v: Planes) -> Planes:
        return laid_out.apply(v, ())[0]

    if not isinstance(operator, Dense):
        return times(point)
    # As `(C + C*) / 2`, so that the gradient in C is Hermitian as well.
    half = point * 0.5
    return times(half) + jax.linear_transpose(times, half)(half)[0]


@dataclass(frozen=True)
class Curvature(Derived):
    """The curvature at `point`. Subclasses say how it follows from a product with C."""

    point: Planes
    unit: Array  # one over the square root of the scale of C, for all rows or for each
    residual: Array  # how far `point` is from stationary; NaN if its solver did not converge

    @abstractmethod
    def along_surface(self, v: Planes) -> Planes:
        """The part of `v` along which `point` may move."""

    @abstractmethod
    def bend(self, v: Planes, base_product: Product) -> Planes:
        """The curvature times `v`."""

    def apply(self, x: Planes, memory: Memory) -> tuple[Planes, Memory]:
        return self.bend(x, lambda v: self.base.apply(v, ())[0]), memory

    def _for_loops(self) -> Self:
        constant = lax.stop_gradient(self)
        return replace(constant, base=_laid_out_for(constant.base, self.point))

    def is_isolated(self, needed: Array | bool = True) -> Array:
        """Whether `point` is a maximum whose flattest direction is curved beyond doubt."""
        curvature, shape = self._for_loops(), self.point.re.shape
        floor = _MARGIN * jnp.maximum(curvature.residual, _MARGIN * jnp.finfo(self.real_dtype).eps)
        # Not the eigensolver's start, which has no part along the flat direction that it leaves.
        probe = scrambled(self.point.re.size + 1, self.real_dtype)
        probe = jax.tree.map(lambda part: part[1:].reshape(shape), probe)
        return exceeds(curvature, jnp.where(needed, floor, jnp.nan), probe)

    def response(self, force: Planes) -> Planes:
        """How `point` moves when its product changes by `force`."""
        curvature = self._for_loops()
        tol = jnp.maximum(curvature.residual, finest_tolerance(self.n, self.real_dtype))
        move = lax.custom_linear_solve(
            lambda v: self.bend(v, lambda w: product(self.base, w)),
            self.along_surface(force) * self.unit,
            lambda _, b: solve_positive(curvature, b, tol),
            symmetric=True,
        )
        return move * self.unit


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SphereCurvature(Curvature):
    """Of `v* C v` over unit vectors: `value - C`."""

    value: Array

    def along_surface(self, v: Planes) -> Planes:
        return v - self._along_point(v)

    def bend(self, v: Planes, base_product: Product) -> Planes:
        return (v * self.value - base_product(v)) * self.unit**2 + self._along_point(v)

    def _along_point(self, v: Planes) -> Planes:
        return self.point * (self.point.conj() * v).sum()


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RowCurvature(Curvature):
    """Of `tr(Y* C Y)` over Y with unit rows, or over phases: `diag(weights) - C`."""

    weights: Array
    axes: Planes  # `point` in scaled coordinates, of unit length

    @staticmethod
    def at(operator: Operator, point: Planes, converged: Array) -> "RowCurvature":
        operator, _ = operator.split_diagonal()
        image = product(operator, point)
        weights = _row_dots(point, image)

        image, sizes = lax.stop_gradient((image, jnp.abs(weights)))
        largest = jnp.where(image.largest() == 0, 1, image.largest())
        error = (image - lax.stop_gradient(point * weights)) * (1 / largest)
        stiffness = jnp.maximum(sizes / largest, _LEAST_STIFFNESS)
        residual = jnp.sqrt(error.dot(error) / jnp.sum(stiffness**2))
        unit = lax.rsqrt(stiffness) * lax.rsqrt(largest)
        axes = point * jnp.sqrt(stiffness / jnp.sum(stiffness))
        return RowCurvature(
            operator, point, unit, jnp.where(converged, residual, jnp.nan), weights, axes
        )

    def along_surface(self, v: Planes) -> Planes:
        return v - self.point * _row_dots(self.point, v)

    def bend(self, v: Planes, base_product: Product) -> Planes:
        along = self.along_surface(v)
        move = along * self.unit
        bent = self.along_surface(move * self.weights - base_product(move)) * self.unit
        return bent + (v - along) + self._common_turn(v)

    def _common_turn(self, v: Planes) -> Planes:
        """The part of `v` that turns all rows alike."""
        if v.re.ndim == 1:
            turn = (self.axes.conj() * v).sum().im
            return Planes(-self.axes.im, self.axes.re) * turn
        axes = self.axes.complex()
        overlap = matmul(axes.conj().T, v.complex())
        return Planes.of(matmul(axes, (overlap - overlap.conj().T) / 2))


def _row_dots(a: Planes, b: Planes) -> Array:
    terms = a.re * b.re + a.im * b.im
    return terms if terms.ndim == 1 else jnp.sum(terms, axis=1, keepdims=True)
