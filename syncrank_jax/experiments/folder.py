"""A sweep's folder: a manifest, per-trial results in parts, and a summary."""

import hashlib
import os
import time
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from syncrank_jax.errors import InputError
from syncrank_jax.experiments.grid import Cell
from syncrank_jax.experiments.manifest import Entries, Manifest
from syncrank_jax.experiments.resources import describe_machine
from syncrank_jax.experiments.runner import concatenate
from syncrank_jax.experiments.tally import Part, Tally
from syncrank_jax.files import replacing, store_table

FORMAT_VERSION = 1
_MANIFEST = Manifest(
    "sweep", "manifest.json", FORMAT_VERSION, frozenset({"settings", "cells", "runs"})
)
_SECONDS_BETWEEN_PARTS = 2.0  # the most work that a kill can cost
_MOST_BYTES_IN_A_PART = 2**24


def load_sweep(folder: str | os.PathLike[str], *, per_trial: bool = False) -> pd.DataFrame:
    """The table of everything in a sweep's folder, finished or not.

    A cell's `trials` says how many it has so far. With `per_trial`, there is a row for each
    trial. The manifest is in the table's `attrs`.
    """
    path = Path(folder).expanduser()
    manifest = _MANIFEST.read(path)
    targets = [entry["trials"] for entry in manifest["cells"]]
    tally = Tally([_cell(entry) for entry in manifest["cells"]], targets, per_trial)
    for part in _read_parts(path):
        tally.add(part)
    table = tally.table()
    table.attrs = {name: value for name, value in manifest.items() if name != "cells"}
    table.attrs["missing_trials"] = sum(targets) - int(tally.counts.sum())
    return table


class Folder:
    """The one writer of a sweep's folder."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self._claim = ExitStack()
        self._waiting: list[Part] = []
        self._waiting_bytes = 0
        self._holds_more = False
        self._written_at = time.monotonic()

    def open(self, settings: dict[str, Any], axis: str, cells: list[Cell], trials: int) -> None:
        """Take the folder, and add these cells to those that it is meant to hold."""

        def extended(previous: Entries | None) -> Entries:
            previous = previous or {"settings": settings, "cells": [], "runs": []}
            self._require_same(previous["settings"], settings)
            entries = {_cell(entry).key: entry for entry in previous["cells"]}
            for cell in cells:
                wanted = max(trials, entries.get(cell.key, {}).get("trials", 0))
                columns = {name: "inf" if v == np.inf else v for name, v in cell.columns.items()}
                entries[cell.key] = {"n": cell.n, "level": cell.level, "trials": wanted, **columns}
            held = [(key, entry["trials"]) for key, entry in entries.items()]
            self._holds_more = held != [(cell.key, trials) for cell in cells]
            started = datetime.now(UTC).isoformat(timespec="seconds")
            runs = [*previous["runs"], {"started": started, **describe_machine()}]
            return {"settings": settings, "axis": axis, "runs": runs, "cells": [*entries.values()]}

        self._claim.enter_context(_MANIFEST.claim(self.path, extended))
        (self.path / "trials").mkdir(exist_ok=True)

    def parts(self) -> Iterator[Part]:
        return _read_parts(self.path)

    def add(self, part: Part) -> None:
        """Store `part` soon, in one file with those that it follows on from."""
        if self._waiting and not part.follows(self._waiting[-1]):
            self.flush()
        self._waiting.append(part)
        self._waiting_bytes += sum(values.nbytes for values in part.metrics.values())
        is_due = time.monotonic() - self._written_at > _SECONDS_BETWEEN_PARTS
        if is_due or self._waiting_bytes > _MOST_BYTES_IN_A_PART:
            self.flush()

    def flush(self) -> None:
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        if waiting:
            n, levels, first, _ = waiting[0]
            cells = hashlib.sha256(np.array(levels).tobytes()).hexdigest()[:12]
            metrics = concatenate([part.metrics for part in waiting])
            with replacing(self.path / "trials" / f"n{n}-{first:010d}-{cells}.npz") as file:
                np.savez(file, n=n, levels=levels, first=first, **metrics)
        self._written_at = time.monotonic()

    def write_summary(self, table: pd.DataFrame | None) -> None:
        """`table` is that of the cells given to `open`. It saves reading them, if they are all."""
        self.flush()
        if table is None or self._holds_more:
            table = load_sweep(self.path)
        store_table(self.path / "summary.csv", table)

    def close(self) -> None:
        with self._claim:
            self.flush()

    def _require_same(self, stored: dict[str, Any], settings: dict[str, Any]) -> None:
        differences = [
            f"{name} is {stored.get(name)} there and {settings.get(name)} here"
            for name in stored | settings
            if stored.get(name) != settings.get(name)
        ]
        if differences:
            raise InputError(
                f"{self.path} holds a sweep with other settings: {'; '.join(differences)}. "
                "Use the same settings to add to it, or choose another folder."
            )


def _cell(entry: dict[str, Any]) -> Cell:
    columns = {name: np.inf if value == "inf" else value for name, value in entry.items()}
    del columns["n"], columns["level"], columns["trials"]
    return Cell(entry["n"], entry["level"], columns)


def _read_parts(folder: Path) -> Iterator[Part]:
    """Parts in the order of their names, which is trial order for each n."""
    for path in sorted(folder.glob("trials/n*.npz")):
        try:
            with path.open("rb") as file:
                arrays = dict(np.load(file))
            n, levels, first = (arrays.pop(name).tolist() for name in ("n", "levels", "first"))
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise InputError(
                f"{path} is damaged. Delete it, and run the sweep again to redo its trials."
            ) from None
        yield Part(n, levels, first, arrays)
