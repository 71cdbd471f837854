"""What a gradient costs, beside differentiating an unrolled loop and `jnp.linalg.eigh`.

Every method differentiates one loss, in complex64, with respect to the whole matrix or to every
margin and weight. Where methods are compared, `error` is relative to the gradient in complex128,
and an unrolled loop is told the fewest power steps that bring it within 1e-4. `ratio` is the
faster peer's time over ours.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

import syncrank_jax as sr
from benchmarks.harness import Timing, measure, option_parser, report
from syncrank_jax.sync.operators import matmul

NOISE = 0.3  # sigma over the square root of n
LOOSE_NOISE = 1.0  # where the SDP is not tight
STEP_COUNTS = (8, 12, 16, 24, 32, 48, 64)
UNROLLED_ERROR = 1e-4
Loss = Callable[[Any], Array]


def moment(x: Array) -> Array:
    """A loss of the phases that no common turn changes, so that every method shares it."""
    angles = sr.phase_scores(x)
    return jnp.mean(angles * jnp.linspace(-1, 1, len(x), dtype=angles.dtype))


def eigenvector_loss(matrix: Array) -> Array:
    return moment(sr.leading_eigenvector(matrix).vector)


def gpm_loss(matrix: Array) -> Array:
    return moment(sr.gpm(matrix).x)


def sdp_loss(matrix: Array) -> Array:
    return sr.solve_sdp(matrix).objective


def eigh_loss(matrix: Array) -> Array:
    return moment(jnp.linalg.eigh(matrix).eigenvectors[:, -1])


def unrolled_loss(matrix: Array, steps: int, to_phases: bool) -> Array:
    """Power steps from the first column, in the faster of the two orders of multiplication."""

    def step(row: Array, _: None) -> tuple[Array, None]:
        row = matmul(row, matrix)
        return row / (jnp.abs(row) if to_phases else jnp.linalg.norm(row)), None

    return moment(lax.scan(step, matrix[0], length=steps)[0].conj())


def hermitian_part(matrix: Array) -> np.ndarray:
    array = np.asarray(matrix, np.complex128)
    return (array + array.conj().T) / 2


def exact_gradient(loss: Loss, matrix: Array) -> np.ndarray:
    with jax.enable_x64(True):
        return np.asarray(jax.jit(jax.grad(loss))(hermitian_part(matrix)))


def error(gradient: Array, exact: np.ndarray) -> float:
    return float(np.linalg.norm(hermitian_part(gradient) - exact) / np.linalg.norm(exact))


def timed(function: Loss, argument: Any, seconds: float) -> Timing:
    return measure(partial(jax.jit(function), argument), seconds)


def own_times(loss: Loss, argument: Any, seconds: float) -> tuple[dict[str, Any], Any]:
    solve, gradient = timed(loss, argument, seconds), timed(jax.grad(loss), argument, seconds)
    row = {
        "solve_ms": 1e3 * solve.steady,
        "first_s": gradient.first,
        "gradient_ms": 1e3 * gradient.steady,
        "gradient_over_solve": gradient.steady / solve.steady,
    }
    return row, gradient.result


def enough_steps(matrix: Array, to_phases: bool, exact: np.ndarray) -> Loss:
    for steps in STEP_COUNTS:
        loss = partial(unrolled_loss, steps=steps, to_phases=to_phases)
        if error(jax.jit(jax.grad(loss))(matrix), exact) <= UNROLLED_ERROR:
            break
    return loss


def vector_row(problem: str, n: int, seconds: float) -> dict[str, Any]:
    matrix = sr.spiked_model(jax.random.key(0), n, NOISE * n**0.5).matrix
    loss = gpm_loss if problem == "gpm" else eigenvector_loss
    exact = exact_gradient(loss, matrix)

    row, gradient = own_times(loss, matrix, seconds)
    losses = {"unrolled": enough_steps(matrix, problem == "gpm", exact)}
    if problem == "eigenvector":
        losses["eigh"] = eigh_loss
    peers = {name: timed(jax.grad(peer), matrix, seconds) for name, peer in losses.items()}
    peer_times = {f"{name}_ms": 1e3 * peer.steady for name, peer in peers.items()}
    return {
        **row,
        **peer_times,
        "ratio": min(peer_times.values()) / row["gradient_ms"],
        "error": error(gradient, exact),
        "peer_error": max(error(peer.result, exact) for peer in peers.values()),
    }


def sdp_row(problem: str, n: int, seconds: float) -> dict[str, Any]:
    noise = NOISE / 2 if problem == "sdp-tight" else LOOSE_NOISE
    matrix = sr.spiked_model(jax.random.key(0), n, noise * n**0.5).matrix
    return own_times(sdp_loss, matrix, seconds)[0]


def ranking_row(problem: str, n: int, seconds: float) -> dict[str, Any]:
    data = sr.ero_model(jax.random.key(0), n, 0.2, min(40 / n, 1))

    def loss(columns: tuple[Array, Array]) -> Array:
        scores = sr.differentiable_scores(data.index_a, data.index_b, *columns, n=n).scores
        return jnp.mean((scores + data.rank) ** 2)

    return own_times(loss, (data.margin, data.weight), seconds)[0]


PROBLEMS = {
    "eigenvector": vector_row,
    "gpm": vector_row,
    "ranking": ranking_row,
    "sdp-tight": sdp_row,
    "sdp-loose": sdp_row,
}


def main(arguments: list[str] | None = None) -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--n", type=int, nargs="+", default=[100, 2000])
    parser.add_argument("--problems", nargs="+", choices=list(PROBLEMS), default=list(PROBLEMS))
    options = parser.parse_args(arguments)
    sizes, problems, seconds = options.n, options.problems, 0.4
    if options.quick:
        sizes, problems, seconds = [16], problems[:1], 0.0
    rows = [
        {"problem": problem, "n": n, **PROBLEMS[problem](problem, n, seconds)}
        for problem in problems
        for n in sizes
    ]
    report("derivatives", rows, options.out)


if __name__ == "__main__":
    main()
