"""What lets a solver sit inside its caller's `jit`, `vmap`, `grad` and `shard_map`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun

from syncrank_jax.sync.operators import MatrixFree, Operator

Carry = TypeVar("Carry")


def while_loop(
    keep_going: Callable[[Carry], Array], step: Callable[[Carry], Carry], start: Carry
) -> Carry:
    """`lax.while_loop`, which under `shard_map` would refuse a state that starts as a constant."""
    if not _is_sharded():
        return lax.while_loop(keep_going, step, start)
    start = _varying_with(step(start), start)
    return lax.while_loop(keep_going, lambda carry: _varying_with(carry, step(carry)), start)


def when(condition: Array, update: Callable[[Carry], Carry], value: Carry) -> Carry:
    """`update(value) if condition else value`. Unlike `cond`, `vmap` skips it if every lane can."""
    return while_loop(
        lambda carry: carry[0],
        lambda carry: (jnp.array(False), update(carry[1])),
        (condition, value),
    )[1]


def with_closure_exposed(operator: Operator) -> Operator:
    """Move the arrays that a `matvec` closes over into its parameters.

    A derivative rule sees only its arguments, and would take the others for constants.
    `jax.closure_convert` would leave integer arrays behind.
    """
    if not isinstance(operator, MatrixFree):
        return operator
    zeros = jnp.zeros(operator.n, operator.real_dtype)
    vector = lax.complex(zeros, zeros)
    if _is_sharded():
        vector = _varying_with(operator @ vector, vector)
    traced = jax.make_jaxpr(Operator.__matmul__)(operator, vector)
    if not traced.consts:
        return operator
    program = traced.jaxpr

    def exposed(parameters: Any, x: Array) -> Array:
        hidden, given = parameters
        return jaxpr_as_fun(ClosedJaxpr(program, hidden))(*given, _varying_with(parameters, x))[0]

    return replace(operator, matvec=exposed, parameters=(traced.consts, jax.tree.leaves(operator)))


def _is_sharded() -> bool:
    return bool(jax.sharding.get_abstract_mesh().manual_axes)


def _varying_with(others: Any, state: Carry) -> Carry:
    """The same `state`, typed as differing between devices wherever it or `others` does.

    Nothing is computed: the compiler drops a choice between equals, and `others` with it.
    """
    if not _is_sharded():
        return state
    flag = jnp.any(jnp.array([jnp.any(leaf != leaf) for leaf in jax.tree.leaves((others, state))]))
    return jax.tree.map(lambda leaf: jnp.where(flag, leaf, leaf), state)
