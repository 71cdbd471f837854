"""The generalized power method: a local maximum of x* C x over unit-modulus vectors."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.errors import InputError
from syncrank_jax.sync.derivatives import phases_of
from syncrank_jax.sync.eager import run_checked
from syncrank_jax.sync.eigenvector import solve_eigenvector
from syncrank_jax.sync.inputs import as_operator, as_vector, check_stopping, planes_like
from syncrank_jax.sync.iteration import DEFAULT_MAX_ITER, Progress, choose, iterate
from syncrank_jax.sync.momentum import Momentum
from syncrank_jax.sync.operators import Operator
from syncrank_jax.sync.planes import Planes, scrambled
from syncrank_jax.sync.tracing import with_closure_exposed

_LEAST_STIFFNESS = 1e-5  # relative to the first product; keeps a zero row where it is
_NUDGE = 1e-2  # radians


class Phases(NamedTuple):
    """The result of `gpm`."""

    x: Array
    """(n,) complex, of unit modulus, turned so that its sum is real and positive."""
    objective: Array
    """`x* C x`, diagonal included."""
    residual: Array
    """`|Im(conj(x) Cx)|` over the largest `|Cx|` met on the way, for C without its diagonal."""
    iterations: Array
    """Steps taken, one product each. The eigenvector's are not counted."""
    converged: Array
    """Whether `residual <= tol`: x is stationary, which does not prove it the global maximum."""


class _Point(NamedTuple):
    """The best iterate so far."""

    x: Planes
    pull: Planes  # conj(x) Cx: the objective's terms in `re`, its gradient in `im`
    size_squared: Array  # the largest |Cx|^2 so far

    @staticmethod
    def start(x0: Planes) -> "_Point":
        return _Point(x0.phase(), jax.tree.map(jnp.zeros_like, x0), jnp.zeros((), x0.re.dtype))

    def is_higher_than(self, pull: Planes) -> Array:
        """Whether the objective fell by more than rounding. False for NaN, which must spread."""
        rounding = 4 * jnp.finfo(pull.re.dtype).eps * jnp.sqrt(len(pull.re) * self.size_squared)
        return jnp.sum(self.pull.re - pull.re) > rounding

    def move(
        self, stay: Array, x: Planes, pull: Planes, progress: Progress
    ) -> tuple["_Point", Progress]:
        x, pull = choose(stay, (self.x, self.pull), (x, pull))
        size_squared = jnp.maximum(self.size_squared, pull.dot(pull))
        return _Point(x, pull, size_squared), progress.advance(jnp.sum(pull.im**2), size_squared)

    def result(self, progress: Progress, trace: Array | float) -> Phases:
        objective = jnp.sum(self.pull.re) * progress.scale + trace
        converged = progress.converged & jnp.isfinite(trace)
        x = self.x.centred().complex()
        return Phases(x, objective, progress.residual, progress.iterations, converged)


class MomentumAscent(NamedTuple):
    """The power step with a shift and a momentum that are both fitted to the last step."""

    point: _Point
    turn: Array  # the tangent of the angle by which each entry moves next
    momentum: Momentum
    progress: Progress

    @staticmethod
    def start(x0: Planes, tol: Array | float | None, max_iter: Array | int) -> "MomentumAscent":
        progress = Progress.start(x0, tol, max_iter)
        turn = jnp.zeros_like(x0.re)
        return MomentumAscent(_Point.start(x0), turn, Momentum.start(turn), progress)

    def query(self) -> Planes:
        x = self.point.x
        back_to_unit = 1.5 - 0.5 * (x.re**2 + x.im**2)  # Newton's step: rounding cannot build up
        length = back_to_unit * lax.rsqrt(1 + self.turn**2)
        return x * Planes(jnp.ones_like(self.turn), self.turn) * length

    def update(self, query: Planes, product: Planes) -> "MomentumAscent":
        product, progress = self.progress.rescale(product)
        pull = query.conj() * product
        refused = ~progress.is_first & self.point.is_higher_than(pull)
        point, progress = self.point.move(refused, query, pull, progress)
        stiffness = jnp.maximum(jnp.sqrt(point.pull.re**2 + point.pull.im**2), _LEAST_STIFFNESS)
        turn, momentum = self.momentum.advance(pull.im, point.pull.im, stiffness, refused)
        return MomentumAscent(point, turn, momentum, progress)

    def result(self, trace: Array | float = 0.0) -> Phases:
        return self.point.result(self.progress, trace)


