"""Each example, run as its reader would run it, shows what it claims."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def printed(python):
    """The decimal numbers on each line that an example prints."""

    def run(name):
        lines = python(EXAMPLES / f"{name}.py").splitlines()
        return np.array([re.findall(r"-?\d+\.\d+", line) for line in lines], float)

    return run


def test_learning_whom_to_trust_raises_held_out_accuracy(printed):
    *judges, (before, after) = printed("judge_reliability")
    noise, trust = np.transpose(judges)
    assert trust[noise < 1].min() > trust[noise > 1].max()
    assert after > max(0.93, before + 0.05)


def test_a_network_learns_margins_through_the_ranking(printed):
    ((before, after),) = printed("learned_margins")
    assert after > max(0.9, before + 0.1)


def test_the_best_item_is_found_less_often_as_noise_grows(printed):
    _, found, converged = printed("own_monte_carlo").T
    assert found[0] > 0.95
    assert np.all(np.diff(found) < 0)
    assert np.all(converged == 1)


def test_a_warm_start_tracks_as_well_in_fewer_steps(printed):
    (cold_tau, cold_steps), (warm_tau, warm_steps) = printed("track_drift")
    assert warm_tau > max(0.97, cold_tau - 0.005)
    assert warm_steps < cold_steps / 2


def test_the_benchmark_compares_methods_that_agree(python, tmp_path):
    python("-m", "benchmarks.derivatives", "--quick", "--out", tmp_path)
    (row,) = json.loads((tmp_path / "derivatives.json").read_text())["rows"]
    assert max(row["error"], row["peer_error"]) <= 1e-4
    assert row["ratio"] == pytest.approx(
        min(row["unrolled_ms"], row["eigh_ms"]) / row["gradient_ms"]
    )
