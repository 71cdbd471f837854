"""The SDP `max tr(CX), diag X = 1, X PSD`, solved as `X = Y Y*` with a proof of the gap."""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.errors import InputError, whole_number
from syncrank_jax.sync.dual import Dual, RankOne, can_factor, has_memory, least_eigenvalue, when
from syncrank_jax.sync.eigenvector import solve_eigenvector
from syncrank_jax.sync.factor import FactorAscent, OptaxAscent, starting_factor
from syncrank_jax.sync.inputs import (
    NOT_FINITE,
    as_operator,
    check_gap,
    check_stopping,
    is_skew,
    known_not_finite,
    sparse_if_faster,
)
from syncrank_jax.sync.iteration import DEFAULT_MAX_ITER, Progress, choose, iterate
from syncrank_jax.sync.operators import Operator, halves, matmul
from syncrank_jax.sync.planes import Planes
from syncrank_jax.sync.power import MomentumAscent

_MOST_DEFAULT_RANK = 32
_MOST_ENTRIES = 2**27  # of a factor; the solver holds about ten arrays of its size
_MOST_ROUNDS = 6
_RANK_THRESHOLD = 1e-4  # of the largest eigenvalue of X
_SHORTCUT_STEPS = 200
_ESTIMATE_PRODUCTS = 300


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
    """The number of eigenvalues of X above 1e-4 of the largest."""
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
    operator = as_operator(matrix)
    check_gap(gap, operator)
    check_stopping(None, max_iter)
    rank, max_rank = _rank_range(operator.n, rank, max_rank)
    if optimizer is not None and not (hasattr(optimizer, "init") and hasattr(optimizer, "update")):
        raise InputError("optimizer must be an optax optimizer, such as optax.adam(0.05).")
    if has_memory(operator):
        raise InputError("The SDP needs a matrix that is fixed, not sampled lazily.")
    if _is_traced(operator, gap, max_iter):
        return solve_relaxation(operator, gap, max_iter, rank, optimizer)

    # Stage by stage, so that a tight problem never compiles the rest.
    solution = _solve_rank_one(operator, gap, max_iter, rank)
    if known_not_finite(solution.objective):
        raise InputError(NOT_FINITE)
    if optimizer is None and solution.tight:
        return solution
    operator = sparse_if_faster(operator)
    solution = _solve_low_rank(operator, None, gap, max_iter, rank, optimizer)
    steps = solution.iterations
    while rank < max_rank and _needs_more_columns(solution, steps, max_iter):
        rank, earlier = min(2 * rank, max_rank), solution.iterations
        solution = _solve_low_rank(operator, solution.factor, gap, max_iter, rank, optimizer)
        steps = solution.iterations
        solution = solution._replace(iterations=earlier + steps)
    return solution


def default_rank(n: int) -> int:
    """Just above the rank that pure noise needs, in whole vector registers."""
    return min(8 * math.ceil((0.3 * n**0.5 + 2) / 8), _MOST_DEFAULT_RANK, n)


