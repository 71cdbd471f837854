"""How strongly a tally says that one item is better, when the gap between the two is unknown.

A pair with gap g is won with probability 1/2 + g. Against a fair coin, w wins and l losses then
have likelihood ratio L_g = (1 + 2g)^w (1 - 2g)^l. The evidence M is its mean under a prior on g.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, nn

_INDEX = np.arange(24)
_GAPS = 0.48 * 2.0 ** (-_INDEX / 2)
GAPS = _GAPS.astype(np.float32)
# ln L = (w - l) atanh(2g) + (w + l) ln(1 - 4g²) / 2. Unlike w ln(1 + 2g) + l ln(1 - 2g), the
# two terms stay small for a long, nearly even tally, so float32 is enough.
_PER_LEAD = np.arctanh(2 * _GAPS).astype(np.float32)
_PER_COMPARISON = (np.log1p(-4 * _GAPS**2) / 2).astype(np.float32)


def _candidate_priors() -> np.ndarray:
    """A broad prior, then bumps of three widths around each of the larger gaps."""
    base = np.sqrt(_GAPS) / np.sqrt(_GAPS).sum()
    bumps = [np.exp(-(((_INDEX - c) / s) ** 2) / 2) for c in range(14) for s in (0.5, 1.5, 3.0)]
    return np.array([base, *(0.97 * b / b.sum() + 0.03 * base for b in bumps)], np.float32)


_CANDIDATES = _candidate_priors()
BASE_PRIOR = _CANDIDATES[0]
# Log weights of the candidates before any data: half for the broad one.
UNFITTED = np.log([1.0] + [1 / (len(_CANDIDATES) - 1)] * (len(_CANDIDATES) - 1)).astype(np.float32)


class Evidence(NamedTuple):
    """What the tallies of some pairs (a, b) say."""

    log_for: Array  # ln M_ab
    log_odds: Array  # ln M_ab - ln M_ba
    gap: Array  # the posterior mean gap


def _log_likelihoods(won: Array, lost: Array) -> Array:
    """ln L by direction, pair and gap."""
    lead = jnp.stack([won - lost, lost - won]).astype(jnp.float32)[:, :, None]
    count = (won + lost).astype(jnp.float32)[None, :, None]
    return lead * _PER_LEAD[None, None] + count * _PER_COMPARISON[None, None]


def weigh(prior: Array, won: Array, lost: Array) -> Evidence:
    """The evidence in each tally, under `prior` over `GAPS`."""
    logs = _log_likelihoods(won, lost)
    peak = logs.max(axis=2, keepdims=True)
    terms = jnp.exp(logs - peak) * prior[None, None]
    total = terms.sum(axis=2)
    log_m = peak[:, :, 0] + jnp.log(total)
    gap = (terms * GAPS[None, None]).sum(axis=2) / total
    log_odds = log_m[0] - log_m[1]
    return Evidence(log_m[0], log_odds, gap[1] + nn.sigmoid(log_odds) * (gap[0] - gap[1]))


def fit(log_weights: Array | np.ndarray, won: Array, lost: Array) -> Array:
    """Update the candidate priors' log weights with tallies that they have not yet seen."""
    logs = _log_likelihoods(won, lost)
    either_way = jnp.exp(logs - logs.max(axis=(0, 2), keepdims=True)).sum(axis=0)
    support = jnp.log(jnp.matmul(either_way, _CANDIDATES.T, precision="highest"))
    updated = log_weights + support.sum(axis=0)
    return updated - updated.max()


def fitted_prior(log_weights: Array) -> Array:
    """The weighted mean of the candidate priors."""
    weights = jnp.exp(log_weights)
    return jnp.matmul(weights / weights.sum(), _CANDIDATES, precision="highest")
