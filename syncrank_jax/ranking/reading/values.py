"""Cells to names, numbers, flags and outcomes. A bad cell is refused with its place."""

import unicodedata

import numpy as np
import pandas as pd

from syncrank_jax.errors import InputError
from syncrank_jax.ranking.reading.layouts import NAME_THE_SIDES, plain, side_words
from syncrank_jax.ranking.reading.results import LARGEST_NUMBER
from syncrank_jax.ranking.reading.sheet import Sheet

_NOT_PLAYED = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\u2013", "\u2014", "*", "tbd")
_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1"), 1.0) | dict.fromkeys(
    ("false", "f", "no", "n", "0", ""), 0.0
)
_DRAWS = ("draw", "drawn", "tie", "tied", "d", "x", "equal", "both", "bothbad", "tiebothbad")
_FIRST_WON = ("a", "first", "left", "win", "won", "w")
_SECOND_WON = ("b", "second", "right", "loss", "lost", "lose", "l")
_CHESS = {"1-0": 1.0, "0-1": -1.0, "1/2-1/2": 0.0, "½-½": 0.0, "0.5-0.5": 0.0}
# Numeric codes for outcomes, each with the value that tells it from the others.
_NUMERIC_CODES = {
    "-1": {"1": 1.0, "-1": -1.0, "0": 0.0},
    "2": {"1": 1.0, "2": -1.0, "0": 0.0},
    "0.5": {"1": 1.0, "0": -1.0, "0.5": 0.0},
    "0,5": {"1": 1.0, "0": -1.0, "0,5": 0.0},
}


