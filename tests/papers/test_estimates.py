"""Errors, fits and closed forms, against cases whose answer is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from syncrank_jax.experiments.papers.estimates import Estimate, crossing, every, power_law, share
from syncrank_jax.experiments.papers.theory import exact_threshold, expected_tau


@pytest.mark.parametrize(
    ("value", "verdict"),
    [(0.5, "holds"), (0.2, "undecided"), (-0.2, "undecided"), (-0.4, "fails"), (1.4, "fails")],
)
def test_a_verdict_needs_three_standard_errors(value, verdict):
    assert Estimate(value, 0.1).within(0, 1) == verdict


def test_missing_evidence_never_holds():
    assert Estimate(np.nan, 0.1).within(0) == Estimate(1, np.nan).within(0) == "undecided"
    assert every([]) == every(["holds", "undecided"]) == "undecided"
    assert every(["holds", "undecided", "fails"]) == "fails"
    assert [share(0, trials).within(high=0.01) for trials in (100, 1000)] == ["undecided", "holds"]


def test_a_power_law_matches_scipy():
    n = pd.Series([10, 30, 100, 1000, 5000])
    values = 3 * n**-0.4 * np.exp([0.1, -0.1, 0.05, 0.02, -0.03])
    factor, exponent = power_law(n, values, 1e-6 * values)
    line = stats.linregress(np.log(n), np.log(values))
    assert (factor, *exponent) == pytest.approx((np.exp(line.intercept), line.slope, line.stderr))
    # Two points have no scatter, so their own errors must speak.
    assert power_law(n[:2], values[:2], values[:2] / 10)[1].error == pytest.approx(
        0.1 * np.sqrt(2) / np.log(3)
    )


def test_a_crossing_is_unbiased_and_its_error_is_its_scatter():
    rng, levels = np.random.default_rng(0), 2 * np.exp(np.linspace(-0.5, 0.4, 8))
    samples = 2 * np.exp(0.2 * rng.standard_normal((60, 100, 1))) > levels
    values, errors = np.transpose([crossing(levels, sample, 0.5) for sample in samples])
    assert values.mean() == pytest.approx(2, rel=0.01)
    assert errors.mean() == pytest.approx(values.std(), rel=0.25)
    assert np.isnan(crossing(levels, np.ones((5, 8)), 0.5).value)


def test_the_closed_forms_match_noisy_angles():
    n, rng = 200, np.random.default_rng(0)
    angles, noise = np.linspace(0, np.pi, n), rng.standard_normal((2000, n)) / np.sqrt(2 * n)
    taus = [stats.kendalltau(angles, angles + 4 * row).statistic for row in noise[:100]]
    assert expected_tau(n, 4) == pytest.approx((1 + np.mean(taus)) / 2, abs=1e-3)
    is_exact = (np.diff(angles + exact_threshold(n) * noise) > 0).all(axis=1)
    assert is_exact.mean() == pytest.approx(0.5, abs=0.04)
