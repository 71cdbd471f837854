"""The SDP at one rank, as pure functions: a shortcut at rank one, then a low-rank factor."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.sync.blocks import halves
from syncrank_jax.sync.climb import climb_to_gap
from syncrank_jax.sync.dual import can_factor
from syncrank_jax.sync.eigenvector import solve_eigenvector
from syncrank_jax.sync.factor import starting_factor
from syncrank_jax.sync.hermitian import is_skew
from syncrank_jax.sync.iteration import choose
from syncrank_jax.sync.operators import Dense, Operator, Sparse, matmul
from syncrank_jax.sync.planes import Planes
from syncrank_jax.sync.rounding import Candidate, polish
from syncrank_jax.sync.sdp_derivative import solution_of
from syncrank_jax.sync.solution import SDPSolution
from syncrank_jax.sync.tilt import principal_axes
from syncrank_jax.sync.tracing import when, with_closure_exposed

_MOST_DEFAULT_RANK = 32
_RANK_THRESHOLD = 1e-4  # of the largest eigenvalue of X
_SHORTCUT_STEPS = 200


def default_rank(operator: Operator) -> int:
    """Just above the rank that pure noise needs, in whole vector registers."""
    # For a real matrix, each complex column serves as two real ones.
    needed = (0.22 if _is_real(operator) else 0.3) * operator.n**0.5 + 1
    columns = max(4 * math.ceil(needed / 4), 4 if isinstance(operator, Sparse) else 8)
    return min(columns, _MOST_DEFAULT_RANK, operator.n)


def _is_real(operator: Operator) -> bool:
    if isinstance(operator, Sparse):
        return operator.values.dtype.kind == "f"
    return isinstance(operator, Dense) and operator.matrix.dtype.kind == "f"


@partial(jax.jit, static_argnames=("rank", "optimizer"))
def solve_relaxation(
    operator: Operator,
    gap: Array | float,
    max_iter: Array | int,
    rank: int,
    optimizer: Any = None,
    guess: Planes | None = None,
) -> SDPSolution:
    """`solve_sdp` at one rank, for checked arguments. A `guess` at x is the first to be tried."""

    def solve(operator: Operator, guess: Planes | None, gap: Array, max_iter: Array) -> SDPSolution:
        def low_rank(_: SDPSolution | None) -> SDPSolution:
            checked_gap = jnp.where(is_skew(operator), jnp.nan, gap)
            return solve_low_rank(operator, None, checked_gap, max_iter, rank, optimizer)

        if optimizer is not None:
            return low_rank(None)
        solution = solve_rank_one(operator, guess, gap, max_iter, rank)
        return when(~solution.tight, low_rank, solution)

    if jax.default_backend() == "cpu":  # there, lanes gain nothing by waiting for each other
        solve = jax.custom_batching.sequential_vmap(solve)
    operator = with_closure_exposed(operator)
    fixed, gap, max_iter = lax.stop_gradient((operator, jnp.asarray(gap), jnp.asarray(max_iter)))
    return solution_of(operator, solve(fixed, lax.stop_gradient(guess), gap, max_iter), gap)


def _prepared(operator: Operator, gap: Array | float) -> tuple[Operator, Array, Array]:
    """The operator without its diagonal, the trace and the gap. A NaN gap spoils every result."""
    operator, trace = operator.split_diagonal()
    gap = jnp.asarray(gap).astype(operator.real_dtype)
    return operator, jnp.where(jnp.isnan(gap), jnp.nan, trace), gap


def _as_solution(found: Candidate, operator: Operator, converged: Array) -> SDPSolution:
    estimate = jnp.array(not can_factor(operator))
    return found.solution(jnp.isfinite(found.bound), converged, estimate, jnp.int32(1))


def solve_rank_one(
    operator: Operator, guess: Planes | None, gap: Array | float, max_iter: Array | int, rank: int
) -> SDPSolution:
    """The cheap half of `solve_relaxation`. Its result counts only if `tight`."""
    found = try_rank_one(operator, guess, gap, max_iter, rank)
    return _as_solution(found, operator, converged=jnp.isfinite(found.bound))


def try_rank_one(
    operator: Operator, guess: Planes | None, gap: Array | float, max_iter: Array | int, rank: int
) -> Candidate:
    """Try rank one, as suits a problem that is plainly tight. Bad input gives a NaN bound."""
    operator, trace, gap = _prepared(operator, jnp.where(is_skew(operator), jnp.nan, gap))
    n, steps = operator.n, jnp.minimum(max_iter, _SHORTCUT_STEPS)
    if guess is not None:
        return polish(operator, trace, guess, -jnp.inf, gap, steps, 0, rank)[0]
    vector = Planes.of(solve_eigenvector(operator, None, 0.05, 12).vector)
    # In the spiked model, tightness is lost before the moduli vary this much.
    evenness = jnp.sum(jnp.sqrt(vector.re**2 + vector.im**2)) ** 2 / n
    is_promising = evenness > 1 - 0.6 / math.log(max(n, 2))
    steps = jnp.where(is_promising, steps, 0)
    to_beat = jnp.where(is_promising, -jnp.inf, jnp.inf).astype(gap.dtype)
    return polish(operator, trace, vector, to_beat, gap, steps, 0, rank)[0]


def solve_low_rank(
    operator: Operator,
    narrower: Array | None,
    gap: Array | float,
    max_iter: Array | int,
    rank: int,
    optimizer: Any,
) -> SDPSolution:
    """Climb at this rank, from a `narrower` factor if there is one, then round and polish."""
    operator, trace, gap = _prepared(operator, gap)
    start = starting_factor(operator.n, rank, operator.real_dtype, narrower)
    climb = climb_to_gap(operator, trace, start, gap, max_iter, optimizer)
    dual, bound = climb.dual(trace), climb.bound
    if can_factor(operator):
        bound = dual.widened_bound(operator, 2 * dual.shift_for(gap), bound)

    point = climb.state.point
    spectrum, axes, slack = principal_axes(point)
    factor = matmul(halves(point.factor).complex(), axes[:, ::-1])
    # At the optimum SX = 0. So a column along which S is the larger of the two is still fading.
    share = spectrum / spectrum[-1]
    is_fading = jnp.diagonal(slack).real > share * spectrum * jnp.mean(jnp.abs(point.weights))
    to_beat = jnp.sum(dual.weights)
    # A slow climb means a small second eigenvalue, where the angles of x need every last bit.
    patience, leading = 16 * climb.state.progress.iterations, Planes.of(factor[:, 0])
    found, converged = polish(operator, trace, leading, to_beat, gap, max_iter, patience, rank)
    rounded = _as_solution(found, operator, converged)
    relaxed = rounded._replace(
        factor=factor,
        objective=dual.objective,
        upper_bound=bound,
        rank=jnp.sum((share > _RANK_THRESHOLD) & ~is_fading, dtype=jnp.int32),
        certified=jnp.isfinite(climb.bound),
        converged=climb.gap_is_met & rounded.converged,
    )
    solution = choose(rounded.tight, rounded, relaxed)
    return solution._replace(iterations=climb.state.progress.iterations)
