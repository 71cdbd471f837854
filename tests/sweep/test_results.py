"""What a sweep computes, against the reference, published values and closed forms."""

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import syncrank_jax as sr
from syncrank_jax import reference
from syncrank_jax.experiments import program, spiked_layout, spiked_sweep
from syncrank_jax.models.stored import draw_normals
from syncrank_jax.sync import iteration

LEVELS = np.r_[0.001, 0.01, np.linspace(0.05, 0.4, 8), 1, 2]  # sigma / sqrt(n)


def assert_matches_reference(trials, accuracy, estimator="gpm", dtype="f4"):
    for row in trials.itertuples():
        with jax.enable_x64(dtype == "f8"):
            normals = np.asarray(
                draw_normals(sr.trial_key(0, row.n, row.trial), row.n, dtype), float
            )
        expected = reference.run_trial(normals, row.sigma, 1e-10, estimator)
        names = ["eigenvalue", "eigenvector_overlap_sq"]
        if row.sigma <= 0.41 * row.n**0.5:  # above it, two solvers may find two local maxima
            names += ["overlap", "phase_distance", "max_angle_error", "converged", "exact"]
            assert row.tau == pytest.approx(expected["tau"], abs=4 / row.n**2 + 1e-6)
            assert abs(row.max_displacement - expected["max_displacement"]) <= 1
        for name in names:
            assert getattr(row, name) == pytest.approx(expected[name], rel=accuracy, abs=accuracy)


@pytest.mark.parametrize(
    ("n", "levels", "estimator"),
    [(300, LEVELS, "gpm"), (270, LEVELS[-3:], "gpm"), (40, LEVELS[:3], "eigenvector")],
    ids=["compressed and refilled", "one at a time", "few levels"],
)
def test_each_trial_matches_the_reference(n, levels, estimator):
    trials = sr.sweep(
        n, sigma=levels * n**0.5, trials=2, tol=2e-6, estimator=estimator, per_trial=True
    )
    assert len(trials) == 2 * len(levels)
    assert_matches_reference(trials, 3e-4, estimator)


def test_double_precision_matches_the_reference_to_many_digits():
    options = {"dtype": "complex128", "tol": 1e-12, "estimator": "plain-gpm", "per_trial": True}
    assert_matches_reference(sr.sweep(40, sigma=1.0, trials=3, **options), 1e-8, dtype="f8")
    assert not jax.config.jax_enable_x64


def test_the_accelerators_way_of_working_gives_the_same_trials(monkeypatch):
    lazy = {"n": 41, "sigma": 0.5, "trials": 5, "noise": "lazy", "per_trial": True}
    expected = sr.sweep(**lazy)
    make_batch = spiked_sweep.SpikedSweep._batch
    monkeypatch.setitem(spiked_layout.LAYOUTS, "cpu", spiked_layout.LAYOUTS["accelerator"])
    monkeypatch.setitem(iteration.STEPS_PER_TEST, "cpu", iteration.STEPS_PER_TEST["gpu"])
    monkeypatch.setattr(
        spiked_sweep.SpikedSweep, "_batch", lambda *args: make_batch(*args)._replace(lanes=3)
    )
    sigmas = np.linspace(0.01, 2.5, 19)
    assert_matches_reference(sr.sweep(41, sigma=sigmas, trials=4, tol=2e-6, per_trial=True), 3e-4)
    np.testing.assert_allclose(sr.sweep(**lazy).overlap, expected.overlap, rtol=1e-5)


@pytest.mark.parametrize(
    ("n", "trials"), [(30, 20_000), (50, 2000), (100, 1000), (300, 200), (500, 100)]
)
def test_the_published_table_is_reproduced(shared, n, trials):
    expected = pd.read_csv(shared / "expected" / "spiked-model.csv").query("n == @n")
    found = sr.sweep(n, sigma=expected.sigma, trials=trials)
    assert found.converged_mean.min() > 0.995
    for metric in ("tau", "exact", "overlap", "eigenvector_overlap_sq"):
        mean, se = f"{metric}_mean", f"{metric}_se"
        allowed = 4 * np.hypot(found[se], expected[se].to_numpy()) + 1e-5  # it has five decimals
        assert np.all(np.abs(found[mean] - expected[mean].to_numpy()) <= allowed), metric


def test_closed_forms_hold_and_the_default_tolerance_adds_no_error():
    n, sigmas = 300, LEVELS * 300**0.5
    table = sr.sweep(n, sigma=sigmas, trials=40)
    fine = sr.sweep(n, sigma=sigmas, trials=40, tol=2e-6)
    np.testing.assert_allclose(
        table.phase_distance_mean[:10], fine.phase_distance_mean[:10], rtol=1e-3
    )
    np.testing.assert_allclose(
        table.eigenvector_overlap_sq_mean[:10], 1 - LEVELS[:10] ** 2, atol=5e-3
    )
    np.testing.assert_allclose(table.phase_distance_mean[:3], sigmas[:3] / 2**0.5, rtol=0.03)


def test_the_ends_of_the_noise_range():
    table = sr.sweep(100, snr_db=[np.inf, 200, 100, 80, -60, -100, -200, -300, -400], trials=300)
    assert table.unconverged.sum() == 0
    assert table.exact_mean[:4].tolist() == [1] * 4
    np.testing.assert_allclose(table.phase_distance_mean[2:4], table.sigma[2:4] / 2**0.5, rtol=0.05)
    assert np.all(np.abs(table.tau_mean[5:] - 0.5) < 4 * table.tau_se[5:])


def test_two_items_are_ordered_as_often_as_theory_says():
    # C[0, 1] = -1 + sigma w, and the order is the sign of its imaginary part.
    table = sr.sweep(2, sigma=0.5, trials=4000)
    assert table.unconverged[0] == 0
    assert abs(table.exact_mean[0] - 0.5) < 4 * table.exact_se[0]


