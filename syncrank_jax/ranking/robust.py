"""The default method: synchronise at a scale taken from the data, then refine."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.metrics import phase_scores
from syncrank_jax.ranking.comparisons import Comparisons, centred
from syncrank_jax.ranking.logistic import PRIOR_SPREAD, fit_logistic, improbability, logistic_start
from syncrank_jax.ranking.mixture import (
    fit_mixture,
    log_likelihood,
    may_have_better_peak,
    mixture_start,
    outlier_probability,
    refit_mixture,
    with_runaways_placed,
)
from syncrank_jax.ranking.refinement import Fit, Prior, cautious_prior, recentred, widening
from syncrank_jax.ranking.synchronise import (
    embed,
    margin_unit,
    rough_scores,
    softened,
    spectral_phases,
    to_phases,
)
from syncrank_jax.sync.iteration import choose
from syncrank_jax.sync.power import gpm

# A start need not be exact, since refinement follows.
_ROUGHLY: dict[str, Any] = {"tol": 5e-3, "max_iter": 100}


@partial(jax.jit, static_argnames="win_loss")
def syncrank(rows: Comparisons, *, win_loss: bool = False) -> Fit:
    """Score the items by SyncRank, refined against outliers.

    Margins are refined as Gaussian noise mixed with outliers. With `win_loss`, only their signs
    count, and the refinement is logistic. The items should form one connected group.

    >>> a, b, margin = jnp.array([0, 1, 0]), jnp.array([1, 2, 2]), jnp.array([1.5, 2.0, 3.5])
    >>> fit = syncrank(Comparisons(a, b, margin, jnp.ones(3), n=3))
    >>> [round(score, 1) for score in fit.scores.tolist()]
    [1.7, 0.2, -1.8]
    """
    rows, unit = _in_units(rows, win_loss)
    degrees = rows.degrees()
    prior = cautious_prior(degrees)
    rough = rough_scores(rows, degrees, jnp.ones_like(unit))
    # Narrower than `automatic_scale` for capped margins, since refinement follows.
    wide = jnp.maximum(4 if win_loss else 1.5, jnp.ptp(rough))

    def climb(phases: Array, scale: Array) -> Array:
        x = gpm(embed(rows, scale), x0=phases, **_ROUGHLY).x
        angles = phase_scores(jnp.where(prior.present, x, 0))
        return centred(angles, prior.present) * (scale / math.pi)

    if win_loss:
        fit = _refine(rows, climb(to_phases(rough, wide), wide), degrees, prior, win_loss)
        return recentred(fit, prior).scaled(unit)

    def eigenvector(scale: Array) -> Array:
        return spectral_phases(rows, scale, softened(degrees), **_ROUGHLY)[0]

    def attempt(state: tuple[Fit, Array, Array]) -> tuple[Fit, Array, Array]:
        """Start from least squares first, then from eigenvectors at a wide and a narrow scale."""
        best, best_likelihood, number = state
        narrow = jnp.maximum(0.75, 0.6 * jnp.ptp(best.scores))  # the field stays within one turn
        scale = jnp.where(number < 2, wide, narrow)
        phases = lax.cond(number == 0, partial(to_phases, rough), eigenvector, scale)
        fit = _refine(rows, climb(phases, scale), degrees, prior, win_loss)
        likelihood = log_likelihood(rows, fit)
        wins = (number == 0) | (likelihood > best_likelihood + 1e-3)
        kept = choose(wins, (fit, likelihood), (best, best_likelihood))
        return *kept, number + 1

    def is_worth_another(state: tuple[Fit, Array, Array]) -> Array:
        best, _, number = state
        return (number == 0) | ((number < 3) & may_have_better_peak(rows, best, prior.present))

    nothing = (logistic_start(jnp.zeros_like(rough)), jnp.zeros_like(unit), jnp.int32(0))
    return recentred(lax.while_loop(is_worth_another, attempt, nothing)[0], prior).scaled(unit)


@partial(jax.jit, static_argnames="win_loss")
def refine(
    rows: Comparisons, scores: Array, *, win_loss: bool = False, pinned: Array | None = None
) -> Fit:
    """Refine your own starting `scores` as `syncrank` does. Those in the mask `pinned` stay."""
    rows, unit = _in_units(rows, win_loss)
    degrees = rows.degrees()
    prior = cautious_prior(degrees)._replace(pinned=pinned)
    return recentred(_refine(rows, scores / unit, degrees, prior, win_loss), prior).scaled(unit)


def refit(rows: Comparisons, fit: Fit, degrees: Array, *, win_loss: bool) -> Fit:
    """Move the scores of a fit to suit new weights, keeping its model and its `degrees`' prior."""
    prior, unit = cautious_prior(degrees), fit.outlier_range
    if win_loss:
        return recentred(fit_logistic(rows, fit, prior), prior)
    moved = refit_mixture(_divided(rows, unit), fit.scaled(1 / unit), prior)
    return recentred(moved, prior).scaled(unit)


@partial(jax.jit, static_argnames="win_loss")
def suspicion(rows: Comparisons, fit: Fit, *, win_loss: bool = False) -> Array:
    """Return each row's probability of being an outlier or, for win/loss data, its surprise."""
    if win_loss:
        return improbability(rows, fit)
    unit = fit.outlier_range
    return outlier_probability(_divided(rows, unit), fit.scaled(1 / unit))


def _divided(rows: Comparisons, unit: Array) -> Comparisons:
    """Express margins in `unit`. Those a million times larger are cut, so their squares fit."""
    return rows.with_rows(margin=jnp.clip(rows.margin / unit, -1e6, 1e6))


def _in_units(rows: Comparisons, win_loss: bool) -> tuple[Comparisons, Array]:
    if win_loss:
        return rows.signs(), jnp.ones((), rows.margin.dtype)
    unit = margin_unit(rows)
    return _divided(rows, unit), unit


def _refine(rows: Comparisons, scores: Array, degrees: Array, prior: Prior, win_loss: bool) -> Fit:
    wider = widening(rows, scores)
    if win_loss:
        return fit_logistic(rows, logistic_start(scores, PRIOR_SPREAD * wider), prior)
    fit = fit_mixture(rows, mixture_start(rows, scores, degrees, wider), prior, degrees, wider)
    return with_runaways_placed(rows, fit, degrees, prior)
