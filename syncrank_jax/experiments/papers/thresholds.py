"""Three noise levels that the SyncRank paper treats as one, each located for a range of n."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from syncrank_jax.experiments.papers.estimates import crossing, power_law
from syncrank_jax.experiments.papers.store import Store
from syncrank_jax.experiments.papers.theory import exact_threshold
from syncrank_jax.models.spiked import tightness_scale

NEAR_CHANCE = 0.6  # tau only tends to 0.5, so "no better than chance" needs a line above it
_LARGEST_SMALL_N = 3000  # beyond it noise is lazy, and each level costs as much as the first


class _Threshold(NamedTuple):
    metric: str
    target: float
    theory: Callable[[int], float]  # only centres the levels that are tried
    reach: Callable[[int], float]  # of those levels on either side, in ln(sigma)


_THRESHOLDS = {
    "chance": _Threshold("tau", NEAR_CHANCE, math.sqrt, lambda n: 2 / n ** (1 / 3)),
    "tight": _Threshold("tight", 0.5, tightness_scale, lambda n: 1.5 / math.log(n)),
    "exact": _Threshold("exact", 0.5, exact_threshold, lambda n: 1.2 / math.log(n)),
}


def thresholds(store: Store) -> pd.DataFrame:
    """A row for each threshold and n, with the power law that fits that threshold's rows."""
    tables = []
    for name, sizes in store.plan.threshold_trials.items():
        table = pd.DataFrame([_locate(store, name, n, trials) for n, trials in sizes.items()])
        factor, exponent = power_law(table["n"], table["sigma"], table["sigma_se"])
        tables.append(table.assign(factor=factor, exponent=exponent[0], exponent_se=exponent[1]))
    return pd.concat(tables, ignore_index=True)


def _locate(store: Store, name: str, n: int, trials: int) -> dict[str, object]:
    metric, target, theory, reach = _THRESHOLDS[name]
    is_small = n <= _LARGEST_SMALL_N
    runs = store.sweep(
        f"{name}-{n}",
        n,
        sigma=theory(n) * np.exp(reach(n) * np.linspace(-1, 1, 8 if is_small else 4)),
        trials=trials,
        per_trial=True,
        certify=metric == "tight" or store.plan.certify_everywhere,
        # At large n, neighbours are only a few roundings apart in single precision.
        dtype="complex128" if metric == "exact" and not is_small else "complex64",
    )
    results = runs.pivot(index="trial", columns="sigma", values=metric)
    sigma, error = crossing(results.columns.to_numpy(), results.to_numpy(float), target)
    return {
        "threshold": name,
        "n": n,
        "trials": trials,
        "sigma": sigma,
        "sigma_se": error,
        "c0": sigma / tightness_scale(n),
        "c0_se": error / tightness_scale(n),
        "theory": theory(n),
        "estimated": metric == "tight" and (runs["certificate"] == "estimate").any(),
        "unconverged": (runs["converged"] == 0).sum(),
    }
