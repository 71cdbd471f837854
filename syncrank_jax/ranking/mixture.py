"""Margins as score differences plus Gaussian noise or, for some rows, uniform outliers.

Expectation-maximisation fits the scores, the noise, the share of outliers and the prior's spread.
Margins here are in units of a large but ordinary one, so that constants need no scale.
"""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.ranking.comparisons import Comparisons, quantile, ratio
from syncrank_jax.ranking.refinement import Fit, Prior, has_settled, newton_step, prior_penalty
from syncrank_jax.sync.iteration import choose

_MANY_OUTLIERS = 0.1
_MANY_GAMES = 50  # for each item; with so many, any fair start is already close
_MOST_ROUNDS = 500


def mixture_start(rows: Comparisons, scores: Array, degrees: Array, wider: Array) -> Fit:
    """Guess the rest of the model from starting scores."""
    residuals, sizes = rows.margin - rows.differences(scores), rows.sizes()
    least_noise = _least_noise(rows)
    noise = jnp.maximum(1.4826 * quantile(jnp.abs(residuals), rows.weight, 0.5), least_noise)
    count = jnp.sum((degrees > 0).astype(scores.dtype))
    spread = _spread(scores, count, noise) * wider
    errors = lax.rsqrt(degrees / noise**2 + 1 / spread**2)
    share = jnp.where(_is_capped(rows, scores), 0, jnp.full_like(noise, 0.5))
    # Wild values must not thin the outliers' density so far that milder ones pass as sound.
    reach = jnp.clip(jnp.max(sizes), 1, 3)
    zero = jnp.zeros_like(noise)
    fit = Fit(scores, jnp.bool_(False), zero, errors, noise, spread, share, zero, reach)

    def settle(_: Array, fit: Fit) -> Fit:
        """Fit the noise alone, at a tenth of the cost of a round that moves the scores too."""
        trust = _trust(rows, *_densities(fit, residuals, fit.noise**2))
        return _update_noise(rows, fit, trust, residuals, 1 / _MANY_GAMES, least_noise)

    return lax.fori_loop(0, jnp.where(_is_dense(rows, degrees > 0), 12, 0), settle, fit)


def may_have_better_peak(rows: Comparisons, fit: Fit, present: Array) -> Array:
    """Whether other starts are worth trying. Few games can hide many outliers in wide noise."""
    count = jnp.sum(present.astype(fit.spread.dtype))
    is_vague = jnp.sum(fit.standard_errors**2) > 0.05 * count * fit.spread**2
    many = (fit.outlier_share > _MANY_OUTLIERS) & is_vague
    return jnp.where(_is_dense(rows, present), many, fit.outlier_share > 0.02)


def _is_dense(rows: Comparisons, present: Array) -> Array:
    return 2 * jnp.sum(rows.weight) >= _MANY_GAMES * jnp.sum(present.astype(rows.weight.dtype))


def _least_noise(rows: Comparisons) -> Array:
    """Rounded margins carry their rounding error; without it, draws alone would fit perfectly."""
    sizes = rows.sizes()
    step = jnp.min(jnp.where(sizes > 0, sizes, 1))
    off_grid = jnp.max(jnp.abs(sizes / step - jnp.round(sizes / step)))
    return jnp.maximum(jnp.where(off_grid < 1e-3, step / math.sqrt(12), 0), 1e-3)


def _is_capped(rows: Comparisons, scores: Array) -> Array:
    """Whether margins pile up at a limit, as on a five-point scale. Those rows are not outliers.

    A pile of errors differs from it by lying far beyond the other rows, or by being harder to
    predict than they are.
    """
    sizes = rows.sizes()
    at_cap = jnp.where(sizes == jnp.max(sizes), rows.weight, 0)
    below = jnp.where(sizes > 0, rows.weight, 0) - at_cap
    agrees = jnp.sign(rows.margin * rows.differences(scores))

    def mean(weight: Array, values: Array) -> Array:
        return rows.with_rows(weight=weight).mean(values)

    piled = jnp.sum(at_cap) >= jnp.maximum(0.05 * jnp.sum(at_cap + below), 3)
    near = jnp.max(sizes) <= 4 * mean(below, sizes)
    return piled & ((near & (mean(at_cap, agrees) >= mean(below, agrees))) | (jnp.sum(below) == 0))


