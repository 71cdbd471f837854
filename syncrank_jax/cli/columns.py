"""The options that say how to read a file of results, shared by `rank` and `compare`."""

import inspect
import sys
from collections.abc import Callable
from typing import IO, Annotated

import typer

_HELP = {
    "item_a": "Column of the first side: a name, or a number from 1.",
    "item_b": "Column of the second side.",
    "score_a": "Column of the first side's score.",
    "score_b": "Column of the second side's score.",
    "margin": "Column of the first side's score minus the second's.",
    "outcome": "Column that says which side won, or names the winner.",
    "a_wins": "The outcome that means a win for the first side, if it is not recognised.",
    "winner": "Column of the winner.",
    "loser": "Column of the loser.",
    "draw": "Column that is true where a winner and a loser in fact drew.",
    "weight": "Column of how many games a row counts for.",
    "neutral": "Column that is true where nobody was at home.",
    "system": "Column that names each row's rating system.",
    "decimal": "The decimal mark, '.' or ',', if the numbers leave it open.",
    "encoding": "The file's encoding, if not UTF-8, UTF-16 or Windows-1252.",
}


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show a command's `**reading` to typer as one option for each name above."""
    signature = inspect.signature(command)
    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[str | None, typer.Option(help=text, metavar="TEXT")],
        )
        for name, text in _HELP.items()
    ]
    own = [one for one in signature.parameters.values() if one.kind != one.VAR_KEYWORD]
    command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    command.__annotations__ = {one.name: one.annotation for one in own + added}
    return command


def source(path: str) -> str | IO[bytes]:
    return sys.stdin.buffer if path == "-" else path
