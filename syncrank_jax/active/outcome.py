"""What every ranker takes and returns, and the limits that keep its counts exact."""

from numbers import Real
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from syncrank_jax.active.draws import light_key
from syncrank_jax.errors import InputError

DEFAULT_BUDGET = 100_000_000
MOST_BUDGET = 2_000_000_000  # leaves room below 2**31 for the step that crosses it
MOST_ITEMS = 2_000
LEAST_DELTA = 1e-12


class Outcome(NamedTuple):
    """The end of one run of a ranker."""

    order: Array  # (n,) int32, best first; only a guess unless `certified`
    comparisons: Array  # () int32, never more than the budget
    certified: Array  # () bool, the ranker's own stopping rule was met within the budget


def checked_delta(delta: object) -> float:
    """Return `delta` if it is a usable error probability."""
    if not isinstance(delta, Real) or not LEAST_DELTA <= float(delta) < 1:
        raise InputError(
            f"delta, the chance of a wrong order, must be at least {LEAST_DELTA:g} and below 1, "
            f"not {delta!r}."
        )
    return float(delta)


def ranker_inputs(
    key: Array, p: ArrayLike, delta: ArrayLike, budget: ArrayLike
) -> tuple[Array, Array, Array, Array]:
    """Check the shape of `p`, and cast the four to the types that the rankers compute in.

    Compiled code cannot raise, so bad values get a budget of zero: nothing is then certified.
    """
    p = jnp.asarray(p, jnp.float32)
    if p.ndim != 2 or p.shape[0] != p.shape[1] or not 2 <= len(p) <= MOST_ITEMS:
        raise InputError(
            f"p must be a square matrix of 2 to {MOST_ITEMS:,} items, not of shape {p.shape}."
        )
    p, delta = jnp.where(jnp.eye(len(p), dtype=bool), 0.5, p), jnp.asarray(delta, jnp.float32)
    valid = ((p >= 0) & (p <= 1) & (jnp.abs(p + p.T - 1) < 2e-3)).all() & (delta > 0) & (delta < 1)
    budget = jnp.clip(jnp.asarray(budget), 0, MOST_BUDGET).astype(jnp.int32)
    p, delta = jnp.where(valid, p, 0.5), jnp.where(valid, delta, 0.5)
    return light_key(key), p, delta, jnp.where(valid, budget, 0)


def outcome(order: Array, left: Array, budget: Array, stopped: Array) -> Outcome:
    """Summarise a run with `left` of its budget unspent.

    A simulated step may cross the budget. A real run would have ended there, so this one does too.
    """
    return Outcome(order, budget - jnp.maximum(left, 0), stopped & (left >= 0))


def move_up(order: Array, source: Array, target: Array) -> Array:
    """Move the item at position `source` to the earlier position `target`."""
    position = jnp.arange(len(order), dtype=jnp.int32)
    shifted = jnp.where((target < position) & (position <= source), jnp.roll(order, 1), order)
    return jnp.where(position == target, order[source], shifted)
