"""A reproduction's folder: its manifest, its finished pieces of work, and its results."""

import dataclasses
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from syncrank_jax.errors import InputError, whole_number
from syncrank_jax.experiments.manifest import Entries, Manifest
from syncrank_jax.experiments.papers.plan import Plan
from syncrank_jax.experiments.runner import MOST_SEED
from syncrank_jax.experiments.sweep import sweep
from syncrank_jax.files import store_table

FORMAT_VERSION = 1
MANIFEST = Manifest(
    "reproduction", "reproduction.json", FORMAT_VERSION, frozenset({"seed", "plan"})
)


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
            store_table(path, compute(*args))
        try:
            return pd.read_csv(path)
        except ValueError:
            raise InputError(f"{path} is damaged. Delete it, and run again to redo it.") from None


@contextmanager
def open_store(path: Path, plan: Plan, seed: int) -> Iterator[Store]:
    """Take a folder that is new, empty, or holds this same reproduction."""
    store = Store(path.expanduser(), plan, whole_number("seed", seed, 0, MOST_SEED))
    wanted = json.loads(json.dumps({"seed": seed, "plan": dataclasses.asdict(plan)}))

    def same(stored: Entries | None) -> Entries:
        if stored is None or (stored["plan"], stored["seed"]) == (wanted["plan"], seed):
            return wanted
        if stored["seed"] != seed:
            found = f"a run with seed {stored['seed']}, not {seed}"
        else:
            found = f"a run with other sizes than this release's {plan.name} one"
        raise InputError(f"{path} holds {found}. Choose another folder.")

    with MANIFEST.claim(store.path, same):
        (store.path / "work").mkdir(exist_ok=True)
        yield store
