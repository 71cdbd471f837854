"""A user's own preference matrix: whether it is one, and its true order."""

import numpy as np

from syncrank_jax.errors import InputError

SUM_TOLERANCE = 1.1e-3  # of p[i, j] + p[j, i], so that entries rounded to three places pass


def checked_preferences(matrix: object) -> np.ndarray:
    """Return a user's matrix in float32, or say why it is not a preference matrix.

    The diagonal is ignored. Ties and cycles are allowed: see `order_defect`.
    """
    try:
        p = np.asarray(matrix)
        p = p.astype(np.float64, casting="unsafe" if p.dtype == object else "same_kind")
    except (TypeError, ValueError) as error:
        raise InputError("A preference matrix must be a square table of real numbers.") from error
    if p.ndim != 2 or p.shape[0] != p.shape[1] or len(p) < 2:
        raise InputError(
            f"A preference matrix must be square, with two items or more, not of shape {p.shape}."
        )
    np.fill_diagonal(p, 0.5)
    for i, j in np.argwhere(~((p >= 0) & (p <= 1)))[:1]:
        raise InputError(
            f"Not a preference matrix: row {i + 1}, column {j + 1} holds {p[i, j]:g}, "
            "which is not a probability between 0 and 1."
        )
    for i, j in np.argwhere(np.abs(p + p.T - 1) > SUM_TOLERANCE)[:1]:
        raise InputError(
            f"Not a preference matrix: row {i + 1}, column {j + 1} holds {p[i, j]:g} and "
            f"row {j + 1}, column {i + 1} holds {p[j, i]:g}, but the two must add up to 1."
        )
    return (0.5 + (p - p.T) / 2).astype(np.float32)


def true_order(p: np.ndarray) -> np.ndarray:
    """The items best first, each beaten by none that follows. With a cycle it stops short."""
    beats = p > 0.5
    defeats = beats.sum(axis=0)
    order = []
    while (unbeaten := np.flatnonzero(defeats == 0)).size:
        order.append(unbeaten[0])
        defeats -= beats[unbeaten[0]]
        defeats[unbeaten[0]] = -1
    return np.array(order, int)


def order_defect(p: np.ndarray) -> str | None:
    """Why `p` has no single true order, with items numbered from 1, or None if it has one."""
    order = true_order(p)
    if len(order) == len(p):
        for k in np.flatnonzero(p[order[:-1], order[1:]] == 0.5)[:1]:
            return f"items {order[k] + 1} and {order[k + 1] + 1} are exactly tied"
        return None
    # Every item left over is beaten by another one, so following defeats must come round.
    left = np.setdiff1d(np.arange(len(p)), order)
    trail = [left[0]]
    while (winner := left[p[left, trail[-1]].argmax()]) not in trail:
        trail.append(winner)
    cycle = [winner, *reversed(trail[trail.index(winner) :])]
    return f"preferences are cyclic (item {' beats '.join(str(item + 1) for item in cycle)})"
