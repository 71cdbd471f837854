"""Locate-Certify with real judges: ask for questions, tell the answers, save and resume."""

import os
import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from syncrank_jax.active import locate_certify as rule
from syncrank_jax.active import storage
from syncrank_jax.active.cycles import ALL_PAIRS_UP_TO, clear_deficit
from syncrank_jax.active.outcome import MOST_BUDGET, MOST_ITEMS, checked_delta
from syncrank_jax.active.state import CHECK_CYCLES, DONE, State
from syncrank_jax.errors import InputError, whole_number
from syncrank_jax.files import replacing

Item = str | int

BUDGET_PER_ITEM = 2_000
MOST_JUDGES = 10_000
_UNANSWERED = -1


class Question(NamedTuple):
    """Which of the two is better? Show them in this order, which is random."""

    number: int  # counts all the questions of a session, from 0
    first: Item
    second: Item


class Verdict(NamedTuple):
    """Where a session stands."""

    order: list[Item]  # best first
    certified: bool
    comparisons: int
    message: str


class ActiveSession:
    """Sort `items` (distinct strings or integers) by asking judges about pairs.

    The chance of certifying a wrong order is at most `delta`, provided that a true order exists
    and that every answer is a fresh judgement. A judge that repeats a cached answer gets its own
    mistakes certified.

    Args:
        budget: the most comparisons to ask for; by default 2,000 an item.
        judges: how many questions can be judged at once. Batches then hold about as many or more.
        presorted: the items are already in a likely order, best first: only mend and certify it.
        seed: for the order of showing, and the coin that settles a tie.

    >>> session = ActiveSession(["pear", "fig", "banana"])
    >>> while questions := session.ask():
    ...     for question in questions:
    ...         session.tell(question, min(question.first, question.second, key=len))
    >>> session.result()[:2]
    (['fig', 'pear', 'banana'], True)
    """

    def __init__(
        self,
        items: Iterable[Item],
        *,
        delta: float = 0.01,
        budget: int | None = None,
        judges: int = 1,
        presorted: bool = False,
        seed: int | None = None,
    ) -> None:
        self.items = _checked_items(items)
        self.delta = checked_delta(delta)
        self.judges = whole_number("judges", judges, 1, MOST_JUDGES)
        self.seed = whole_number("seed", secrets.randbits(32) if seed is None else seed, 0, 2**64)
        n = len(self.items)
        self._state = rule.init(n, self.delta, 0, np.arange(n) if presorted else None)
        # The open batch, a column a question: first item, second item, and 1 if the first won.
        self._batch = np.zeros((3, 0), np.int32)
        self._told = 0  # answers in earlier batches
        self._files: dict[Path, bytes] = {}  # as this session last read or wrote them
        self.budget = BUDGET_PER_ITEM * n if budget is None else budget

    def __repr__(self) -> str:
        return f"<ActiveSession of {len(self.items):,} items. {self.result().message}>"

    @property
    def budget(self) -> int:
        """The most comparisons to ask for. Raise it to go on after it has run out."""
        return int(self._state.budget)

    @budget.setter
    def budget(self, budget: int) -> None:
        asked = self._told + self._batch.shape[1]
        budget = whole_number("budget", budget, max(asked, 1), MOST_BUDGET)
        self._state = self._state._replace(budget=jax.device_put(np.int32(budget)))

    @property
    def comparisons(self) -> int:
        """How many answers have been told."""
        return self._told + int((self._batch[2] != _UNANSWERED).sum())

    def ask(self) -> list[Question]:
        """The unanswered questions of the current batch; none once the session has ended.

        The next batch comes when every question of this one has been answered, in any order.
        """
        self._move_on()
        return [self._question(k) for k in np.flatnonzero(self._batch[2] == _UNANSWERED).tolist()]

    def tell(self, question: Question, winner: Item | None) -> None:
        """Record one answer. A fair coin settles a tie, which is told as None."""
        if not (
            isinstance(question, Sequence)
            and len(question) == 3
            and isinstance(question[0], Integral)
        ):
            raise InputError(f"Tell a question from ask() with its winner, not {question!r:.60}.")
        number, first, second = question
        index = number - self._told
        if not 0 <= index < self._batch.shape[1] or self._batch[2, index] != _UNANSWERED:
            raise InputError(f"Question {number} has been answered already, or was never asked.")
        if self._question(index) != (number, first, second):
            raise InputError(f"Question {number} of this session is about other items.")
        if winner is None:
            first_won = np.random.default_rng([self.seed, 1, number]).random() < 0.5
        elif winner in (first, second) and not isinstance(winner, bool | np.bool_):
            first_won = winner == first
        else:
            raise InputError(
                f"The winner must be {first!r}, {second!r} or None for a tie, not {winner!r}."
            )
        self._batch[2, index] = first_won

    def run(self, judge: Callable[[Item, Item], Item | None]) -> Verdict:
        """Put every question to `judge(first, second)`, which returns the winner."""
        while questions := self.ask():
            for question in questions:
                self.tell(question, judge(question.first, question.second))
        return self.result()

    def result(self) -> Verdict:
        """The best order so far, whether it is certified, and a sentence that says so."""
        self._move_on()
        certified, count = int(self._state.stage) == DONE, self.comparisons
        if certified:
            message = (
                f"Certified after {count:,} comparisons, with a chance of error of at most "
                f"{self.delta:g}: each item beats the next, and no cycle was found."
            )
            if len(self.items) > ALL_PAIRS_UP_TO:
                message += " Only some of the other pairs were checked for one."
        elif cycle := self.cycle():
            message = (
                f"Not certified after {count:,} of at most {self.budget:,} comparisons: "
                f"preferences are cyclic, so no true order exists. {cycle[-1]!r} beats "
                f"{cycle[0]!r}, although each item from {cycle[0]!r} down to {cycle[-1]!r} beats "
                "the next."
            )
        elif count >= self.budget:
            message = (
                f"Not certified: the budget of {count:,} comparisons is spent, and this order is "
                "only the best guess. A larger budget can settle close pairs, but not exact ties "
                "or cyclic preferences."
            )
        else:
            message = f"Not certified yet: this order is a guess from {count:,} comparisons."
        order = [self.items[k] for k in np.asarray(self._state.order)]
        return Verdict(order, certified, count, message)

    def cycle(self) -> list[Item]:
        """Items that the answers show each to beat the next, and the last the first; or none."""
        if int(self._state.stage) != CHECK_CYCLES:
            return []
        order = np.asarray(self._state.order)
        wins = np.asarray(self._state.wins, float)[np.ix_(order, order)]
        above, below = np.nonzero(np.triu(clear_deficit(wins, wins.T, len(order)) > 0, 2))
        if not above.size:
            return []
        shortest = (below - above).argmin()
        return [self.items[k] for k in order[above[shortest] : below[shortest] + 1]]

    def save(self, path: str | os.PathLike) -> None:
        """Write the session, open batch included, without ever overwriting anything else."""
        path = Path(path).resolve()
        if path.exists() and path.read_bytes() != self._files.get(path):
            raise InputError(
                f"{path} holds something that this session did not write. "
                "Load it to resume it, or save to another file."
            )
        header = {name: getattr(self, name) for name in ("items", "delta", "judges", "seed")}
        content = storage.encode(header, {"batch": self._batch, **self._state._asdict()})
        with replacing(path) as file:
            file.write(content)
        self._files[path] = content

    @classmethod
    def load(cls, path: str | os.PathLike) -> "ActiveSession":
        """Resume a saved session."""
        content = Path(path).read_bytes()
        header, arrays = storage.decode(content, Path(path))
        session = cls(**header)
        session._batch = arrays.pop("batch")
        session._state = jax.device_put(State(**arrays))  # type: ignore[arg-type]
        session._told = int(session._state.spent)
        session._files[Path(path).resolve()] = content
        return session

    def _question(self, index: int) -> Question:
        first, second, _ = self._batch[:, index]
        return Question(self._told + index, self.items[first], self.items[second])

    def _move_on(self) -> None:
        """Once the batch is fully answered, hand it to the rule and take the next."""
        if (self._batch[2] == _UNANSWERED).any():
            return
        state, request = _tell_and_ask(
            self._state, *_summed(self._batch, len(self.items)), self.judges
        )
        told = self._told + self._batch.shape[1]
        first, second, repeats = jax.device_get(request)
        random = np.random.default_rng([self.seed, 0, told])
        pairs = random.permutation(np.repeat([first, second], repeats, axis=1), axis=1)
        pairs = random.permuted(pairs, axis=0)
        batch = np.vstack([pairs, np.full_like(pairs[0], _UNANSWERED)])
        self._state, self._batch, self._told = state, batch, told


