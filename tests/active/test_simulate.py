"""Whole rankers. Nearly every case has ten items, so each algorithm compiles once."""

import jax
import numpy as np
import pandas as pd
import pytest

import syncrank_jax as sr
from syncrank_jax.cli.active import ALGORITHM_NAMES, INSTANCE_NAMES
from syncrank_jax.experiments.active import ALGORITHMS
from syncrank_jax.models.preferences import INSTANCES

N = 10
STRONG = 0.5 + 0.4 * np.sign(np.arange(N)[None] - np.arange(N)[:, None])


def row(algorithm, instance=None, trials=4, **options):
    n = None if instance is None else N
    return sr.simulate_active(algorithm, instance, n, trials, progress=False, **options).iloc[0]


@pytest.mark.parametrize(
    ("algorithm", "instance", "trials", "reference", "tolerance"),
    [
        ("iir", "homo", 300, 83_900, 0.05),
        ("iir", "mnl", 300, 67_800, 0.05),
        ("iir", "random", 300, 77_300, 0.05),
        ("plpac-ampr", "mnl", 200, 22_000, 0.08),
        ("probe-rank", "homo", 200, 61_400, 0.08),
        ("hoeffding-lucb", "homo", 30, 693_000, 0.08),
        ("kl-lucb", "homo", 30, 1_270_000, 0.2),  # the reference rounds its intervals inwards
        ("active-ranking", "mnl", 20, 592_000, 0.1),
    ],
)
def test_counts_match_independent_programs(algorithm, instance, trials, reference, tolerance):
    result = row(algorithm, instance, trials)
    assert result.comparisons_mean == pytest.approx(reference, rel=tolerance)
    assert result.error_rate <= 0.01
    assert result.uncertified_rate == 0


def test_locate_certify_meets_its_targets_at_twenty_items():
    result = sr.simulate_active("locate-certify", "homo", 20, 200, progress=False).iloc[0]
    assert result.comparisons_mean == pytest.approx(9259, rel=0.06)  # with no check for cycles
    assert result.comparisons_mean < min(205_000 / 20, 2.7 * result.floor)
    assert (result.error_rate, result.uncertified_rate) == (0, 0)


@pytest.mark.parametrize(("n", "reach"), [(N, 2), (N, N - 1), (20, 19), (20, 11)])
def test_a_cycle_takes_the_default_to_its_budget(n, reach):
    """The first item loses to the one `reach` places down; at 11, every item does to all those."""
    distance = np.arange(n)[None] - np.arange(n)[:, None]
    lead = np.triu(np.where((distance >= reach) & (reach == 11), -0.4, 0.4), 1)
    lead[0, reach] = -0.4
    with pytest.warns(UserWarning, match="cyclic"):
        result = row("locate-certify", matrix=0.5 + lead - lead.T, trials=100, budget=20_000)
    assert result.uncertified_rate >= 0.98
    assert result.comparisons_mean >= 0.98 * 20_000


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_sorts_an_mnl_instance(algorithm):
    result = row(algorithm, "mnl", gap=0.3)
    assert (result.error_rate, result.uncertified_rate) == (0, 0)
    assert result.comparisons_mean > result.floor


def test_drawn_and_tabulated_tests_cost_the_same():
    drawn, tabulated = (row("hoeffding-lucb", "homo", 6, gap=gap) for gap in (0.0499, 0.0501))
    assert drawn.comparisons_mean == pytest.approx(tabulated.comparisons_mean, rel=0.15)


@pytest.mark.parametrize("instance", INSTANCES)
def test_the_default_beats_probe_rank_everywhere(instance):
    ours, probe = (row(name, instance, 30) for name in ("locate-certify", "probe-rank"))
    assert (ours.error_rate, ours.uncertified_rate) == (0, 0)
    assert ours.comparisons_mean < probe.comparisons_mean


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_ties_end_at_the_budget(algorithm):
    with pytest.warns(UserWarning, match="exactly tied|reached the budget of 200,000") as caught:
        result = row(algorithm, matrix=np.full((N, N), 0.5), trials=2, budget=200_000)
    assert len(caught) == 2
    assert (result.comparisons_mean, result.uncertified_rate, result.floor) == (200_000, 1, np.inf)


