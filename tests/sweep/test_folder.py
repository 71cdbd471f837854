"""A sweep's folder: resuming, extending, refusing, and surviving."""

import errno
import json
import os
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st

import syncrank_jax as sr
from syncrank_jax.experiments import folder, runner
from syncrank_jax.experiments.grid import Cell
from syncrank_jax.experiments.tally import Part, Tally

GRID = {"n": 12, "sigma": [1.0, 5.0], "trials": 400}


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


def contents(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


@pytest.fixture
def computed(monkeypatch):
    """The number of every trial that is run from here on."""
    numbers, run_chunk = [], runner.Runner._run_chunk

    def recording(self, chunk):
        numbers.extend(chunk.tolist())
        return run_chunk(self, chunk)

    monkeypatch.setattr(runner.Runner, "_run_chunk", recording)
    return numbers


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(folder, "_MOST_BYTES_IN_A_PART", 1)


def test_the_folder_holds_the_table_the_trials_and_a_manifest(tmp_path):
    grid = GRID | {"sigma": [0.0, 5.0]}
    table = sr.sweep(**grid, out=tmp_path)
    assert_same(table, sr.sweep(**grid))
    assert_same(sr.load_sweep(tmp_path), table)
    assert_same(pd.read_csv(tmp_path / "summary.csv"), table)
    assert_same(sr.load_sweep(tmp_path, per_trial=True), sr.sweep(**grid, per_trial=True))
    manifest = json.loads((tmp_path / "manifest.json").read_text(), parse_constant=pytest.fail)
    assert (manifest["format_version"], manifest["settings"]["estimator"]) == (1, "gpm")
    assert {"jax", "syncrank_jax"} <= manifest["runs"][0]["versions"].keys()
    assert manifest["runs"][0]["device"]["count"] >= 1


def test_only_missing_trials_are_computed(tmp_path, computed):
    expected, fewer = sr.sweep(**GRID), sr.sweep(**GRID | {"trials": 50})
    sr.sweep(**GRID | {"trials": 150}, out=tmp_path)
    computed.clear()
    assert_same(sr.sweep(**GRID, out=tmp_path), expected)
    assert_same(sr.sweep(**GRID | {"trials": 50}, out=tmp_path), fewer)
    assert sorted(computed) == list(range(150, 400))
    assert_same(sr.load_sweep(tmp_path), expected)


def test_new_cells_join_the_old_ones(tmp_path, computed):
    old = sr.sweep(**GRID, out=tmp_path)
    computed.clear()
    asked = sr.sweep(**GRID | {"sigma": [5.0, 0.5, 2.0]}, out=tmp_path)
    assert len(computed) == 400
    assert asked.sigma.tolist() == [5, 0.5, 2]
    assert pd.read_csv(tmp_path / "summary.csv").sigma.tolist() == [1, 5, 0.5, 2]
    assert_same(sr.load_sweep(tmp_path)[:2], old)


@pytest.mark.parametrize("other", [{"seed": 1}, {"estimator": "eigenvector"}, {"tol": 1e-4}])
def test_other_settings_are_refused_and_nothing_changes(tmp_path, other):
    sr.sweep(**GRID, out=tmp_path)
    before = contents(tmp_path)
    with pytest.raises(sr.InputError, match=f"other settings: {next(iter(other))} is"):
        sr.sweep(**GRID | other, out=tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("summary.csv", "mine", "holds other files"),
        ("manifest.json", "[1]", "not a sweep's manifest"),
        ("manifest.json", '{"format_version": 99}', "format version 99"),
    ],
)
def test_a_strangers_folder_is_left_alone(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(sr.InputError, match=message):
        sr.sweep(**GRID, out=tmp_path)
    with pytest.raises(sr.InputError, match="is a file"):
        sr.sweep(**GRID, out=tmp_path / name)
    assert contents(tmp_path) == {tmp_path / name: text.encode()}


def test_a_second_run_at_once_is_refused(tmp_path):
    with (
        FileLock(tmp_path / ".lock"),
        pytest.raises(sr.InputError, match="Another sweep is running"),
    ):
        sr.sweep(**GRID, out=tmp_path)


@pytest.mark.parametrize("writes", [0, 1, 3])
def test_a_full_disk_loses_nothing(tmp_path, monkeypatch, small_parts, writes):
    room = iter(range(writes))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        patch.setattr(runner, "_SECONDS_PER_CHUNK", 0)  # one trial a part, however fast they run
        with pytest.raises(OSError, match=r"No space left.*resume"):
            sr.sweep(**GRID, out=tmp_path)
    if writes:
        assert sr.load_sweep(tmp_path).attrs["missing_trials"] == 800 - 2 * (writes - 1)
    assert_same(sr.sweep(**GRID, out=tmp_path), sr.sweep(**GRID))


def test_a_damaged_part_is_named_and_can_be_redone(tmp_path, small_parts):
    expected = sr.sweep(**GRID, out=tmp_path)
    part = sorted(tmp_path.glob("trials/*.npz"))[2]
    part.write_bytes(part.read_bytes()[:100])
    with pytest.raises(sr.InputError, match=f"{part.name} is damaged"):
        sr.load_sweep(tmp_path)
    part.unlink()
    assert_same(sr.sweep(**GRID, out=tmp_path), expected)
    assert_same(sr.load_sweep(tmp_path), expected)


def test_a_folder_of_format_1_opens_and_grows(tmp_path):
    stored = shutil.copytree(Path(__file__).parent / "format_1", tmp_path / "sweep")
    summary = pd.read_csv(stored / "summary.csv")
    assert_same(sr.load_sweep(stored), summary)
    sr.sweep(**GRID, out=stored)
    old, fresh = sr.load_sweep(stored, per_trial=True), sr.sweep(**GRID, per_trial=True)
    np.testing.assert_allclose(old.eigenvalue, fresh.eigenvalue, rtol=1e-4)  # the same noise


@given(cuts=st.lists(st.integers(1, 99), unique=True))
def test_the_table_is_the_same_to_the_bit_however_trials_are_split(cuts):
    values = 1e3 + np.random.default_rng(0).lognormal(0, 8, (100, 1)).astype("f4")

    def table(cuts):
        tally = Tally([Cell(2, 1.0, {})], [100])
        for first, part in zip([0, *cuts], np.split(values, cuts), strict=True):
            tally.add(Part(2, [1.0], first, {"tau": part}))
        return tally.table()

    assert_same(table(sorted(cuts)), table([]))


def test_host_memory_does_not_grow_with_the_number_of_trials():
    def peak(trials):
        tracemalloc.start()
        sr.sweep(**GRID | {"trials": trials, "sigma": [0.1, 0.2]})
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    sr.sweep(**GRID)
    assert peak(100_000) < 4e6  # the trials themselves come to 7.6 MB
