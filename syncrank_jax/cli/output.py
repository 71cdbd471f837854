"""All that commands print: tables as aligned text, CSV or JSON, and notes."""

from __future__ import annotations

import csv
import io
import json
import math
import re
import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from syncrank_jax.errors import one_of

if TYPE_CHECKING:
    import pandas as pd


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


FormatOption = Annotated[Format, typer.Option("--format", help="How to write the table.")]

# Characters that move a terminal's cursor, restyle it or reverse the text after them.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# What a spreadsheet would evaluate. A signed number is harmless.
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)\s*[=+\-@]|[\t\r]")


def print_table(frame: pd.DataFrame, format: str = "table") -> None:
    """Write `frame`, without its index, as `table`, `csv` or `json` (a list of records).

    Text stays text: the table shows control characters as escapes, and the CSV puts an apostrophe
    before a cell that a spreadsheet would run as a formula. JSON holds every value exactly.
    """
    writers = {"table": _aligned, "csv": _csv, "json": _json}
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a locale's own may lack the names' letters
    sys.stdout.write(writers[one_of("format", format, writers)](frame))


def tell(notes: str) -> None:
    """Write to standard error, where it does not mix with a table."""
    for line in notes.split("\n"):
        print(printable(line), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Return `text` with control characters spelled out, so that a terminal only shows it."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _aligned(frame: pd.DataFrame) -> str:
    from rich.cells import cell_len

    columns = []
    for name, values in frame.items():
        cells = [printable(str(name)), *_cells(values)]
        lengths = [len(cell) if cell.isascii() else cell_len(cell) for cell in cells]
        width = max(lengths)
        gaps = [" " * (width - length) for length in lengths]
        parts = (gaps, cells) if values.dtype.kind in "iuf" else (cells, gaps)
        columns.append(map(str.__add__, *parts))
    return "".join("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True))


def _cells(values: pd.Series) -> list[str]:
    show = _number_format(values) if values.dtype.kind == "f" else "{}"
    pairs = zip(values.tolist(), values.isna().tolist(), strict=True)
    return ["" if missing else printable(show.format(value)) for value, missing in pairs]


def _number_format(values: pd.Series) -> str:
    """Line up the decimal points, with four digits for the column's largest number."""
    sizes = values.abs()[values.abs() < math.inf]
    if (sizes % 1 == 0).all() and not (sizes >= 1e15).any():
        return "{:z.0f}"
    magnitude = math.floor(math.log10(sizes.max()))
    return f"{{:z.{max(3 - magnitude, 1)}f}}" if -4 < magnitude < 15 else "{:.3e}"


def _csv(frame: pd.DataFrame) -> str:
    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    safe = frame.rename(columns=inert)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map(inert)
    text = safe.to_csv(index=False, lineterminator="\n")
    if "\r" in text:  # minimal quoting would leave it bare, where it starts a new row
        return safe.to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    return text


def _json(frame: pd.DataFrame) -> str:
    finite = frame.notna() & ~frame.isin([math.inf, -math.inf])  # JSON has no NaN or infinity
    records = frame.astype(object).where(finite, None).to_dict("records")
    return "[\n" + ",\n".join(json.dumps(record, default=str) for record in records) + "\n]\n"
