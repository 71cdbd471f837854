from pathlib import Path

import numpy as np
import pytest

from syncrank_jax import ActiveSession, InputError
from syncrank_jax.active import storage

ITEMS = ["c", "e", "a", "d", "b"]


def noisy_judge(seed, accuracy=0.75):
    random = np.random.default_rng(seed)
    return lambda *pair: min(pair) if random.random() < accuracy else max(pair)


@pytest.mark.parametrize("presorted", [False, True])
def test_noisy_answers_give_the_true_order(presorted):
    verdict = ActiveSession(ITEMS, presorted=presorted, seed=0).run(noisy_judge(0))
    assert (verdict.order, verdict.certified) == (sorted(ITEMS), True)


def test_a_good_start_saves_comparisons():
    cold, warm = (ActiveSession(range(30), presorted=flag).run(min) for flag in (False, True))
    assert warm.order == cold.order == list(range(30))
    assert warm.comparisons < cold.comparisons
    assert "Only some of the other pairs were checked" in warm.message


def test_parallel_judges_may_answer_in_any_order():
    session, judge, sizes, shown = ActiveSession(ITEMS, judges=4, seed=1), noisy_judge(1), [], []
    while questions := session.ask():
        sizes.append(len(questions))
        for question in reversed(questions):
            assert session.ask()[-1] == question
            session.tell(question, judge(question.first, question.second))
            shown.append(question.first < question.second)
    assert session.result()[:3] == (sorted(ITEMS), True, sum(sizes))
    assert min(sizes) >= 3
    assert np.mean(shown) == pytest.approx(0.5, abs=0.1)


def test_resuming_after_every_answer_changes_nothing(tmp_path):
    straight = ActiveSession(ITEMS, seed=2).run(noisy_judge(2, 0.9))
    session, judge = ActiveSession(ITEMS, seed=2), noisy_judge(2, 0.9)
    while questions := session.ask():
        session.tell(questions[0], judge(*questions[0][1:]))
        session.save(tmp_path / "state")
        session = ActiveSession.load(tmp_path / "state")
    assert session.result() == straight


def test_ties_end_at_the_budget():
    verdict = ActiveSession(ITEMS, budget=300, seed=3).run(lambda *_: None)
    assert (verdict.certified, verdict.comparisons) == (False, 300)
    assert "budget of 300" in verdict.message


def test_one_tie_leaves_the_other_items_sorted():
    def judge(*pair):
        return None if set(pair) == {"a", "b"} else min(pair)

    verdict = ActiveSession(["a", "b", "e", "d", "c"], budget=400, seed=4).run(judge)
    assert (verdict.order[2:], verdict.certified) == (["c", "d", "e"], False)


@pytest.mark.parametrize("upset", ["ac", "bd", "ae"])
@pytest.mark.parametrize("presorted", [False, True])
def test_a_cycle_ends_at_the_budget_and_is_named(upset, presorted):
    def judge(*pair):
        return max(pair) if set(pair) == set(upset) else min(pair)

    session = ActiveSession(sorted(ITEMS), budget=400, presorted=presorted, seed=0)
    verdict = session.run(judge)
    assert (verdict.certified, verdict.comparisons) == (False, 400)
    assert "preferences are cyclic" in verdict.message
    cycle = session.cycle()
    assert len(cycle) > 2
    assert all(judge(item, cycle[k - 1]) == cycle[k - 1] for k, item in enumerate(cycle))


@pytest.mark.parametrize(
    ("name", "order", "told", "waiting"),
    [("locating", "ceadb", 14, 2), ("certifying", "abcde", 82, 15), ("certified", "abcde", 161, 0)],
)
def test_format_1_opens_whole_and_continues(name, order, told, waiting, tmp_path):
    stored = Path(__file__).parent / "format_1" / f"{name}.state"
    session = ActiveSession.load(stored)
    settings = session.items, session.delta, session.budget, session.judges, session.seed
    assert settings == (ITEMS, 0.02, 5000, 4, 7)
    assert session.result()[:3] == (list(order), not waiting, told)
    assert [question.number for question in session.ask()] == list(range(told, told + waiting))

    session.save(tmp_path / "again")
    with np.load(stored) as before, np.load(tmp_path / "again") as after:
        np.testing.assert_equal(dict(after), dict(before))
    assert session.run(min)[:2] == (sorted(ITEMS), True)


@pytest.mark.parametrize("budget", [1, 3, 10, 25])
def test_a_spent_budget_can_be_raised(budget):
    session = ActiveSession(ITEMS, budget=budget)
    assert session.run(min)[1:3] == (False, budget)
    session.budget = 1000
    assert session.run(min)[:2] == (sorted(ITEMS), True)


def test_a_bad_answer_is_refused_and_changes_nothing():
    session = ActiveSession(ITEMS)
    question = session.ask()[0]
    with pytest.raises(InputError, match="winner must be"):
        session.tell(question, "z")
    with pytest.raises(InputError, match="question from ask"):
        session.tell(question.first, question.second)
    with pytest.raises(InputError, match="other items"):
        session.tell(question._replace(first="z"), "z")
    session.tell(question, question.first)
    for _ in range(2):  # within its batch, and after it
        with pytest.raises(InputError, match="answered already"):
            session.tell(question, question.second)
        session.ask()
    assert session.comparisons == 1


@pytest.mark.parametrize(
    ("items", "message"),
    [(["a"], "number of items"), (["a", "a"], "distinct"), ("abc", "list"), ([0.5, 1], "integers")],
)
def test_bad_items_are_refused(items, message):
    with pytest.raises(InputError, match=message):
        ActiveSession(items)


def test_saving_never_overwrites_other_work(tmp_path):
    path = tmp_path / "state"
    ActiveSession(ITEMS).save(path)
    one, stale = ActiveSession.load(path), ActiveSession.load(path)
    one.run(min)
    one.save(path)
    for other in (stale, ActiveSession(ITEMS)):
        with pytest.raises(InputError, match="did not write"):
            other.save(path)
    assert ActiveSession.load(path).result().certified


def test_damaged_and_future_files_are_refused(tmp_path):
    path = tmp_path / "state"
    ActiveSession(ITEMS).save(path)
    saved = path.read_bytes()
    future = storage.encode({"format_version": 2}, {})
    for content in (b"", b"a\nb\n", saved[:-100], saved[:90] + b"x" + saved[91:], future):
        path.write_bytes(content)
        with pytest.raises(InputError, match="version 2" if content == future else "damaged"):
            ActiveSession.load(path)
