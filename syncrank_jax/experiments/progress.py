"""Progress on standard error: a bar at a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

import jax
from rich import progress as bars
from rich.console import Console

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress_bar(label: str, total: float, shown: bool) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with each amount of work as it is done."""
    if not shown or total == 0 or jax.process_index() != 0:
        yield lambda _: None
    elif sys.stderr.isatty():
        columns = (
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeRemainingColumn(),
            bars.TextColumn("left"),
        )
        with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(label, total=total)
            yield lambda amount: bar.advance(task, amount)
    else:
        yield _line_printer(label, total)


def _line_printer(label: str, total: float) -> Callable[[float], None]:
    started = printed = time.monotonic()
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done, printed
        done += amount
        if (now := time.monotonic()) - printed >= _SECONDS_BETWEEN_LINES:
            printed = now
            left = timedelta(seconds=round((now - started) * (total - done) / done))
            print(f"{label}: {done / total:.0%}, {left} left", file=sys.stderr, flush=True)

    return advance
