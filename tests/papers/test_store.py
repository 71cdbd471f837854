"""The folder of a reproduction, and the budget of the slow baselines."""

import json
from dataclasses import replace

import pandas as pd
import pytest

from syncrank_jax import InputError
from syncrank_jax.experiments.papers import active
from syncrank_jax.experiments.papers.plan import FULL, QUICK
from syncrank_jax.experiments.papers.store import MANIFEST, open_store


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def refused(folder, cause, plan=QUICK, seed=0):
    before = contents(folder)
    with pytest.raises(InputError, match=cause), open_store(folder, plan, seed):
        pass
    return contents(folder) == before


def test_a_strangers_folder_is_left_alone(tmp_path):
    (tmp_path / "report.md").write_text("mine")
    assert refused(tmp_path, "other files")
    assert refused(tmp_path / "report.md", "is a file")


def test_runs_are_never_mixed(tmp_path):
    with open_store(tmp_path, QUICK, 0):
        assert refused(tmp_path, "Another reproduction")
    assert refused(tmp_path, "other sizes than this release's full", FULL)
    assert refused(tmp_path, "seed 0, not 1", seed=1)
    assert refused(tmp_path, "other sizes", replace(QUICK, trials=3))
    (tmp_path / MANIFEST.name).write_text(json.dumps({"format_version": 2}))
    assert refused(tmp_path, "format version 2")
    (tmp_path / MANIFEST.name).write_text("[")
    assert refused(tmp_path, "damaged")


def test_slow_baselines_keep_to_the_budget_and_a_stopped_run_resumes(tmp_path, monkeypatch):
    calls = []

    def simulate(algorithm, instance, n, trials, **_):
        calls.append((algorithm, instance, n, trials))
        if len(calls) == 14:
            raise KeyboardInterrupt
        row = {"algorithm": algorithm, "instance": instance, "n": n, "trials": trials}
        return pd.DataFrame([row | {"comparisons_mean": n * n}])

    monkeypatch.setattr(active, "simulate_active", simulate)
    plan = replace(FULL, active_algorithms=("iir", "plpac-ampr"), active_budget=120_000)
    with pytest.raises(KeyboardInterrupt), open_store(tmp_path, plan, 0) as store:
        active.active(store)
    with open_store(tmp_path, plan, 0) as store:
        table = active.active(store)

    assert [algorithm for algorithm, *_ in calls].count("iir") == 12  # each point once
    assert table.query("algorithm == 'iir'").trials.tolist() == [100] * 12
    slow = table.query("algorithm == 'plpac-ampr'")[["instance", "n", "trials"]]
    assert slow.values.tolist() == [["mnl", 10, 100], ["mnl", 20, 30], ["mnl", 50, 4]]
