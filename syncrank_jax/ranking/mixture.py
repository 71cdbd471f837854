"""Margins as score differences plus Gaussian noise or, for some rows, uniform outliers.

Expectation-maximisation fits the scores, the noise, the share of outliers and the prior's spread.
Margins here are in units of a large but ordinary one, so that constants need no scale.
"""

import math

import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.ranking.comparisons import Comparisons, quantile, ratio
from syncrank_jax.ranking.refinement import Fit, Prior, has_settled, newton_step

MANY_OUTLIERS = 0.1
"""Past this share, the likelihood has other peaks that are worth a search."""
_MOST_ROUNDS = 500
_RESEATING_ROUNDS = 80


def mixture_start(rows: Comparisons, scores: Array, degrees: Array) -> Fit:
    """Guess the rest of the model from starting scores."""
    residuals, sizes = rows.margin - rows.differences(scores), rows.sizes()
    noise = jnp.maximum(1.4826 * quantile(jnp.abs(residuals), rows.weight, 0.5), _least_noise(rows))
    count = jnp.sum((degrees > 0).astype(scores.dtype))
    spread = jnp.sqrt(jnp.maximum(ratio(jnp.sum(scores**2), count), noise**2 / 2))
    errors = lax.rsqrt(degrees / noise**2 + 1 / spread**2)
    share = jnp.where(_is_capped(rows, scores), 0, jnp.full_like(noise, 0.5))
    # One wild value must not thin the outliers' density so far that milder ones pass as sound.
    reach = jnp.clip(jnp.max(sizes), 1, 10)
    return Fit(scores, jnp.bool_(False), jnp.zeros_like(noise), errors, noise, spread, share, reach)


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


def outlier_probability(rows: Comparisons, fit: Fit) -> Array:
    _, sound, outlying = _row_densities(rows, fit)
    return ratio(outlying, sound + outlying)


def log_likelihood(rows: Comparisons, fit: Fit) -> Array:
    _, sound, outlying = _row_densities(rows, fit)
    return rows.mean(jnp.log(sound + outlying + 1e-30))


def fit_mixture(rows: Comparisons, start: Fit, prior: Prior, *, learn: bool = True) -> Fit:
    """Climb from `start` to a peak of the posterior. Unless `learn`, only the scores move."""
    least_noise, total = _least_noise(rows), jnp.sum(rows.weight)
    count = jnp.sum(prior.present.astype(total.dtype))

    def improve(state: tuple[Fit, Array, Array]) -> tuple[Fit, Array, Array]:
        before, cursor, done = state
        residuals, sound, outlying = _row_densities(rows, before)
        trust = rows.weight * (1 - ratio(outlying, sound + outlying))
        fit = newton_step(rows, before, prior, trust * residuals, trust, max_iter=15)
        settled = has_settled(before, fit, prior)
        if not learn:
            fit = fit._replace(standard_errors=before.standard_errors, converged=settled)
            return fit, cursor, done + 1
        fit = _update_model(rows, fit, prior, trust, least_noise)
        settled &= jnp.abs(fit.noise - before.noise) < 0.01 * fit.noise
        # An item with few sound rows can settle on outliers that happen to agree.
        reseating = (fit.outlier_share > MANY_OUTLIERS) & (done < _RESEATING_ROUNDS)
        reseating &= 2 * total * (1 - fit.outlier_share) < 20 * count
        scores, cursor = lax.cond(
            reseating & (done >= 4),
            lambda: _reseat(rows, fit, prior, trust < rows.weight / 2, cursor),
            lambda: (fit.scores, cursor),
        )
        return fit._replace(scores=scores, converged=settled & ~reseating), cursor, done + 1

    return lax.while_loop(
        lambda state: ~state[0].converged & (state[2] < _MOST_ROUNDS),
        improve,
        (start._replace(converged=jnp.bool_(False)), jnp.zeros(rows.n, jnp.int32), jnp.int32(0)),
    )[0]


def _update_model(
    rows: Comparisons, fit: Fit, prior: Prior, trust: Array, least_noise: Array
) -> Fit:
    shrinkage = (fit.standard_errors / fit.spread) ** 2
    fitted = jnp.sum(jnp.where(prior.present, 1 - shrinkage, 0))  # the effective number of scores
    trusted, squares = jnp.sum(trust), jnp.sum(trust * (rows.margin - fit.predict(rows)) ** 2)
    noise = jnp.maximum(jnp.sqrt(squares / jnp.maximum(trusted - fitted, 1)), least_noise)
    spread = jnp.sqrt(jnp.maximum(ratio(jnp.sum(fit.scores**2), fitted), noise**2 / 2))
    share = jnp.clip(1 - ratio(trusted, jnp.sum(rows.weight)), 1e-4, 0.95)
    return fit._replace(
        standard_errors=fit.standard_errors * noise / fit.noise,
        noise=noise,
        spread=spread,
        outlier_share=jnp.where(fit.outlier_share > 0, share, 0),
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
    accepted = gain > move * (2 * fit.scores + move) / (2 * fit.spread**2)
    if prior.pinned is not None:
        accepted &= ~prior.pinned
    return fit.scores + jnp.where(accepted, move, 0), jnp.where(chosen < 0, item.size, chosen)
