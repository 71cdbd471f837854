"""What a user relies on from the default method."""

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.stats import kendalltau

import syncrank_jax as sr
from syncrank_jax.ranking import mixture


def order(data, **options):
    return sr.rank(data, **options).table["item"].tolist()


def test_the_table_is_best_first_with_each_record():
    table = sr.rank([("a", "b", 2), ("b", "c", 0), ("c", "a", -1), ("c", "b", -3)]).table
    assert list(table.columns[:4]) == ["rank", "item", "score", "component"]
    assert table[["rank", "item", "games", "wins", "draws", "losses"]].values.tolist() == [
        [1, "a", 2, 2, 0, 0],
        [2, "b", 3, 1, 1, 1],
        [3, "c", 3, 0, 1, 2],
    ]


@pytest.mark.parametrize("outliers", [0.0, 0.3])
def test_outliers_cost_little(league, scores, outliers):
    frame, truth = league(games=800, noise=0.5, outliers=outliers)
    ranking = sr.rank(frame)
    told_which = scores(sr.rank(frame[~frame["wild"]], "least-squares"))
    assert np.std(scores(ranking) - truth) < 1.25 * np.std(told_which - truth)
    assert ranking.outlier_share == pytest.approx(outliers, abs=0.04)


@pytest.mark.parametrize("size", [12, 1e4, 1e17])
def test_a_pile_of_equal_errors_is_not_taken_for_a_cap(league, scores, size):
    frame, truth = league(noise=0.5)
    frame.loc[::9, "margin"] = size * np.resize([1, -1, -1], len(frame[::9]))
    assert np.std(scores(sr.rank(frame)) - truth) < 0.15


def test_a_five_point_scale_has_no_outliers(league):
    frame, _ = league()
    assert sr.rank(frame.assign(margin=frame["margin"].round().clip(-2, 2))).outlier_share == 0


def test_row_order_and_sides_change_nothing(league):
    frame, _ = league(outliers=0.2)
    turned = frame.assign(item_a=frame["item_b"], item_b=frame["item_a"], margin=-frame["margin"])
    mixed = pd.concat([frame[:100], turned[100:]]).sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(sr.rank(mixed).table, sr.rank(frame).table, check_exact=True)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_scores_follow_the_margins_unit(league, scores, unit):
    frame, _ = league(outliers=0.1)
    scaled = scores(sr.rank(frame.assign(margin=frame["margin"] * unit)))
    np.testing.assert_allclose(scaled / unit, scores(sr.rank(frame)), atol=0.01)


def test_a_weight_is_a_count_and_small_weights_are_relative(league, scores):
    frame, _ = league(games=200)
    repeated = scores(sr.rank(pd.concat([frame, frame[:50]])))
    assert repeated.equals(scores(sr.rank(frame.assign(weight=[2] * 50 + [1] * 150))))
    np.testing.assert_allclose(
        scores(sr.rank(frame.assign(weight=1e-4))), scores(sr.rank(frame)), atol=1e-4
    )


def test_a_wider_win_gives_a_wider_gap_and_draws_narrow_it(scores):
    gaps = [np.ptp(scores(sr.rank([("a", "b", m)]))) for m in (0, 0.5, 1, 1.2, 2, 30)]
    assert gaps[0] == 0
    assert (np.diff(gaps) > 0).all()
    wins = [("a", "b", 1)] * 12
    assert 0 < np.ptp(scores(sr.rank(wins + [("a", "b", 0)] * 5))) < np.ptp(scores(sr.rank(wins)))


@pytest.mark.parametrize("n", [2, 3, 10, 60, 250])
@pytest.mark.parametrize("with_margins", [True, False])
def test_a_chain_is_in_order(n, with_margins):
    items = np.random.default_rng(n).permutation(n)
    margins = [1 + np.arange(n - 1) % 4] if with_margins else []
    assert order((items[:-1], items[1:], *margins)) == items.tolist()


@pytest.mark.parametrize("signs", [False, True])
def test_an_unbeaten_item_is_first_but_two_lucky_wins_are_not(league, signs):
    frame, truth = league(games=600)
    middle = np.argsort(truth)[[12, 15]]
    lucky = pd.DataFrame({"item_a": 20, "item_b": middle, "margin": 3.5})
    assert order(pd.concat([frame, lucky]), method="least-squares")[0] == 20
    assert order(pd.concat([frame, lucky]), signs=signs)[0] != 20
    unbeaten = pd.DataFrame({"item_a": 20, "item_b": np.arange(60) % 20, "margin": 3.5})
    table = sr.rank(pd.concat([frame, unbeaten]), signs=signs).table
    assert table["item"][0] == 20
    assert np.isfinite(table["score"]).all()