def _summed(batch: np.ndarray, n: int) -> tuple[rule.Request, jax.Array]:
    """The answers by pair, padded to n pairs so that one compiled step serves every batch."""
    first, second, first_won = batch
    low, high = np.minimum(first, second), np.maximum(first, second)
    pairs, index = np.unique(low * n + high, return_inverse=True)
    repeats = np.bincount(index, minlength=n)
    low_wins = np.bincount(index[first_won == (first == low)], minlength=n)
    columns = (*np.divmod(np.pad(pairs, (0, n - len(pairs))), n), repeats, low_wins)
    *request, wins = jax.device_put([column.astype(np.int32) for column in columns])
    return rule.Request(*request), wins


@jax.jit(static_argnums=3)
def _tell_and_ask(
    state: State, request: rule.Request, wins: jax.Array, judges: int
) -> tuple[State, rule.Request]:
    return rule.ask(rule.tell(state, request, wins), judges)


def _checked_items(items: Iterable[Item]) -> list[Item]:
    if isinstance(items, str):
        raise InputError("Give the items as a list, not as one string.")
    checked: list[Item] = []
    for item in items:
        if not isinstance(item, str | Integral):
            raise InputError(f"Items must be strings or integers, not {item!r:.60}.")
        checked.append(str(item) if isinstance(item, str) else int(item))
    whole_number("The number of items", len(checked), 2, MOST_ITEMS)
    item, count = Counter(checked).most_common(1)[0]
    if count > 1:
        raise InputError(f"The item {item!r} is listed {count} times. Items must be distinct.")
    return checked