def _rank_range(n: int, rank: int | None, max_rank: int | None) -> tuple[int, int]:
    most = max(_MOST_ENTRIES // n, 1)
    if max_rank is not None:
        most = whole_number("max_rank", max_rank, 1, most)
    rank = min(default_rank(n), most) if rank is None else whole_number("rank", rank, 1, most)
    enough = math.isqrt(n) + 1 if max_rank is None else n
    return min(rank, n), min(most, enough)


def _is_traced(*arguments: Any) -> bool:
    # A new array is a tracer under `jit`, even where every argument is a constant.
    leaves = (*jax.tree.leaves(arguments), _nothing())
    return any(isinstance(leaf, jax.core.Tracer) for leaf in leaves)


@jax.jit
def _nothing() -> Array:
    return jnp.array(False)


def _needs_more_columns(solution: SDPSolution, steps: Array, max_iter: Array | int) -> bool:
    if solution.certified or (solution.estimate and solution.converged):
        return False
    return bool(steps < max_iter or solution.rank == solution.factor.shape[1])


@partial(jax.jit, static_argnames=("rank", "optimizer"))
def solve_relaxation(
    operator: Operator, gap: Array | float, max_iter: Array | int, rank: int, optimizer: Any = None
) -> SDPSolution:
    """`solve_sdp` at one rank, for arguments that are already checked."""

    def solve(operator: Operator, gap: Array, max_iter: Array) -> SDPSolution:
        gap = jnp.where(is_skew(operator), jnp.nan, gap)

        def low_rank(_: SDPSolution | None) -> SDPSolution:
            return _solve_low_rank(operator, None, gap, max_iter, rank, optimizer)

        if optimizer is not None:
            return low_rank(None)
        solution = _solve_rank_one(operator, gap, max_iter, rank)
        return when(~solution.tight, low_rank, solution)

    if jax.default_backend() == "cpu":  # there, lanes gain nothing by waiting for each other
        solve = jax.custom_batching.sequential_vmap(solve)
    return solve(operator, jnp.asarray(gap), jnp.asarray(max_iter))


def _prepared(operator: Operator, gap: Array | float) -> tuple[Operator, Array, Array]:
    """The operator without its diagonal, the trace and the gap. A NaN gap spoils every result."""
    operator, trace = operator.split_diagonal()
    gap = jnp.asarray(gap).astype(operator.real_dtype)
    return operator, jnp.where(jnp.isnan(gap), jnp.nan, trace), gap


@partial(jax.jit, static_argnames="rank")
def _solve_rank_one(
    operator: Operator, gap: Array | float, max_iter: Array | int, rank: int
) -> SDPSolution:
    """The shortcut for a problem that is plainly tight. Its result counts only if `tight`."""
    operator, trace, gap = _prepared(operator, gap)
    n = operator.n
    vector = Planes.of(solve_eigenvector(operator, None, 0.05, 12).vector)
    # In the spiked model, tightness is lost before the moduli vary this much.
    evenness = jnp.sum(jnp.sqrt(vector.re**2 + vector.im**2)) ** 2 / n
    is_promising = evenness > 1 - 0.6 / math.log(max(n, 2))
    steps = jnp.where(is_promising, jnp.minimum(max_iter, _SHORTCUT_STEPS), 0)
    to_beat = jnp.where(is_promising, -jnp.inf, jnp.inf).astype(gap.dtype)
    return _polished(operator, trace, vector, to_beat, gap, steps, rank)


@partial(jax.jit, static_argnames=("rank", "optimizer"))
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

    factor = halves(climb.state.point.factor).complex()
    spectrum, axes = jnp.linalg.eigh(matmul(factor.conj().T, factor))
    factor = matmul(factor, axes[:, ::-1])
    to_beat = jnp.sum(dual.weights)
    rounded = _polished(operator, trace, Planes.of(factor[:, 0]), to_beat, gap, max_iter, rank)
    relaxed = rounded._replace(
        factor=factor,
        objective=dual.objective,
        upper_bound=bound,
        rank=jnp.sum(spectrum > _RANK_THRESHOLD * spectrum[-1], dtype=jnp.int32),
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
    first = reachable._replace(tol=jnp.maximum(gap / 2, reachable.tol))
    state: FactorAscent | OptaxAscent
    if optimizer is None:
        state = FactorAscent.start(start, first)
    else:
        state = OptaxAscent.start(start, first, optimizer, blocks)

    def one_round(climb: _Climb) -> _Climb:
        state, _ = iterate(blocks, climb.state, ())
        dual = climb._replace(state=state).dual(trace)
        shift, bound = dual.shift_for(gap), climb.bound
        if can_factor(operator):
            bound = dual.bound(operator, shift)
            gap_is_met = jnp.isfinite(bound)
        else:
            gap_is_met = least_eigenvalue(operator, dual, _ESTIMATE_PRODUCTS, ())[0].value >= -shift
        progress = _aimed_at(state.progress.residual / 3, state.progress, reachable, 100)
        return _Climb(state._replace(progress=progress), climb.rounds + 1, gap_is_met, bound)

    def unfinished(climb: _Climb) -> Array:
        return climb.state.progress.running & ~climb.gap_is_met & (climb.rounds < _MOST_ROUNDS)

    unbounded = jnp.full_like(gap, jnp.inf)
    return lax.while_loop(
        unfinished, one_round, _Climb(state, jnp.int32(0), jnp.array(False), unbounded)
    )


def _aimed_at(tol: Array, progress: Progress, reachable: Progress, bonus: int) -> Progress:
    """Set a new target. One that rounding may hide gets as many steps again, plus `bonus`."""
    limit = jnp.minimum(2 * progress.iterations + bonus, reachable.max_iter)
    max_iter = jnp.where(tol < reachable.tol, limit, reachable.max_iter)
    return progress._replace(tol=tol, max_iter=max_iter)


def _polished(
    operator: Operator,
    trace: Array,
    start: Planes,
    to_beat: Array,
    gap: Array,
    max_iter: Array | int,
    rank: int,
) -> SDPSolution:
    """Climb at rank one. If that reaches `to_beat`, climb as far as can be and try the proof."""
    reachable = Progress.start(start, None, max_iter)
    rough = jnp.maximum(jnp.minimum(gap, 1e-4), reachable.tol)
    finest = jnp.finfo(gap.dtype).eps

    def is_contender(state: MomentumAscent) -> Array:
        value = jnp.sum(state.point.pull.re) * state.progress.scale
        return value + jnp.maximum(state.progress.tol, reachable.tol) * jnp.abs(value) >= to_beat

    def one_round(state: MomentumAscent) -> MomentumAscent:
        state, _ = iterate(operator, state, ())
        # Slow convergence means a small second eigenvalue, where the angles need every last bit.
        progress = state.progress
        tol = jnp.where(progress.tol > reachable.tol, reachable.tol, finest)
        goes_on = is_contender(state) & (progress.tol > finest)
        return state._replace(
            progress=choose(goes_on, _aimed_at(tol, progress, reachable, -20), progress)
        )

    state = MomentumAscent.start(start, rough, max_iter)
    state = lax.while_loop(lambda state: state.progress.running, one_round, state)
    point = RankOne.of(state.point.x, state.point.pull * state.progress.scale, trace)
    dual, converged = point.dual, state.progress.residual <= rough

    def prove(unbounded: Array) -> Array:
        bound = point.separated_bound(operator)
        too_loose = jnp.isfinite(bound) & (bound - dual.objective > gap * dual.size)
        return when(too_loose, lambda _: dual.bound(operator, dual.shift_for(gap)), bound)

    bound = jnp.full_like(gap, jnp.inf)
    if can_factor(operator):
        bound = when(converged & is_contender(state), prove, bound)
    x, tight = point.x.centred().complex(), jnp.isfinite(bound)
    return SDPSolution(
        factor=jnp.pad(x[:, None], ((0, 0), (0, rank - 1))),
        x=x,
        objective=dual.objective,
        upper_bound=bound,
        rank=jnp.int32(1),
        certified=tight,
        tight=tight,
        converged=converged,
        estimate=jnp.array(not can_factor(operator)),
        x_objective=dual.objective,
        iterations=state.progress.iterations,
    )