@pytest.mark.parametrize(
    "margins", [[12] * 10, [300] * 5, [-40] * 10, [20, 900, 50, 130, 77, 400]], ids=str
)
def test_an_item_far_from_all_others_is_not_written_off_as_outliers(league, margins):
    frame, _ = league(n=50, games=900)
    far = pd.DataFrame({"item_a": 50, "item_b": range(len(margins)), "margin": margins})
    assert order(pd.concat([frame, far]))[0 if margins[0] > 0 else -1] == 50


def test_groups_that_never_meet_do_not_touch_each_other(league):
    frame, _ = league()
    island = pd.DataFrame({"item_a": [30, 31], "item_b": [31, 32], "margin": [500.0, 900.0]})
    both = sr.rank(pd.concat([island, frame]))
    pd.testing.assert_frame_equal(both.table[:20], sr.rank(frame).table, check_exact=True)
    assert both.table[20:][["rank", "item", "component"]].values.tolist() == [
        [1, 30, 2],
        [2, 31, 2],
        [3, 32, 2],
    ]
    assert "2 components" in both.notes[-1]


def test_sparse_outliers_are_undone():
    """Ten games each, 40% of them random: least squares reaches 0.56."""
    taus = []
    for seed in range(5):
        instance = jax.jit(sr.ero_model, static_argnums=(1, 3))(
            jax.random.key(seed), 200, 0.4, 0.05
        )
        table = sr.rank(instance[:4]).table
        taus.append(kendalltau(table["rank"], np.asarray(instance.rank)[table["item"]]).statistic)
    assert min(taus) > 0.94


def test_a_file_of_a_similar_size_compiles_nothing(league, caplog):
    sr.rank(league()[0])
    with jax.log_compiles():
        sr.rank(league(n=24, games=552, outliers=0.3, seed=1)[0])
    assert "Compiling" not in caplog.text


def test_an_unfinished_fit_says_so(league, monkeypatch):
    monkeypatch.setattr(mixture, "_MOST_ROUNDS", 1)
    with pytest.warns(RuntimeWarning, match="before it converged"):
        assert not sr.rank(league(outliers=0.3)[0], scale=7.125).converged


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "elo"}, "Unknown method 'elo'"),
        ({"method": "svd", "solver": "gpm"}, "settings of SyncRank"),
        ({"scale": -1}, "positive number"),
        ({"intervals": 90}, "between 0 and 1"),
        ({"intervals": 0.9, "local_search": True}, "cannot be combined"),
        ({"anchors": {"z": 1}}, "not among the items"),
        ({"anchors": {"a": 1, "b": 1}}, "Two anchors"),
        ({"anchors": {"a": 3}}, "between 1 and 2"),
        ({"method": "svd", "home_advantage": True}, "needs one of these"),
        ({"subset": 5}, "between 2 and 2"),
        ({"system_weights": [1, 2]}, "2 weights for 1 systems"),
        ({"colour": "red"}, "Unknown option 'colour'"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(sr.InputError, match=message):
        sr.rank([("a", "b", 1)], **options)


def test_options_that_could_only_mislead_are_refused():
    with pytest.raises(sr.InputError, match="No row has a home side"):
        sr.rank([("x", "y"), ("y", "z")], home_advantage=True)
    votes = {"a": ["x", "y"], "b": ["y", "z"], "margin": [1, 2], "judge": ["zoe", "ann"]}
    with pytest.raises(sr.InputError, match="by name"):
        sr.rank(votes, system="judge", system_weights=[2, 1])
    with pytest.raises(sr.InputError, match="column of outcomes"):
        sr.rank(votes, a_wins="1")


def test_huber_keeps_the_steps_of_a_long_ladder():
    names = np.random.default_rng(0).permutation(200)
    table = sr.rank((names[:-1], names[1:], np.ones(199)), "huber").table
    assert table["item"].tolist() == names.tolist()
    np.testing.assert_allclose(np.diff(table["score"]), -1, atol=0.02)
