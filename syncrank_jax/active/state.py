"""The state of Locate-Certify, and the form that each of its stages takes."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from syncrank_jax.active.evidence import Evidence

# Saved sessions hold these numbers, so a new stage takes the next one wherever it comes.
INSERT, SURVEY, POLISH, CERTIFY, DONE, CHECK_CYCLES = range(6)


class State(NamedTuple):
    """All that Locate-Certify knows. It holds no random key and no true probability."""

    stage: Array
    order: Array  # (n,) best first
    wins: Array  # (n, n) how often the row's item has beaten the column's
    prior: Array  # over evidence.GAPS; frozen from the CERTIFY stage on
    delta: Array
    budget: Array
    spent: Array
    began: Array  # `spent` when the current panel was chosen
    placed: Array  # order[:placed] is sorted, and order[placed] is being inserted
    log_weights: Array  # of the candidate priors, fitted to the insertions so far
    surveys: Array  # how many have failed
    surveyed: Array  # comparisons spent on them
    shift: Array  # a survey is at the pairs (i, i + shift)
    margins: Array  # (n,) the log odds that each item needs over the next before tests open
    log_opening: Array  # (n, n) ln M when a directed pair's test opened; infinite before that
    tests: Array  # how many have opened


class Panel(NamedTuple):
    """The n pairs that a stage is choosing among: a cache of `State.wins` and its evidence.

    An item paired with itself is padding, and is never asked about.
    """

    first: Array
    second: Array
    won: Array
    lost: Array
    evidence: Evidence


class Stage(NamedTuple):
    """One stage of the rule. Its `advance` runs when its `plan` wants no more comparisons."""

    pairs: Callable[[State], tuple[Array, Array]]
    # Given the number of parallel judges: which pairs of the panel to compare, and how often.
    plan: Callable[[State, Panel, int], tuple[Array, Array]]
    advance: Callable[[State, Panel], State]


def adjacent_pairs(order: Array) -> tuple[Array, Array]:
    """Each item with the next one; the last item is padding."""
    return order, jnp.append(order[1:], order[-1])


def as_repeats(wanted: Array) -> Array:
    """Round up to a number of comparisons of one pair that can be asked for at once."""
    return jnp.ceil(jnp.clip(wanted, 1, 2**16)).astype(jnp.int32)


def shared_among(judges: int, wanted: Array, repeats: Array) -> Array:
    """The `repeats` of the `wanted` pairs, raised until there is a question for every judge."""
    per_pair = judges // jnp.maximum(wanted.sum(dtype=jnp.int32), 1)
    return jnp.where(wanted, jnp.maximum(repeats, per_pair), 0)
