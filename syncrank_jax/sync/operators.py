"""The one interface through which every solver sees its Hermitian matrix."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike

from syncrank_jax.sync.planes import Planes

Memory: TypeAlias = Any
"""What an operator learns as it is queried. Only a lazily sampled one has any."""

LARGEST_FORMED_N = 8192  # for a proof: 512 MiB and some seconds in complex64
STATIC = {"static": True}  # marks a field that fixes shapes or code, not values
# Real parts multiply twice as fast, if they are worth a library call and fit in a CPU's cache.
_SIZES_IN_PARTS = range(300, 1400)


def matmul(a: Array, b: Array) -> Array:
    """`a @ b` in full precision. By default GPUs and TPUs would round the factors."""
    return jnp.matmul(a, b, precision="highest")


def real_parts(array: Array) -> tuple[Array, ...]:
    """The real part and, if there is one, the imaginary part."""
    return (array.real, array.imag) if jnp.iscomplexobj(array) else (array,)


def _coarse_part(values: Array, largest_sum: Array) -> Array:
    """`values` on a grid whose step is a power of two, and so wide that their sums are exact."""
    info = jnp.finfo(values.dtype)
    step = jnp.maximum(4 * info.eps * largest_sum, info.tiny)
    step = lax.reduce_precision(step, exponent_bits=info.nexp, mantissa_bits=0)
    parts = [jnp.round(part / step) * step for part in real_parts(values)]
    return lax.stop_gradient(lax.complex(*parts) if len(parts) == 2 else parts[0])


def careful_sum(values: Array) -> Array:
    """The sum of a real vector to within its last bit, in whatever order the compiler adds."""
    coarse = _coarse_part(values, jnp.sum(jnp.abs(values)))
    return jnp.sum(coarse) + jnp.sum(values - coarse)


class Operator(ABC):
    """An n x n Hermitian matrix, known by its products. Subclasses are pytrees."""

    @property
    @abstractmethod
    def n(self) -> int: ...

    @property
    @abstractmethod
    def real_dtype(self) -> jnp.dtype: ...

    @abstractmethod
    def apply(self, x: Planes, memory: Memory) -> tuple[Planes, Memory]:
        """The product with one vector, and the memory to pass to the next product."""

    def blank_memory(self) -> Memory:
        return ()

    def split_diagonal(self) -> tuple["Operator", Array]:
        """The operator without as much of its diagonal as it knows, and the trace of that part.

        On unit-modulus vectors the diagonal is a constant, and a large one hides the rest.
        """
        return self, jnp.zeros((), self.real_dtype)

    def dense(self) -> Array:
        """The (n, n) array. An operator with a memory has none."""

        def column(index: Array) -> Array:
            unit = (jnp.arange(self.n, dtype=jnp.int32) == index).astype(self.real_dtype)
            return self @ unit

        return lax.map(column, jnp.arange(self.n, dtype=jnp.int32), batch_size=32).conj()

    def __matmul__(self, x: Array) -> Array:
        return self.apply(Planes.of(x), self.blank_memory())[0].complex()


@dataclass(frozen=True)
class Derived(Operator):
    """An operator made from another, whose size, precision and memory it shares."""

    base: Operator

    @property
    def n(self) -> int:
        return self.base.n

    @property
    def real_dtype(self) -> jnp.dtype:
        return self.base.real_dtype

    def blank_memory(self) -> Memory:
        return self.base.blank_memory()


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Dense(Operator):
    """A stored matrix, real symmetric or complex Hermitian."""

    matrix: Array

    @property
    def n(self) -> int:
        return self.matrix.shape[-1]

    @property
    def real_dtype(self) -> jnp.dtype:
        return jnp.finfo(self.matrix.dtype).dtype

    def apply(self, x: Planes, memory: Memory) -> tuple[Planes, Memory]:
        # Multiplying from the left, conj(x* C), is twice as fast as C x on a CPU.
        if jnp.iscomplexobj(self.matrix):
            return Planes.of(matmul(x.conj().complex(), self.matrix)).conj(), memory
        return Planes(matmul(x.re, self.matrix), matmul(x.im, self.matrix)), memory

    def split_diagonal(self) -> tuple["Dense", Array]:
        whole = real_parts(self.matrix) if self.n in _SIZES_IN_PARTS else (self.matrix,)
        parts = tuple(_without_diagonal(part) for part in whole)
        return OffDiagonal(self.matrix, parts), careful_sum(jnp.real(jnp.diagonal(self.matrix)))

    def dense(self) -> Array:
        return self.matrix


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class OffDiagonal(Dense):
    """`matrix` without its diagonal."""

    parts: tuple[Array, ...]  # a copy: whole, or as its real and imaginary parts

    def apply(self, x: Planes, memory: Memory) -> tuple[Planes, Memory]:
        if len(self.parts) == 1:
            return Dense(*self.parts).apply(x, memory)
        rows = jnp.stack([x.re, x.im])
        by_real, by_imaginary = (Planes(*matmul(rows, part)) for part in self.parts)
        # From the left, the imaginary part changes sign.
        return by_real + Planes(by_imaginary.im, -by_imaginary.re), memory

    def split_diagonal(self) -> tuple["Dense", Array]:
        return self, jnp.zeros((), self.real_dtype)

    def dense(self) -> Array:
        # Made afresh, so that a factorisation can take over the memory of `parts`.
        return _without_diagonal(self.matrix)


def _without_diagonal(matrix: Array) -> Array:
    return jnp.where(jnp.eye(len(matrix), dtype=bool), 0, matrix)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Sparse(Operator):
    """A list of edges: each adds `value` at (row, column) and its conjugate at (column, row).

    Repeated edges add up, an edge of value zero is padding, and a loop (row == column) adds twice
    its real part to the diagonal.

    >>> import jax.numpy as jnp, syncrank_jax as sr
    >>> path = sr.Sparse(jnp.array([0, 1]), jnp.array([1, 2]), jnp.array([1j, 1j]), size=3)
    >>> print(f"{sr.gpm(path).objective:.3f}")
    4.000
    """

    rows: Array
    columns: Array
    values: Array
    size: int = field(metadata=STATIC)

    @property
    def n(self) -> int:
        return self.size

    @property
    def real_dtype(self) -> jnp.dtype:
        return jnp.finfo(self.values.dtype).dtype

    def apply(self, x: Planes, memory: Memory) -> tuple[Planes, Memory]:
        vector = x.complex()
        values = self.values.astype(vector.dtype)
        y = jnp.zeros_like(vector).at[self.rows].add(values * vector[self.columns])
        return Planes.of(y.at[self.columns].add(values.conj() * vector[self.rows])), memory

    def split_diagonal(self) -> tuple["Sparse", Array]:
        is_loop = self.rows == self.columns
        rest = Sparse(self.rows, self.columns, jnp.where(is_loop, 0, self.values), self.size)
        return rest, 2 * careful_sum(jnp.where(is_loop, jnp.real(self.values), 0))

    def both_ways(self) -> tuple[Array, Array, Array]:
        """The rows, columns and values of the entries in both triangles."""
        return (
            jnp.concatenate([self.rows, self.columns]),
            jnp.concatenate([self.columns, self.rows]),
            jnp.concatenate([self.values, self.values.conj()]),
        )

    def dense(self) -> Array:
        rows, columns, values = self.both_ways()
        # Proofs rest on this array, so repeated edges are added as `careful_sum` adds.
        row_sizes = jnp.zeros(self.n, self.real_dtype).at[rows].add(jnp.abs(values))
        coarse, where = _coarse_part(values, row_sizes[rows]), (rows, columns)
        matrix = jnp.zeros((self.n, self.n), values.dtype).at[where].add(values - coarse)
        fine_sums = matrix[where]
        matrix = matrix.at[where].set(0).at[where].add(coarse)
        return matrix.at[where].set(matrix[where] + fine_sums)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class MatrixFree(Operator):
    """Your own product: `matvec(parameters, x)` must be linear and Hermitian in the complex `x`.

    Put every array in `parameters` (any pytree), so that new values need no new compilation.

    >>> import jax.numpy as jnp, syncrank_jax as sr
    >>> def outer(z, x):
    ...     return z * jnp.vdot(z, x, precision="highest")
    >>> C = sr.MatrixFree(outer, jnp.exp(1j * jnp.arange(5.0)), size=5)
    >>> print(f"{sr.leading_eigenvector(C).value:.3f}")
    5.000
    """

    matvec: Callable[[Any, Array], Array] = field(metadata=STATIC)
    parameters: Any
    size: int = field(metadata=STATIC)
    dtype: DTypeLike = field(default="complex64", metadata=STATIC)

    @property
    def n(self) -> int:
        return self.size

    @property
    def real_dtype(self) -> jnp.dtype:
        return jnp.finfo(self.dtype).dtype

    def apply(self, x: Planes, memory: Memory) -> tuple[Planes, Memory]:
        vector = x.complex()
        with jax.default_matmul_precision("highest"):  # so that a plain `@` in matvec is safe
            return Planes.of(self.matvec(self.parameters, vector).astype(vector.dtype)), memory