def _densities(fit: Fit, residuals: Array, variance: Array) -> tuple[Array, Array]:
    """Return the joint density of each residual with being sound, and with being an outlier."""
    gaussian = jnp.exp(-(residuals**2) / (2 * variance)) * lax.rsqrt(2 * math.pi * variance)
    return (1 - fit.outlier_share) * gaussian, fit.outlier_share / (2 * fit.outlier_range)


def _row_densities(rows: Comparisons, fit: Fit) -> tuple[Array, Array, Array]:
    first, second = rows.ends(fit.standard_errors**2)
    residuals = rows.margin - fit.predict(rows)
    return residuals, *_densities(fit, residuals, fit.noise**2 + first + second)


def _trust(rows: Comparisons, sound: Array, outlying: Array) -> Array:
    """Return each row's weight times the probability that it is sound."""
    return rows.weight * (1 - ratio(outlying, sound + outlying))


def outlier_probability(rows: Comparisons, fit: Fit) -> Array:
    _, sound, outlying = _row_densities(rows, fit)
    return ratio(outlying, sound + outlying)


def log_likelihood(rows: Comparisons, fit: Fit) -> Array:
    _, sound, outlying = _row_densities(rows, fit)
    return rows.mean(jnp.log(sound + outlying + 1e-30))


def _step(rows: Comparisons, fit: Fit, prior: Prior) -> tuple[Fit, Array]:
    """Move the scores, and return the weight with which each row was trusted."""
    residuals, *densities = _row_densities(rows, fit)
    trust = _trust(rows, *densities)
    moved = newton_step(rows, fit, prior, trust * residuals, trust, max_iter=100)
    return moved._replace(converged=has_settled(fit, moved, prior)), trust


