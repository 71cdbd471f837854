"""The active-ranking paper's three panels, with its slow baselines held to a budget."""

import warnings
from itertools import product

import pandas as pd

from syncrank_jax.active.outcome import DEFAULT_BUDGET
from syncrank_jax.experiments.active import simulate_active
from syncrank_jax.experiments.papers.plan import Plan
from syncrank_jax.experiments.papers.store import Store

DELTA = 0.01
# Each slow baseline's budget is the plan's over this. PLPAC spends far longer on a comparison.
SLOW = {"lil-ucb": 1, "active-ranking": 1, "plpac-ampr": 10}
FEWEST_TRIALS = 4
_INSTANCES = ("homo", "mnl", "random")


def active(store: Store) -> pd.DataFrame:
    """The table of `simulate_active`, for each algorithm as far in n as its budget goes."""
    plan, points = store.plan, []
    for algorithm, instance in product(plan.active_algorithms, _INSTANCES):
        if algorithm == "plpac-ampr" and instance != "mnl":
            continue  # it assumes that model
        per_item = 0.0
        for n in plan.active_sizes:
            # The cost of an item only grows with n, so this skips no point that would fit.
            if algorithm in SLOW and FEWEST_TRIALS * per_item * n > budget_of(algorithm, plan):
                break
            name = f"{algorithm}-{instance}-{n}"
            points.append(store.piece(name, _point, store, algorithm, instance, n))
            per_item = points[-1]["comparisons_mean"].item() / n
    return pd.concat(points, ignore_index=True)


def budget_of(algorithm: str, plan: Plan) -> int:
    """The comparisons that one point of a slow baseline may take."""
    return plan.active_budget // SLOW[algorithm]


def _point(store: Store, algorithm: str, instance: str, n: int) -> pd.DataFrame:
    plan = store.plan

    def run(trials: int, budget: int = DEFAULT_BUDGET) -> pd.DataFrame:
        return simulate_active(
            algorithm, instance, n, trials, delta=DELTA, seed=store.seed, budget=budget
        )

    if algorithm not in SLOW:
        return run(plan.active_trials)
    total = budget_of(algorithm, plan)
    budget = total // FEWEST_TRIALS
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*reached the budget")  # the table and figure show it
        pilot = run(FEWEST_TRIALS, budget=budget)
        trials = min(total // pilot["comparisons_mean"].item(), plan.active_trials)
        return run(int(trials), budget=budget) if trials > FEWEST_TRIALS else pilot
