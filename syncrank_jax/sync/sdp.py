"""The SDP `max tr(CX), diag X = 1, X PSD`, solved as `X = Y Y*` with a proof of the gap."""

import math
from functools import cache
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from syncrank_jax.errors import InputError, whole_number
from syncrank_jax.sync.dual import has_memory
from syncrank_jax.sync.eager import LARGEST_N_FOR_ONE_BLAS_THREAD, is_eager, run_eagerly
from syncrank_jax.sync.edges import sparse_if_faster
from syncrank_jax.sync.inputs import (
    NOT_FINITE,
    as_operator,
    check_gap,
    check_stopping,
    refuse_if_skew,
)
from syncrank_jax.sync.iteration import DEFAULT_MAX_ITER
from syncrank_jax.sync.operators import Operator
from syncrank_jax.sync.relaxation import (
    default_rank,
    solve_low_rank,
    solve_relaxation,
    try_rank_one,
)
from syncrank_jax.sync.solution import SDPSolution

_MOST_ENTRIES = 2**27  # of a factor; the solver holds about ten arrays of its size
_LARGEST_N_BOUND_BY_PRODUCTS = 1500  # up to it, a climb takes far longer than its factorisation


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
        rank: the factor's columns at first; by default about `0.3 sqrt(n)`, at most 32.
        max_rank: outside `jit`, `vmap` and `grad`, the columns are doubled until the gap is proved
            or there are this many. By default just over `sqrt(n)`, which is always enough.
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
    rank, max_rank = _rank_range(operator, rank, max_rank)
    if optimizer is not None and not (hasattr(optimizer, "init") and hasattr(optimizer, "update")):
        raise InputError("optimizer must be an optax optimizer, such as optax.adam(0.05).")
    if has_memory(operator):
        raise InputError("The SDP needs a matrix that is fixed, not sampled lazily.")
    if not is_eager():
        refuse_if_skew(operator)
        return solve_relaxation(operator, gap, max_iter, rank, optimizer)

    # Stage by stage, so that a tight problem never compiles the rest.
    found = run_eagerly(
        try_rank_one,
        operator,
        None,
        gap,
        max_iter,
        rank=rank,
        one_blas_thread_to=LARGEST_N_FOR_ONE_BLAS_THREAD,
    )
    bound = float(np.asarray(found.bound))  # several times as fast as `float` alone
    if math.isnan(bound):
        refuse_if_skew(operator)
        raise InputError(NOT_FINITE)
    if optimizer is None and bound < math.inf:
        yes, no, one = _constants()
        return found.solution(tight=yes, converged=yes, estimate=no, rank=one)

    operator = sparse_if_faster(operator)

    def at_rank(rank: int, narrower: Array | None) -> SDPSolution:
        return run_eagerly(
            solve_low_rank,
            operator,
            narrower,
            gap,
            max_iter,
            rank=rank,
            optimizer=optimizer,
            one_blas_thread_to=_LARGEST_N_BOUND_BY_PRODUCTS,
        )

    solution = last = at_rank(rank, None)
    while rank < max_rank and _needs_more_columns(last, max_iter):
        rank = min(2 * rank, max_rank)
        last = at_rank(rank, last.factor)
        solution = last._replace(iterations=solution.iterations + last.iterations)
    return solution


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


@cache
def _constants() -> tuple[Array, Array, Array]:
    """Made once, since each new array costs as much as a step of a small problem."""
    return jnp.array(True), jnp.array(False), jnp.int32(1)


def _needs_more_columns(solution: SDPSolution, max_iter: Array | int) -> bool:
    if np.asarray(solution.certified) or (solution.estimate and solution.converged):
        return False
    return bool(solution.iterations < max_iter or solution.rank == solution.factor.shape[1])
