"""A sheet of cells to results."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from syncrank_jax.errors import InputError
from syncrank_jax.ranking.reading import values
from syncrank_jax.ranking.reading.layouts import (
    HOW_TO_NAME,
    NAME_THE_SIDES,
    Layout,
    marked,
    recognise,
)
from syncrank_jax.ranking.reading.results import LARGEST_WEIGHT, Results, check_size, usable
from syncrank_jax.ranking.reading.sheet import Sheet


def sheet_results(
    sheet: Sheet, named: Mapping[str, Hashable], decimal: str | None, a_wins: object
) -> Results:
    """Find the columns, check every value that is used, and skip the rows that say nothing."""
    check_size(len(sheet.cells))
    if not sheet.has_header and not named.keys() & {"item_a", "item_b", "winner", "loser"}:
        named = _headerless_columns(sheet) | dict(named)
    layout = recognise(sheet.headers, named)
    sides = layout["item_a"], layout["item_b"]
    (index_a, index_b), items = values.names(*(sheet.cells[side] for side in sides))
    if a_wins is not None and "outcome" not in layout:
        raise InputError("a_wins needs a column of outcomes. Name it with --outcome.")
    is_reversed = _is_reversed(sheet, layout, named)
    is_bare_margin = layout.keys() & {"margin", "score_a", "outcome"} == {"margin"}
    if is_reversed and (is_bare_margin or "score_a" in named or a_wins is not None):
        first, second = (sheet.headers[side] for side in sides)
        raise InputError(f"{second!r} stands before {first!r}: {NAME_THE_SIDES}.")
    margin = _margins(sheet, layout, decimal, a_wins, is_reversed)
    empty = (index_a < 0) & (index_b < 0)
    if "winner" in layout and not layout.keys() & {"score_a", "margin"}:
        margin[empty] = np.nan
    played = ~np.isnan(margin)
    for side, index in zip(sides, (index_a, index_b), strict=True):
        sheet.refuse(played & (index < 0), side, "is blank, where an item's name should be")

    weight, home = np.ones(len(margin)), np.ones(len(margin), np.int8)
    if "weight" in layout:
        weight = values.numbers(sheet, layout["weight"], decimal)
        valid = (weight >= 0) & (weight <= LARGEST_WEIGHT)
        sheet.refuse(played & ~valid, layout["weight"], f"is not from 0 to {LARGEST_WEIGHT:g}")
    if (mark := marked(sheet.headers[sides[0]])) and (mark.family, mark.side) == ("venue", 1):
        home = -home
    if "winner" in layout:  # then the first side is no place
        home[:] = 0
    if "neutral" in layout:
        home[values.flags(sheet, layout["neutral"])] = 0
    system, systems = np.zeros(len(margin), np.int32), pd.Index([0])
    if "system" in layout:
        (system,), systems = values.names(sheet.cells[layout["system"]])
        sheet.refuse(played & (system < 0), layout["system"], "is blank, so it names no system")

    results = Results(
        *(items, index_a, index_b, margin, weight, home, system, sheet.cells.index.to_numpy()),
        has_margins=bool(layout.keys() & {"score_a", "margin"}),
        reading="",
        systems=tuple(systems),
        places=(sheet.places,) * len(systems),
    )
    return usable(results.take(~empty) if empty.any() else results, _describe(sheet, layout))


def _is_reversed(sheet: Sheet, layout: Layout, named: Mapping[str, Hashable]) -> bool:
    """Whether "the first side" is unclear, as where away is listed before home."""
    if "item_a" in named or "winner" in layout or layout["item_a"] < layout["item_b"]:
        return False
    mark = marked(sheet.headers[layout["item_a"]])
    return mark is not None and mark.family != "letters"


def _margins(
    sheet: Sheet, layout: Layout, decimal: str | None, a_wins: object, is_reversed: bool
) -> np.ndarray:
    """Return by how much the first side won each row, or NaN if the row was not played."""
    number: dict[str, np.ndarray] = {
        role: values.numbers(sheet, layout[role], decimal)
        for role in ("score_a", "score_b", "margin")
        if role in layout
    }
    margin = number.get("margin", np.ones(len(sheet.cells)))
    if "score_a" in layout:
        for role, other in (("score_a", "score_b"), ("score_b", "score_a")):
            lone = np.isnan(number[role]) & ~np.isnan(number[other])
            sheet.refuse(lone, layout[role], "is no score, though the other side has one")
        margin = number["score_a"] - number["score_b"]
        if "margin" in layout:
            differs = np.abs(np.abs(margin) - np.abs(number["margin"])) > 1e-6 * np.abs(margin)
            problem = "is not the scores' difference: name either the scores or the margin"
            sheet.refuse(differs, layout["margin"], problem)
    if "outcome" in layout:
        sides = layout["item_a"], layout["item_b"]
        outcome = values.outcomes(sheet, layout["outcome"], sides, a_wins, is_reversed)
        problem = "contradicts the margin: name either the outcome or the margin"
        sheet.refuse((margin < 0) & (outcome > 0), layout["outcome"], problem)
        margin = outcome * np.abs(margin)
    if "winner" in layout:
        sheet.refuse(margin < 0, layout["winner"], "is the winner, yet its margin is negative")
    if "draw" in layout:
        margin = np.where(values.flags(sheet, layout["draw"]), 0.0, margin)
    return margin


def _headerless_columns(sheet: Sheet) -> dict[str, Hashable]:
    """Number the columns of a file with no header, if its values allow only one reading."""
    columns = [sheet.cells[k].str.strip() for k in range(len(sheet.headers))]
    cells = [column[column != ""].str.replace(",", ".") for column in columns]
    numbers = [pd.to_numeric(column, errors="coerce").dropna() for column in cells]
    pairs = zip(numbers, cells, strict=True)
    kinds = "".join("n" if 2 * len(n) > len(c) else "t" if len(c) else " " for n, c in pairs)
    match kinds.rstrip():
        case "ttn" if numbers[2].min() < 0:  # so not a count of wins
            return {"item_a": 1, "item_b": 2, "margin": 3}
        case "ttnn" if numbers[2].min() == numbers[3].min() == 0:  # so not a margin and a weight
            return {"item_a": 1, "item_b": 2, "score_a": 3, "score_b": 4}
        case "tntn":
            return {"item_a": 1, "item_b": 3, "score_a": 2, "score_b": 4}
    first = [column.iloc[0] for column in columns[:12]]
    raise InputError(
        f"The first row, {first}, is no header that is known, and the values allow more than one "
        f"reading. {HOW_TO_NAME} In a file with no header, give column numbers, from 1."
    )


def _describe(sheet: Sheet, layout: Layout) -> str:
    roles = {role: column for role, column in layout.items() if role != "winner"}
    label = {"item_a": "winner", "item_b": "loser"} if "winner" in layout else {}
    columns = (
        f"{label.get(role, role)} = {'' if sheet.has_header else 'column '}{sheet.headers[k]!r}"
        for role, k in roles.items()
    )
    return f"{sheet.description}; {', '.join(columns)}"
