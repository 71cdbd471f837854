"""One trial of the spiked model, written to be read: a full `eigh`, then the shifted power step."""

from typing import NamedTuple

import numpy as np


class Solution(NamedTuple):
    x: np.ndarray
    iterations: int
    converged: bool


def true_signal(n: int) -> np.ndarray:
    """Angles evenly spaced on half a circle; the last item is the best."""
    return np.exp(1j * np.linspace(0, np.pi, n))


def spiked_matrix(normals: np.ndarray, sigma: float) -> np.ndarray:
    """`z z* + sigma W`, with W made from a real square array of standard normals."""
    signal = true_signal(len(normals))
    matrix = np.outer(signal, signal.conj())
    matrix.real += sigma / 2 * (normals + normals.T)
    matrix.imag += sigma / 2 * (normals - normals.T)
    return matrix


def phase(y: np.ndarray) -> np.ndarray:
    return y / np.abs(y)


def gpm(
    matrix: np.ndarray, start: np.ndarray, shift: float, tol: float, max_iter: int = 20_000
) -> Solution:
    """Repeat `x <- phase(Cx + shift x)` until Cx points along x in every entry."""
    x = phase(start)
    for iterations in range(max_iter):
        y = matrix @ x
        if np.linalg.norm((x.conj() * y).imag) <= tol * np.linalg.norm(y):
            return Solution(x, iterations, True)
        x = phase(y + shift * x)
    return Solution(x, max_iter, False)


def phases_to_ranks(x: np.ndarray) -> np.ndarray:
    """Cut the circle opposite the mean direction; the highest angle takes place 0."""
    angles = np.angle(x * np.conj(x.sum()))
    return np.argsort(np.argsort(-angles, kind="stable"))


def kendall_tau(a: np.ndarray, b: np.ndarray) -> float:
    """The share of pairs that two rankings without ties put in the same order."""
    agreeing = np.count_nonzero((a[:, None] < a) & (b[:, None] < b))
    return float(agreeing / (len(a) * (len(a) - 1) / 2))


def _turned_towards(signal: np.ndarray, x: np.ndarray) -> np.ndarray:
    return signal * np.exp(1j * np.angle(np.vdot(signal, x)))


def phase_distance(x: np.ndarray, signal: np.ndarray) -> float:
    return float(np.linalg.norm(np.asarray(x) - _turned_towards(signal, x)))


def max_angle_error(x: np.ndarray, signal: np.ndarray) -> float:
    return float(np.abs(np.angle(np.asarray(x) * _turned_towards(signal, x).conj())).max())


def run_trial(
    normals: np.ndarray, sigma: float, tol: float, estimator: str = "gpm", max_iter: int = 20_000
) -> dict[str, float]:
    """The metrics of one trial, under the names that a sweep gives them."""
    n = len(normals)
    signal, true_rank = true_signal(n), np.arange(n)[::-1]
    matrix = spiked_matrix(normals, sigma)
    values, vectors = np.linalg.eigh(matrix)
    x, converged = phase(vectors[:, -1]), True
    if estimator == "gpm":
        x, _, converged = gpm(matrix, x, max(0.0, -values[0] / 2), tol, max_iter)
    rank = phases_to_ranks(x)
    return {
        "tau": kendall_tau(rank, true_rank),
        "exact": float(np.array_equal(rank, true_rank)),
        "overlap": abs(np.vdot(signal, x)) / n,
        "converged": float(converged),
        "max_displacement": float(np.abs(rank - true_rank).max()),
        "phase_distance": phase_distance(x, signal),
        "max_angle_error": max_angle_error(x, signal),
        "eigenvalue": values[-1],
        "eigenvector_overlap_sq": abs(np.vdot(signal, vectors[:, -1])) ** 2 / n,
    }
