"""The one interface through which every solver sees its Hermitian matrix."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike

from syncrank_jax.sync.planes import Planes

Memory: TypeAlias = Any
"""What an operator learns as it is queried. Only a lazily sampled one has any."""

STATIC = {"static": True}  # marks a field that fixes shapes or code, not values


def matmul(a: Array, b: Array) -> Array:
    """`a @ b` in full precision. By default GPUs and TPUs would round the factors."""
    return jnp.matmul(a, b, precision="highest")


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

    def __matmul__(self, x: Array) -> Array:
        return self.apply(Planes.of(x), self.blank_memory())[0].complex()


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
        rest = jnp.where(jnp.eye(self.n, dtype=bool), 0, self.matrix)
        return Dense(rest), jnp.sum(jnp.real(jnp.diagonal(self.matrix)))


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
        return rest, 2 * jnp.sum(jnp.where(is_loop, jnp.real(self.values), 0))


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
        return Planes.of(self.matvec(self.parameters, vector).astype(vector.dtype)), memory
