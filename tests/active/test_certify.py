"""The guarantee of Locate-Certify, and each thing that would break its proof."""

from itertools import pairwise
from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import logsumexp

import syncrank_jax as sr
from syncrank_jax.active import certify, evidence
from syncrank_jax.active import locate_certify as rule
from syncrank_jax.active.state import CERTIFY, DONE

N, DELTA = 5, 0.2
GAPS = 0.48 * 2 ** (-np.arange(24) / 2)


def log_evidence(prior, won, lost):
    return logsumexp(won * np.log1p(2 * GAPS) + lost * np.log1p(-2 * GAPS), b=np.float64(prior))


def log_threshold(retired):
    return -np.log(DELTA * (0.4 / ((retired + 1) * (retired + 2)) if retired else 0.8))


def certifies_a_wrong_order(key, slack):
    """The last stage alone, on a nearly tied pair that starts the wrong way round."""
    sound = certify.log_threshold
    p = jnp.array([[0.5, 0.501], [0.499, 0.5]])
    state = rule.init(2, DELTA, 3000, jnp.array([1, 0]))
    state = state._replace(stage=jnp.int32(CERTIFY), margins=jnp.full(2, certify.SWAP_BELOW))
    with patch.object(certify, "log_threshold", lambda *inputs: sound(*inputs) - slack):
        outcome = rule.result(rule.run(state, rule.simulated_judge(key, p)))
    return outcome.certified & (outcome.order[0] == 1)


def error_rate(slack):
    return sr.run_trials(certifies_a_wrong_order, 0, 400, slack, progress=False).mean()


def test_the_certifier_alone_keeps_its_promise():
    assert 0 < error_rate(slack=0.0) <= DELTA


def test_that_check_catches_a_broken_threshold():
    assert error_rate(slack=1.5) > DELTA


def test_the_thresholds_rise_and_share_out_delta():
    shares = np.exp(-np.float64(certify.log_threshold(DELTA, jnp.arange(10_000))))
    assert (np.diff(shares) <= 0).all()
    assert shares.sum() == pytest.approx(DELTA * (1 - 0.4 / 10_001), rel=1e-5)


def test_float32_evidence_is_accurate_for_any_tally():
    won = np.int32([0, 7, 600, 50_000, 1_000_040_000])
    lost = np.int32([0, 0, 400, 49_000, 999_900_000])
    exact = [log_evidence(evidence.BASE_PRIOR, *tally) for tally in zip(won, lost, strict=True)]
    ours = jax.jit(evidence.weigh)(evidence.BASE_PRIOR, won, lost).log_for
    np.testing.assert_allclose(ours, exact, atol=1e-3)


def states_of_a_run(seed):
    """Tests open on a reversed order before any polishing, so that many are retired or return."""
    random = np.random.default_rng(seed)
    state = rule.init(N, DELTA, 10**6, np.arange(N)[::-1])._replace(
        margins=jnp.full(N, -0.4, jnp.float32)
    )
    states = []
    while not states or states[-1].stage != DONE:
        state, request = rule.ask(state)
        states.append(jax.device_get(state))
        first, second, repeats = jax.device_get(request)
        wins = random.binomial(repeats, np.where(first < second, 0.62, 0.38))
        state = rule.tell(state, request, wins.astype(np.int32))
    return states


def test_runs_do_nothing_that_breaks_the_proof():
    retired = [audit(states_of_a_run(seed)) for seed in range(6)]
    assert sum(count > 0 for count in retired) >= 3


def audit(states):
    """Check a run against the proof in float64, and return how many tests it retired."""
    openings = {}
    for state in states:
        for pair in map(tuple, np.argwhere(np.isfinite(state.log_opening))):
            openings.setdefault(pair, state)
    final = states[-1]

    def log_m(state, a, b):
        return log_evidence(final.prior, state.wins[a, b], state.wins[b, a])

    for pair, opening in openings.items():
        # The prior is not refitted under an open test.
        np.testing.assert_array_equal(opening.prior, final.prior)
        # E leaves out all data from before the opening, and its baseline is never reset.
        assert final.log_opening[pair] == opening.log_opening[pair]
        assert final.log_opening[pair] == pytest.approx(log_m(opening, *pair), abs=1e-3)

    # Every pair passes at the final number of retired tests, not at an earlier and smaller one.
    adjacent = list(pairwise(final.order))
    retired = len(openings.keys() - set(adjacent))
    for pair in adjacent:
        assert log_m(final, *pair) - log_m(openings[pair], *pair) > log_threshold(retired) - 1e-3
    return retired


def test_stepping_and_the_simulator_follow_one_rule():
    def judge(spent, request):
        first, second, repeats = request
        chance = jnp.where(first > second, 0.7, 0.3)
        return (repeats * chance + (spent * 37 + first * 11 + second) % 64 / 64).astype(jnp.int32)

    state = rule.init(N, 0.01, 10**5)
    both = jax.jit(jax.vmap(lambda budget: rule.run(state._replace(budget=budget), judge)))
    both = jax.device_get(both(np.int32([10**5, 40])))
    simulated = jax.tree.map(lambda leaf: leaf[0], both)
    assert both.spent[1] == 40
    while state.stage != DONE:
        state, request = rule.ask(state)
        state = rule.tell(state, request, judge(state.spent, request))
    np.testing.assert_array_equal(state.wins, simulated.wins)
    assert state.order.tolist() == simulated.order.tolist() == [4, 3, 2, 1, 0]