class ShiftedPower(NamedTuple):
    """`x <- phase(Cx + shift x)`, with a fixed shift or one that grows until every step ascends."""

    point: _Point
    shift: Array  # in the units of C
    is_adaptive: Array
    progress: Progress

    @staticmethod
    def start(
        x0: Planes,
        tol: Array | float | None,
        max_iter: Array | int,
        shift: Array | float | None = None,
    ) -> "ShiftedPower":
        initial = jnp.asarray(0 if shift is None else shift).astype(x0.re.dtype)
        progress = Progress.start(x0, tol, max_iter)
        return ShiftedPower(_Point.start(x0), initial, jnp.array(shift is None), progress)

    def query(self) -> Planes:
        x, pull, _ = self.point
        shift = jnp.where(self.progress.is_first, 0, self.shift / self.progress.scale)
        return (x * Planes(pull.re + shift, pull.im).phase()).normalised()

    def update(self, query: Planes, product: Planes) -> "ShiftedPower":
        product, progress = self.progress.rescale(product)
        pull = query.conj() * product
        adapts = self.is_adaptive & ~progress.is_first
        refused = adapts & self.point.is_higher_than(pull)

        # A step ascends if C + shift is not negative along it, so raise the shift to that.
        step = query - self.point.x
        step_squared = step.dot(step)
        concavity = step.dot(self.point.x * self.point.pull - product) / step_squared
        needed = jnp.where(adapts & (step_squared > 0), concavity * progress.scale, self.shift)
        shift = jnp.maximum(jnp.where(refused, 2 * self.shift, self.shift), needed)

        point, progress = self.point.move(refused, query, pull, progress)
        return ShiftedPower(point, shift, self.is_adaptive, progress)

    def result(self, trace: Array | float = 0.0) -> Phases:
        return self.point.result(self.progress, trace)


def gpm(
    matrix: Any,
    *,
    x0: Any = None,
    tol: Array | float | None = None,
    max_iter: Array | int = DEFAULT_MAX_ITER,
    momentum: bool | None = None,
    shift: Array | float | None = None,
) -> Phases:
    """Climb `x* C x` over vectors with `|x[i]| = 1`, by the step `x <- phase(Cx + shift x)`.

    `x` and `objective` are differentiable in the matrix. Their derivatives are NaN if the solver
    did not converge or the maximum is not isolated, as on a disconnected graph.

    Args:
        matrix: an (n, n) Hermitian array, a SciPy sparse matrix or an `Operator`.
        x0: the start, of which only the phases count. The default is the leading eigenvector.
        tol: the relative residual to reach; by default, as small as the dtype allows.
        max_iter: the most steps to take.
        momentum: add a share of the last step to each. On unless `shift` is given.
        shift: by default it adapts, so that the method converges at any noise level. A number
            fixes it, with no momentum and no safeguard: 0 is the paper's own iteration.

    >>> import jax, syncrank_jax as sr
    >>> instance = sr.spiked_model(jax.random.key(0), n=50, sigma=0.0)
    >>> solution = sr.gpm(instance.matrix)
    >>> print(f"{solution.objective:.0f}", solution.converged)
    2500 True
    """
    operator = as_operator(matrix)
    check_stopping(tol, max_iter)
    if momentum and shift is not None:
        raise InputError("Momentum chooses its own shift: leave out either momentum or shift.")
    start = None if x0 is None else as_vector("x0", x0, operator)
    momentum = shift is None if momentum is None else bool(momentum)
    return run_checked(solve_phases, operator, start, tol, max_iter, shift, momentum=momentum)


@partial(jax.jit, static_argnames="momentum")
def solve_phases(
    operator: Operator,
    x0: Array | None,
    tol: Array | float | None,
    max_iter: Array | int,
    shift: Array | float | None = None,
    momentum: bool = True,
) -> Phases:
    """`gpm` for arguments that are already checked."""
    operator = with_closure_exposed(operator)
    fixed, x0, tol, max_iter, shift = lax.stop_gradient((operator, x0, tol, max_iter, shift))
    trace: Array | float = 0.0
    if shift is None:  # a given shift is relative to the matrix as it stands
        fixed, trace = fixed.split_diagonal()
    start = _spectral_start(fixed) if x0 is None else planes_like(x0, fixed)
    state: MomentumAscent | ShiftedPower
    if momentum:
        state = MomentumAscent.start(start, tol, max_iter)
    else:
        state = ShiftedPower.start(start, tol, max_iter, shift)
    found = iterate(fixed, state, fixed.blank_memory())[0].result(trace)
    x, objective = phases_of(operator, found.x, found.objective, found.converged)
    return found._replace(x=x, objective=objective)


def _spectral_start(operator: Operator) -> Planes:
    vector = Planes.of(solve_eigenvector(operator, None, None, DEFAULT_MAX_ITER).vector)
    # Signs are stationary for every real matrix, but often a saddle: nudge them off the real line.
    square = (vector * vector).sum()
    is_real = square.re**2 + square.im**2 > 1 - 64 * jnp.finfo(operator.real_dtype).eps
    nudge = jnp.where(is_real, _NUDGE, 0) * scrambled(operator.n, operator.real_dtype).re
    return vector.phase() * Planes(jnp.ones_like(nudge), nudge)