def fit_mixture(rows: Comparisons, start: Fit, prior: Prior, degrees: Array, wider: Array) -> Fit:
    """Climb from `start` to a peak of the posterior. `wider` multiplies the prior's spread."""
    least_noise, count = _least_noise(rows), jnp.sum(jnp.sign(degrees))

    def improve(before: Fit, cursor: Array, done: Array) -> tuple[Fit, Array]:
        moved, trust = _step(rows, before, prior)
        # The effective number of scores: each counts by how little the prior shrinks it.
        fitted = jnp.sum(
            jnp.where(prior.present, 1 - (moved.standard_errors / moved.spread) ** 2, 0)
        )
        # A heavy row drags its items until it fits, so its residual says little about the noise.
        leverage = jnp.minimum(
            trust * sum(rows.ends((moved.standard_errors / moved.noise) ** 2)), 1
        )
        residuals = rows.margin - moved.predict(rows)
        fit = _update_noise(rows, moved, trust, residuals, leverage, least_noise)
        settled = fit.converged & (jnp.abs(fit.noise - before.noise) < 0.01 * fit.noise)
        # With few sound rows each, items can settle on outliers that happen to agree. And an item
        # that starts far from its place finds all its rows to be outliers.
        is_thin = jnp.sum(degrees) * (1 - fit.outlier_share) < 20 * count
        reseating = is_thin & (fit.outlier_share > _MANY_OUTLIERS) & (done < 80)
        reseating |= jnp.any(_is_stranded(rows, fit, trust, degrees)) & (done < 12)
        scores, cursor = lax.cond(
            reseating & (done >= 4),
            lambda: _reseat(rows, fit, prior, trust < rows.weight / 2, cursor),
            lambda: (fit.scores, cursor),
        )
        spread = _spread(scores, fitted, fit.noise) * wider
        fit = fit._replace(scores=scores, spread=spread, converged=settled & ~reseating)
        # The model can swing between two states for ever. Held still, it lets the scores settle.
        held = before._replace(scores=scores, advantage=fit.advantage, converged=moved.converged)
        return choose(done < _MOST_ROUNDS // 2, fit, held), cursor

    return _until_settled(improve, start, jnp.zeros(rows.n, jnp.int32))


def refit_mixture(rows: Comparisons, start: Fit, prior: Prior) -> Fit:
    """Move only the scores, keeping the rest of the model."""

    def improve(fit: Fit, *_: object) -> tuple[Fit, None]:
        return _step(rows, fit, prior)[0]._replace(standard_errors=fit.standard_errors), None

    return _until_settled(improve, start, None)


def _until_settled(improve: Callable[..., tuple[Fit, Any]], start: Fit, memory: Any) -> Fit:
    return lax.while_loop(
        lambda state: ~state[0].converged & (state[2] < _MOST_ROUNDS),
        lambda state: (*improve(*state), state[2] + 1),
        (start._replace(converged=jnp.bool_(False)), memory, jnp.int32(0)),
    )[0]


def _spread(scores: Array, count: Array, noise: Array) -> Array:
    return jnp.sqrt(jnp.maximum(ratio(jnp.sum(scores**2), count), noise**2 / 2))


def _is_stranded(rows: Comparisons, fit: Fit, trust: Array, degrees: Array) -> Array:
    return (rows.collect(trust, trust) < 0.3 * (1 - fit.outlier_share) * degrees) & (degrees >= 3)


def with_runaways_placed(rows: Comparisons, fit: Fit, degrees: Array, prior: Prior) -> Fit:
    """Move an item whose rows are all outliers on one side: no score fits, but the side is sure."""
    residuals, *densities = _row_densities(rows, fit)
    trust = _trust(rows, *densities)
    lean = rows.net(rows.weight * jnp.clip(residuals, -1, 1))
    runs_away = _is_stranded(rows, fit, trust, degrees) & (jnp.abs(lean) > 0.7 * degrees + 0.5)
    if prior.pinned is not None:
        runs_away &= ~prior.pinned
    move = 2 * lean / (degrees + prior.caution)
    return fit._replace(scores=fit.scores + jnp.where(runs_away, move, 0))


def _update_noise(
    rows: Comparisons,
    fit: Fit,
    trust: Array,
    residuals: Array,
    leverage: Array | float,
    least_noise: Array,
) -> Fit:
    trusted, squares = jnp.sum(trust), jnp.sum(trust * residuals**2)
    noise = jnp.maximum(
        jnp.sqrt(squares / jnp.maximum(jnp.sum(trust * (1 - leverage)), 1)), least_noise
    )
    # A couple of doubtful rows are only the noise's tail, and distrusting them loses accuracy.
    share = jnp.clip(1 - ratio(trusted + 2, jnp.sum(rows.weight)), 1e-4, 0.95)
    return fit._replace(
        standard_errors=fit.standard_errors * noise / fit.noise,
        noise=noise,
        outlier_share=jnp.where(fit.outlier_share > 0, share, 0),
        distrusted=ratio(jnp.sum(rows.weight - trust), jnp.sum(rows.weight)),
    )


def _reseat(
    rows: Comparisons, fit: Fit, prior: Prior, distrusted: Array, cursor: Array
) -> tuple[Array, Array]:
    """Offer each item the score that its next distrusted row implies, and keep it if likelier.

    `cursor` is the row that each item tried last. Both ends of the rows are handled as one list.
    """
    item = jnp.concatenate([rows.index_a, rows.index_b])
    opponent = jnp.concatenate([rows.index_b, rows.index_a])
    residuals = rows.margin - fit.predict(rows)
    residuals = jnp.concatenate([residuals, -residuals])
    number = jnp.arange(item.size, dtype=jnp.int32)
    untried = jnp.tile(distrusted, 2) & (number < cursor[item])
    chosen = jnp.full(rows.n, -1, jnp.int32).at[item].max(jnp.where(untried, number, -1))
    move = jnp.where(chosen < 0, 0, residuals[chosen])

    variance = fit.noise**2 + fit.standard_errors[opponent] ** 2
    (moved, outlying), (stayed, _) = (
        _densities(fit, errors, variance) for errors in (residuals - move[item], residuals)
    )
    gains = jnp.tile(rows.weight, 2) * jnp.log((moved + outlying) / (stayed + outlying))
    gain = jnp.zeros_like(move).at[item].add(gains)
    cost = prior_penalty(fit.scores + move, fit, prior) - prior_penalty(fit.scores, fit, prior)
    accepted = gain > cost
    if prior.pinned is not None:
        accepted &= ~prior.pinned
    return fit.scores + jnp.where(accepted, move, 0), jnp.where(chosen < 0, item.size, chosen)
