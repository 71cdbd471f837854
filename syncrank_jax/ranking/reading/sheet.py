"""A table of raw cells that knows where each came from, and how a text file becomes one."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import IO, NoReturn

import numpy as np
import pandas as pd

from syncrank_jax.errors import InputError
from syncrank_jax.ranking.reading.layouts import is_header, names_items

File = str | os.PathLike | IO

MOST_BYTES = 4 << 30
_SAMPLE_ROWS = 200
# In order of preference: a comma is the likeliest to stand inside a name or a number.
_SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}


@dataclass(frozen=True)
class Sheet:
    """Columns by position, with their headers. Rows are indexed from 0, as they came."""

    cells: pd.DataFrame
    headers: list[Hashable]
    description: str
    has_header: bool = True
    unit: str = "row"
    places: Callable[[np.ndarray], np.ndarray] = lambda rows: rows + 1
    """Each row's number as its author sees it: for a file, its line."""
    is_continental: bool = False
    """Whether it was saved where a comma is the decimal mark, so a point may group thousands."""

    def refuse(self, bad: np.ndarray, column: int, problem: str) -> None:
        """If any row is `bad`, raise an error that points at the first."""
        if bad.any():
            row = bad.argmax()
            value = self.cells[column].iloc[row]
            value = value.item() if isinstance(value, np.generic) else value
            place = self.places(self.cells.index.to_numpy()[row : row + 1])[0]
            others = f" ({bad.sum():,} {self.unit}s in all)" if bad.sum() > 1 else ""
            raise InputError(
                f"{self.unit.capitalize()} {place}, column {self.headers[column]!r}: "
                f"{value!r:.60} {problem}{others}."
            )


def read_text(file: File, encoding: str | None = None) -> str:
    """Return the text of a path or an open file, with every line ending in a line feed."""
    if isinstance(file, str | os.PathLike):
        with open(file, "rb") as stream:
            if os.fstat(stream.fileno()).st_size > MOST_BYTES:
                raise InputError(f"{os.fspath(file)} is over the limit of {MOST_BYTES >> 30} GiB.")
            content = stream.read()
    else:
        content = file.read()
    text = content if isinstance(content, str) else _decode(content, encoding)
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _decode(content: bytes, encoding: str | None) -> str:
    try:
        if encoding:
            return content.decode(encoding)
    except (LookupError, UnicodeError) as error:
        raise InputError(f"Cannot read the file as {encoding}: {error}.") from None
    from bs4 import UnicodeDammit  # only here, so that tables and arrays do not wait for it

    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError("The file is not text, or holds a NUL character. Save it as UTF-8 text.")
    return text


def read_sheet(file: File, named: Mapping[str, Hashable], encoding: str | None = None) -> Sheet:
    """Split a delimited file into cells of text, below any title and its header."""
    text = read_text(file, encoding)
    separator, sample = _split_sample(text)
    usual = _usual_width(sample)
    full = [k for k, row in enumerate(sample) if len(row) >= usual and _filled(row) > 1]
    known = [k for k, row in enumerate(sample[:30]) if _filled(row) > 1 and is_header(row, named)]
    if all(str(name).isdigit() for name in named.values()):
        known = [k for k in known if not names_items(sample[k], sample)]
    if not (known or full):
        raise InputError("Found no rows with two or more columns. Give one comparison a row.")
    top = (known or full)[0]
    has_header = bool(known) or _heads_numbers(sample[top:])
    start = top + has_header
    # One spare column catches a row with a stray separator, which would shift its values.
    width = len(sample[top]) if has_header else usual
    spare = max(width, *map(len, sample[top:])) + 1
    lines = _Lines(text, separator, start)
    try:
        cells = pd.read_csv(
            io.BytesIO(text.encode()[lines.skipped_bytes() :]),
            sep=separator,
            names=range(spare),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError:
        lines.refuse_malformed(width)
    headers: list[Hashable] = [*range(1, spare + 1)]
    if has_header:
        headers[:width] = [cell.strip() for cell in sample[top]]
        repeated = cells[0].to_numpy() == sample[top][0]  # as in files joined end to end
        if repeated.any():
            cells = cells[~(cells.iloc[:, :width] == sample[top]).all(axis=1)]
    description = f"{_SEPARATORS[separator]}-separated" + ("" if has_header else ", no header")
    if titles := sum(map(bool, map(_filled, sample[:top]))):
        description += f", below {titles} title row{'s' * (titles > 1)}"
    has_commas = any(re.fullmatch(r"[-+]?[\d.]+,\d\d?", cell) for row in sample for cell in row)
    sheet = Sheet(
        cells, headers, description, has_header, "line", lines, separator == ";" or has_commas
    )
    for column in range(width, spare):
        stray = cells[column].to_numpy() != ""
        sheet.refuse(stray, column, f"lies beyond the table's {width} columns")
    return replace(sheet, headers=headers[:width])


@dataclass(frozen=True)
class _Lines:
    """Maps the rows below the first `start` to lines, of which a quoted cell can span several."""

    text: str
    separator: str
    start: int

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        if '"' not in self.text:
            return rows + self.start + 1
        ends = [0, *(end for end, _ in _records(self.text, self.separator))]
        return np.array(ends)[rows + self.start] + 1

    def skipped_bytes(self) -> int:
        ends = [0, *(end for end, _ in islice(_records(self.text, self.separator), self.start))]
        return sum(len(line.encode()) for line in islice(_lines(self.text), ends[-1]))

    def refuse_malformed(self, width: int) -> NoReturn:
        line = opened = 1
        for end, row in _records(self.text, self.separator):
            if len(row) > width and line > self.start:
                raise InputError(f"Line {line} has {len(row)} columns, and the table has {width}.")
            opened, line = line, end + 1
        raise InputError(f"Line {opened} opens a quotation mark that is never closed.")


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in re.finditer(r".*\n|.+", text))


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with the line on which it ends."""
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True)
    end = 0
    try:
        for row in reader:
            end = reader.line_num
            yield end, row
    except csv.Error:
        raise InputError(
            f"Line {end + 1} has a cell of over {csv.field_size_limit():,} characters. "
            "Is a quotation mark left open?"
        ) from None


def _split_sample(text: str) -> tuple[str, list[list[str]]]:
    """Choose the separator that splits the first rows most evenly, and return those rows."""

    def evenness(separator: str) -> float:
        rows = [row for row in samples[separator] if _filled(row)]
        usual = _usual_width(rows)
        share = sum(len(row) == usual for row in rows) / max(len(rows), 1)
        if usual < 2:
            return 0
        if separator == " ":  # names hold spaces, so they separate only when nothing else does
            return 0.01
        return share + any(is_header(row, {}) for row in rows[:30])

    samples = {
        separator: [row for _, row in islice(_records(text[: 1 << 22], separator), _SAMPLE_ROWS)]
        for separator in _SEPARATORS
        if separator in text[: 1 << 22]
    }
    if not samples:
        return ",", []
    best = max(samples, key=evenness)
    return best, samples[best]


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if _filled(row) > 1)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _heads_numbers(rows: list[list[str]]) -> bool:
    """Whether the first row has only words, where the rows below it have numbers."""
    numeric = [any(re.fullmatch(r"[-+]?[\d.,]+", cell.strip()) for cell in row) for row in rows]
    return not numeric[0] and sum(numeric) >= len(rows) // 2 > 0
