"""The sweep's pipeline in plain NumPy float64, which tests and benchmarks compare with."""

from syncrank_jax.reference.pipeline import (
    gpm,
    kendall_tau,
    max_angle_error,
    phase,
    phase_distance,
    phases_to_ranks,
    run_trial,
    spiked_matrix,
    true_signal,
)

__all__ = [
    "gpm",
    "kendall_tau",
    "max_angle_error",
    "phase",
    "phase_distance",
    "phases_to_ranks",
    "run_trial",
    "spiked_matrix",
    "true_signal",
]
