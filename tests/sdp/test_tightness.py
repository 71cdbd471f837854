import numpy as np
import pandas as pd
import pytest

import syncrank_jax as sr
from syncrank_jax.experiments import spiked_layout
from syncrank_jax.plots.tightness import plot_tightness

# Shares of tight trials at n = 50, from 200 instances each, judged by float64 eigenvalues.
TIGHT = {0.5: 1, 0.7: 0.995, 0.8: 0.975, 0.9: 0.785, 1.0: 0.47, 1.1: 0.2, 1.2: 0.05, 1.3: 0.01}


def check_shares(table):
    expected, trials = table["c0"].map(TIGHT), table["trials"]
    pooled = (200 * expected + trials * table["tight_mean"]) / (200 + trials)
    error = np.sqrt(pooled * (1 - pooled) * (1 / 200 + 1 / trials))
    assert (abs(table["tight_mean"] - expected) <= 3 * error).all()
    assert table["unconverged"].sum() == 0


def test_command_line_tabulates_and_plots_tightness(syncrank, tmp_path):
    levels = ",".join(map(str, TIGHT))
    done = syncrank(
        "sweep", "--n", 50, "--c0", levels, "--trials", 200, "--certify", "--out", "run"
    )
    assert done.returncode == 0, done.stderr
    table = pd.read_csv(tmp_path / "run" / "summary.csv")
    check_shares(table)
    assert set(table["certificate"]) == {"proof"}
    assert table["gap_mean"].iloc[0] < 1e-5 < 5e-3 < table["gap_mean"].iloc[-1] < 5e-2
    assert (tmp_path / "run" / "tightness.png").stat().st_size > 10_000


def test_lazy_noise_gives_a_labelled_estimate(tmp_path):
    table = sr.sweep(50, c0=[0.9, 1.0, 1.1], trials=150, certify=True, noise="lazy")
    check_shares(table)
    assert set(table["certificate"]) == {"estimate"}
    assert table["gap_mean"].isna().all()
    plot_tightness(table, tmp_path / "figure.png")
    assert (tmp_path / "figure.png").stat().st_size > 10_000


def test_sdp_estimator_in_a_second_pass_as_on_an_accelerator(monkeypatch):
    layout = spiked_layout.LAYOUTS["cpu"]._replace(defers_sdp=True)
    monkeypatch.setitem(spiked_layout.LAYOUTS, "cpu", layout)
    grid = {"n": 50, "c0": 1.1, "trials": 40, "per_trial": True}
    sdp, gpm = sr.sweep(**grid, estimator="sdp"), sr.sweep(**grid, tol=1e-5)
    tight = sdp["tight"].astype(bool)
    assert 0 < tight.sum() < 40
    assert sdp["converged"].all()
    assert sdp["overlap"][tight].to_numpy() == pytest.approx(gpm["overlap"][tight], abs=1e-4)
    assert (sdp["gap"][tight] == 0).all()
    assert sdp["gap"][~tight].mean() > 1e-3


def test_sdp_estimator_refuses_lazy_noise():
    with pytest.raises(sr.InputError, match="stored noise"):
        sr.sweep(50, c0=1, estimator="sdp", noise="lazy")
