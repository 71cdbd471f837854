"""The SDP `max tr(CX), diag X = 1, X PSD`, solved as `X = Y Y*` with a proof of the gap."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from syncrank_jax.errors import InputError, whole_number
from syncrank_jax.sync.dual import Dual, can_factor, has_memory, least_eigenvalue, when
from syncrank_jax.sync.eigenvector import solve_eigenvector
from syncrank_jax.sync.factor import FactorAscent, OptaxAscent, starting_factor
from syncrank_jax.sync.inputs import (
    NOT_FINITE,
    as_operator,
    as_unprobed_operator,
    check_gap,
    check_stopping,
    is_skew,
    sparse_if_faster,
)
from syncrank_jax.sync.iteration import DEFAULT_MAX_ITER, PLAIN_SUMS, Progress, choose, iterate
from syncrank_jax.sync.operators import Operator, Sparse, halves, matmul
from syncrank_jax.sync.planes import Planes
from syncrank_jax.sync.rounding import Candidate, aimed_at, polish
from syncrank_jax.sync.sdp_derivative import solution_of
from syncrank_jax.sync.tilt import principal_axes, tilt_for
from syncrank_jax.sync.tracing import while_loop, with_closure_exposed

_MOST_DEFAULT_RANK = 32
_MOST_ENTRIES = 2**27  # of a factor; the solver holds about ten arrays of its size
_MOST_ROUNDS = 8
_ROUGH_RESIDUAL, _FINE_RESIDUAL = 4, 0.5  # times the gap; a tilt proves most problems at the first
_QUICK_STEPS = 80
_RANK_THRESHOLD = 1e-4  # of the largest eigenvalue of X
_SHORTCUT_STEPS = 200
_ESTIMATE_PRODUCTS = 300
_LARGEST_N_FOR_PLAIN_SUMS = 8192
_LARGEST_N_FOR_ONE_THREAD = 300  # below it, waking a thread takes longer than its share of a pass


class SDPSolution(NamedTuple):
    """The result of `solve_sdp`."""

    factor: Array
    """(n, p) complex, with unit rows: `X = factor factor*`. Orthogonal columns, longest first."""
    x: Array
    """(n,) of unit modulus: the first column, rounded and then polished as by `gpm`."""
    objective: Array
    """`tr(CX)`, diagonal included."""
    upper_bound: Array
    """Proved: the optimum is no higher, whether or not `certified`. Infinite for an estimate."""
    rank: Array
    """The number of eigenvalues of X above 1e-4 of the largest, less those still fading."""
    certified: Array
    """Proved: `upper_bound - objective <= gap * max(|objective|, |objective - tr C|)`."""
    tight: Array
    """Proved: the optimum is unique and of rank one, so it is `x x*` and no vector beats x."""
    converged: Array
    """Whether x is stationary and the gap is met: by proof or, if `estimate`, by a search."""
    estimate: Array
    """The operator is too large to factor, so nothing could be proved."""
    x_objective: Array
    """`x* C x`, diagonal included."""
    iterations: Array
    """Steps taken by the factor, one product each; by x alone if rank one was proved at once."""


def solve_sdp(
    matrix: Any,
    gap: Array | float = 1e-4,
    *,
    rank: int | None = None,
    max_rank: int | None = None,
    max_iter: Array | int = DEFAULT_MAX_ITER,
    optimizer: Any = None,
) -> SDPSolution:
    """Maximise `tr(CX)` over positive semidefinite X with a unit diagonal, and prove the result.

    `objective`, `upper_bound`, `x` and `x_objective` are differentiable in the matrix. The first
    two have the derivative of the optimal value, which is NaN unless the optimal X is unique.

    Args:
        matrix: an (n, n) Hermitian array, a SciPy sparse matrix or an `Operator`.
        gap: the relative gap to prove: down to 1e-6 in single precision.
        rank: the factor's columns at first; by default a little over `0.3 sqrt(n)`, at most 32.
        max_rank: outside `jit` and `vmap`, the columns are doubled until the gap is proved or there
            are this many. By default just over `sqrt(n)`, which is always enough.
        max_iter: the most steps at each rank, and again for polishing x.
        optimizer: an optax optimizer, in place of the built-in step. Each new one is compiled.

    >>> import jax.numpy as jnp, syncrank_jax as sr
    >>> solution = sr.solve_sdp(jnp.eye(4) - jnp.ones((4, 4)))
    >>> print(f"{solution.objective:.2f}", solution.certified, solution.tight)
    4.00 True False
    """
    operator = as_unprobed_operator(matrix)
    check_gap(gap, operator)
    check_stopping(None, max_iter)
    rank, max_rank = _rank_range(operator, rank, max_rank)
    if optimizer is not None and not (hasattr(optimizer, "init") and hasattr(optimizer, "update")):
        raise InputError("optimizer must be an optax optimizer, such as optax.adam(0.05).")
    if has_memory(operator):
        raise InputError("The SDP needs a matrix that is fixed, not sampled lazily.")
    if _is_traced(with_closure_exposed(operator), gap, max_iter):
        return solve_relaxation(as_operator(operator), gap, max_iter, rank, optimizer)

    # Stage by stage, so that a tight problem never compiles the rest.
    found = _outermost(_shortcut, operator.n, "rank")(operator, None, gap, max_iter, rank)
    bound = float(np.asarray(found.bound))  # several times as fast as `float` alone
    if math.isnan(bound):
        as_operator(operator)  # raises if it is not Hermitian
        raise InputError(NOT_FINITE)
    if optimizer is None and bound < math.inf:
        yes, no, one = _constants()
        return _from_rank_one(found, tight=yes, converged=yes, estimate=no, rank=one)
    operator = sparse_if_faster(operator)
    low_rank = _outermost(_solve_low_rank, operator.n, "rank", "optimizer")
    solution = low_rank(operator, None, gap, max_iter, rank, optimizer)
    steps = solution.iterations
    while rank < max_rank and _needs_more_columns(solution, steps, max_iter):
        rank, earlier = min(2 * rank, max_rank), solution.iterations
        solution = low_rank(operator, solution.factor, gap, max_iter, rank, optimizer)
        steps = solution.iterations
        solution = solution._replace(iterations=earlier + steps)
    return solution


def default_rank(operator: Operator) -> int:
    """Just above the rank that pure noise needs, in whole vector registers."""
    # A list of edges multiplies the real and imaginary parts side by side.
    n, register = operator.n, 4 if isinstance(operator, Sparse) else 8
    return min(register * math.ceil((0.3 * n**0.5 + 1) / register), _MOST_DEFAULT_RANK, n)


def _rank_range(operator: Operator, rank: int | None, max_rank: int | None) -> tuple[int, int]:
    n = operator.n
    most = max(_MOST_ENTRIES // n, 1)
    if max_rank is not None:
        most = whole_number("max_rank", max_rank, 1, most)
    rank = (
        min(default_rank(operator), most) if rank is None else whole_number("rank", rank, 1, most)
    )
    enough = math.isqrt(n) + 1 if max_rank is None else n
    return min(rank, n), min(most, enough)


def _is_traced(*arguments: Any) -> bool:
    # A new array is a tracer under `jit`, even where every argument is a constant.
    leaves = (*jax.tree.leaves(arguments), _nothing())
    return any(isinstance(leaf, jax.core.Tracer) for leaf in leaves)


@jax.jit
def _nothing() -> Array:
    return jnp.array(False)


@cache
def _constants() -> tuple[Array, Array, Array]:
    """Made once, since each new array costs as much as a step of a small problem."""
    return jnp.array(True), jnp.array(False), jnp.int32(1)


@cache
def _outermost(stage: Callable[..., Any], n: int, *static: str) -> Callable[..., Any]:
    """`jit`, with the compiler options that only an outermost one may have."""
    options = None
    if jax.default_backend() == "cpu" and n <= _LARGEST_N_FOR_PLAIN_SUMS:
        also = ",cpu-parallel-task-assigner" if n <= _LARGEST_N_FOR_ONE_THREAD else ""
        options = {option: f"{passes}{also}" for option, passes in PLAIN_SUMS.items()}
    return jax.jit(stage, static_argnames=static, compiler_options=options)


def _needs_more_columns(solution: SDPSolution, steps: Array, max_iter: Array | int) -> bool:
    if np.asarray(solution.certified) or (solution.estimate and solution.converged):
        return False
    return bool(steps < max_iter or solution.rank == solution.factor.shape[1])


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
            return _solve_low_rank(operator, None, checked_gap, max_iter, rank, optimizer)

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


def _from_rank_one(
    found: Candidate, tight: Array, converged: Array, estimate: Array, rank: Array
) -> SDPSolution:
    factor, x, value, bound, steps = found
    return SDPSolution(
        factor, x, value, bound, rank, tight, tight, converged, estimate, value, steps
    )


def solve_rank_one(
    operator: Operator, guess: Planes | None, gap: Array | float, max_iter: Array | int, rank: int
) -> SDPSolution:
    """The cheap half of `solve_relaxation`. Its result counts only if `tight`."""
    found = _shortcut(operator, guess, gap, max_iter, rank)
    tight = jnp.isfinite(found.bound)
    return _from_rank_one(found, tight, tight, jnp.array(not can_factor(operator)), jnp.int32(1))


def _shortcut(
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


def _solve_low_rank(
    operator: Operator,
    narrower: Array | None,
    gap: Array | float,
    max_iter: Array | int,
    rank: int,
    optimizer: Any,
) -> SDPSolution:
    operator, trace, gap = _prepared(operator, gap)
    start = starting_factor(operator.n, rank, operator.real_dtype, narrower)
    climb = _climb(operator, trace, start, gap, max_iter, optimizer)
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
    estimate = jnp.array(not can_factor(operator))
    rounded = _from_rank_one(found, jnp.isfinite(found.bound), converged, estimate, jnp.int32(1))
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


class _Climb(NamedTuple):
    state: FactorAscent | OptaxAscent
    rounds: Array
    gap_is_met: Array
    bound: Array

    def dual(self, trace: Array) -> Dual:
        return Dual(self.state.point.weights[:, 0] * self.state.progress.scale, trace)


def _climb(
    operator: Operator,
    trace: Array,
    start: Planes,
    gap: Array,
    max_iter: Array | int,
    optimizer: Any,
) -> _Climb:
    """Ascend, try to prove the gap, and on failure ascend to a smaller residual."""
    blocks = operator.for_blocks()
    reachable = Progress.start(start, None, max_iter)
    fine = jnp.maximum(_FINE_RESIDUAL * gap, reachable.tol)
    rough = jnp.maximum(_ROUGH_RESIDUAL * gap, fine)
    first = reachable._replace(tol=rough if can_factor(operator) else fine)
    state: FactorAscent | OptaxAscent
    if optimizer is None:
        state = FactorAscent.start(start, first)
    else:
        state = OptaxAscent.start(start, first, optimizer, blocks)

    def one_round(climb: _Climb) -> _Climb:
        state, _ = iterate(blocks, climb.state, ())
        dual = climb._replace(state=state).dual(trace)
        shift, bound, progress = dual.shift_for(gap), climb.bound, state.progress
        # A slow climb means a thin graph, where a rough factor may round to x wound the wrong way.
        too_soon = (progress.iterations > _QUICK_STEPS) & progress._replace(tol=fine).running
        too_soon &= progress.tol > fine

        def prove(_: Array) -> Array:
            return dual.tilted_bound(operator, shift, tilt_for(state.point) * progress.scale)

        if can_factor(operator):
            bound = when(~too_soon, prove, bound)
            gap_is_met = jnp.isfinite(bound)
        else:
            gap_is_met = least_eigenvalue(operator, dual, _ESTIMATE_PRODUCTS, ())[0].value >= -shift
        tol = jnp.where(too_soon, fine, progress.residual / 3)
        aimed = aimed_at(tol, progress, reachable, progress.iterations + 100)
        return _Climb(state._replace(progress=aimed), climb.rounds + 1, gap_is_met, bound)

    def unfinished(climb: _Climb) -> Array:
        return climb.state.progress.running & ~climb.gap_is_met & (climb.rounds < _MOST_ROUNDS)

    unbounded = jnp.full_like(gap, jnp.inf)
    return while_loop(
        unfinished, one_round, _Climb(state, jnp.int32(0), jnp.array(False), unbounded)
    )
