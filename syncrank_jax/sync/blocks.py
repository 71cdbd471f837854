"""Products with many vectors at once, held as (n, p) planes."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.sync.operators import (
    Derived,
    Memory,
    OffDiagonal,
    Operator,
    Sparse,
    matmul,
    real_parts,
)
from syncrank_jax.sync.planes import Planes

_BUNDLE = 4  # entries of a sparse row that are multiplied together


def for_blocks(operator: Operator) -> Operator:
    """The same matrix, laid out once so that `apply` takes (n, p) planes. It has no memory."""
    if isinstance(operator, OffDiagonal):
        parts = tuple(real for part in operator.parts for real in real_parts(part))
        return _StoredBlocks(operator, lax.optimization_barrier(parts))  # made once, not each step
    if isinstance(operator, Sparse):
        return _SparseBlocks.of(operator)
    return _ColumnByColumn(operator)


def side_by_side(block: Planes) -> Array:
    """Planes of p columns as one real array of 2p."""
    return jnp.concatenate([block.re, block.im], axis=1)


def halves(block: Array) -> Planes:
    """The inverse of `side_by_side`."""
    width = block.shape[1] // 2
    return Planes(block[:, :width], block[:, width:])


def _combined(by_real: Array, by_imaginary: Array | None = None) -> Array:
    """`by_real + i by_imaginary`, side by side. A reversal vectorises; a concatenation does not."""
    if by_imaginary is None:
        return by_real
    swapped = by_imaginary.reshape(len(by_real), 2, -1)[:, ::-1]
    signs = jnp.array([[[-1], [1]]], by_real.dtype)
    return by_real + (swapped * signs).reshape(by_real.shape)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _ColumnByColumn(Derived):
    def apply(self, x: Planes, memory: Memory) -> tuple[Planes, Memory]:
        return jax.vmap(lambda column: self.base.apply(column, ())[0], 1, 1)(x), memory


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _StoredBlocks(Derived):
    parts: tuple[Array, ...]

    def apply(self, x: Planes, memory: Memory) -> tuple[Planes, Memory]:
        block = side_by_side(x)
        return halves(_combined(*(matmul(part, block) for part in self.parts))), memory


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _SparseBlocks(Derived):
    """Each row's entries in bundles, summed as they are gathered, so that few are scattered."""

    rows: Array  # (bundles,)
    columns: Array  # (_BUNDLE, bundles), as is each part of the values
    parts: tuple[Array, ...]

    @staticmethod
    def of(edges: Sparse) -> "_SparseBlocks":
        rows, columns, values = edges.both_ways()
        order = jnp.argsort(rows, stable=False)
        rows, columns, values = rows[order].astype(jnp.int32), columns[order], values[order]
        degrees = jnp.zeros(edges.n, jnp.int32).at[rows].add(1)
        padding = -degrees % _BUNDLE
        place = jnp.arange(len(rows), dtype=jnp.int32) + (jnp.cumsum(padding) - padding)[rows]
        bundle, slot = jnp.divmod(place, _BUNDLE)
        count = (len(rows) + edges.n * (_BUNDLE - 1)) // _BUNDLE

        def bundled(entries: Array) -> Array:
            return jnp.zeros((_BUNDLE, count), entries.dtype).at[slot, bundle].set(entries)

        unsigned = bundled(columns.astype(jnp.uint32))  # so that none is tested for a minus sign
        return _SparseBlocks(edges, bundled(rows)[0], unsigned, real_parts(bundled(values)))

    def apply(self, x: Planes, memory: Memory) -> tuple[Planes, Memory]:
        block = side_by_side(x)
        sums = (jnp.sum(part[:, :, None] * block[self.columns], axis=0) for part in self.parts)
        return halves(jnp.zeros_like(block).at[self.rows].add(_combined(*sums))), memory
