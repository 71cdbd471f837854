"""Find a likely order cheaply. Nothing here bears on the guarantee, only on the cost.

Items are inserted one by one, by Bayesian binary search. That is slow where only adjacent pairs
are informative, so a slow search is interrupted by surveys, which look through all pairs for a
chain of clear wins.
"""

import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.active import evidence
from syncrank_jax.active.outcome import move_up
from syncrank_jax.active.state import (
    INSERT,
    POLISH,
    SURVEY,
    Panel,
    Stage,
    State,
    adjacent_pairs,
    as_repeats,
)

CONFIDENCE = 0.94  # the posterior mass at which a slot is taken
STEP = 0.7  # the spread of the change in log odds that one batch aims at
SURVEY_SHARE = 0.2  # surveys may cost this share of what insertion is expected to cost
PATIENCE = 2_000  # comparisons spent on insertion before its cost is extrapolated


def adjacent_prior(order: Array, wins: Array) -> Array:
    """The prior fitted to the adjacent pairs alone."""
    above, below = order[:-1], order[1:]
    return evidence.fitted_prior(
        evidence.fit(evidence.UNFITTED, wins[above, below], wins[below, above])
    )


def _located(state: State, order: Array) -> State:
    prior = adjacent_prior(order, state.wins)
    return state._replace(stage=jnp.int32(POLISH), order=order, prior=prior)


def _insertion_pairs(state: State) -> tuple[Array, Array]:
    newcomer = jnp.full_like(state.order, state.order[state.placed])
    listed = jnp.arange(len(state.order), dtype=jnp.int32) < state.placed
    return jnp.where(listed, state.order, newcomer), newcomer


def _slot_posterior(panel: Panel, placed: Array) -> Array:
    """Entry s is the probability that exactly s listed items are above the newcomer."""
    log_odds = panel.evidence.log_odds
    logs = jnp.cumsum(log_odds) - log_odds
    logs = jnp.where(jnp.arange(len(logs), dtype=jnp.int32) <= placed, logs, -jnp.inf)
    mass = jnp.exp(logs - logs.max())
    return mass / mass.sum()


def _insertion_plan(state: State, panel: Panel, judges: int) -> tuple[Array, Array]:
    posterior = _slot_posterior(panel, state.placed)
    above = jnp.cumsum(posterior)
    gain = jnp.maximum(above * (1 - above), 0) * panel.evidence.gap**2
    gain = jnp.where(panel.first != panel.second, gain, 0)
    if judges == 1:
        chosen = lax.argmax(gain, 0, jnp.int32)[None]
    else:
        quantiles = (jnp.arange(judges, dtype=jnp.float32) + 0.5) / judges
        chosen = jnp.searchsorted(jnp.cumsum(gain), quantiles * gain.sum()).astype(jnp.int32)
    repeats = as_repeats((STEP / 4 / panel.evidence.gap[chosen]) ** 2 / judges)
    # Every item gets its share of the budget, so one tie cannot leave the rest unsorted.
    share = (state.budget - state.began) // (len(state.order) - state.placed)
    allowed = jnp.maximum(share, 1) - (state.spent - state.began)
    searching = (posterior.max() < CONFIDENCE) & ~_survey_is_due(state)
    return chosen, jnp.where(searching, jnp.clip(allowed, 0, repeats), 0)


def _insertion_advance(state: State, panel: Panel) -> State:
    def insert() -> State:
        slot = lax.argmax(_slot_posterior(panel, state.placed), 0, jnp.int32)
        log_weights = evidence.fit(state.log_weights, panel.won, panel.lost)
        order = move_up(state.order, state.placed, slot)
        last = state.placed + 1 == len(order)
        grown = state._replace(
            order=order,
            placed=state.placed + 1,
            log_weights=log_weights,
            prior=evidence.fitted_prior(log_weights),
        )
        return lax.cond(last, lambda: _located(grown, order), lambda: grown)

    def survey() -> State:
        return state._replace(stage=jnp.int32(SURVEY), shift=jnp.int32(1))

    return lax.cond(_survey_is_due(state), survey, insert)


