"""Refinement of starting scores by maximum posterior: what the margin and win/loss fits share."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from syncrank_jax.ranking.comparisons import Comparisons, centred, quantile, ratio
from syncrank_jax.ranking.laplacian import solve_laplacian

TOLERANCE = 0.01
"""A fit has converged when a round moves the scores by this share of their standard errors."""


class Fit(NamedTuple):
    """Scores, with the model of the data that was fitted along with them."""

    scores: Array
    """(n,) higher is better, in the margins' unit or, for win/loss data, in log-odds."""
    converged: Array
    advantage: Array
    """What playing at home adds to a score; 0 unless the comparisons say who was at home."""
    standard_errors: Array
    """(n,) rough: each takes the other items' scores as known."""
    noise: Array
    """The standard deviation of a sound row's margin; 1 for win/loss data."""
    spread: Array
    """The standard deviation of the prior on scores."""
    outlier_share: Array
    """The prior probability that a row is an outlier."""
    distrusted: Array
    """The share of the rows that were taken for outliers."""
    outlier_range: Array
    """Outliers are modelled as uniform between this margin and its negative."""

    def scaled(self, unit: Array) -> "Fit":
        """Return the fit that margins `unit` times as large would give."""
        lengths = ("scores", "advantage", "standard_errors", "noise", "spread", "outlier_range")
        return self._replace(**{name: getattr(self, name) * unit for name in lengths})

    def predict(self, rows: Comparisons) -> Array:
        expected = rows.differences(self.scores)
        return expected if rows.home is None else expected + self.advantage * rows.home


class Prior(NamedTuple):
    """What is assumed of each item before its results are seen."""

    present: Array
    caution: Array
    """How many times harder than usual a score above 0 is pulled back."""
    tail: float = 1e9
    """Past this many spreads the pull fades, since a few items really are far from the rest."""
    pinned: Array | None = None
    """Which scores stay where they start."""


def cautious_prior(degrees: Array) -> Prior:
    """Hold back items with far fewer games than the rest, so that luck alone tops no table.

    Only items with under a quarter of the usual number of games, and under 15, are affected.
    """
    usual = jnp.minimum(quantile(degrees, degrees, 0.45), 60)  # under half: a hub is not usual
    return Prior(degrees > 0, jnp.clip(ratio(usual, 4 * degrees), 1, 15), tail=3.0)


def widening(rows: Comparisons, scores: Array) -> Array:
    """Return how much wider the whole field is than the gaps between opponents: at least 1.

    Where only neighbours meet, as on a ladder, an ordinary prior would flatten the middle.
    """
    first, second = rows.ends(scores)
    middle = rows.mean(first + second) / 2
    field = rows.mean((first - middle) ** 2 + (second - middle) ** 2)
    return jnp.sqrt(jnp.maximum(ratio(field, rows.mean((first - second) ** 2)), 1))


def prior_penalty(scores: Array, fit: Fit, prior: Prior) -> Array:
    """Return minus the log of each score's prior density, up to a constant."""
    squares, knee = (scores / fit.spread) ** 2, prior.tail**2
    penalty = jnp.minimum(squares, knee) + knee * jnp.log(jnp.maximum(squares / knee, 1))
    return jnp.where(scores > 0, prior.caution, 1) * penalty / 2


def newton_step(
    rows: Comparisons, fit: Fit, prior: Prior, pull: Array, curvature: Array, *, max_iter: int
) -> Fit:
    """Improve the scores, given each row's slope and curvature in its predicted margin.

    Both are of the log-likelihood times `fit.noise` squared, weights included.
    """
    ridge = (fit.noise / fit.spread) ** 2 * jnp.where(fit.scores > 0, prior.caution, 1)
    ridge /= jnp.maximum(jnp.abs(fit.scores) / (prior.tail * fit.spread), 1) ** 2
    curved = rows.with_rows(weight=curvature)
    inverse = jnp.where(prior.present, 1 / (curved.degrees() + ridge), 0)
    if prior.pinned is not None:
        inverse = jnp.where(prior.pinned, 0, inverse)
    gradient = rows.net(pull) - ridge * fit.scores
    step, _ = solve_laplacian(curved, gradient, ridge, inverse, tol=0.1, max_iter=max_iter)
    if prior.pinned is None:
        # A common shift changes no prediction, so conjugate gradients are slow to find the best.
        ridge = jnp.where(prior.present, ridge, 0)
        shift = ratio(jnp.sum(ridge * (fit.scores + step)), jnp.sum(ridge))
        step = jnp.where(prior.present, step - shift, 0)
    if rows.home is not None:
        left = jnp.sum(rows.home * (pull - curvature * rows.differences(step)))
        # One game's worth of prior keeps the advantage finite where the home side always wins.
        change = (left - fit.advantage / 4) / (jnp.sum(curvature * rows.home**2) + 1 / 4)
        fit = fit._replace(advantage=fit.advantage + change)
    return fit._replace(scores=fit.scores + step, standard_errors=fit.noise * jnp.sqrt(inverse))


def has_settled(before: Fit, after: Fit, prior: Prior) -> Array:
    rounding = 30 * jnp.finfo(after.scores.dtype).eps * jnp.max(jnp.abs(after.scores))
    allowed = TOLERANCE * after.standard_errors + rounding
    moves = ratio(after.scores - before.scores, allowed) ** 2
    scores_settled = jnp.sum(moves) <= jnp.sum(prior.present.astype(moves.dtype))
    return scores_settled & (jnp.abs(after.advantage - before.advantage) <= jnp.max(allowed))


def recentred(fit: Fit, prior: Prior) -> Fit:
    return fit._replace(scores=centred(fit.scores, prior.present))
