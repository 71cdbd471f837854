"""The one way to store a file, so that a kill or a full disk never leaves half of one."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

from syncrank_jax.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yield a file that takes the place of `path` only once it is written whole."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(
            error.errno,
            f"Cannot write {path}: {error.strerror or error}. What was stored before is safe; "
            "mend this and run the same command again to resume.",
        ) from error


def store_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def store_table(path: Path, table: "pd.DataFrame") -> None:
    """As CSV, for tables that hold none of the user's own text."""
    store_text(path, table.to_csv(index=False))


def figure_files(path: Path) -> list[Path]:
    """Where a figure goes: to `path`, or to a PNG and a PDF if that has no suffix."""
    path = path.expanduser()
    if path.suffix.lower() not in ("", ".png", ".pdf", ".svg"):
        raise InputError(f"A figure is saved as .png, .pdf or .svg, not {path.suffix!r}.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} to save the figure in.")
    return [path] if path.suffix else [path.with_suffix(suffix) for suffix in (".png", ".pdf")]


def sole_writer(lock: Path, refusal: str) -> AbstractContextManager[object]:
    """Take the `lock` file until the context ends, or refuse if another run has it."""
    from filelock import FileLock, Timeout  # slow to load

    try:
        return FileLock(lock).acquire(blocking=False)
    except Timeout:
        raise InputError(refusal) from None
