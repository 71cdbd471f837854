"""A reproduction's folder: its manifest, its finished pieces of work, and its results."""

import dataclasses
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from syncrank_jax.errors import InputError, whole_number
from syncrank_jax.experiments.papers.plan import Plan
from syncrank_jax.experiments.runner import MOST_SEED
from syncrank_jax.experiments.sweep import sweep
from syncrank_jax.files import replacing

FORMAT_VERSION = 1
MANIFEST = "reproduction.json"


@dataclasses.dataclass(frozen=True)
class Store:
    """Runs each piece of work once. What is finished lies under `work/`."""

    path: Path
    plan: Plan
    seed: int

    def sweep(self, name: str, *arguments: Any, **options: Any) -> pd.DataFrame:
        return sweep(*arguments, seed=self.seed, out=self.path / "work" / name, **options)

    def piece(self, name: str, compute: Callable[..., pd.DataFrame], *args: Any) -> pd.DataFrame:
        """`compute(*args)`, always as read from its file, so that resuming changes no digit."""
        path = self.path / "work" / f"{name}.csv"
        if not path.exists():
            self.write(f"work/{name}.csv", compute(*args).to_csv(index=False))
        try:
            return pd.read_csv(path)
        except ValueError:
            raise InputError(f"{path} is damaged. Delete it, and run again to redo it.") from None

    def write(self, name: str, text: str) -> None:
        with replacing(self.path / name) as file:
            file.write(text.encode())


@contextmanager
def open_store(path: Path, plan: Plan, seed: int) -> Iterator[Store]:
    """Take a folder that is new, empty, or holds this same reproduction."""
    store = Store(path.expanduser(), plan, whole_number("seed", seed, 0, MOST_SEED))
    settings = {"format_version": FORMAT_VERSION, "seed": seed, "plan": dataclasses.asdict(plan)}
    manifest = json.dumps(settings, indent=1) + "\n"
    _require_ours(store.path, json.loads(manifest))  # first, so that a stranger's gets no lock file
    store.path.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(store.path / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is writing to {path}. Wait for it to end.") from None
    with held:
        _require_ours(store.path, json.loads(manifest))
        store.write(MANIFEST, manifest)
        (store.path / "work").mkdir(exist_ok=True)
        yield store


def _require_ours(path: Path, wanted: dict[str, Any]) -> None:
    if path.is_file():
        raise InputError(f"{path} is a file. Name a folder for the results.")
    if not (path / MANIFEST).exists():
        if any(path.glob("[!.]*")):
            raise InputError(f"{path} holds other files. Choose a new or empty folder.")
        return
    try:
        stored = json.loads((path / MANIFEST).read_bytes())
        if (version := stored["format_version"]) != FORMAT_VERSION:
            found = f"format version {version}, and this release reads {FORMAT_VERSION}"
        elif (name := stored["plan"]["name"]) != wanted["plan"]["name"]:
            found = f"a {name} run, which cannot be mixed with a {wanted['plan']['name']} one"
        elif stored["seed"] != wanted["seed"]:
            found = f"a run with seed {stored['seed']}, not {wanted['seed']}"
        elif stored != wanted:
            found = "a run with other sizes than this release uses"
        else:
            return
    except (ValueError, KeyError, TypeError):
        found = f"a damaged {MANIFEST}"
    raise InputError(f"{path} holds {found}. Choose another folder.")