def test_a_trial_depends_only_on_the_seed_n_and_its_number():
    few = sr.sweep(100, sigma=2.0, trials=3, per_trial=True)
    with jax.enable_x64(True):
        many = sr.sweep(100, sigma=np.arange(1, 10), trials=9, per_trial=True, memory="4MB")
    other_seed = sr.sweep(100, sigma=2.0, trials=3, per_trial=True, seed=1)
    np.testing.assert_allclose(many.query("sigma == 2").eigenvalue[:3], few.eigenvalue, rtol=1e-5)
    assert np.abs(other_seed.eigenvalue - few.eigenvalue).min() > 1e-2


def test_levels_share_noise_unless_told_not_to():
    def correlation(**options):
        trials = sr.sweep(100, sigma=[*range(1, 9), 1.01], trials=300, per_trial=True, **options)
        return np.corrcoef(*(trials.query("sigma == @s").overlap for s in (1, 1.01)))[0, 1]

    assert correlation() > 0.99
    assert abs(correlation(shared_noise=False)) < 0.2


def test_other_levels_seeds_and_limits_compile_nothing():
    sr.sweep(100, sigma=np.arange(1, 10), trials=2)
    compiled = program._compile.cache_info().misses
    sr.sweep(100, c0=np.linspace(0.1, 3, 9), trials=11, seed=5, tol=1e-2, max_iter=999)
    assert program._compile.cache_info().misses == compiled


def test_the_summary_is_the_mean_and_standard_error_of_the_trials():
    grid = {"n": 100, "snr_db": np.linspace(-30, 10, 9), "trials": 50}
    table, trials = sr.sweep(**grid), sr.sweep(**grid, per_trial=True)
    assert list(table)[:7] == ["n", "sigma", "snr_db", "c0", "trials", "tau_mean", "tau_se"]
    np.testing.assert_array_equal(table.snr_db, grid["snr_db"])
    np.testing.assert_allclose(table.sigma, table.c0 * (100 / np.log(100)) ** 0.5)
    for metric in ("tau", "eigenvalue", "iterations"):
        cells = trials[metric].astype(float).groupby(trials.snr_db)
        np.testing.assert_allclose(table[f"{metric}_mean"], cells.mean(), rtol=1e-12)
        np.testing.assert_allclose(table[f"{metric}_se"], cells.sem(), rtol=1e-9)


def test_unconverged_trials_are_kept_counted_and_announced():
    with pytest.warns(sr.ConvergenceWarning, match="20 of 20 trials did not converge"):
        table = sr.sweep(100, sigma=30.0, trials=20, max_iter=3)
    assert table[["trials", "unconverged", "converged_mean"]].values.tolist() == [[20, 20, 0]]
    assert 0.4 < table.tau_mean[0] < 0.6


def test_lazy_and_stored_noise_agree_in_law_even_when_the_basis_must_grow(monkeypatch):
    grid = {"n": 64, "sigma": [2.4, 12.0], "trials": 1500, "per_trial": True}
    stored = sr.sweep(**grid, noise="stored")
    monkeypatch.setattr(spiked_sweep.SpikedSweep, "_basis", lambda *_: 32)
    lazy = sr.sweep(**grid, noise="lazy", seed=1)
    assert (lazy.iterations + lazy.eigenvector_iterations).max() > 32
    assert lazy.converged.all()
    for sigma in grid["sigma"]:
        for metric in ("tau", "overlap", "eigenvalue", "iterations", "eigenvector_iterations"):
            samples = (table[table.sigma == sigma][metric] for table in (stored, lazy))
            assert stats.ks_2samp(*samples, method="asymp").pvalue > 1e-3, (sigma, metric)


def test_a_large_quiet_cell_is_sampled_lazily_and_meets_the_closed_form():
    table = sr.sweep(20_000, sigma=0.1 * 20_000**0.5, trials=4, memory="100MB")
    assert table.noise[0] == "lazy"
    assert table.eigenvector_overlap_sq_mean[0] == pytest.approx(0.99, abs=2e-4)
    assert table.eigenvalue_mean[0] == pytest.approx(20_000 * 1.01, rel=2e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma": -1}, "sigma must not be negative"),
        ({"sigma": []}, "grid is empty"),
        ({"n": []}, "grid is empty"),
        ({"sigma": np.nan}, "not NaN"),
        ({"sigma": np.inf}, "above the limit"),
        ({"sigma": "1"}, "list of numbers"),
        ({"sigma": None}, "none was given"),
        ({"c0": 1}, "sigma and c0 together"),
        ({"n": 1}, "n must be between"),
        ({"n": 10.5}, "whole number"),
        ({"trials": 0}, "trials must be between"),
        ({"seed": -1}, "seed must be between"),
        ({"estimator": "magic"}, "Choose from: gpm"),
        ({"estimater": "gpm"}, "Unknown setting"),
        ({"tol": 0}, "tol must lie"),
        ({"tol": 1e-9}, "below the rounding of complex64"),
        ({"n": range(2, 1000), "sigma": range(1000)}, "limit is 100,000"),
        ({"n": [10, 10**6], "noise": "stored"}, "n = 1,000,000 needs about 8 TB"),
        ({"n": 10**8, "sigma": 1e4}, r"needs about [\d.]+ GB"),
    ],
)
def test_bad_sweeps_are_refused_before_any_work(options, message, tmp_path, monkeypatch):
    monkeypatch.delattr(program, "_compile")
    with pytest.raises(sr.InputError, match=message):
        sr.sweep(**{"n": 10, "sigma": 1, "out": tmp_path / "out"} | options)
    assert not (tmp_path / "out").exists()
