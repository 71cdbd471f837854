"""Intervals for scores and ranks, from refitting under random positive weights."""

import jax
import numpy as np
from jax import Array, lax

from syncrank_jax.ranking.comparisons import Comparisons, Scores
from syncrank_jax.ranking.compilation import compiled
from syncrank_jax.ranking.methods import DEFAULT, Method
from syncrank_jax.ranking.refinement import Fit
from syncrank_jax.ranking.robust import refit

_BATCH_WEIGHTS = 1 << 23


def resampled_scores(
    rows: Comparisons, method: Method, fit: Scores | Fit, count: int, resamples: int, seed: int
) -> tuple[np.ndarray, bool]:
    """Return (resamples, count) plausible scores for the first `count` items, and convergence.

    Every game gets an exponential weight, so k merged games get a Gamma(k) one. Unlike drawing
    rows with replacement, this never disconnects the items.
    """
    random, weight = np.random.default_rng(seed), np.asarray(rows.weight)
    batches = -(-resamples * weight.size // _BATCH_WEIGHTS)
    batch = -(-resamples // batches)
    parts, refit_batch = [], compiled(_refit_batch, rows, often=True)
    for _ in range(-(-resamples // batch)):
        weights = random.standard_gamma(weight, (batch, weight.size), np.float32)
        parts.append(jax.device_get(refit_batch(method, rows, weights + 1e-6 * weight, fit)))
    scores = np.concatenate([part.scores for part in parts])[:resamples, :count]

    # Reweighting a few games, or games that agree, hardly moves a score. Add what it misses.
    variance = scores.var(axis=0, dtype=float)
    if isinstance(fit, Fit):
        least = np.asarray(fit.standard_errors, float)[:count] ** 2
    else:
        games = np.bincount(np.append(rows.index_a, rows.index_b), np.tile(weight, 2))[:count]
        least = np.sum(variance * games**2) / np.maximum(np.sum(games) * games, 1e-30)
    missing = np.sqrt(np.maximum(least - variance, 0))
    scores = scores + missing * random.standard_normal(scores.shape)
    return scores, all(np.all(part.converged) for part in parts)


def _refit_batch(method: Method, rows: Comparisons, weights: Array, fit: Scores | Fit) -> Scores:
    degrees = rows.degrees()

    def one(weight: Array) -> Scores:
        reweighted = rows.with_rows(weight=weight)
        if method.name == DEFAULT and isinstance(fit, Fit):
            return Scores(*refit(reweighted, fit, degrees, win_loss=method.win_loss)[:2])
        return Scores(*method(reweighted)[:2])

    # A CPU gains nothing from lockstep, in which every fit waits for the slowest.
    return lax.map(one, weights) if jax.default_backend() == "cpu" else jax.vmap(one)(weights)


def interval_columns(samples: np.ndarray, level: float) -> dict[str, np.ndarray]:
    """Return the central `level` of each item's resampled scores and of its ranks, from 1."""
    low, high = (1 - level) / 2, (1 + level) / 2
    ranks = np.argsort(np.argsort(-samples, axis=1), axis=1) + 1
    score_low, score_high = np.quantile(samples, [low, high], axis=0, method="weibull")
    return {
        "score_low": score_low,
        "score_high": score_high,
        "rank_low": np.quantile(ranks, low, axis=0, method="lower"),
        "rank_high": np.quantile(ranks, high, axis=0, method="higher"),
    }
