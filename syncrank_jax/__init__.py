"""Ranking from noisy pairwise comparisons, and Monte Carlo studies of it, in JAX.

Names load on first use, so importing the package starts neither JAX nor pandas.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_PUBLIC = {
    "errors": ["ConvergenceWarning", "InputError"],
    "metrics": [
        "exact_recovery",
        "kendall_tau",
        "max_angle_error",
        "max_displacement",
        "overlap",
        "phase_distance",
        "phase_scores",
        "phases_to_ranks",
        "scores_to_ranks",
    ],
    "sync.operators": ["Dense", "MatrixFree", "Operator", "Sparse"],
    "sync.eigenvector": ["Eigenpair", "leading_eigenvector"],
    "sync.power": ["Phases", "gpm"],
    "sync.certificate": ["Certificate", "certify"],
    "sync.sdp": ["SDPSolution", "solve_sdp"],
    "models.spiked": ["Instance", "spiked_model"],
    "models.comparisons": ["ero_model", "mun_model"],
    "ranking.api": ["aggregate", "aggregate_lists", "rank"],
    "ranking.comparisons": ["Comparisons"],
    "ranking.differentiable": ["differentiable_scores"],
    "ranking.methods": ["METHODS", "score_items"],
    "ranking.reading.inputs": ["read_results"],
    "ranking.report": ["Ranking"],
    "ranking.validation": ["compare_methods"],
    "plots.ranking": ["plot_ranking"],
    "experiments.runner": ["run_trials"],
    "experiments.schedule": ["trial_key"],
    "experiments.sweep": ["sweep"],
    "experiments.folder": ["load_sweep"],
    "plots.sweep": ["plot_curves", "plot_heat_map"],
    "active.active_ranking": ["active_ranking"],
    "active.bounds": [
        "adjacent_floor",
        "iir_upper_bound_shape",
        "known_gap_asymptote",
        "lower_bound_shape",
        "mnl_lower_bound_shape",
    ],
    "active.binary_search": ["binary_search"],
    "active.iir": ["iir"],
    "active.locate_certify": ["locate_certify"],
    "active.plpac": ["plpac_ampr"],
    "active.probe_rank": ["probe_rank"],
    "active.session": ["ActiveSession"],
    "models.preferences": ["preference_matrix"],
    "experiments.active": ["simulate_active"],
    "plots.active": ["plot_active"],
}
_HOME = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOME[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
