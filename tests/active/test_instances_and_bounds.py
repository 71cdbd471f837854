import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import syncrank_jax as sr
from syncrank_jax.models.own_preferences import checked_preferences, order_defect, true_order

draw = jax.jit(sr.preference_matrix, static_argnums=(1, 2))


@pytest.mark.parametrize(
    ("instance", "adjacent", "others"),
    [
        ("homo", (0.6, 0.6), (0.6, 0.6)),
        ("mnl", (0.551, 0.648), (0.648, 1)),
        ("random", (0.58, 0.65), (0.58, 0.65)),
        ("unequal", (0.52, 0.8), (0.54, 1)),
        ("non-sst", (0.7, 1), (0.52, 0.7)),
        ("adjacent-only", (0.8, 0.8), (0.51, 0.51)),
    ],
)
def test_instances_fill_their_ranges(instance, adjacent, others):
    p = np.asarray(draw(jax.random.key(0), instance, 300))  # 1.5^300 would overflow
    np.testing.assert_allclose(p + p.T, 1, atol=1e-6)
    for values, limits in (np.diagonal(p, 1), adjacent), (p[np.triu_indices(300, 2)], others):
        assert (values.min(), values.max()) == pytest.approx(limits, abs=0.012)


@given(st.integers(3, 8), st.integers(0, 1000))
def test_a_tournament_has_its_order_or_a_real_cycle(n, seed):
    random = np.random.default_rng(seed)
    lead = np.triu(random.choice([0.2, -0.2], (n, n), p=[0.9, 0.1]), 1)
    p = checked_preferences(0.5 + lead - lead.T)
    if len(set((p > 0.5).sum(axis=1))) == n:
        assert order_defect(p) is None
        assert (np.diff((p > 0.5).sum(axis=1)[true_order(p)]) == -1).all()
    else:
        cycle = np.array([int(word) - 1 for word in order_defect(p)[:-1].split() if word.isdigit()])
        assert cycle[0] == cycle[-1]
        assert (p[cycle[:-1], cycle[1:]] > 0.5).all()


def test_bounds_on_equal_gaps_have_closed_forms():
    p = draw(jax.random.key(0), "homo", 10)
    shape = 10 * 100 * (np.log(np.log(10)) + np.log(10 / 0.01))
    assert jax.jit(sr.adjacent_floor)(p) == pytest.approx(2013, abs=1)
    assert sr.known_gap_asymptote(10, 0.1) == pytest.approx(1430, abs=5)
    for bound in (sr.lower_bound_shape, sr.mnl_lower_bound_shape, sr.iir_upper_bound_shape):
        assert jax.jit(bound)(p) == pytest.approx(shape, rel=1e-4)


def test_the_lower_bound_sees_only_neighbours_and_needs_sorted_items():
    p = draw(jax.random.key(0), "adjacent-only", 10)
    lower = jax.jit(sr.lower_bound_shape)
    assert lower(p) == pytest.approx(10 / 0.09 * np.log(np.log(1 / 0.3) * 1000), rel=1e-4)
    assert jax.jit(sr.iir_upper_bound_shape)(p) > 900 * lower(p)
    assert np.isnan([lower(p.T), jax.jit(sr.adjacent_floor)(p.T)]).all()
