"""Calls made outside every JAX transformation, which may choose how their program is run."""

import importlib
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar, cast

import jax
import numpy as np
from jax.extend.core import get_opaque_trace_state
from threadpoolctl import ThreadpoolController

from syncrank_jax.sync.compiler import (
    LARGEST_N_FOR_PLAIN_SUMS,
    OLDER_EMITTERS,
    Options,
    short_passes,
)
from syncrank_jax.sync.hermitian import is_skew
from syncrank_jax.sync.inputs import refuse_if_skew
from syncrank_jax.sync.operators import Dense, MatrixFree, Operator

LARGEST_N_FOR_ONE_BLAS_THREAD = 700  # where a factorisation is most of the work
_LARGEST_N_FOR_ONE_THREAD = 2048  # of passes over arrays; products choose for themselves
_LARGEST_N_PROBED_ALONGSIDE = 300  # saves a call, but a refusal then waits for the solver
_LEAST_N_FOR_BLAS_THREADS = 64  # OpenBLAS's own rule
_LARGEST_N_FOR_OLDER_EMITTERS = 700

_blas_is_held = threading.Lock()

Result = TypeVar("Result", bound=tuple[Any, ...])


def is_eager() -> bool:
    """Whether the caller is outside `jit`, `vmap`, `grad` and the like."""
    return bool(get_opaque_trace_state() == _untraced())


def run_eagerly(
    stage: Callable[..., Result],
    operator: Operator,
    *arguments: Any,
    one_blas_thread_to: int,
    **static: Any,
) -> Result:
    """`stage(operator, *arguments, **static)`, compiled and run to suit its size.

    After a factorisation, LAPACK's threads spin for a tenth of a second on the cores that XLA
    needs. They are held to one up to the size at which that costs more than it saves.
    """
    n = operator.n
    program = _compiled(stage, n, type(operator), *static)
    holds = _LEAST_N_FOR_BLAS_THREADS <= n <= one_blas_thread_to
    if not (holds and _blas_is_held.acquire(blocking=False)):
        return program(operator, *arguments, **static)
    threaded = []
    try:
        threaded = [(blas, count) for blas in _blas() if (count := blas.num_threads) > 1]
        for blas, _ in threaded:
            blas.set_num_threads(1)
        result = program(operator, *arguments, **static)
        result[0].block_until_ready()
        return result
    finally:
        for blas, count in threaded:
            blas.set_num_threads(count)
        _blas_is_held.release()


def run_checked(
    solve: Callable[..., Result],
    operator: Operator,
    *arguments: Any,
    one_blas_thread_to: int = 0,
    **static: Any,
) -> Result:
    """Call a jitted solver from anywhere, and refuse an operator found not to be Hermitian."""
    if not is_eager():
        refuse_if_skew(operator)
        return solve(operator, *arguments, **static)
    if operator.n > _LARGEST_N_PROBED_ALONGSIDE:
        refuse_if_skew(operator)
        return run_eagerly(
            solve, operator, *arguments, one_blas_thread_to=one_blas_thread_to, **static
        )
    skew, result = run_eagerly(
        _probed, operator, *arguments, one_blas_thread_to=one_blas_thread_to, solve=solve, **static
    )
    if np.asarray(skew):
        refuse_if_skew(operator)
    return cast(Result, result)


def _probed(operator: Operator, *arguments: Any, solve: Any, **static: Any) -> tuple[Any, Any]:
    return is_skew(operator), solve(operator, *arguments, **static)


def compiler_options(n: int, kind: type[Operator]) -> Options:
    """What suits a problem of this size. A user's own product may hold sums of any length."""
    if jax.default_backend() != "cpu" or n > LARGEST_N_FOR_PLAIN_SUMS or kind is MatrixFree:
        return {}
    older = OLDER_EMITTERS if kind is Dense and n <= _LARGEST_N_FOR_OLDER_EMITTERS else {}
    return short_passes(on_one_thread=n <= _LARGEST_N_FOR_ONE_THREAD) | older


@cache
def _untraced() -> object:
    with ThreadPoolExecutor(1) as fresh:  # a new thread starts outside every transformation
        return fresh.submit(get_opaque_trace_state).result()


@cache
def _compiled(
    stage: Callable[..., Result], n: int, kind: type[Operator], *static: str
) -> Callable[..., Result]:
    return jax.jit(stage, static_argnames=static, compiler_options=compiler_options(n, kind))


@cache
def _blas() -> list[Any]:
    if jax.default_backend() != "cpu":
        return []
    importlib.import_module("scipy.linalg")  # JAX borrows its LAPACK, but only once it compiles
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)
