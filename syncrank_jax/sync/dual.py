"""Upper bounds on the SDP `max tr(CX), diag X = 1, X PSD`, proved by Cholesky factorisation.

For any real y, if the slack matrix `S = diag(y) - C` has no eigenvalue below `-shift`, then the
optimum is at most `sum(y) + n shift`. Nothing need have converged for that to hold.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.sync.eigenvector import RayleighAscent
from syncrank_jax.sync.iteration import iterate
from syncrank_jax.sync.operators import (
    LARGEST_FORMED_N,
    Dense,
    Derived,
    Memory,
    Operator,
    Sparse,
    careful_sum,
)
from syncrank_jax.sync.planes import Planes, scrambled
from syncrank_jax.sync.tracing import when, while_loop

# Allowances for rounding, in units of the dtype's epsilon. They are measured, not worst-case.
_FACTORISATION_ROUNDING = 2  # of each diagonal entry
_SUM_ROUNDING = 2  # of the objective
_SEPARATION = 16  # of the largest weight

_LARGEST_TILT = 1 / 32  # of the objective, so that the rounding of its sum is negligible
_SEARCH_TOL = 1e-4
_MOST_WIDENINGS = 40


def has_memory(operator: Operator) -> bool:
    """Whether the operator is sampled as it is queried, so that it can never be formed."""
    if isinstance(operator, Dense | Sparse):  # tracing takes longer than a small solve
        return False
    return bool(jax.tree.leaves(jax.eval_shape(operator.blank_memory)))


def can_factor(operator: Operator) -> bool:
    if isinstance(operator, Dense):
        return True
    return operator.n <= LARGEST_FORMED_N and not has_memory(operator)


class Dual(NamedTuple):
    """The y of a feasible point Y: `y[i] = Re <Y[i], (CY)[i]>`, which sum to its objective."""

    weights: Array
    trace: Array  # of the diagonal that was split off C

    @property
    def eps(self) -> float:
        return float(jnp.finfo(self.weights.dtype).eps)

    @property
    def objective(self) -> Array:
        return careful_sum(self.weights) + self.trace

    @property
    def size(self) -> Array:
        """What gaps are relative to. The objective alone would not do, as it may be zero."""
        return jnp.maximum(jnp.abs(self.objective), jnp.abs(self.objective - self.trace))

    @property
    def rounding(self) -> Array:
        """What every bound adds for the rounding of its own arithmetic."""
        in_rows = _FACTORISATION_ROUNDING * jnp.sum(jnp.abs(self.weights))
        return self.eps * (in_rows + _SUM_ROUNDING * self.size)

    def shift_for(self, gap: Array) -> Array:
        """The shift whose bound is within `gap`, even as the caller will round it."""
        return ((gap - self.eps) * self.size - self.rounding) / len(self.weights)

    def bound(self, operator: Operator, shift: Array) -> Array:
        """The upper bound that `shift` gives if the factorisation proves it, and else infinity."""
        return self.bound_if(_is_positive_definite(operator.dense(), self.weights + shift), shift)

    def tilted_bound(self, operator: Operator, shift: Array, tilt: Array) -> Array:
        """`bound`, with the same total shift shared unevenly: each row gets at least its `tilt`."""
        tilt = jnp.where(jnp.sum(jnp.abs(tilt)) <= _LARGEST_TILT * self.size, tilt, 0)
        rest = shift - careful_sum(tilt) / len(tilt)

        def prove(_: Array) -> Array:
            return _is_positive_definite(operator.dense(), self.weights + (tilt + rest))

        return self.bound_if(when(rest >= 0, prove, jnp.array(False)), shift)

    def bound_if(self, proved: Array, shift: Array) -> Array:
        """Bad input, which makes the objective NaN, proves nothing and gives NaN."""
        excess = jnp.where(proved, len(self.weights) * shift + self.rounding, jnp.inf)
        return self.objective + excess

    def widened_bound(self, operator: Operator, shift: Array, bound: Array) -> Array:
        """`bound` if it is finite, or else the first that holds as `shift` is doubled."""

        def unproved(carry: tuple[Array, Array]) -> Array:
            tries, bound = carry
            return jnp.isinf(bound) & jnp.isfinite(shift) & (tries < _MOST_WIDENINGS)

        def widen(carry: tuple[Array, Array]) -> tuple[Array, Array]:
            return carry[0] + 1, self.bound(operator, shift * jnp.exp2(carry[0]))

        return while_loop(unproved, widen, (jnp.zeros_like(shift), bound))[1]


class RankOne(NamedTuple):
    """A unit-modulus x with its dual point."""

    x: Planes
    dual: Dual
    imbalance: Array  # |Sx|, which is zero where x is stationary

    @staticmethod
    def of(x: Planes, pull: Planes, trace: Array) -> "RankOne":
        """From `pull = conj(x) Cx`."""
        unit = jnp.maximum(pull.largest(), jnp.finfo(pull.re.dtype).tiny)
        return RankOne(x, Dual(pull.re, trace), unit * jnp.sqrt(jnp.sum((pull.im / unit) ** 2)))

    @property
    def largest_weight(self) -> Array:
        return jnp.max(jnp.abs(self.dual.weights))

    @property
    def separation(self) -> Array:
        """How far above zero the second eigenvalue of S must be for its sign to be trusted."""
        return _SEPARATION * self.dual.eps * self.largest_weight + self.imbalance

    def lift(self, height: Array) -> Planes:
        """The v for which adding `v v*` to S raises its eigenvalue along x by `height`."""
        return self.x * jnp.sqrt(height / len(self.x.re))

    def separated_bound(self, operator: Operator, shift: Array) -> Array:
        """`Dual.bound`, if S is also proved to exceed `separation` away from x. Else infinity.

        One factorisation does both, of S lowered by `separation` off x and raised by `shift` on it.
        """
        # A large trace allows a shift whose own rounding would swamp the separation.
        lift = self.lift(self.separation + jnp.minimum(shift, self.largest_weight))
        diagonal = self.dual.weights - self.separation
        proved = _is_positive_definite(operator.dense(), diagonal, lift)
        proved &= (self.largest_weight > 0) | (operator.n == 1)
        return self.dual.bound_if(proved, shift)


def _is_positive_definite(matrix: Array, diagonal: Array, lift: Planes | None = None) -> Array:
    """Whether `diag(diagonal) - matrix + lift lift*` has a Cholesky factor, or is zero."""
    largest = jnp.max(jnp.abs(diagonal))
    inverse = 1 / jnp.maximum(largest, jnp.finfo(diagonal.dtype).tiny)
    diagonal = jnp.where(largest == 0, 1, diagonal * inverse)
    on_diagonal = jnp.where(jnp.eye(len(diagonal), dtype=bool), diagonal[:, None], 0)
    slack = Planes.of(matrix) * -inverse
    if lift is not None:
        slack += (lift * jnp.sqrt(inverse)).outer()
    formed = slack.re + on_diagonal
    if lift is not None or jnp.iscomplexobj(matrix):
        formed = lax.complex(formed, slack.im)
    # The transpose has the same eigenvalues, and is the layout that LAPACK takes with no copy.
    factor = lax.linalg.cholesky(formed.T, symmetrize_input=False)
    return jnp.all(jnp.isfinite(jnp.diagonal(factor).real))  # failure is marked by NaN


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _NegatedSlack(Derived):
    weights: Array
    lift: Planes | None

    def apply(self, x: Planes, memory: Memory) -> tuple[Planes, Memory]:
        product, memory = self.base.apply(x, memory)
        if self.lift is not None:
            product -= self.lift * (self.lift.conj() * x).sum()
        return product - x * self.weights, memory


class LeastEigenvalue(NamedTuple):
    """A Rayleigh quotient of S. It can prove S indefinite, but never positive."""

    value: Array  # at least the true one, to within `rounding`
    error: Array  # some eigenvalue is this near
    rounding: Array


def least_eigenvalue(
    operator: Operator,
    dual: Dual,
    products: Array | int,
    memory: Memory,
    lift: Planes | None = None,
) -> tuple[LeastEigenvalue, Memory]:
    """Search for the least eigenvalue of `S + lift lift*`, in at most so many products."""
    start = scrambled(operator.n, operator.real_dtype)
    state = RayleighAscent.start(start, _SEARCH_TOL, products - 1)
    state, memory = iterate(_NegatedSlack(operator, dual.weights, lift), state, memory)
    norm = jnp.sqrt(state.size_squared) * state.progress.scale
    rounding = _SEPARATION * dual.eps * (norm + jnp.max(jnp.abs(dual.weights)))
    value = -state.value * state.progress.scale
    return LeastEigenvalue(value, state.progress.residual * norm, rounding), memory
