"""The file that says what a folder of results holds, and guards it against other runs."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from syncrank_jax.errors import InputError
from syncrank_jax.files import sole_writer, store_text

Entries = dict[str, Any]


class Manifest(NamedTuple):
    """The manifest of one kind of folder."""

    kind: str
    name: str
    version: int
    required: frozenset[str]

    def read(self, folder: Path) -> Entries:
        path = folder / self.name
        if not path.is_file():
            raise InputError(f"{folder} is not a {self.kind}'s folder: it has no {self.name}.")
        damaged = InputError(f"{path} is damaged, or is not a {self.kind}'s manifest.")
        try:
            entries = json.loads(path.read_bytes())
            version = entries["format_version"]
        except (ValueError, KeyError, TypeError):
            raise damaged from None
        if version != self.version:
            raise InputError(
                f"{folder} has format version {version}, and this release reads {self.version}. "
                "Upgrade syncrank_jax."
            )
        if not self.required <= entries.keys():
            raise damaged
        return entries

    @contextmanager
    def claim(self, folder: Path, update: Callable[[Entries | None], Entries]) -> Iterator[None]:
        """Be the one writer of a folder that is new, empty or of this kind.

        `update` makes the new entries from the old, or refuses to add to them.
        """
        update(self._previous(folder))  # first, so that a stranger's folder gets no lock file
        folder.mkdir(parents=True, exist_ok=True)
        busy = f"Another {self.kind} is running in {folder}. Wait, or choose another folder."
        with sole_writer(folder / ".lock", busy):
            entries = {"format_version": self.version} | update(self._previous(folder))
            store_text(folder / self.name, json.dumps(entries, indent=1) + "\n")
            yield

    def _previous(self, folder: Path) -> Entries | None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file. Name a folder for the results.")
        if (folder / self.name).exists():
            return self.read(folder)
        if any(folder.glob("[!.]*")):
            raise InputError(
                f"{folder} holds other files and no {self.kind}. Choose a new or empty folder."
            )
        return None
