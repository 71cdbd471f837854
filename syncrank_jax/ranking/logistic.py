"""The Bradley-Terry model: a win has probability sigmoid(score difference); a draw is half one."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.ranking.comparisons import Comparisons
from syncrank_jax.ranking.refinement import Fit, Prior, has_settled, newton_step

PRIOR_SPREAD = 2**0.5
_MOST_ROUNDS = 100
_LONGEST_STEP = 3.0  # in log-odds; past it the curvature no longer describes the likelihood


def logistic_start(scores: Array, spread: Array | float = PRIOR_SPREAD) -> Fit:
    zero = jnp.zeros((), scores.dtype)
    errors = jnp.zeros_like(scores)
    one = zero + 1
    return Fit(scores, jnp.bool_(False), zero, errors, one, one * spread, zero, zero, one)


def fit_logistic(rows: Comparisons, start: Fit, prior: Prior) -> Fit:
    """Maximise the posterior of the margins' signs by Newton's method."""
    won = (jnp.sign(rows.margin) + 1) / 2

    def improve(state: tuple[Fit, Array]) -> tuple[Fit, Array]:
        fit, count = state
        odds = fit.predict(rows)
        win, loss = jax.nn.sigmoid(odds), jax.nn.sigmoid(-odds)
        pull, curvature = rows.weight * (won * loss - (1 - won) * win), rows.weight * win * loss
        full = newton_step(rows, fit, prior, pull, curvature, max_iter=1000)
        longest = jnp.max(jnp.where(rows.weight > 0, jnp.abs(full.predict(rows) - odds), 0))
        share = _LONGEST_STEP / jnp.maximum(longest, _LONGEST_STEP)
        damped = full._replace(
            scores=fit.scores + share * (full.scores - fit.scores),
            advantage=fit.advantage + share * (full.advantage - fit.advantage),
            converged=has_settled(fit, full, prior),
        )
        return damped, count + 1

    return lax.while_loop(
        lambda state: ~state[0].converged & (state[1] < _MOST_ROUNDS),
        improve,
        (start._replace(converged=jnp.bool_(False)), jnp.int32(0)),
    )[0]


def improbability(rows: Comparisons, fit: Fit) -> Array:
    """Return how far each row's result (1, 1/2 or 0) lies from its predicted chance."""
    return jnp.abs((jnp.sign(rows.margin) + 1) / 2 - jax.nn.sigmoid(fit.predict(rows)))
