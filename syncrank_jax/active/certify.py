"""Polish an order by swapping neighbours, then test each adjacent pair on new data.

The guarantee of Locate-Certify rests on this file alone; docs/active-proof.md has the proof.
"""

import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.active.evidence import GAPS
from syncrank_jax.active.locate import adjacent_prior
from syncrank_jax.active.outcome import move_up
from syncrank_jax.active.state import (
    CERTIFY,
    CHECK_CYCLES,
    POLISH,
    Panel,
    Stage,
    State,
    adjacent_pairs,
    as_repeats,
    shared_among,
)

SWAP_BELOW = -0.5  # the log odds at which two neighbours change places
_FIRST_MARGIN = 1.5


def log_threshold(delta: Array, retired: Array) -> Array:
    """ln 1 / (delta gamma_j) at j = retired + 1. The gamma_j decrease and sum to one."""
    j = retired.astype(jnp.float32) + 1
    return -jnp.log(delta * jnp.where(retired == 0, 0.8, 0.4 / (j * (j + 1))))


def _log_odds(panel: Panel) -> Array:
    return jnp.where(panel.first == panel.second, jnp.inf, panel.evidence.log_odds)


def _margins(state: State, panel: Panel) -> Array:
    """An order that was given is polished only lightly until a prior has been fitted to it."""
    is_unfitted = (state.stage == POLISH) & (state.placed == 1)
    return jnp.minimum(state.margins[panel.first], jnp.where(is_unfitted, _FIRST_MARGIN, jnp.inf))


def _tests(state: State, panel: Panel) -> tuple[Array, Array]:
    """Which adjacent pairs have no test yet, and how far each ln E is below the threshold."""
    log_opening = state.log_opening[panel.first, panel.second]
    is_open = jnp.isfinite(log_opening)
    retired = state.tests - is_open.sum(dtype=jnp.int32)
    shortfall = log_threshold(state.delta, retired) - (panel.evidence.log_for - log_opening)
    return ~is_open & (panel.first != panel.second), jnp.where(is_open, shortfall, 0)


def _plan(state: State, panel: Panel, judges: int) -> tuple[Array, Array]:
    log_odds, gap = _log_odds(panel), panel.evidence.gap
    unopened, shortfall = _tests(state, panel)
    margin = _margins(state, panel)
    weak = log_odds < margin
    # One answer moves the log odds by about 4 gap, and ln E by about 2 gap. A batch is the
    # shortest run of answers that could reach a threshold, so that few are wasted.
    needed = jnp.where(weak, (margin - log_odds) / 2, shortfall)
    reach = jnp.minimum(needed, (log_odds - SWAP_BELOW) / 2) / (2 * gap)
    repeats = shared_among(judges, weak | (shortfall > 0), as_repeats(reach))
    must_advance = (log_odds.min() < SWAP_BELOW) | (unopened.any() & ~weak.any())
    return jnp.arange(len(gap), dtype=jnp.int32), jnp.where(must_advance, 0, repeats)


def _final_margins(state: State) -> Array:
    """Ask more of a pair if it alone rules out many other orders, since a late swap is costly.

    Those counted move its upper item further down, or its lower item further up.
    """
    wins = state.wins[state.order][:, state.order]
    log_odds = 4 * (state.prior * GAPS).sum() * jnp.triu(wins - wins.T, 2).astype(jnp.float32)

    def log_rivals(axis: int) -> Array:
        against = lax.cumsum(log_odds, axis, reverse=axis == 0)
        return jnp.log1p(jnp.triu(jnp.exp(-jnp.maximum(against, 0)), 2).sum(axis))

    risk = log_rivals(1) + jnp.roll(log_rivals(0), -1)
    return state.margins.at[state.order].add(jnp.maximum(1 + risk - risk.mean(), 0))


def _advance(state: State, panel: Panel) -> State:
    log_odds = _log_odds(panel)
    unopened, shortfall = _tests(state, panel)
    worst = lax.argmin(log_odds, 0, jnp.int32)
    swap = log_odds[worst] < SWAP_BELOW
    polished = (log_odds >= _margins(state, panel)).all()

    # The prior changes here for the last time, one step before the first test can open.
    freeze = polished & (state.stage == POLISH)
    prior, margins = lax.cond(
        freeze,
        lambda: (adjacent_prior(state.order, state.wins), _final_margins(state)),
        lambda: (state.prior, state.margins),
    )

    opening = unopened & polished & (state.stage == CERTIFY)
    passed = polished & ~unopened.any() & (shortfall <= 0).all()
    return state._replace(
        stage=jnp.where(passed, CHECK_CYCLES, jnp.where(freeze, CERTIFY, state.stage)),
        order=move_up(state.order, worst + swap.astype(jnp.int32), worst),
        prior=prior,
        margins=margins,
        log_opening=state.log_opening.at[panel.first, panel.second].min(
            jnp.where(opening, panel.evidence.log_for, jnp.inf)
        ),
        tests=state.tests + opening.sum(dtype=jnp.int32),
    )


CERTIFYING = Stage(lambda state: adjacent_pairs(state.order), _plan, _advance)