@pytest.mark.parametrize("algorithm", ["probe-rank", "active-ranking", "locate-certify"])
def test_counts_do_not_overflow_at_the_largest_budget(algorithm):
    with pytest.warns(UserWarning, match="reached the budget"):
        result = row(algorithm, "homo", 2, gap=0, budget=2 * 10**9)
    assert result.comparisons_mean == 2e9


def test_iir_goes_on_past_its_tables():
    with pytest.warns(UserWarning, match="reached the budget"):
        assert row("iir", "homo", 1, gap=0, budget=30_000_000).comparisons_mean == 3e7


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_cycle_is_named_and_never_counts_as_a_success(algorithm):
    p = STRONG.copy()
    p[0, 2], p[2, 0] = 0.1, 0.9
    with pytest.warns(UserWarning, match="cyclic") as caught:
        result = row(algorithm, matrix=p, trials=2, budget=50_000)
    assert "item 1 beats 2 beats 3 beats 1" in str(caught[0].message)
    assert result.error_rate + result.uncertified_rate == 1


def test_a_matrix_may_list_its_items_in_any_order():
    shuffle = np.random.default_rng(0).permutation(N)
    plain, shuffled = (row("iir", matrix=p) for p in (STRONG, STRONG[shuffle][:, shuffle]))
    pd.testing.assert_series_equal(plain, shuffled)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "quick"}, "Unknown algorithm"),
        ({"instance": "flat"}, "Unknown instance"),
        ({"n": []}, "at least one n"),
        ({"n": 1}, "n must be between"),
        ({"delta": 1}, "delta"),
        ({"delta": float("nan")}, "delta"),
        ({"gap": 0.4}, "gap must be"),
        ({"gap": 0.2, "instance": "unequal"}, "gap applies only"),
        ({"budget": 3 * 10**9}, "budget must be between"),
        ({"matrix": STRONG, "n": 3}, "whole instance"),
        ({"matrix": [[0.5, 0.7], [0.4, 0.5]]}, "row 1, column 2 holds 0.7 .* add up to 1"),
        ({"matrix": [[0, 7], [3, 0]]}, "not a probability"),
        ({"matrix": [[0.5, np.nan], [0.5, 0.5]]}, "not a probability"),
        ({"matrix": [[0.5, 0.5]]}, "square"),
        ({"matrix": [["a", "b"], ["c", "d"]]}, "real numbers"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(sr.InputError, match=message):
        sr.simulate_active(**options)


def test_iir_under_vmap_certifies_only_preference_matrices():
    good = np.float32(STRONG[:3, :3][::-1, ::-1])
    batch = np.stack([good, np.full((3, 3), 0.9), np.full((3, 3), np.nan)])
    outcome = jax.jit(jax.vmap(sr.iir))(jax.random.split(jax.random.key(0), 3), batch)
    assert outcome.certified.tolist() == [True, False, False]
    assert outcome.order[0].tolist() == [2, 1, 0]


@pytest.mark.parametrize("algorithm", sorted(ALGORITHMS.keys() - {"kl-lucb"}))
def test_rankers_trace_under_strict_promotion(algorithm):
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        outcome = jax.eval_shape(ALGORITHMS[algorithm], jax.random.key(0), np.float32(STRONG))
    assert [(leaf.shape, leaf.dtype) for leaf in outcome] == [
        ((N,), "int32"),
        ((), "int32"),
        ((), bool),
    ]


def test_help_lists_what_exists():
    assert ALGORITHM_NAMES.split(", ") == list(ALGORITHMS)
    assert INSTANCE_NAMES.split(", ") == list(INSTANCES)
