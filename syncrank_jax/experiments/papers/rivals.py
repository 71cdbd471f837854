"""SyncRank against the methods that its paper's conclusion names, under ERO and MUN."""

from itertools import product

import pandas as pd

from syncrank_jax.experiments.papers.plan import PAPER_METHOD
from syncrank_jax.experiments.papers.store import Store

_LEVELS = {"ero": (0.1, 0.2, 0.35, 0.5, 0.65, 0.8), "mun": (0.1, 0.2, 0.4, 0.6, 0.8, 1.0)}


def methods(store: Store) -> pd.DataFrame:
    """A row for each cell and method. `lead` is the paper's tau less this one's, trial by trial."""
    plan, tables = store.plan, []
    for model, share in product(_LEVELS, plan.edge_probabilities):
        runs = {
            method: store.sweep(
                f"{model}-{share:g}-{method}",
                plan.method_size,
                model=model,
                eta=_LEVELS[model],
                edge_probability=share,
                estimator=method,
                trials=plan.method_trials,
                per_trial=True,
            )
            for method in plan.methods
        }
        for trials in runs.values():
            paired = trials.assign(model=model, lead=runs[PAPER_METHOD]["tau"] - trials["tau"])
            cells = paired.groupby(["model", "n", "edge_probability", "estimator", "eta"])
            summary = cells.agg(
                trials=("tau", "size"),
                tau_mean=("tau", "mean"),
                tau_se=("tau", "sem"),
                lead_mean=("lead", "mean"),
                lead_se=("lead", "sem"),
                unconverged=("converged", lambda converged: (converged == 0).sum()),
            )
            tables.append(summary.reset_index())
    return pd.concat(tables, ignore_index=True)
