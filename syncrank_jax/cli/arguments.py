"""Parsers for arguments that several commands take."""

from pathlib import Path
from typing import Any

import typer

from syncrank_jax.errors import InputError, whole_number
from syncrank_jax.files import figure_files

MOST_RANGE_POINTS = 100_000


def plain_option(help: str, *names: str, **settings: Any) -> Any:
    """An option whose default is not worth showing, or is stated in its help."""
    return typer.Option(*names, help=help, show_default=False, **settings)


def parse_numbers(option: str, text: str) -> list[float]:
    """Read a comma-separated list whose parts are numbers or `start:stop:count` ranges."""
    return [value for part in text.split(",") if part.strip() for value in _expand(option, part)]


def check_plot_path(path: Path | None) -> None:
    """Refuse a figure that could not be saved, before the work that it shows."""
    if path is not None:
        figure_files(path)


def _expand(option: str, part: str) -> list[float]:
    try:
        fields = [float(field) for field in part.split(":")]
    except ValueError:
        fields = []
    if len(fields) == 1:
        return fields
    if len(fields) != 3:
        raise InputError(
            f"{option}: cannot read {part!r}. Give numbers (1,2,5) or start:stop:count (1:5:9)."
        )
    start, stop, count = fields
    count = whole_number(f"The count in {option} {part}", count, 1, MOST_RANGE_POINTS)
    step = (stop - start) / max(count - 1, 1)
    # Twelve digits make 0:1:11 give the same 0.3 as typing it.
    return [float(f"{start + k * step:.12g}") for k in range(count)]
