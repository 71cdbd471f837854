import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import syncrank_jax as sr
from syncrank_jax import metrics, reference

SEEDS = st.integers(0, 10**6)


@pytest.mark.parametrize("n", [7, 4096, 4097])
@given(seed=SEEDS, distinct=st.sampled_from([3, 20, 10**6]))
def test_tau_is_scipys_tau_b_with_or_without_ties(n, seed, distinct):
    rng = np.random.default_rng(seed)
    a = np.r_[0, 1, rng.integers(distinct, size=n - 2)]
    b = np.r_[-1, a[1:] + rng.integers(distinct, size=n - 1)]
    expected = (1 + stats.kendalltau(a, b).statistic) / 2
    assert sr.kendall_tau(a, b) == pytest.approx(expected, abs=1e-6)
    assert sr.kendall_tau(jnp.asarray(a), b) == pytest.approx(expected, abs=1e-6)


def test_tau_counts_more_pairs_than_an_int32_holds():
    rng = np.random.default_rng(0)
    a = rng.random(200_000, np.float32)
    b = (a + rng.random(200_000, np.float32)).round(3)
    assert sr.kendall_tau(a, b) == pytest.approx((1 + stats.kendalltau(a, b)[0]) / 2, abs=1e-6)


@pytest.mark.parametrize("offset", [1.7e9, 2**40])
def test_numbers_that_32_bits_cannot_tell_apart_keep_their_order(offset):
    values = offset + np.array([3, 0, 6, 1, 5, 2, 4])
    assert sr.kendall_tau(values, (values - offset).tolist()) == 1
    np.testing.assert_array_equal(sr.scores_to_ranks(values), [3, 6, 0, 5, 1, 4, 2])
    assert np.isnan(sr.kendall_tau(values, np.where(values == offset, np.nan, values)))


def test_tau_at_its_extremes():
    order = np.arange(7.0)
    others = np.stack([order, -order, 0 * order, np.where(order == 3, np.nan, order)])
    taus = jax.jit(jax.vmap(sr.kendall_tau, (None, 0)))(order, others)
    np.testing.assert_array_equal(taus, [1, 0, 0.5, np.nan])


@pytest.mark.parametrize("n", [2, 7, 1025])
@given(seed=SEEDS)
def test_ranks_put_the_highest_first_and_keep_ties_in_order(n, seed):
    scores = np.random.default_rng(seed).integers(n, size=n).astype("f4")
    places = sr.scores_to_ranks(jnp.asarray(scores))
    np.testing.assert_array_equal(places, stats.rankdata(-scores, "ordinal") - 1)
    expected = reference.kendall_tau(np.asarray(places), np.arange(n))
    assert jax.jit(metrics.tau_of_places)(places) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("dtype", ["f4", "i4", "u4", "i1"])
def test_long_vectors_are_ranked_whatever_their_signs_and_sizes(dtype):
    rng = np.random.default_rng(0)
    scores = rng.integers(256, size=70_000 * np.dtype(dtype).itemsize, dtype="u1").view(dtype)
    if dtype == "f4":
        scores[~(np.abs(scores) > 1e-30)] = 0  # no NaN, and nothing that a device flushes to zero
        scores[:6] = [np.inf, -0.0, -np.inf, 0.0, -0.0, np.inf]
    expected = stats.rankdata(-scores.astype(float), "ordinal") - 1
    np.testing.assert_array_equal(sr.scores_to_ranks(scores), expected)
    np.testing.assert_array_equal(sr.scores_to_ranks(jnp.asarray(scores)), expected)


@given(seed=SEEDS)
def test_phases_are_ranked_by_their_angles_all_round_the_circle(seed):
    x = np.random.default_rng(seed).standard_normal(60).view(complex)
    expected = stats.rankdata(-np.angle(x / x.sum())) - 1
    np.testing.assert_array_equal(sr.phases_to_ranks(x), expected)


@given(turn=st.floats(-np.pi, np.pi))
def test_the_cut_finds_the_order_under_any_turn(turn):
    x = reference.true_signal(30) * np.exp(1j * turn)
    np.testing.assert_array_equal(sr.phases_to_ranks(x), np.arange(30)[::-1])


@given(seed=SEEDS, spread=st.sampled_from([1e-4, 0.1, 3.0]))
def test_phase_metrics_match_the_reference_and_ignore_a_turn(seed, spread):
    signal = reference.true_signal(30)
    x = signal * np.exp(1j * (2 + spread * np.random.default_rng(seed).standard_normal(30)))
    assert sr.overlap(x, signal) == pytest.approx(abs(np.vdot(signal, x)) / 30, abs=1e-6)
    for name in ("phase_distance", "max_angle_error"):
        expected = getattr(reference, name)(x, signal)
        assert getattr(sr, name)(x, signal) == pytest.approx(expected, rel=1e-5, abs=2e-6)


def test_displacement_and_exact_recovery():
    truth, moved = jnp.arange(5, dtype=jnp.uint8), jnp.array([3, 0, 1, 2, 4], jnp.uint8)
    assert (sr.max_displacement(moved, truth), sr.exact_recovery(moved, truth)) == (3, False)
    assert (sr.max_displacement(truth, truth), sr.exact_recovery(truth, truth)) == (0, True)


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [([1, 2], [1, 2, 3], "one length"), ([], [], "non-empty"), ([1j, 1], [1, 2], "have an order")],
)
def test_vectors_that_cannot_be_compared_are_refused(a, b, message):
    with pytest.raises(sr.InputError, match=message):
        sr.kendall_tau(a, b)


def test_long_vectors_keep_the_order_of_their_last_bits():
    random = np.random.default_rng(0)
    a = random.integers(-3, 3, 20_000) * 1e38 * (1 + 1e-14 * random.integers(50, size=20_000))
    a[::7] *= 1e100
    np.testing.assert_array_equal(sr.scores_to_ranks(a), stats.rankdata(-a, "ordinal") - 1)
