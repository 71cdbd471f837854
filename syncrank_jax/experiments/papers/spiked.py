"""The SyncRank paper's three figures, and the constants of its proof."""

import math
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array, lax

from syncrank_jax import metrics
from syncrank_jax.experiments.papers.proof import ProofQuantities, proof_quantities
from syncrank_jax.experiments.papers.store import Store
from syncrank_jax.experiments.papers.theory import expected_tau
from syncrank_jax.experiments.runner import run_trials
from syncrank_jax.experiments.schedule import trial_key
from syncrank_jax.models.spiked import spiked_model, tightness_scale
from syncrank_jax.sync.power import gpm

UNSHIFTED_STEPS = 300
_FIGURE1_SIZE, _FIGURE1_SNR_DB, _FIGURE1_TRIALS = 30, 10, 2000
_FIGURE3_C0 = (0.1, 0.3, 0.9, 2.7, 8.1)
_PROOF_C0 = (0.1, 0.3, 0.9)


def figure1(store: Store) -> pd.DataFrame:
    """A row for each item: the first trial, unpicked, and what all the trials say."""
    return store.piece("figure1", _instances, store.seed)


def _solved_instance(key: Array) -> tuple[Array, Array]:
    instance = spiked_model(key, _FIGURE1_SIZE, 10 ** (-_FIGURE1_SNR_DB / 20), shuffle=False)
    x = gpm(instance.matrix).x
    return metrics.phase_scores(x)[::-1], metrics.phases_to_ranks(x)[::-1]


def _instances(seed: int) -> pd.DataFrame:
    angles, ranks = run_trials(_solved_instance, seed, _FIGURE1_TRIALS)
    truth = np.arange(_FIGURE1_SIZE)
    columns = {
        "true_rank": truth + 1,
        "predicted_rank": ranks[0] + 1,
        "true_angle": np.linspace(math.pi / 2, -math.pi / 2, _FIGURE1_SIZE),
        "angle": angles[0],
        "angle_sd": angles.std(axis=0, ddof=1),
        "trials": _FIGURE1_TRIALS,
        "exact_share": (ranks == truth).all(axis=1).mean(),
    }
    return pd.DataFrame(columns)


def figure2(store: Store) -> pd.DataFrame:
    """The paper's grid, then a few cells by its own step, which may never settle."""
    plan = store.plan
    levels = np.linspace(-35, 5, plan.figure2_levels)
    tables = [
        _tau_sweep(store, "figure2", plan.figure2_sizes, snr_db=levels).assign(step="shifted")
    ]
    if plan.unshifted_sizes:
        unshifted = store.sweep(
            "figure2-unshifted",
            plan.unshifted_sizes,
            snr_db=np.linspace(-35, 0, 8),
            trials=plan.trials,
            estimator="plain-gpm",
            max_iter=UNSHIFTED_STEPS,
        )
        tables.append(unshifted.assign(step="unshifted"))
    return pd.concat(tables, ignore_index=True)


def figure3(store: Store) -> pd.DataFrame:
    return _tau_sweep(store, "figure3", store.plan.figure3_sizes, c0=_FIGURE3_C0)


def _tau_sweep(store: Store, name: str, sizes: tuple[int, ...], **levels: object) -> pd.DataFrame:
    plan = store.plan
    table = store.sweep(name, sizes, trials=plan.trials, certify=plan.certify_everywhere, **levels)
    return table.assign(tau_theory=list(map(expected_tau, table["n"], table["sigma"])))


def proof(store: Store) -> pd.DataFrame:
    """A row for each n, c0 and quantity. Only the contraction has one for each step."""
    plan = store.plan
    pieces = [
        store.piece(f"proof-{n}", _proof_rows, n, plan.proof_trials, store.seed)
        for n in plan.proof_sizes
    ]
    return pd.concat(pieces, ignore_index=True)


@dataclass(frozen=True)
class _ProofTrial:
    n: int

    def __call__(self, key: Array, sigmas: Array) -> ProofQuantities:
        def at(sigma: Array) -> ProofQuantities:
            matrix, signal, _ = spiked_model(key, self.n, sigma, shuffle=False)
            return proof_quantities(matrix, signal, sigma)

        return lax.map(at, sigmas)


def _proof_rows(n: int, trials: int, seed: int) -> pd.DataFrame:
    sigmas = np.array(_PROOF_C0) * tightness_scale(n)
    found = run_trials(
        _ProofTrial(n), trial_key(seed, n, 0), trials, jnp.asarray(sigmas, "float32")
    )
    root = math.sqrt(n)
    samples: dict[tuple[str, int | None], np.ndarray] = {
        ("C_noise", None): found.noise_norm,
        ("eigenvector_ratio", None): found.eigenvector_ratio,
        ("C_entry", None): found.angle_error,
        ("kappa_1", None): found.leave_one_out.max(axis=-1),
        ("kappa_2", None): found.noise_product.max(axis=-1),
        ("kappa_3", None): found.distance.max(axis=-1),
        ("C_conv", None): found.distance[..., -1] * root / (sigmas / root),
        ("rho", None): np.fmax.reduce(found.contraction, axis=-1),
        ("proof_rho", None): 1 + found.noise_norm * sigmas / root,
    }
    for step in range(found.contraction.shape[-1]):
        samples["contraction", step + 2] = found.contraction[..., step]
    rows = [
        {"n": n, "c0": c0, "quantity": name, "step": step, "trials": column.count()}
        | {"mean": column.mean(), "se": column.sem(), "largest": column.max()}
        for (name, step), values in samples.items()
        for c0, column in pd.DataFrame(values, columns=_PROOF_C0, dtype=float).items()
        if column.notna().all()  # a mean of the trials that happen to have one would be biased
    ]
    return pd.DataFrame(rows)
