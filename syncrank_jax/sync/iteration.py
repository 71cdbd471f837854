"""The loops that drive every solver: for one problem, and for a family that shares its products."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike

from syncrank_jax.sync.operators import Memory, Operator
from syncrank_jax.sync.planes import Planes
from syncrank_jax.sync.tracing import while_loop

DEFAULT_MAX_ITER = 10_000

# An accelerator waits for the host at every convergence test, so it tests less often.
STEPS_PER_TEST = {"cpu": 1, "gpu": 4, "tpu": 4}
_STEPS_PER_TURN = 20


def finest_tolerance(n: int, dtype: DTypeLike) -> float:
    """Just above the rounding error of a product, which grows with n."""
    return float(jnp.finfo(dtype).eps) * max(8, min(n, 2**14) ** 0.5 / 2)


class Progress(NamedTuple):
    """How far a solver has come. Every solver's state holds one."""

    residual: Array
    iterations: Array  # -1 until the starting point has been evaluated
    scale: Array  # the size of the first product; dividing by it keeps squares in range
    tol: Array
    max_iter: Array

    @staticmethod
    def start(x: Planes, tol: Array | float | None, max_iter: Array | int) -> "Progress":
        dtype = x.re.dtype
        tol = finest_tolerance(len(x.re), dtype) if tol is None else tol
        return Progress(
            residual=jnp.array(jnp.inf, dtype),
            iterations=jnp.array(-1, jnp.int32),
            scale=jnp.ones((), dtype),
            tol=jnp.asarray(tol).astype(dtype),
            max_iter=jnp.asarray(max_iter).astype(jnp.int32),
        )

    @property
    def is_first(self) -> Array:
        return self.iterations < 0

    @property
    def converged(self) -> Array:
        return self.residual <= self.tol  # false for NaN

    @property
    def running(self) -> Array:
        return self.is_first | ((self.residual > self.tol) & (self.iterations < self.max_iter))

    def rescale(self, product: Planes) -> tuple[Planes, "Progress"]:
        """Divide a product by `scale`, which the first product sets."""
        largest = product.largest()
        scale = jnp.where(self.is_first & (largest != 0), largest, self.scale)
        return product * (1 / scale), self._replace(scale=scale)

    def advance(self, error_squared: Array, size_squared: Array) -> "Progress":
        """Count a step whose relative residual is error / size."""
        residual = jnp.sqrt(error_squared / jnp.where(size_squared == 0, 1, size_squared))
        return self._replace(residual=residual, iterations=self.iterations + 1)


def aimed_at(
    tol: Array, progress: Progress, reachable: Progress, patience: Array | int
) -> Progress:
    """Set a new target. One that rounding may hide gets only `patience` more steps."""
    limit = jnp.minimum(progress.iterations + patience, reachable.max_iter)
    max_iter = jnp.where(tol < reachable.tol, limit, reachable.max_iter)
    return progress._replace(tol=tol, max_iter=max_iter)


State = TypeVar("State", bound="Solver")
Tree = TypeVar("Tree")


class Solver(Protocol):
    """A solver's state, a pytree. A step is one product: the loop multiplies, the state updates."""

    @property
    def progress(self) -> Progress: ...

    def query(self) -> Planes:
        """The vector whose product the next step needs."""

    def update(self: State, query: Planes, product: Planes) -> State:
        """The state after that step."""


def choose(condition: Array, if_true: Tree, if_false: Tree) -> Tree:
    """`jnp.where` for pytrees."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)


def iterate(operator: Operator, state: State, memory: Memory) -> tuple[State, Memory]:
    """Step until the solver converges, meets a NaN or reaches its limit."""
    block = STEPS_PER_TEST.get(jax.default_backend(), 1)

    def step(state: State, memory: Memory) -> tuple[State, Memory]:
        query = state.query()
        product, memory = operator.apply(query, memory)
        return state.update(query, product), memory

    def step_if_running(_: Array, carry: tuple[State, Memory]) -> tuple[State, Memory]:
        state, memory = carry
        query = state.query()
        # A finished solver asks for zero, from which a lazy operator learns nothing.
        asked = choose(state.progress.running, query, jax.tree.map(jnp.zeros_like, query))
        product, memory = operator.apply(asked, memory)
        return choose(state.progress.running, state.update(query, product), state), memory

    return while_loop(
        lambda carry: carry[0].progress.running,
        lambda carry: (
            step(*carry) if block == 1 else lax.fori_loop(0, block, step_if_running, carry)
        ),
        (state, memory),
    )


def iterate_family(
    member: Callable[[Array], Operator],
    parameters: Array,
    states: State,
    memory: Memory,
    width: int,
    expected_steps: Array | None = None,
) -> tuple[State, Memory]:
    """`iterate` for each `member(parameters[k])` from `states[k]`, `width` lanes at a time.

    Members that share a matrix are multiplied in one matrix-matrix product. A lane that finishes
    is refilled with the next problem in line, so list the hardest first. With `expected_steps`,
    those with most left to do take turns, so that none runs on alone at the end. Neither changes
    a result. Only a family of one can have a memory.
    """
    if len(parameters) == 1:
        only = jax.tree.map(lambda leaf: leaf[0], states)
        only, memory = iterate(member(parameters[0]), only, memory)
        return jax.tree.map(lambda leaf: leaf[None], only), memory
    if width == 1:
        return lax.map(lambda pair: iterate(member(pair[0]), pair[1], ()), (parameters, states))
    if len(parameters) <= width:
        return jax.vmap(lambda p, state: iterate(member(p), state, ()))(parameters, states)

    @jax.vmap
    def step(parameter: Array, state: State) -> State:
        query = state.query()
        return state.update(query, member(parameter).apply(query, ())[0])

    def take_a_turn(pool: State) -> State:
        urgency = pool.progress.running.astype(jnp.int32)
        if expected_steps is not None:
            left = expected_steps - pool.progress.iterations
            urgency *= 1 + jnp.maximum(left, expected_steps // 3)  # an overdue one is not yet done
        chosen = lax.top_k(urgency.astype(jnp.float32), width)[1]  # fast only for floats
        lane_parameters, lanes = jax.tree.map(lambda leaf: leaf[chosen], (parameters, pool))
        was_running = lanes.progress.running

        def keep_going(carry: tuple[State, Array]) -> Array:
            has_time = expected_steps is None or carry[1] < _STEPS_PER_TURN
            # Under vmap a finished family still takes turns, with no lane that could end them.
            none_finished = jnp.all(carry[0].progress.running | ~was_running)
            return none_finished & jnp.any(was_running) & has_time

        lanes, _ = lax.while_loop(
            keep_going, lambda c: (step(lane_parameters, c[0]), c[1] + 1), (lanes, jnp.int32(0))
        )
        # Lanes that had finished only filled the product, and are not written back.
        target = jnp.where(was_running, chosen, len(parameters))
        return jax.tree.map(lambda leaf, new: leaf.at[target].set(new, mode="drop"), pool, lanes)

    def any_running(pool: State) -> Array:
        return jnp.any(pool.progress.running)

    return lax.while_loop(any_running, take_a_turn, states), memory
