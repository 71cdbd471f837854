"""Most cases call the commands in this process, where the rankers are already compiled."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from typer.testing import CliRunner

from syncrank_jax import ActiveSession, InputError
from syncrank_jax.cli.active import active
from syncrank_jax.ranking.reading.squares import read_square

ITEMS = "cherry\n\n[bold]elder\n apple \n=date\nbanana\x1b[2J\n"


def invoke(command, stdin=""):
    return CliRunner().invoke(active, command.split(), input=stdin, catch_exceptions=False)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "items").write_text(ITEMS)


def test_simulate_prints_a_table_and_draws_it(tmp_path):
    done = invoke("simulate --algorithm IIR --instance homo,mnl --n 10 --format csv --plot a.png")
    table = pd.read_csv(io.StringIO(done.stdout))
    expected = "algorithm instance n trials comparisons_mean comparisons_se error_rate"
    assert list(table)[:7] == expected.split()
    assert table.comparisons_mean.tolist() == pytest.approx([83_900, 67_800], rel=0.05)
    assert (tmp_path / "a.png").stat().st_size > 10_000


@pytest.mark.parametrize(
    "text",
    [
        "0.5,0.7,0.9\n0.3,0.5,0.6\n0.1,0.4,0.5\n",
        "0.5 0.7 0.9\n\n0.3 0.5 0.6\n0.1 0.4 0.5",
        "a,b,c\n0.5,0.7,0.9\n0.3,0.5,0.6\n0.1,0.4,0.5\n",
        "My matrix\n;a;b;c\na;;0,7;0,9\nb;0,3;;0,6\nc;0,1;0,4;\n",
        "item,C,A,B\na,0.9,0.5,0.7\nb,0.6,0.3,0.5\nc,0.5,0.1,0.4\n",
        ",ö,b,c\no\u0308,0.5,0.7,0.9\nb,0.3,0.5,0.6\nc,0.1,0.4,0.5\n",
        ",0,1,2\n0,0.5,0.7,0.9\n1,0.3,0.5,0.6\n2,0.1,0.4,0.5\n",
    ],
)
def test_a_matrix_file_is_read_however_it_was_saved(text, tmp_path):
    (tmp_path / "p").write_text(text, "utf-8")
    p = read_square(tmp_path / "p")
    assert p.shape == (3, 3)
    assert p[np.triu_indices(3, 1)].tolist() == [0.7, 0.9, 0.6]


def test_a_row_without_a_column_is_refused(tmp_path):
    (tmp_path / "p").write_text(",a,b\na,0.5,0.7\nb,0.3,0.5\nTotal,0.8,1.2\n")
    with pytest.raises(InputError, match="'total' must name both"):
        invoke("simulate --matrix p")


def test_sort_stops_at_the_budget_and_keeps_names_as_text():
    done = invoke("sort items --state s --budget 6 --format csv", "1\nwhat\n2\n=\n" + "1\n" * 9)
    assert "budget of 6" in done.stderr
    assert "\x1b" not in done.stderr
    assert "'=date,False" in done.stdout
    assert "Resuming after 6" in invoke("sort items --state s --budget 9", "1\nq\n").stderr
    assert ActiveSession.load("s").comparisons == 7


def test_sort_says_at_once_that_the_answers_go_in_a_circle(monkeypatch):
    def answer(question):
        pair = question.first, question.second
        return "1" if (pair[0] < pair[1]) != (set(pair) == {"=date", "apple"}) else "2"

    monkeypatch.setattr("syncrank_jax.cli.active_sort._prompt", answer)
    done = invoke("sort items --state s --budget 200 --format csv")
    assert "cyclic" in done.stderr.split("Type q")[0]
    assert "after 200 of at most 200" in done.stderr
    assert "True" not in done.stdout


def test_sort_refuses_a_state_that_does_not_fit(tmp_path):
    invoke("sort items --state s")
    with pytest.raises(InputError, match="cannot change"):
        invoke("sort items --state s --delta 0.2")
    with FileLock(".s.lock"), pytest.raises(InputError, match="in use"):
        invoke("sort items --state s")
    with pytest.raises(InputError, match="not a saved"):
        invoke("sort items --state items")
    (tmp_path / "items").write_text(ITEMS + "fig")
    with pytest.raises(InputError, match="'fig' is in only one"):
        invoke("sort items --state s")


def test_killing_sort_loses_no_answer(user_environment):
    command = [sys.executable, "-m", "syncrank_jax", "active", "sort", "items", "--state", "s"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=user_environment, text=True, **pipes) as person:
        answers = 0
        while answers <= 12:
            line = person.stderr.readline()
            assert line
            if line.startswith("  1  "):
                first, second = line[5:], person.stderr.readline()[5:]
                if (answers := answers + 1) <= 12:
                    print(1 if first < second else 2, file=person.stdin, flush=True)
        person.kill()
    session = ActiveSession.load("s")
    assert session.comparisons == 12
    session.run(min)
    session.save("s")
    done = invoke("sort items --state s --format json")
    assert "Certified" in done.stderr
    assert pd.read_json(io.StringIO(done.stdout))["item"].tolist() == sorted(session.items)
