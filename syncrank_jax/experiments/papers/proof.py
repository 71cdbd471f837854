"""The quantities that the SyncRank paper's proof bounds, measured on one instance."""

import math
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.errors import InputError, whole_number
from syncrank_jax.metrics import max_angle_error, phase_distance
from syncrank_jax.sync.eigenvector import leading_eigenvector
from syncrank_jax.sync.inputs import known_true
from syncrank_jax.sync.operators import MatrixFree, matmul
from syncrank_jax.sync.planes import Planes

_MOST_ENTRIES = 2**29  # in the auxiliary sequences: 4 GB
_ROUNDING_MARGIN = 100  # a shorter step than this many roundings an entry is mostly rounding


class ProofQuantities(NamedTuple):
    """The result of `proof_quantities`. Here d is `phase_distance`, and x_t the t-th iterate."""

    noise_norm: Array
    """`|W|_2 / sqrt(n)`: Lemma 4.2's C_noise."""
    eigenvector_ratio: Array
    """`d(x_0, z)` over Lemma 4.3's bound. NaN unless `sigma |W|_2 < n / 2`, as it assumes."""
    angle_error: Array
    """The last iterate's largest angle error over `sigma sqrt(ln n / n)`: Lemma 4.4's C_entry."""
    leave_one_out: Array
    """(steps + 1,) the largest `d(x_t, x_t^(m))` over m: Theorem 4.6's kappa_1."""
    noise_product: Array
    """(steps + 1,) `|W x_t|_inf / sqrt(n ln n)`: its kappa_2."""
    distance: Array
    """(steps + 1,) `d(x_t, z) / sqrt(n)`: its kappa_3."""
    contraction: Array
    """(steps - 1,) each step's length over that of the one before. NaN once lost in rounding."""


@partial(jax.jit, static_argnames="steps")
def leave_one_out_iterates(matrix: Array, signal: Array, steps: int = 8) -> tuple[Array, Array]:
    """The paper's iterates `x <- phase(Cx)`, and those of its n auxiliary problems.

    Problem m has no noise in row and column m. Each starts from its own leading eigenvector,
    scaled to length sqrt(n). The shapes are (steps + 1, n) and (steps + 1, n, n), with m second.

    >>> import jax, syncrank_jax as sr
    >>> matrix, signal, _ = sr.spiked_model(jax.random.key(0), n=20, sigma=0.5)
    >>> [sequence.shape for sequence in sr.leave_one_out_iterates(matrix, signal, steps=3)]
    [(4, 20), (4, 20, 20)]
    """
    n = signal.size
    if n < 2 or (matrix.shape, signal.shape) != ((n, n), (n,)):
        raise InputError(
            f"Expected shapes (n, n) and (n,) with n > 1, not {matrix.shape} and {signal.shape}."
        )
    if (whole_number("steps", steps, 2, 10**4) + 1) * n**2 > _MOST_ENTRIES:
        raise InputError(f"(steps + 1) n^2 must be at most {_MOST_ENTRIES:,}: use fewer of either.")
    if not (jnp.iscomplexobj(matrix) and matrix.dtype == signal.dtype):
        raise InputError("matrix and signal must have the same complex dtype.")
    noise = _noise(matrix, signal)

    def sequence(kept: Array) -> Array:
        problem = (signal, noise, kept)
        pair = leading_eigenvector(MatrixFree(_product, problem, n, matrix.dtype))
        start = jnp.where(pair.converged, pair.vector * math.sqrt(n), jnp.nan)

        def step(x: Array, _: None) -> tuple[Array, Array]:
            return Planes.of(_product(problem, x)).phase().complex(), x

        return lax.scan(step, start, length=steps + 1)[1]

    # The extra last row leaves nothing out, so it is the main problem.
    iterates = jax.vmap(sequence, out_axes=1)(1 - jnp.eye(n + 1, n, dtype=matrix.dtype))
    return iterates[:, n], iterates[:, :n]


def proof_quantities(
    matrix: Array, signal: Array, sigma: Array | float, steps: int = 8
) -> ProofQuantities:
    """Each quantity of the proof over the scale that the paper gives it: its open constants.

    `matrix` is `z z* + sigma W` and `signal` is z. It takes O(steps n^3) time.

    >>> import jax, syncrank_jax as sr
    >>> matrix, signal, _ = sr.spiked_model(jax.random.key(0), n=100, sigma=1.0)
    >>> found = sr.proof_quantities(matrix, signal, sigma=1.0)
    >>> print(found.noise_norm.round(), found.eigenvector_ratio < 1)
    2.0 True
    """
    if jnp.ndim(sigma) != 0 or known_true(sigma <= 0):
        raise InputError(f"sigma must be one positive number, not {sigma}.")
    return _measure(matrix, signal, sigma, *leave_one_out_iterates(matrix, signal, steps))


@jax.jit
def _measure(
    matrix: Array, signal: Array, sigma: Array | float, main: Array, auxiliary: Array
) -> ProofQuantities:
    n, noise = len(signal), _noise(matrix, signal)
    norm = jnp.max(jnp.abs(jnp.linalg.eigvalsh(noise)))
    to_one = jax.vmap(phase_distance, (0, None))
    distance = to_one(main, signal)
    bound = math.sqrt(2) * jnp.linalg.norm(matmul(noise, signal)) / (n - norm)
    moves = jax.vmap(phase_distance)(main[1:], main[:-1])
    is_resolved = moves[1:] > _ROUNDING_MARGIN * jnp.finfo(moves.dtype).eps * math.sqrt(n)
    largest_product = jnp.max(jnp.abs(matmul(main, noise.T)), axis=1)
    return ProofQuantities(
        noise_norm=norm / (sigma * math.sqrt(n)),
        eigenvector_ratio=jnp.where(norm < n / 2, distance[0] / bound, jnp.nan),
        angle_error=max_angle_error(main[-1], signal) / (sigma * math.sqrt(math.log(n) / n)),
        leave_one_out=jnp.max(jax.vmap(to_one)(auxiliary, main), axis=1),
        noise_product=largest_product / (sigma * math.sqrt(n * math.log(n))),
        distance=distance / math.sqrt(n),
        contraction=jnp.where(is_resolved, moves[1:] / moves[:-1], jnp.nan),
    )


def _noise(matrix: Array, signal: Array) -> Array:
    return matrix - jnp.outer(signal, signal.conj())


def _product(problem: tuple[Array, Array, Array], x: Array) -> Array:
    signal, noise, kept = problem
    return signal * jnp.sum(signal.conj() * x) + kept * matmul(noise, kept * x)
