import jax
import numpy as np
import pandas as pd
import pytest
from scipy.stats import kendalltau

import syncrank_jax as sr
from syncrank_jax.ranking.upsets import count_upsets, fewer_upsets, net_winners
from syncrank_jax.ranking.validation import splits

ero = jax.jit(sr.ero_model, static_argnums=(1, 3))


def test_systems_count_by_their_weights_and_not_by_their_units(league, scores):
    frame, truth = league(noise=0.3)
    contrary = frame.assign(margin=-1000 * frame["margin"])
    for weights, direction in (([4, 1], 1), ([1, 4], -1), ([1, 0], 1)):
        found = scores(sr.aggregate([frame, contrary], weights))
        assert direction * np.corrcoef(found, truth)[0, 1] > 0.95
    stacked = pd.concat([frame.assign(judge="a"), contrary.assign(judge="b")])
    by_column = sr.rank(stacked, system="judge", system_weights={"a": 4})
    assert scores(by_column).equals(scores(sr.aggregate([frame, contrary], [4, 1])))


def test_noisy_lists_merge_into_a_better_one():
    random = np.random.default_rng(0)
    lists = [np.argsort(np.arange(16) + random.normal(0, 3, 16)) for _ in range(7)]
    merged = sr.aggregate_lists(lists).table["item"]
    taus = [kendalltau(one, range(16)).statistic for one in (merged, *lists)]
    assert taus[0] > max(taus[1:])
    assert sr.aggregate_lists([list("abc"), list("cde")]).table["item"].tolist() == list("abcde")
    with pytest.raises(sr.InputError, match="'a' stands twice"):
        sr.aggregate_lists([list("aba")])


@pytest.mark.parametrize("method", ["syncrank", "syncrank-paper"])
def test_anchors_keep_their_ranks_and_help_the_rest(method):
    gains = []
    for seed in range(6):
        instance = jax.device_get(ero(jax.random.key(seed), 60, 0.6, 0.2))
        anchors = {item: int(instance.rank[item]) + 1 for item in range(20)}
        free, held = (sr.rank(instance[:4], method, anchors=a).table for a in (None, anchors))
        assert held.set_index("item")["rank"][list(anchors)].to_dict() == anchors
        assert held["score"].is_monotonic_decreasing
        rests = (table[table["item"] >= 20] for table in (free, held))
        before, after = (kendalltau(t["rank"], instance.rank[t["item"]]).statistic for t in rests)
        gains.append(after - before)
    assert np.mean(gains) > 0.03


@pytest.mark.parametrize("signs", [False, True])
def test_a_planted_partial_ranking_is_found(signs):
    random = np.random.default_rng(0)
    a, b = np.triu_indices(60, 1)
    planted = np.sort(random.choice(60, 24, replace=False))
    clean = np.isin(a, planted) & np.isin(b, planted)
    margin = np.where(clean, b - a, random.integers(-59, 60, len(a)))
    assert sr.rank((a, b, margin), subset=24, signs=signs).table["item"].tolist() == list(planted)


def test_after_local_search_no_single_move_helps(league):
    winners = net_winners(sr.read_results(league(n=12, games=50, noise=2)[0]))
    order = list(fewer_upsets(winners, np.arange(12)))

    def upsets(order):
        return count_upsets(winners, -np.argsort(order))

    for item in order:
        rest = [other for other in order if other != item]
        assert all(upsets([*rest[:k], item, *rest[k:]]) >= upsets(order) for k in range(12))
    assert upsets(order) < upsets(range(12))


def test_home_advantage_is_recovered_off_neutral_ground(league, scores):
    frame, truth = league(games=900, noise=0.5, outliers=0.1)
    neutral = np.arange(900) % 3 == 0
    frame = frame.assign(margin=frame["margin"] + 0.7 * ~neutral, neutral=neutral)
    ranking = sr.rank(frame, home_advantage=True)
    assert ranking.home_advantage == pytest.approx(0.7, abs=0.06)
    assert np.std(scores(ranking) - truth) < 0.08
    assert sr.rank(frame, home_advantage=True, signs=True).home_advantage > 1


@pytest.mark.parametrize("signs", [False, True])
def test_intervals_cover_nine_true_scores_in_ten(league, signs):
    covered = []
    for seed in range(12):
        frame, truth = league(n=40, games=400, noise=0.0, seed=seed)
        frame["margin"] += np.random.default_rng(seed + 99).logistic(size=400)
        table = sr.rank(frame, signs=signs, intervals=0.9, resamples=100, seed=seed).table
        covered += list(pd.Series(truth[table["item"]]).between(table.score_low, table.score_high))
        assert table["rank"].between(table["rank_low"], table["rank_high"]).all()
    assert 0.85 < np.mean(covered) < 0.95


def test_one_game_gives_no_interval():
    table = sr.rank([("a", "b", 2)], intervals=0.9, resamples=100).table
    assert table["score_low"].isna().all()
    assert table["rank_high"].tolist() == [2, 2]


def test_suspicious_rows_point_at_their_lines(league, tmp_path):
    frame, _ = league(noise=0.5)
    frame.loc[[10, 200], "margin"] = [25, -40]
    (tmp_path / "games.csv").write_text("A title\n" + frame.to_csv(index=False))
    ranking = sr.rank(tmp_path / "games.csv")
    assert ranking.outlier_share == pytest.approx(2 / 380, abs=1e-3)
    rows = ranking.suspicious(3)
    assert rows["line"].tolist()[:2] == [203, 13]
    assert rows["suspicion"].round().tolist() == [1, 1, 0]


def test_comparison_favours_the_default_under_outliers(league):
    frame, _ = league(noise=0.3, outliers=0.3)
    table = sr.compare_methods(frame, ["least-squares", "syncrank"])
    assert table["method"].tolist() == ["syncrank", "least-squares"]
    assert table["upsets"].is_monotonic_increasing
    assert table["converged"].all()


def test_an_item_missing_from_a_fold_is_no_failure_to_converge():
    games = [(a, b, b - a) for a in range(6) for b in range(a)] + [(6, 0, 1)]
    assert sr.compare_methods(games, folds=2)["converged"].all()


def test_each_counted_game_is_held_out_once():
    results = sr.read_results({"winner": ["a", "b"], "loser": ["b", "c"], "count": [40, 1]})
    parts = [[part.weight.sum() for part in split] for split in splits(results, 5, 1, 0)]
    assert np.sum(parts, axis=1).tolist() == [41] * 5
    assert np.sum(parts, axis=0).tolist() == [164, 41]
    assert min(held_out for _, held_out in parts) > 1
