"""What lets a solver sit inside its caller's `grad` and `shard_map`."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.sync.iteration import Tree, choose
from syncrank_jax.sync.operators import MatrixFree, Operator


def with_closure_exposed(operator: Operator) -> Operator:
    """Move the arrays that a `matvec` closes over into its parameters.

    A derivative rule sees only its arguments, and would take the others for constants.
    """
    if not isinstance(operator, MatrixFree):
        return operator
    zeros = varying_with(operator, jnp.zeros(operator.n, operator.real_dtype))
    # `jax.closure_convert` would leave integer arrays behind.
    traced = jax.make_jaxpr(lambda x: operator @ x)(lax.complex(zeros, zeros))
    program = traced.jaxpr

    def exposed(arrays: list[Array], x: Array) -> Array:
        return jax.core.eval_jaxpr(program, arrays, x)[0]

    return replace(operator, matvec=exposed, parameters=traced.consts)


def varying_with(inputs: Any, state: Tree) -> Tree:
    """The same `state`, typed as differing between devices wherever it or `inputs` does.

    `shard_map` refuses a loop whose state starts as a constant. The compiler removes all this.
    """
    if not jax.sharding.get_abstract_mesh().manual_axes:
        return state
    flags = [jnp.any(leaf != leaf) for leaf in jax.tree.leaves((inputs, state))]
    return choose(jnp.any(jnp.array(flags)), state, state)
