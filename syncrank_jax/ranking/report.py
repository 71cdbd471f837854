"""What `rank` returns."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from syncrank_jax.errors import InputError, whole_number
from syncrank_jax.ranking.comparisons import Comparisons
from syncrank_jax.ranking.fitting import FittedGroup
from syncrank_jax.ranking.methods import DEFAULT
from syncrank_jax.ranking.packing import padded
from syncrank_jax.ranking.reading.results import MOST_ROWS, Results
from syncrank_jax.ranking.refinement import Fit
from syncrank_jax.ranking.robust import suspicion


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """A ranking, with what was learned about the data on the way."""

    table: pd.DataFrame
    """A row per item, best first within each component. Ranks and components count from 1."""
    converged: bool
    notes: list[str]
    """How the input was read and fitted. The command line prints these on standard error."""
    outlier_share: float | None
    """The estimated share of outliers among the largest component's margins, if modelled."""
    home_advantage: float | None
    """In the unit of the largest component's scores, if it was asked for."""
    _fitted: list[FittedGroup] = field(default_factory=list)

    def __repr__(self) -> str:
        return "\n".join([*self.notes, repr(self.table)])

    def suspicious(self, count: int = 10) -> pd.DataFrame:
        """Return the `count` rows that fit the ranking worst, the worst first.

        `line` is the row's line in its file, or its position from 1. `suspicion` is its
        probability of being an outlier or, for win/loss data, how far its result (1, 1/2 or 0)
        lies from its predicted chance.
        """
        count = whole_number("The number of suspicious rows", count, 1, MOST_ROWS)
        if self._fitted[0].method.name != DEFAULT:
            raise InputError(f"Suspicious rows come from the model of the method {DEFAULT!r}.")
        rows = pd.concat([_judged_rows(one, count) for one in self._fitted], ignore_index=True)
        rows = _worst(rows, count).reset_index(drop=True)
        results = self._fitted[0].group.results
        for system, found in rows.groupby("system").groups.items():
            rows.loc[found, "line"] = results.places[system](rows.loc[found, "line"].to_numpy())
        if len(results.systems) == 1:
            return rows.drop(columns="system")
        return rows.assign(system=[results.systems[k] for k in rows["system"]])


def _judged_rows(fitted: FittedGroup, count: int) -> pd.DataFrame:
    results, fit = fitted.group.results, fitted.fit
    assert isinstance(fit, Fit)
    a, b, size = results.index_a, results.index_b, len(results.margin)
    ends = (index.astype(np.int32) for index in (a, b))
    margin, weight, home = (
        x.astype(np.float32) for x in (results.margin, results.weight, results.home)
    )
    rows = padded(Comparisons(*ends, margin, weight, len(results.items), home))  # type: ignore
    doubt = np.asarray(suspicion(rows, fit, win_loss=fitted.method.win_loss), float)[:size]
    scores = np.asarray(fit.scores, float)
    expected = scores[a] - scores[b] + float(fit.advantage) * results.home
    columns = {
        "system": results.system,
        "line": results.row,
        "item_a": results.items[a],
        "item_b": results.items[b],
        "margin": results.margin,
        "expected": expected,
        "suspicion": doubt.round(6),
    }
    return _worst(pd.DataFrame(columns), count)


def _worst(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    """Gross outliers all have probability 1, so the size of the miss decides among them."""
    miss = (rows["margin"] - rows["expected"]).abs()
    return rows.iloc[np.lexsort((-miss, -rows["suspicion"]))[:count]]


def report(results: Results, fitted: list[FittedGroup], home_advantage: bool) -> Ranking:
    main = fitted[0]
    notes = [results.reading]
    share = advantage = None
    if isinstance(main.fit, Fit):
        if main.method.win_loss or main.method.name != DEFAULT:
            notes.append("Only who won counts: a difference of scores is the log-odds of a win.")
        else:
            share = float(main.fit.distrusted)
            notes.append(f"Scores are in the margins' unit. Outliers: about {share:.0%} of rows.")
        if home_advantage:
            advantage = float(main.fit.advantage)
            notes.append(f"Home advantage: {advantage:.3g}.")
    if len(fitted) > 1:
        notes.append(
            f"The items fall into {len(fitted):,} components that never meet. Each is ranked "
            "apart, and scores from different components cannot be compared."
        )
    converged = all(one.converged for one in fitted)
    return Ranking(_table(results, fitted), converged, notes, share, advantage, fitted)


def _table(results: Results, fitted: list[FittedGroup]) -> pd.DataFrame:
    members = np.concatenate([one.group.members for one in fitted])
    sizes = [len(one.group.members) for one in fitted]
    columns = {
        name: np.concatenate([one.columns[name] for one in fitted]) for name in fitted[0].columns
    }
    leading = {
        "rank": columns.pop("rank"),
        "item": results.items[members].infer_objects(),
        "score": columns.pop("score"),
        "component": np.repeat(np.arange(1, len(fitted) + 1), sizes),
    }
    records = {name: counts[members] for name, counts in _records(results).items()}
    order = np.lexsort((leading["rank"], leading["component"]))
    table = {name: column[order] for name, column in (leading | columns | records).items()}
    return pd.DataFrame(table, copy=False)


def _records(results: Results) -> dict[str, np.ndarray]:
    """Return each item's weight of games, wins, draws and losses."""
    signs, slots = np.sign(results.margin).astype(np.int8), 3 * len(results.items)
    counts = sum(
        np.bincount(3 * index + (1 - side * signs), results.weight, slots).reshape(-1, 3)
        for index, side in ((results.index_a, 1), (results.index_b, -1))
    )
    counts = np.column_stack([np.sum(counts, axis=1), counts]).round(9)
    whole = counts.astype(np.int64) if (counts % 1 == 0).all() else counts
    return dict(zip(("games", "wins", "draws", "losses"), whole.T, strict=True))
