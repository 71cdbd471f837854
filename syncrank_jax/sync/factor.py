"""Ascent on tr(Y* C Y) over n x p complex factors Y with rows of unit length.

A factor is held as the real (n, 2p) array `[Re Y, Im Y]`. That is fast, and spares an optax
optimizer the conjugation that complex gradients would need.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.sync.blocks import halves, side_by_side
from syncrank_jax.sync.iteration import Progress, choose
from syncrank_jax.sync.momentum import Momentum
from syncrank_jax.sync.operators import STATIC, Operator
from syncrank_jax.sync.planes import Planes, scrambled

_LEAST_STIFFNESS = 1e-3  # of the mean; keeps a zero row where it is
_NEW_COLUMNS = 0.1  # their length in each row; columns of zeros would stay zero


def row_dots(a: Array, b: Array) -> Array:
    return jnp.sum(a * b, axis=1, keepdims=True)


def unit_rows(block: Array) -> Array:
    return block * lax.rsqrt(row_dots(block, block))


def starting_factor(n: int, rank: int, dtype: jnp.dtype, narrower: Array | None = None) -> Planes:
    """A scrambled factor, or a `narrower` one with small scrambled columns added.

    It is complex even for a real matrix, where a real one would stay real and may be too narrow.
    """
    noise = jax.tree.map(lambda part: part.reshape(rank, n).T, scrambled(n * rank, dtype))
    if narrower is None:
        return noise
    known = Planes.of(jnp.pad(narrower, ((0, 0), (0, rank - narrower.shape[1]))))
    return known + noise * (_NEW_COLUMNS * (6 / rank) ** 0.5)


class FactorPoint(NamedTuple):
    """A factor with its product, in units of `progress.scale`."""

    factor: Array
    gradient: Array  # CY - diag(weights) Y
    weights: Array  # (n, 1): the objective's terms

    @staticmethod
    def start(factor: Planes) -> "FactorPoint":
        block = unit_rows(side_by_side(factor))
        return FactorPoint(block, jnp.zeros_like(block), jnp.zeros_like(block[:, :1]))

    @staticmethod
    def of(factor: Array, product: Planes, progress: Progress) -> tuple["FactorPoint", Progress]:
        # The weights set the scale: there are fewer of them than entries of the product.
        image = side_by_side(product)
        weights = row_dots(factor, image)
        scaled, progress = progress.rescale(Planes(weights, weights))
        gradient = (image - weights * factor) * (1 / progress.scale)
        return FactorPoint(factor, gradient, scaled.re), progress

    def measured(self, progress: Progress) -> tuple[Array, Progress]:
        """The length of each row of CY, kept above zero, and the progress after this step."""
        errors = row_dots(self.gradient, self.gradient)
        sizes = errors + self.weights**2
        lengths = jnp.sqrt(sizes)
        least = _LEAST_STIFFNESS * jnp.mean(lengths) + jnp.finfo(lengths.dtype).tiny
        return jnp.maximum(lengths, least), progress.advance(jnp.sum(errors), jnp.sum(sizes))


class FactorAscent(NamedTuple):
    """The built-in rule: the power step with a momentum fitted to the last step."""

    point: FactorPoint
    trial: Array
    momentum: Momentum
    progress: Progress

    @staticmethod
    def start(factor: Planes, progress: Progress) -> "FactorAscent":
        point = FactorPoint.start(factor)
        return FactorAscent(point, point.factor, Momentum.start(point.factor), progress)

    def query(self) -> Planes:
        return halves(self.trial)

    def update(self, query: Planes, product: Planes) -> "FactorAscent":
        old, (new, progress) = self.point, FactorPoint.of(self.trial, product, self.progress)
        rounding = 4 * jnp.finfo(new.weights.dtype).eps * jnp.abs(old.weights)
        refused = ~progress.is_first & (jnp.sum(old.weights - new.weights - rounding) > 0)
        point = choose(refused, old, new)
        stiffness, progress = point.measured(progress)
        move, momentum = self.momentum.advance(new.gradient, point.gradient, stiffness, refused)
        return FactorAscent(point, unit_rows(point.factor + move), momentum, progress)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class OptaxAscent:
    """An optax optimizer's steps, with the rows brought back to unit length after each."""

    point: FactorPoint
    trial: Array
    optimizer_state: Any
    progress: Progress
    step: Callable[..., tuple[Array, Any]] = field(metadata=STATIC)

    @staticmethod
    def start(
        factor: Planes, progress: Progress, optimizer: Any, blocks: Operator
    ) -> "OptaxAscent":
        import optax  # slow to load, and needed nowhere else

        optimizer = optax.with_extra_args_support(optimizer)

        def step(point: FactorPoint, size: Array, scale: Array, state: Any) -> tuple[Array, Any]:
            # The loss is -objective / (2 size), so that one learning rate suits every matrix. Its
            # zero is put near the optimum, or rounding would hide its changes from a line search.
            gradient = -point.gradient / size
            value = jnp.sum(gradient**2)

            def loss(block: Array) -> Array:
                move = unit_rows(block) - point.factor
                pushed = side_by_side(blocks.apply(halves(move), ())[0]) / scale
                slack = (point.weights * move - pushed) / size
                return value + jnp.sum(move * (gradient + slack / 2))

            change, state = optimizer.update(
                gradient, state, point.factor, value=value, grad=gradient, value_fn=loss
            )
            return unit_rows(point.factor + change), state

        point = FactorPoint.start(factor)
        return OptaxAscent(point, point.factor, optimizer.init(point.factor), progress, step)

    def _replace(self, progress: Progress) -> "OptaxAscent":
        return replace(self, progress=progress)

    def query(self) -> Planes:
        return halves(self.trial)

    def update(self, query: Planes, product: Planes) -> "OptaxAscent":
        point, progress = FactorPoint.of(self.trial, product, self.progress)
        lengths, progress = point.measured(progress)
        trial, state = self.step(point, jnp.mean(lengths), progress.scale, self.optimizer_state)
        return OptaxAscent(point, trial, state, progress, self.step)
