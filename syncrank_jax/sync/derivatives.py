"""Implicit derivatives: from the conditions that an answer meets, not from the steps to it.

A solver runs on a constant copy of its operator, and passes its answer through a function here.
That returns it unchanged, but knows how it would move with the operator. Each rule is written in
terms of its own function, so derivatives of any order follow.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.sync.curvature import Curvature, RowCurvature, SphereCurvature, product
from syncrank_jax.sync.iteration import Tree
from syncrank_jax.sync.operators import Operator
from syncrank_jax.sync.planes import Planes


@jax.custom_jvp
def eigenpair_of(
    operator: Operator, vector: Array, value: Array, size: Array, residual: Array
) -> tuple[Array, Array]:
    """The leading `vector` and `value`, found to a `residual` relative to `size`, or to NaN."""
    return vector, value


@eigenpair_of.defjvp
def _eigenpair_jvp(primals: Any, tangents: Any) -> Any:
    operator, _, _, size, residual = primals
    vector, value = eigenpair_of(*primals)
    unit = lax.rsqrt(jnp.where(size == 0, 1, size))
    curvature = SphereCurvature(operator, Planes.of(vector), unit, residual, value)
    return (vector, value), _motion(curvature, operator, tangents[0])


@jax.custom_jvp
def phases_of(
    operator: Operator, x: Array, objective: Array, converged: Array
) -> tuple[Array, Array]:
    """The phases `x` at a maximum of `x* C x`, and that `objective`."""
    return x, objective


@phases_of.defjvp
def _phases_jvp(primals: Any, tangents: Any) -> Any:
    operator, _, _, converged = primals
    x, objective = phases_of(*primals)
    curvature = RowCurvature.at(operator, Planes.of(x), converged)
    return (x, objective), _motion(curvature, operator, tangents[0])


def force_on(point: Planes, operator: Operator, change: Operator) -> Planes:
    """How `C point` changes with the operator while the point stands still."""
    return jax.jvp(lambda moved: product(moved, point), (operator,), (change,))[1]


def only_if(exists: Array, tangent: Tree) -> Tree:
    """`tangent` where the derivative `exists`, and else NaN, in forward and in reverse mode.

    Zero stays zero, so that a result which the loss ignores or masks does not spoil the gradient.
    """

    def checked(_: Any, tree: Tree) -> Tree:
        is_zero = jnp.all(jnp.array([jnp.all(leaf == 0) for leaf in jax.tree.leaves(tree)]))
        return jax.tree.map(lambda leaf: jnp.where(exists | is_zero, leaf, jnp.nan), tree)

    # The one public way to look at a tangent's values and still be transposed.
    return lax.custom_linear_solve(lambda tree: tree, tangent, checked, symmetric=True)


def _motion(curvature: Curvature, operator: Operator, change: Operator) -> tuple[Array, Array]:
    """The tangents of a vector that is kept turned to a real sum, and of its objective."""
    x = curvature.point
    force = only_if(curvature.is_isolated(), force_on(x, operator, change))
    move = curvature.response(force)

    total = jnp.sum(x.re)
    has_direction = total**2 > jnp.finfo(total.dtype).eps * x.dot(x)
    turn = jnp.sum(move.im) / jnp.where(has_direction, total, 1)
    move = only_if(has_direction, move + Planes(x.im, -x.re) * turn)
    return move.complex(), x.dot(force)
