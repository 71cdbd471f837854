"""Every experiment in turn, each ending in the table of one figure."""

import sys
import warnings

import pandas as pd

from syncrank_jax.errors import ConvergenceWarning
from syncrank_jax.experiments.papers.active import active
from syncrank_jax.experiments.papers.rivals import methods
from syncrank_jax.experiments.papers.spiked import figure1, figure2, figure3, proof
from syncrank_jax.experiments.papers.store import Store
from syncrank_jax.experiments.papers.thresholds import thresholds
from syncrank_jax.files import store_table

EXPERIMENTS = (figure1, figure2, figure3, proof, thresholds, methods, active)


def run_experiments(store: Store) -> dict[str, pd.DataFrame]:
    """Run what the folder still lacks, and write each table under its experiment's name."""
    tables = {}
    for number, experiment in enumerate(EXPERIMENTS, 1):
        name = experiment.__name__
        print(f"[{number}/{len(EXPERIMENTS)}] {name}", file=sys.stderr, flush=True)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            tables[name] = experiment(store)  # the report counts unconverged trials
        store_table(store.path / f"{name}.csv", tables[name])
    return tables
