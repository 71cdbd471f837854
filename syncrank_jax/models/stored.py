"""The spiked model's noise W, stored in the layout that suits its use."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike

from syncrank_jax.models.normals import standard_normals
from syncrank_jax.sync.operators import Memory, Operator, matmul
from syncrank_jax.sync.planes import Planes

_PANEL = 32  # the columns that a CPU's kernel takes at once when it has two rows


def draw_normals(key: Array, n: int, real_dtype: DTypeLike) -> Array:
    """The real G from which `W = ((G + G') + i (G - G')) / 2` is made, wasting no draw."""
    return standard_normals(key, (n, n), real_dtype)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class StoredNoise(Operator):
    """W, held as G alone: the least memory, and on a CPU the fastest for a few products."""

    normals: Array

    @classmethod
    def of(cls, normals: Array) -> "StoredNoise":
        return cls(normals)

    @property
    def n(self) -> int:
        return self.normals.shape[-1]

    @property
    def real_dtype(self) -> jnp.dtype:
        return self.normals.dtype

    def apply(self, x: Planes, memory: Memory) -> tuple[Planes, Memory]:
        g, plus, minus = self.normals, (x.re + x.im) / 2, (x.re - x.im) / 2
        return Planes(
            matmul(g, minus) + matmul(plus, g), matmul(g, plus) - matmul(minus, g)
        ), memory

    def dense(self) -> Array:
        return lax.complex(self.normals + self.normals.T, self.normals - self.normals.T) / 2


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SharedNoise(StoredNoise):
    """W, laid out for many vectors at once on a CPU: three real products in place of four."""

    transposed: Array
    symmetric: Array  # G + G'

    @classmethod
    def of(cls, normals: Array) -> "SharedNoise":
        # Without the barrier XLA folds the transpose into a slower form of the product.
        transposed = lax.optimization_barrier(normals.T)
        return cls(normals, transposed, normals + transposed)

    def apply(self, x: Planes, memory: Memory) -> tuple[Planes, Memory]:
        common = matmul(self.symmetric, (x.re + x.im) / 2)
        re, im = matmul(self.normals, x.im), matmul(self.transposed, x.re)
        return Planes(common - re, common - im), memory

    def apply_to_rows(self, x: Planes) -> Planes:
        """W times each of a very few rows, for which multiplying from the left is faster."""
        common = matmul((x.re + x.im) / 2, self.symmetric)
        return Planes(common - matmul(x.im, self.transposed), common - matmul(x.re, self.normals))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PairedNoise(StoredNoise):
    """W, read twice in a product and not four times, for where memory is the limit."""

    def apply(self, x: Planes, memory: Memory) -> tuple[Planes, Memory]:
        left, right = self._both_sides(jnp.stack([x.re + x.im, x.re - x.im]) / 2)
        return Planes(right[1] + left[0], right[0] - left[1]), memory

    def _both_sides(self, pair: Array) -> tuple[Array, Array]:
        """Two rows times G, and times G'."""
        return matmul(pair, self.normals), matmul(self.normals, pair.T).T


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PanelNoise(PairedNoise):
    """W, laid out for many products with one vector on a CPU."""

    panels: Array  # (panels, n, _PANEL): the columns of G, in the order in which they are read
    transposed_panels: Array

    @classmethod
    def of(cls, normals: Array) -> "PanelNoise":
        n = len(normals)
        columns = jnp.pad(normals, ((0, 0), (0, -n % _PANEL))).reshape(n, -1, _PANEL)
        rows = jnp.pad(normals, ((0, -n % _PANEL), (0, 0))).reshape(-1, _PANEL, n)
        panels = lax.optimization_barrier((columns.swapaxes(0, 1), rows.swapaxes(1, 2)))
        return cls(normals, *panels)

    def _both_sides(self, pair: Array) -> tuple[Array, Array]:
        def times(panels: Array) -> Array:
            pairs = jnp.broadcast_to(pair, (len(panels), *pair.shape))
            return matmul(pairs, panels).swapaxes(0, 1).reshape(2, -1)[:, : self.n]

        return times(self.panels), times(self.transposed_panels)
