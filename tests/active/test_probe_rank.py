import jax
import numpy as np
import pytest
from scipy import stats
from scipy.sparse.csgraph import shortest_path

import syncrank_jax as sr
from syncrank_jax.active import draws
from syncrank_jax.active.probe_rank import _Known, _members, _packed


@pytest.mark.parametrize(
    ("count", "ranks"), [(3, [1, 2]), (109, [28, 82]), (10**8, [49_990_000, 50_010_000])]
)
def test_order_statistics_follow_the_beta_law(count, ranks):
    key = draws.light_key(jax.random.key(0))
    low, high = jax.jit(draws.order_statistics, static_argnums=3)(
        key, count, np.array(ranks), (100_000,)
    )
    for k, drawn in zip(ranks, (low, high), strict=True):
        law = stats.beta(k, count + 1 - k)
        assert stats.kstest(np.asarray(drawn, float), law.cdf).statistic < 0.006
    assert (low < high).all()


def test_a_tie_is_decided_as_often_as_the_binomial_law_says():
    delta, tau = 0.9, np.arange(1.0, 13)
    sizes = np.ceil(2 * 4**tau * np.log(np.pi**2 * tau**2 / (3 * delta)))
    decided = 2 * stats.binom.sf(np.floor(sizes * (0.5 + 0.5 ** (tau + 1))), sizes, 0.5)
    runs = jax.vmap(lambda key: sr.probe_rank(key, np.full((2, 2), 0.5), delta, int(sizes.sum())))(
        jax.random.split(jax.random.key(0), 20_000)
    )
    assert runs.certified.mean() == pytest.approx(1 - np.prod(1 - decided), abs=0.007)


def test_known_wins_are_those_along_any_path():
    n = 70
    itself = _packed(np.eye(n, dtype=bool))
    known, edges, learn = _Known(itself, itself), False, jax.jit(_Known.with_wins)
    for news in np.random.default_rng(0).random((4, n, n)) < 0.4 / n:
        known, edges = learn(known, _packed(news.T)), edges | news
        below, above = (jax.vmap(_members, (1, None))(relation, n) for relation in known)
        np.testing.assert_array_equal(below, np.isfinite(shortest_path(edges)))
        np.testing.assert_array_equal(above, below.T)
