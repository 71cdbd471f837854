"""Each method against its definition, written out with dense NumPy matrices."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kendalltau

import syncrank_jax as sr
from syncrank_jax.ranking.cut import best_cut
from syncrank_jax.ranking.upsets import count_upsets, net_winners

N = 20


def summed(frame, values):
    matrix = np.zeros((N, N), np.result_type(values))
    np.add.at(matrix, (frame["item_a"], frame["item_b"]), values)
    return matrix


def skew(frame, values):
    return summed(frame, values) - summed(frame, values).T


def games(frame):
    return summed(frame, 1.0) + summed(frame, 1.0).T


def least_squares(frame, margin=None, ridge=0):
    laplacian = np.diag(games(frame).sum(1) + ridge) - games(frame)
    net = skew(frame, frame["margin"].to_numpy() if margin is None else margin).sum(1)
    return np.linalg.lstsq(laplacian, net)[0]


def signs(frame):
    return np.sign(frame["margin"].to_numpy())


def bradley_terry(frame):
    wins = (games(frame) + skew(frame, signs(frame))) / 2

    def loss(s):
        return np.sum(wins * np.logaddexp(0, s[None] - s[:, None])) + s @ s / 4

    return scipy.optimize.minimize(loss, np.zeros(N)).x


def rank_centrality(frame):
    lost = ((games(frame) - skew(frame, signs(frame))) / 2 + 0.5) / (games(frame) + 1)
    moves = lost * (games(frame) > 0) / N
    return np.log(np.linalg.matrix_power(moves + np.diag(1 - moves.sum(1)), 2**16)[0])


def serialrank(frame):
    results = np.sign(skew(frame, frame["margin"].to_numpy())) + np.eye(N)
    likeness = (N + results @ results.T) / 2
    return np.linalg.eigh(np.diag(likeness.sum(1)) - likeness)[1][:, 1]


def svd(frame, normalised=False):
    net = skew(frame, frame["margin"].to_numpy())
    root = np.sqrt(np.abs(net).sum(1)) if normalised else np.ones(N)
    plane = np.linalg.svd(net / np.outer(root, root))[0][:, :2]
    x, y = plane.T @ (1 / root)
    return root * (plane @ [-y, x])


def paper_syncrank(frame):
    embedded = summed(frame, np.exp(1j * np.pi * frame["margin"].to_numpy() / (N - 1)))
    values, vectors = np.linalg.eig((embedded + embedded.conj().T) / games(frame).sum(1)[:, None])
    top = vectors[:, values.real.argmax()]
    return np.angle(top / top.sum()) * (N - 1) / np.pi


@pytest.mark.parametrize(
    ("method", "reference"),
    [
        ("least-squares", least_squares),
        ("springrank", lambda frame: least_squares(frame, signs(frame), ridge=1)),
        ("bradley-terry", bradley_terry),
        ("rank-centrality", rank_centrality),
        ("syncrank-paper", paper_syncrank),
    ],
)
def test_scores_match_the_definition(league, scores, method, reference):
    frame = league(games=300)[0].round()
    expected = reference(frame)
    found = scores(sr.rank(frame, method))
    np.testing.assert_allclose(found, expected - expected.mean(), atol=2e-3)


@pytest.mark.parametrize(
    ("method", "reference"),
    [("serialrank", serialrank), ("svd", svd), ("svd-normalised", lambda f: svd(f, True))],
)
def test_spectral_scores_match_up_to_a_factor(league, scores, method, reference):
    frame, truth = league(games=600)
    found = scores(sr.rank(frame, method))
    assert abs(np.corrcoef(found, reference(frame))[0, 1]) > 1 - 1e-6
    assert np.corrcoef(found, truth)[0, 1] > 0.5


def test_huber_resists_a_few_outliers(league, scores):
    frame, truth = league(noise=0.3, outliers=0.05)
    errors = [np.std(scores(sr.rank(frame, m)) - truth) for m in ("huber", "least-squares")]
    assert errors[0] < errors[1] / 4


@pytest.mark.parametrize("solver", ["eigenvector", "gpm", "sdp"])
def test_every_solver_recovers_consistent_margins(league, scores, solver):
    frame, truth = league(noise=0.0)
    found = scores(sr.rank(frame, "syncrank-unrefined", solver=solver))
    np.testing.assert_allclose(found, truth, atol=2e-3)


def test_superiority_orders_a_perfect_tournament():
    winners, losers = np.triu_indices(N, 1)
    table = sr.rank((winners, losers), "syncrank-superiority").table
    assert table["item"].tolist() == list(range(N))


@pytest.mark.parametrize("method", [name for name in sr.METHODS if name != "syncrank"])
def test_tiny_and_drawn_inputs_give_finite_answers(method):
    assert sr.rank([("b", "a", 2)], method).table["item"].tolist() == ["b", "a"]
    assert np.isfinite(sr.rank([("a", "b", 0), ("b", "c", 0)], method).table["score"]).all()


@given(st.integers(0, 10**6))
def test_the_cut_leaves_the_fewest_upsets_of_any_rotation(seed):
    random = np.random.default_rng(seed)
    a, b, weight = random.integers(7, size=(3, 25))
    margin, angles = random.integers(-2, 3, 25), random.uniform(-np.pi, np.pi, 9)
    rows = sr.Comparisons(*map(jnp.asarray, (a, b, margin * 1.0, weight * 1.0)), n=9)

    def upsets(scores):
        return np.sum(weight * (margin * (scores[a] - scores[b]) < 0))

    found = np.asarray(jax.jit(best_cut)(rows, angles, np.arange(9) < 7))
    assert upsets(found) == min(upsets((angles - last) % (2 * np.pi)) for last in angles[:7])
    assert (found[7:] == 0).all()


@given(st.integers(0, 10**6))
def test_merging_by_pair_is_a_group_by(seed):
    random = np.random.default_rng(seed)
    a, b, margin, weight = random.integers(1, [[N], [N], [9], [4]], (4, 300))
    rows = sr.Comparisons(a, b, np.float32(margin), np.float32(weight), n=N)
    pairs = jax.device_get(jax.jit(sr.Comparisons.by_pair)(rows))
    given = {"item_a": np.minimum(a, b), "item_b": np.maximum(a, b)}
    found = {"item_a": pairs.index_a, "item_b": pairs.index_b}
    assert np.count_nonzero(pairs.weight) == np.count_nonzero(summed(given, 1))
    assert (summed(found, pairs.weight) == summed(given, weight)).all()
    totals = summed(given, weight * np.where(a <= b, margin, -margin))
    np.testing.assert_allclose(summed(found, pairs.weight * pairs.margin), totals, atol=1e-4)


def test_the_default_batches_ignores_padding_and_keeps_its_dtype(league, scores):
    frames = [league(games=games, outliers=0.2, seed=games)[0] for games in (300, 400)]
    padded = [
        frame.assign(weight=1.0, wild=0).reindex(range(400), fill_value=0) for frame in frames
    ]
    names = ("item_a", "item_b", "margin", "weight")
    rows = sr.Comparisons(
        *(jnp.array([f[name].to_numpy() for f in padded]) for name in names), n=23
    )
    fits = jax.vmap(sr.score_items)(rows)
    assert fits.converged.all()
    assert fits.scores.dtype == jnp.float32
    for frame, found in zip(frames, np.asarray(fits.scores), strict=True):
        np.testing.assert_allclose(found, [*scores(sr.rank(frame)), 0, 0, 0], atol=0.01)


@pytest.mark.parametrize(
    ("method", "win_loss"), [*((m, False) for m in sr.METHODS), ("syncrank", True)]
)
def test_every_method_traces_under_strict_promotion(method, win_loss):
    index, ones = np.arange(5, dtype=np.int32), np.ones(5, np.float32)
    rows = sr.Comparisons(index, index[::-1], ones, ones, n=5)
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        shape = sr.score_items.eval_shape(rows, method, win_loss=win_loss).scores
    assert (shape.shape, shape.dtype) == ((5,), jnp.float32)


@pytest.mark.parametrize("name", ["epl_2009_2010", "epl_2013_2014", "ncaa_1985", "faculty_cs"])
def test_upsets_match_and_then_beat_the_published_ones(shared, name):
    peers = pd.read_csv(shared / "expected" / "ranking-peers.csv")
    peers = peers[(peers["dataset"] == name) & (peers["metric"] == "upset_naive")]
    results = sr.read_results(shared / "data" / "ranking" / "gnnrank" / f"{name}.csv")
    winners = net_winners(results)

    def share(data, **options):
        ranks = sr.rank(data, **options).table.set_index("item")["rank"].sort_index()
        return count_upsets(winners, -ranks.to_numpy()) / (winners.nnz / 2)

    on_signs = peers.loc[peers["method"] == "sync_sign", "value"].item()
    assert share(winners, method="syncrank-paper") == pytest.approx(on_signs, abs=0.002)
    published = peers.loc[peers["published_or_measured"] == "published", "value"]
    assert share(results, local_search=True) < published.min()


def test_the_default_ties_least_squares_on_a_clean_season(shared, scores):
    path = shared / "data" / "ranking" / "epl_2023_2024.csv"
    assert (
        kendalltau(scores(sr.rank(path)), scores(sr.rank(path, "least-squares"))).statistic > 0.95
    )