def _survey_gap(state: State) -> Array:
    """The gap that the next survey looks for. Each costs twice the one before."""
    return 0.25 * 2 ** (-state.surveys.astype(jnp.float32) / 2)


def _survey_depth(state: State) -> Array:
    """How often a survey compares a pair whose tally stays even."""
    return 1.5 / _survey_gap(state) ** 2


def _survey_is_due(state: State) -> Array:
    n = len(state.order)
    inserting = (state.spent - state.surveyed).astype(jnp.float32)
    expected = inserting * (n - 1) / state.placed.astype(jnp.float32)
    left = (state.budget - state.spent).astype(jnp.float32)
    cost = n * (n - 1) / 2 * _survey_depth(state)
    return (inserting >= PATIENCE) & (cost <= SURVEY_SHARE * jnp.minimum(expected, left))


def _clarity(state: State, won: Array, lost: Array) -> Array:
    """The lead, in units of one that chance alone is unlikely to give any of the n² pairs.

    The unit grows with each survey, so that a fluke is looked at again.
    """
    log_odds = jnp.log(jnp.float32(state.wins.size)) + 2 * (state.surveys + 1).astype(jnp.float32)
    count = jnp.maximum(won + lost, 1).astype(jnp.float32)
    return (won - lost).astype(jnp.float32) / jnp.sqrt(2 * count * log_odds)


def _survey_pairs(state: State) -> tuple[Array, Array]:
    n = len(state.order)
    item = jnp.arange(n, dtype=jnp.int32)
    repeated = (2 * state.shift == n) & (item >= state.shift)
    return item, jnp.where(repeated, item, (item + state.shift) % n)


def _survey_plan(state: State, panel: Panel, judges: int) -> tuple[Array, Array]:
    """A sequential test of each pair, which ends when its winner is clear or its gap is small."""
    n = len(state.order)
    lead = jnp.abs(panel.won - panel.lost).astype(jnp.float32)
    count = (panel.won + panel.lost).astype(jnp.float32)
    patience = _survey_depth(state) + lead / _survey_gap(state) - count
    unclear = jnp.abs(_clarity(state, panel.won, panel.lost)) < 1
    wanted = (patience > 0) & unclear & (panel.first != panel.second)
    repeats = as_repeats(_survey_depth(state) / 4)
    return jnp.arange(n, dtype=jnp.int32), jnp.where(wanted, repeats, 0)


def _least_contradicted_order(clarity: Array) -> Array:
    """Repeatedly take the item whose clearest defeat by the remaining ones is the least clear."""

    def take(remaining: Array, _: None) -> tuple[Array, Array]:
        defeat = jnp.where(remaining[:, None], clarity, 0).max(axis=0)
        best = lax.argmin(jnp.where(remaining, defeat, jnp.inf), 0, jnp.int32)
        return remaining.at[best].set(False), best

    return lax.scan(take, jnp.ones(len(clarity), bool), length=len(clarity))[1]


def _survey_advance(state: State, panel: Panel) -> State:
    n = len(state.order)
    state = state._replace(
        shift=state.shift + 1, surveyed=state.surveyed + (state.spent - state.began)
    )

    def conclude() -> State:
        clarity = _clarity(state, state.wins, state.wins.T)
        order = _least_contradicted_order(clarity)
        chained = clarity[adjacent_pairs(order)][:-1].min() >= 1
        resumed = state._replace(stage=jnp.int32(INSERT), surveys=state.surveys + 1)
        return lax.cond(chained, lambda: _located(state, order), lambda: resumed)

    return lax.cond(2 * state.shift > n, conclude, lambda: state)


INSERTION = Stage(_insertion_pairs, _insertion_plan, _insertion_advance)
SURVEYING = Stage(_survey_pairs, _survey_plan, _survey_advance)
