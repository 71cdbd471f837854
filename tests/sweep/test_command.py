"""The command line, in child processes: its output, its errors, kills and several hosts."""

import io
import os
import random
import signal
import socket
import subprocess
import sys
import time
from ipaddress import ip_address

import pandas as pd
import pytest

import syncrank_jax as sr
from syncrank_jax.cli.arguments import parse_numbers

GRID = ("--n", 12, "--sigma", "1,5")
LONG = 20_000
SLOWED = """
import signal, time
from syncrank_jax.cli import main
main._reuse_compiled_programs()
from syncrank_jax.experiments import folder, runner
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
folder._SECONDS_BETWEEN_PARTS, runner._SECONDS_PER_CHUNK, add = 0.1, 0.005, folder.Folder.add
folder.Folder.add = lambda self, part: (add(self, part), time.sleep(part.trials / 1000))
main.main()
"""


def read(text):
    return pd.read_csv(io.StringIO(text))


@pytest.fixture(scope="module")
def unbroken():
    return sr.sweep(12, sigma=[1, 5], trials=LONG)


@pytest.fixture
def start(user_environment, tmp_path):
    """Start the long sweep without waiting for it. One that will be killed is slowed down."""
    processes = []

    def launch(*arguments, slowed=False, **environment):
        program = ["-c", SLOWED] if slowed else ["-m", "syncrank_jax"]
        command = ["sweep", *GRID, "--trials", LONG, "--out", tmp_path, "--format", "csv"]
        process = subprocess.Popen(
            [sys.executable, *program, *map(str, command), *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=user_environment | environment,
        )
        processes.append(process)
        return process

    yield launch
    for process in processes:
        with process:  # closes its pipes
            process.kill()


def wait_for_a_new_part(folder, process):
    before = set(folder.glob("trials/*.npz"))
    while set(folder.glob("trials/*.npz")) == before:
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)


def assert_finishes_with(process, expected):
    output, errors = process.communicate(timeout=200)
    assert process.returncode == 0, errors
    table = output[output.index("n,sigma") :]
    pd.testing.assert_frame_equal(read(table), expected, check_exact=True)


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("1, 2,", [1, 2]),
        ("-35:5:3", [-35, -15, 5]),
        ("0:1:11,7", [k / 10 for k in range(11)] + [7]),
    ],
)
def test_lists_and_ranges(text, numbers):
    assert parse_numbers("--n", text) == numbers


def test_a_sweep_is_printed_stored_drawn_and_shown_again(syncrank, tmp_path):
    done = syncrank("sweep", *GRID, "--trials", 30, "--out", "out")
    assert done.returncode == 0, done.stderr
    assert done.stdout.split()[:6] == ["n", "sigma", "snr_db", "c0", "trials", "tau_mean"]
    assert (tmp_path / "out" / "tau_curves.png").stat().st_size > 10_000
    shown = read(syncrank("show", "out", "--per-trial", "--format", "csv").stdout)
    expected = sr.sweep(12, sigma=[1, 5], trials=30, per_trial=True)
    pd.testing.assert_frame_equal(shown, expected, check_dtype=False)
    assert "overlap_curves.png" in syncrank("plot", "out", "--metric", "overlap").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sweep", "--n", "ten", "--sigma", 1], "cannot read 'ten'"),
        (["sweep", "--n", 10, "--sigma=-1"], "must not be negative"),
        (["sweep", "--n", "1e7", "--c0", 1, "--memory", "1GB"], "needs about"),
        (["sweep", *GRID, "--distributed"], "JAX_COORDINATOR_ADDRESS"),
        (["plot", "nowhere"], "not a sweep's folder"),
    ],
)
def test_bad_input_gets_one_line(syncrank, arguments, message):
    done = syncrank(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert message in done.stderr


def test_kills_and_ctrl_c_leave_a_folder_that_resumes_exactly(start, tmp_path, unbroken):
    moments = random.Random(0)
    for how in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        process = start(slowed=True)
        wait_for_a_new_part(tmp_path, process)
        time.sleep(0.3 * moments.random())
        process.send_signal(how)
        errors = process.communicate(timeout=60)[1]
        assert "Traceback" not in errors
        assert how == signal.SIGKILL or "again to resume" in errors
        assert 0 < sr.load_sweep(tmp_path).trials[0] < LONG
    assert_finishes_with(start(), unbroken)


def test_two_processes_survive_a_death_and_give_the_table_of_one(start, tmp_path, unbroken):
    # Gloo listens at the host's own name, and takes no other address.
    if not ip_address(socket.gethostbyname(socket.gethostname())).is_loopback:
        pytest.skip("this host's name does not resolve to loopback")

    def start_job(slowed):
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        job = {"JAX_COORDINATOR_ADDRESS": address, "JAX_NUM_PROCESSES": "2", "JAX_PLATFORMS": "cpu"}
        job |= {name: "" for name in os.environ if name.lower().endswith("_proxy")}
        return [
            start("--distributed", slowed=slowed, JAX_PROCESS_ID=index, **job) for index in "01"
        ]

    for victim in (1, 0):
        processes = start_job(slowed=True)
        wait_for_a_new_part(tmp_path, processes[0])
        processes.pop(victim).kill()
        errors = processes[0].communicate(timeout=100)[1]
        assert processes[0].returncode != 0
        assert "has stopped" in errors or "distributed service detected" in errors, errors
    leader, follower = start_job(slowed=False)
    assert_finishes_with(leader, unbroken)
    assert "tau_mean" not in follower.communicate(timeout=60)[0]
    assert follower.returncode == 0