def names(*columns: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Return one row of codes per column, -1 where blank, and the sorted names that they index."""
    cells = pd.concat(columns, ignore_index=True)
    if cells.dtype in (np.int32, np.int64) and 0 <= cells.min() <= cells.max() < 2 * len(cells):
        used = np.bincount(cells.to_numpy()) > 0  # small whole numbers need no hashing
        codes = (np.cumsum(used, dtype=np.int32) - 1)[cells.to_numpy()]
        return codes.reshape(len(columns), -1), pd.Index(np.flatnonzero(used))
    codes, found = pd.factorize(cells)
    found = pd.Index(np.asarray(found))
    if found.dtype.kind not in "iuf":
        found = pd.Index([tidy(name) for name in found], dtype=object, tupleize_cols=False)
    # Sorted names make every later step, and every tie, independent of the order of the rows.
    merged, distinct = pd.factorize(found)
    keys = distinct if distinct.dtype.kind in "iuf" else distinct.map(str)
    order = np.argsort(keys.to_numpy(), kind="stable")
    position = np.append(np.argsort(order), -1)
    codes = np.append(position[merged], -1).astype(np.int32)[codes]
    return codes.reshape(len(columns), -1), distinct[order]


def tidy(name: object) -> object:
    if isinstance(name, str):
        return unicodedata.normalize("NFC", " ".join(name.split())) or None
    return name


def numbers(sheet: Sheet, column: int, decimal: str | None) -> np.ndarray:
    """Return a column as float64, with NaN where a cell is blank or says that it is."""
    cells = sheet.cells[column]
    if cells.dtype.kind in "iufb":
        values = cells.to_numpy(float, na_value=np.nan)
    elif cells.dtype.kind in "cmM":
        raise InputError(f"Column {sheet.headers[column]!r} holds {cells.dtype}, not real numbers.")
    else:
        values = _parse_numbers(sheet, column, decimal)
    sheet.refuse(np.abs(values) > LARGEST_NUMBER, column, f"is beyond ±{LARGEST_NUMBER:g}")
    return values


def _parse_numbers(sheet: Sheet, column: int, decimal: str | None) -> np.ndarray:
    cells = sheet.cells[column].to_numpy(object)
    if decimal == "." or not (decimal or sheet.is_continental):
        try:
            return cells.astype(float)
        except (TypeError, ValueError):
            pass  # the slower way below mends what it can, and finds the cell that it cannot
    codes, text = _distinct(sheet, column)
    text = text.str.replace("\u2212", "-")
    text = text.str.replace(r"(?<=\d)[ '\u2019](?=\d{3})", "", regex=True)
    decimal = decimal or _decimal_mark(sheet, column, codes, text)
    grouping = "," if decimal == "." else "."
    grouped = _is_grouped(text, grouping)
    digits = text.mask(grouped, text.str.replace(grouping, ""))
    values = pd.to_numeric(digits.str.replace(decimal, "."), errors="coerce").to_numpy(float)
    bad = np.isnan(values) & ~text.isin(_NOT_PLAYED).to_numpy()
    sheet.refuse(bad[codes], column, "is not a number")
    return values[codes]


def _is_grouped(text: pd.Series, mark: str) -> pd.Series:
    """Which numbers can be read with `mark` between their thousands."""
    return text.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([^{mark}\d]\d+)?")


def _decimal_mark(sheet: Sheet, column: int, codes: np.ndarray, text: pd.Series) -> str:
    """Return the mark that some number proves, refusing a column such as 1,200 that proves none."""
    has = {mark: text.str.contains(mark, regex=False) for mark in ",."}
    for mark, holds in has.items():
        if (holds & ~_is_grouped(text, mark)).any():
            return mark
    unclear = has[","] | (has["."] & sheet.is_continental)
    problem = "could be a fraction or in the thousands: give the decimal mark with --decimal"
    sheet.refuse(unclear.to_numpy()[codes], column, problem)
    return "."


def flags(sheet: Sheet, column: int) -> np.ndarray:
    """Return a column of true and false, however they are spelled. Blank is false."""
    codes, text = _distinct(sheet, column)
    values = text.map(_FLAGS).to_numpy(float)[codes]
    sheet.refuse(np.isnan(values), column, "is neither true nor false")
    return values == 1


def outcomes(
    sheet: Sheet, column: int, sides: tuple[int, int], a_wins: object, is_reversed: bool
) -> np.ndarray:
    """Return 1, 0 or -1 as the first side won, drew or lost, and NaN for an unplayed row.

    The column may hold the winner's name, or say which side won. `is_reversed` says that the
    first side, as the headers tell it, is not the one that the file lists first.
    """
    codes, text = _distinct(sheet, column)
    keys = text.map(_outcome_key)
    drawn, unplayed = keys.isin(_DRAWS).to_numpy()[codes], text.isin(_NOT_PLAYED).to_numpy()[codes]
    found = set(keys[~text.isin(_NOT_PLAYED)])
    meaning = _outcome_words(found, [sheet.headers[side] for side in sides], a_wins, is_reversed)
    readings = [keys.map(meaning).to_numpy(float)[codes]]
    if a_wins is None:
        (first, second, winner), _ = names(*(sheet.cells[k] for k in (*sides, column)))
        by_name = np.select(
            [winner < 0, winner == first, winner == second], [np.nan, 1, -1], np.nan
        )
        readings.insert(0, by_name)
    readings = [np.where(drawn & np.isnan(reading), 0.0, reading) for reading in readings]
    best = min(readings, key=lambda reading: (np.isnan(reading) & ~unplayed).sum())
    problem = "does not say which side won; give the value for the first side with --a-wins"
    if is_reversed:
        problem = f"could mean either side; {NAME_THE_SIDES}"
    sheet.refuse(np.isnan(best) & ~unplayed, column, problem)
    return best


def _outcome_key(text: str) -> str:
    """Drop punctuation from words, but not from codes such as -1 and 1-0."""
    return plain(text) if any(map(str.isalpha, text)) else text


def _outcome_words(
    found: set[str], headers: list, a_wins: object, is_reversed: bool
) -> dict[str, float]:
    if a_wins is not None:
        first = _outcome_key(folded(a_wins))
        others = found - {first, "0.5", *_DRAWS}
        second = dict.fromkeys(others, -1.0) if len(others) == 1 else {}
        return {"0.5": 0.0, **second, first: 1.0}
    words = dict.fromkeys(_FIRST_WON, 1.0) | dict.fromkeys(_SECOND_WON, -1.0) | _CHESS
    signs = zip(headers, (1.0, -1.0), strict=True)
    by_side = {word: sign for header, sign in signs for word in side_words(header)}
    if is_reversed:  # "first", "win" and 1 could then mean either side
        return by_side | _CHESS
    # Beside W, an L is a loss and not "left". Beside B, an A is the first side and not "away".
    if found & {"w", "b"} - by_side.keys():
        by_side = {word: sign for word, sign in by_side.items() if len(word) > 1}
    numeric = next((code for value, code in _NUMERIC_CODES.items() if value in found), {})
    return words | by_side | numeric


def _distinct(sheet: Sheet, column: int) -> tuple[np.ndarray, pd.Series]:
    """Return each row's code and the distinct cells as folded text, so each is parsed once."""
    codes, found = pd.factorize(sheet.cells[column])
    return codes, pd.Series([*map(folded, found), ""], dtype=object)


def folded(cell: object) -> str:
    """A cell without what never tells two apart: spacing, letter case and Unicode form."""
    return str(tidy(str(cell)) or "").casefold().removesuffix(".0")
