"""`syncrank active sort`: ask a person about pairs until the order is certified."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from syncrank_jax.cli.output import Format, FormatOption, print_table, printable, tell
from syncrank_jax.errors import InputError
from syncrank_jax.files import sole_writer

if TYPE_CHECKING:
    from syncrank_jax.active.session import ActiveSession, Question

ANSWERS_PER_ITEM = 100  # a person who never errs needs about 20
_KEYS = "Type 1 or 2 for the better item, = for a tie, or q to stop for now."


def sort(
    items: Annotated[Path, typer.Argument(help="A text file with one item on each line.")],
    state: Annotated[
        Path,
        typer.Option(
            help="Where each answer is saved. If the file exists, resume from it.", dir_okay=False
        ),
    ],
    delta: Annotated[
        float | None, typer.Option(help="The allowed chance of a wrong order. Default: 0.01.")
    ] = None,
    budget: Annotated[
        int | None,
        typer.Option(help=f"The most questions in all. Default: {ANSWERS_PER_ITEM} an item."),
    ] = None,
    presorted: Annotated[
        bool, typer.Option("--presorted", help="The file is a likely order: mend and certify it.")
    ] = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Ask which of two items is better, until the order is certified."""
    import pandas as pd

    from syncrank_jax.active.session import ActiveSession
    from syncrank_jax.ranking.reading.inputs import read_list

    names = read_list(items)
    refusal = f"{state} is in use by another run. Finish that one first."
    with sole_writer(state.with_name(f".{state.name}.lock"), refusal):
        if state.exists():
            session = ActiveSession.load(state)
            _check_resumable(session, names, delta, state)
            tell(f"Resuming after {session.comparisons:,} answers.")
        else:
            session = ActiveSession(
                names,
                delta=0.01 if delta is None else delta,
                budget=ANSWERS_PER_ITEM * len(names),
                presorted=presorted,
            )
        if budget is not None:
            session.budget = budget
        session.save(state)  # a file that cannot be written is found before any answer is given
        _interview(session, state)

    verdict = session.result()
    tell(verdict.message)
    if not verdict.certified:
        more = " with a larger --budget" if verdict.comparisons >= session.budget else ""
        tell(f"Your answers are in {state}. To go on, run the same command{more}.")
    table = {"rank": range(1, len(verdict.order) + 1), "item": verdict.order}
    print_table(pd.DataFrame(table).assign(certified=verdict.certified), format)


def _check_resumable(
    session: ActiveSession, names: list[str], delta: float | None, state: Path
) -> None:
    from syncrank_jax.ranking.reading.values import tidy

    if different := set(map(tidy, session.items)) ^ set(names):
        raise InputError(
            f"{state} is for another list: {min(different, key=str)!r} is in only one of the two. "
            "Restore the list, or give a new --state file."
        )
    if delta not in (None, session.delta):
        raise InputError(
            f"{state} was started with --delta {session.delta:g}, which cannot change."
        )


def _interview(session: ActiveSession, state: Path) -> None:
    if session.ask():
        tell(_KEYS)
    try:
        while questions := session.ask():
            if session.cycle():
                tell(f"\n{session.result().message} Type q to stop, unless you answered in error.")
            for question in questions:
                answer = _prompt(question)
                session.tell(question, {"1": question.first, "2": question.second}.get(answer))
                session.save(state)
    except (EOFError, KeyboardInterrupt):
        tell("")


def _prompt(question: Question) -> str:
    first, second = printable(str(question.first)), printable(str(question.second))
    while True:
        print(f"\n  1  {first}\n  2  {second}", file=sys.stderr)
        print(
            f"Question {question.number + 1}: which is better? ",
            end="",
            file=sys.stderr,
            flush=True,
        )
        answer = input().strip().lower()
        if answer == "q":
            raise EOFError
        if answer in ("1", "2", "="):
            return answer
        tell(_KEYS)
