"""The derivative of the SDP's optimal value: `tr(dC X)`, where the optimal X is unique."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.sync.blocks import for_blocks, halves
from syncrank_jax.sync.curvature import RowCurvature
from syncrank_jax.sync.derivatives import force_on, only_if, phases_of
from syncrank_jax.sync.factor import FactorAscent
from syncrank_jax.sync.iteration import Progress, finest_tolerance, iterate
from syncrank_jax.sync.operators import Operator
from syncrank_jax.sync.planes import Planes
from syncrank_jax.sync.solution import SDPSolution

_SPARE_STEPS = 50


def solution_of(operator: Operator, solution: SDPSolution, gap: Array) -> SDPSolution:
    """The `solution` that was found for a constant copy of `operator`, made differentiable."""
    x, x_objective = phases_of(operator, solution.x, solution.x_objective, solution.converged)
    factor, objective, upper_bound = _relaxation_of(operator, solution, gap)
    return solution._replace(
        factor=factor, x=x, objective=objective, upper_bound=upper_bound, x_objective=x_objective
    )


@jax.custom_jvp
def _relaxation_of(
    operator: Operator, solution: SDPSolution, gap: Array
) -> tuple[Array, Array, Array]:
    return solution.factor, solution.objective, solution.upper_bound


@_relaxation_of.defjvp
def _relaxation_jvp(primals: Any, tangents: Any) -> Any:
    operator, solution, gap = primals
    point = _sharpened(*lax.stop_gradient((operator, solution, gap)))
    point = _optimal_factor(operator, point, solution.converged)
    curvature = RowCurvature.at(operator, point, solution.converged)
    is_unique = solution.tight | curvature.is_isolated(needed=~solution.tight)
    force = force_on(point, operator, tangents[0])
    slope = only_if(is_unique, point.dot(force))
    # The columns that are returned have arbitrary phases, so they have no derivative.
    unknown = only_if(jnp.array(False), force).complex()
    return _relaxation_of(*primals), (unknown, slope, slope)


def _sharpened(operator: Operator, solution: SDPSolution, gap: Array) -> Planes:
    """Climb on, since a factor whose value is right to `gap` may itself be far less accurate."""
    start = Planes.of(solution.factor)
    tol = jnp.maximum(gap**2, 2 * finest_tolerance(operator.n, operator.real_dtype))
    steps = 5 * solution.iterations + _SPARE_STEPS  # rounding may keep `tol` out of reach
    state = FactorAscent.start(start, Progress.start(start, tol, steps))
    return halves(iterate(for_blocks(operator.split_diagonal()[0]), state, ())[0].point.factor)


@jax.custom_jvp
def _optimal_factor(operator: Operator, point: Planes, converged: Array) -> Planes:
    """A factor of X that moves without turning. Only second derivatives need its motion."""
    return point


@_optimal_factor.defjvp
def _factor_jvp(primals: Any, tangents: Any) -> Any:
    operator, _, converged = primals
    point = _optimal_factor(*primals)
    curvature = RowCurvature.at(operator, point, converged)
    return point, curvature.response(force_on(point, operator, tangents[0]))
