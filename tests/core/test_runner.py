import subprocess
import sys
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import syncrank_jax as sr
from syncrank_jax.experiments import runner
from syncrank_jax.experiments.resources import cores, memory_budget

KEY = jax.random.key(3)


def scaled_draw(key, scale):
    return {"draw": scale * jax.random.bits(key, (2,))}


def hungry(key):
    return jnp.sort(jax.random.normal(key, (250_000,)))[0]


@pytest.mark.parametrize("lanes", [None, 7])
def test_trial_i_uses_key_i_however_the_work_is_split(lanes):
    keys = jax.vmap(jax.random.fold_in, (None, 0))(KEY, jnp.arange(40_001))
    expected = jax.vmap(scaled_draw, (0, None))(keys, np.uint32(3))["draw"]
    found = sr.run_trials(scaled_draw, KEY, 40_001, np.uint32(3), lanes=lanes)["draw"]
    np.testing.assert_array_equal(found, expected)


def test_new_values_and_trial_counts_are_not_traced_again():
    traces = []

    def trial(key, scale):
        traces.append(scale)
        return scale * jax.random.normal(key)

    first, second = sr.run_trials(trial, 0, 5, 1.0), sr.run_trials(trial, 0, 900, 2.0)
    np.testing.assert_allclose(second[:5], 2 * first)
    assert len(traces) == 1


def test_every_core_gets_work(monkeypatch):
    meeting, run_chunk = threading.Barrier(cores(), timeout=60), runner.Runner._run_chunk

    def after_all_have_started(self, numbers):
        meeting.wait()
        return run_chunk(self, numbers)

    monkeypatch.setattr(runner.Runner, "_run_chunk", after_all_have_started)
    cpu = jax.devices("cpu")[:1]
    assert (
        len(sr.run_trials(scaled_draw, KEY, cores(), np.uint32(3), devices=cpu)["draw"]) == cores()
    )


def test_several_devices_all_work_and_agree_with_one(user_environment):
    program = """if True:
        import jax, numpy as np, syncrank_jax as sr
        from syncrank_jax.experiments.runner import Runner
        one = sr.run_trials(jax.random.normal, 0, 999, devices=jax.devices()[:1])
        assert np.array_equal(one, sr.run_trials(jax.random.normal, 0, 999))
        places = Runner(jax.random.normal, jax.random.key(0), (), 999)._idle
        print(len({places.get()[1][0].device for _ in range(places.qsize())}))
    """
    environment = user_environment | {"JAX_NUM_CPU_DEVICES": "3", "JAX_PLATFORMS": "cpu"}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment).strip() == b"3"


def test_lanes_and_workers_shrink_to_fit_the_budget():
    one = runner.Runner(hungry, KEY, (), 100, lanes=1).program.bytes
    fitted = runner.Runner(hungry, KEY, (), 100, lanes=2, memory=int(1.2 * one))
    assert (fitted.lanes, fitted.workers) == (1, 1)
    with pytest.raises(
        sr.InputError, match=r"needs about .* MB of memory, but the budget is 100 kB"
    ):
        sr.run_trials(hungry, KEY, 1, memory="100kB", lanes=1)


def test_an_accelerators_lanes_are_a_power_of_two_within_memory_and_need():
    assert runner._lanes_that_fit(10, budget=1000, wanted=10**6) == 64
    assert runner._lanes_that_fit(10, budget=10**9, wanted=1000) == 1024
    assert runner._lanes_that_fit(10**4, budget=1000, wanted=0.5) == 1


def test_a_second_pass_replaces_only_the_flagged_entries():
    def first(key):
        draws = jax.random.uniform(key, (3,))
        return {"draw": draws, runner.UNFINISHED: draws > 0.9}

    def second(key):
        return {"draw": -jax.random.uniform(key, (3,))}

    both = runner.Runner(
        first, KEY, (), 500, second_pass=lambda k: runner.Runner(second, KEY, (), k)
    )
    found = runner.concatenate(list(both.stream(range(500))))["draw"]
    plain = sr.run_trials(first, KEY, 500)["draw"]
    np.testing.assert_array_equal(found, np.where(plain > 0.9, -plain, plain))


@pytest.mark.parametrize(
    ("text", "size"), [("2GB", 2e9), ("1.5 GiB", 1.5 * 2**30), ("500m", 5e8), (4e9, 4e9), (77, 77)]
)
def test_budgets_are_read_as_people_write_them(text, size):
    assert memory_budget(text, jax.devices()[0]) == size


@pytest.mark.parametrize(
    ("key", "options", "message"),
    [
        (jax.random.key(0, impl="rbg"), {}, "batch size"),
        (2**32 + 5, {}, "seed must be between"),
        (0, {"memory": "lots"}, "memory budget"),
        (0, {"lanes": 0}, "lanes must be between"),
    ],
)
def test_bad_runs_are_refused(key, options, message):
    with pytest.raises(sr.InputError, match=message):
        sr.run_trials(jax.random.normal, key, 10, **options)
