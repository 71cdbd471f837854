import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import syncrank_jax as sr
from syncrank_jax.cli.main import app
from syncrank_jax.cli.output import print_table
from syncrank_jax.cli.rank import METHOD_NAMES

GAMES = "item_a,item_b,margin\nNA,007,2\n007,=1+1,1\nNA,=1+1,4\n$x^$,NA,-9\n"


@pytest.fixture(autouse=True)
def games(tmp_path):
    (tmp_path / "games.csv").write_text(GAMES)


def test_standard_input_to_json():
    done = CliRunner().invoke(app, "rank - --format json", input=GAMES, catch_exceptions=False)
    assert [row["item"] for row in json.loads(done.stdout)] == ["NA", "007", "=1+1", "$x^$"]
    assert "margin = 'margin'" in done.stderr


def test_a_bad_value_is_one_message(syncrank):
    done = syncrank("rank", "-", stdin=GAMES + "a,b,lots\n")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == "Error: Line 6, column 'margin': 'lots' is not a number.\n"


def test_options_reach_the_ranking(run, tmp_path):
    table = json.loads(run("rank games.csv --item-a item_b --item-b item_a --format json"))
    assert table[-1]["item"] == "NA"
    assert run("rank games.csv --suspicious 1").split()[:2] == ["line", "item_a"]
    run("rank games.csv --intervals 0.9 --resamples 100 --plot table.png")
    assert (tmp_path / "table.png").read_bytes().startswith(b"\x89PNG")
    assert "least-squares" in run("compare games.csv --methods syncrank,least_squares")


def test_lists_are_merged_by_weight(run, tmp_path):
    (tmp_path / "one").write_text("a\nb\n\nc\n")
    (tmp_path / "two").write_text("b\na\nc\n")
    table = json.loads(run("rank one two --lists --system-weights two=3 --format json"))
    assert [row["item"] for row in table] == ["b", "a", "c"]


def test_help_names_every_method():
    assert tuple(METHOD_NAMES.split(", ")) == sr.METHODS


def test_text_stays_text_in_every_format(capsys):
    names = ["=1+1", "@x", "-1", "\x1b[2J", "a\r=b"]
    frame = pd.DataFrame({"item": names, "score": [1.5, np.nan, np.inf, -1e-9, 10]})
    printed = {}
    for format in ("table", "csv", "json"):
        print_table(frame, format)
        printed[format] = capsys.readouterr().out
    assert printed["table"].splitlines()[4].split() == ["\\x1b[2J", "0.00"]
    cells = [row[0] for row in csv.reader(io.StringIO(printed["csv"], newline=""))]
    assert cells == ["item", "'=1+1", "'@x", *names[2:]]
    records = json.loads(printed["json"])
    assert [row["item"] for row in records] == names
    assert [row["score"] for row in records[:3]] == [1.5, None, None]
