"""The last stage: hold the certificate back while a pair that is not adjacent looks reversed.

Once each item beats the next, such a pair closes a cycle. A doubted pair is compared until the
doubt is gone, so a real reversal keeps the run going to its budget. This stage never changes the
order and only withholds certificates, so it has no bearing on the proof.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from syncrank_jax.active.state import DONE, Panel, Stage, State, as_repeats, shared_among

ALL_PAIRS_UP_TO = 12  # items; the cost of checking every pair grows as n²
_SPOT_CHECKS = 20
_REVERSAL = 0.7  # the log odds of the reversal that is looked for, over those of adjacent pairs
# The log likelihood ratio for a reversal that may be left standing. Many brief checks find
# widespread cycles sooner than a few thorough ones.
_SPOT_BAR, _UNCHECKED_BAR = -0.7, 1.0


def _spot_partners(n: int) -> np.ndarray:
    """By place, the lower place that it is checked against, or -1. The distances vary evenly."""
    upper = np.linspace(1, n - 3, _SPOT_CHECKS).astype(int)
    share = np.arange(_SPOT_CHECKS) * (5**0.5 - 1) / 2 % 1
    partners = np.full(n, -1, np.int32)
    partners[upper] = upper + 2 + share * (n - upper - 2)
    return partners


def _bars(state: State, above: Array, below: Array) -> Array:
    n, thorough = len(state.order), jnp.log(state.delta)
    if n <= ALL_PAIRS_UP_TO:
        return thorough
    brief = jnp.where(jnp.asarray(_spot_partners(n))[above] == below, _SPOT_BAR, _UNCHECKED_BAR)
    return jnp.where(below - above == n - 1, thorough, brief)


def clear_deficit(won: Array, lost: Array, n: int) -> Array:
    """By how much the losses exceed the wins, beyond what chance would give any of the n² pairs."""
    return lost - won - (2 * (won + lost) * (2 * float(np.log(n)) + 2)) ** 0.5


def _reversal_gap(state: State) -> Array:
    above, below = state.order[:-1], state.order[1:]
    won, lost = (
        state.wins[pair].astype(jnp.float32).sum() for pair in [(above, below), (below, above)]
    )
    return jnp.maximum(jnp.tanh(_REVERSAL / 2 * jnp.log((won + 1) / (lost + 1))) / 2, 1e-4)


def _doubt(state: State, above: Array, below: Array, won: Array, lost: Array) -> Array:
    """About how many straight wins would clear the pairs at these places; at most 0 if clear."""
    won, lost, gap = won.astype(jnp.float32), lost.astype(jnp.float32), _reversal_gap(state)
    per_win, per_loss = jnp.log1p(-2 * gap), jnp.log1p(2 * gap)
    excess = won * per_win + lost * per_loss - _bars(state, above, below)
    doubt = jnp.maximum(excess / -per_win, clear_deficit(won, lost, len(state.order)))
    return jnp.where(below > above + 1, doubt, 0)


def _places(state: State) -> Array:
    items = jnp.arange(len(state.order), dtype=jnp.int32)
    return jnp.zeros_like(items).at[state.order].set(items)


def _most_doubted_pairs(state: State) -> tuple[Array, Array]:
    places = _places(state)
    doubt = _doubt(state, places[:, None], places[None], state.wins, state.wins.T)
    items = jnp.arange(len(places), dtype=jnp.int32)
    return items, jnp.where(doubt.max(axis=1) > 0, doubt.argmax(axis=1).astype(jnp.int32), items)


def _plan(state: State, panel: Panel, judges: int) -> tuple[Array, Array]:
    places = _places(state)
    doubt = _doubt(state, places, places[panel.second], panel.won, panel.lost)
    is_fresh = state.spent == state.began  # any answer can change which pairs are most doubted
    return panel.first, shared_among(judges, (doubt > 0) & is_fresh, as_repeats(doubt))


def _advance(state: State, panel: Panel) -> State:
    return state._replace(stage=jnp.where((panel.first == panel.second).all(), DONE, state.stage))


CHECKING_CYCLES = Stage(_most_doubted_pairs, _plan, _advance)
