import io

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import syncrank_jax as sr

CLEAN = "home,away,home_score,away_score\nKöln,NA,2.5,1\n007,=1+1,0,0\nNA,007,1,4\n"
EXPECTED = [("Köln", "NA", 1.5, 1), ("007", "=1+1", 0, 1), ("NA", "007", -3, 1)]


def rows(data, **options):
    if isinstance(data, str | bytes):
        data = io.BytesIO(data.encode() if isinstance(data, str) else data)
    read = sr.read_results(data, **options)
    names = read.items[read.index_a], read.items[read.index_b]
    return list(zip(*names, read.margin, read.weight, strict=True))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("2.5", "2,5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        CLEAN.replace(",", "  "),
        CLEAN.replace("2.5", '"2,5"'),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("home_score,away_score", " Home Score ,AWAY SCORE"),
        "Results, 2024\n\nExported today,,,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN + "home,away,home_score,away_score\n",
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("ö", "o\u0308"),
    ],
)
def test_how_a_file_was_saved_changes_nothing(saved):
    assert rows(saved) == EXPECTED


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("Winner,Loser\nx,y", {}, (1, 1)),
        ("loser,winner,count\ny,x,3", {}, (1, 3)),
        ("winner,loser,draw\nx,y,TRUE", {}, (0, 1)),
        ("winner_id,winner_name,loser_id,loser_name\n1,x,2,y", {}, (1, 1)),
        ("item_a,item_b,margin,weight\nx,y,-2,0.5", {}, (-2, 0.5)),
        ("team 1,score 1,team 2,score 2\nx,1,y,3", {}, (-2, 1)),
        ("left,right,winner\nx,y,right", {}, (-1, 1)),
        ("left,right,winner\nx,y,x", {}, (1, 1)),
        ("model_a,model_b,winner\nx,y,model_b", {}, (-1, 1)),
        ("model_a,model_b,winner\nx,y,tie (bothbad)", {}, (0, 1)),
        ("home,away,result\nx,y,A", {}, (-1, 1)),
        ("a,b,result\nx,y,A", {}, (1, 1)),
        ("white,black,result\nx,y,0-1", {}, (-1, 1)),
        ("a,b,result\nx,y,0\nx,y,0.5", {}, (-1, 1)),
        ("a,b,result\nx,y,0\nx,y,1", {"a_wins": 0}, (1, 1)),
        ("a,b,winner,margin\nx,y,y,4", {}, (-4, 1)),
        ("away,home,away_score,home_score\ny,x,1,3", {}, (2, 1)),
        ("home,away,home_score,away_score\ny,x,1,3", {"item_a": "away", "item_b": "home"}, (2, 1)),
        ("p,q,r\nx,y,7", {"item_a": "P", "item_b": "q", "margin": "r"}, (7, 1)),
        ("x,y,3\ny,x,1", {"winner": 1, "loser": 2, "weight": 3}, (1, 3)),
        ("x,y,2,0\ny,x,0,1", {}, (2, 1)),
        ('a,b,margin\nx,y,"1,500"', {"decimal": "."}, (1500, 1)),
        ("a;b;margin\nx;y;1.500,5", {}, (1500.5, 1)),
    ],
)
def test_layouts(text, options, expected):
    assert rows(text, **options)[0] == ("x", "y", *expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,margin\nx,y,1\n\nx,y,two", "Line 4, column 'margin': 'two' is not a number"),
        ('Title\na,b,margin,note\nx,y,1,"two\nlines"\nx,y,?,', "Line 5, column 'margin'"),
        ("a,b,margin\nx,y,inf", "Line 2, column 'margin'"),
        ("a,b,margin\nx,,1", "Line 2, column 'b'.*blank"),
        ("a,b,margin\nx,y,1\nx,y,2\nx,y,1,5", "Line 4, column 4"),
        ("a,b,margin\n" + "x,y,1\n" * 300 + "x,y,1,5,6", "Line 302 has 5 columns"),
        ('a,b,margin\nx,y,1\n"x,y,1\nx,y,2', "Line 3 opens a quotation"),
        ("a,b,score_a,score_b\nx,y,1,", "Line 2, column 'score_b'"),
        ("winner,loser,weight\nx,y,-1", "Line 2, column 'weight'"),
        ("winner,loser,margin\nx,y,-1", "negative"),
        ("left,right,winner\nx,y,x\nx,y,z", "Line 3, column 'winner'"),
        ("a,b,result\nx,y,1\nx,y,0", "--a-wins"),
        ('a,b,margin\nx,y,"1,500"', "--decimal"),
        ("a;b;margin;weight\nx;y;0,5;1.200", "Line 2, column 'weight'.*--decimal"),
        ("a,b,home,away,margin\nx,y,u,v,1", "More than one reading: the two sides"),
        ("a,b,score_a,score_b,points_a,points_b\nx,y,1,2,3,4", "More than one reading: the scores"),
        ("winner,loser,weight,count\nx,y,1,2", "More than one reading: the weight"),
        ("a,b,score_a,score_b,margin\nx,y,3,1,7", "not the scores' difference"),
        ("x,y,3\ny,z,1", "more than one reading"),
        ("x,y,3,1\ny,z,1,2", "more than one reading"),
        ("a,b,when\nx,y,today", "No column says who won"),
        ("a,b,margin\n", "no comparisons"),
        ("", "no rows"),
        (b"PK\x03\x04\x00\x00\x81\x8d\x00", "not text"),
    ],
)
def test_bad_or_ambiguous_input_is_refused_with_its_cause(text, message):
    with pytest.raises(sr.InputError, match=message):
        rows(text)


def test_rows_that_say_nothing_are_skipped_and_counted():
    text = "a,b,score_a,score_b\nx,y,1,0\nx,z,,\ny,x,NA,NA\nx,x,1,0\n"
    reading = sr.read_results(io.StringIO(text)).reading
    assert "Read 1 comparisons of 2 items" in reading
    assert "2 unplayed, 1 self-comparisons" in reading


def test_utf8_is_never_mistaken_for_another_encoding():
    assert rows("winner,loser\nΩmega,€uro") == [("Ωmega", "€uro", 1, 1)]


def test_names_that_look_alike_are_pointed_out():
    assert "'Ann' and 'ann.' look alike" in sr.read_results([("Ann", "Bo"), ("Bo", "ann.")]).reading


def test_frames_arrays_and_matrices_agree():
    a, b, margin = [0, 0, 1], [1, 2, 2], [2.0, -1.0, 3.0]
    expected = [(*row, 1) for row in zip(a, b, margin, strict=True)]
    upper = scipy.sparse.coo_array((margin, (a, b)), shape=(3, 3))
    columns = {"item_a": a, "item_b": b, "margin": margin}
    for data in (
        columns,
        pd.DataFrame(columns, index=[7, 7, 3]),
        pd.DataFrame(columns).astype({"item_a": "category", "item_b": "Int64"}),
        (np.array(a), jnp.array(b), margin),
        list(zip(a, b, margin, strict=True)),
        zip(a, b, margin, strict=True),
        upper,
        (upper - upper.T).toarray(),
    ):
        assert rows(data) == expected


def test_a_matrix_without_negative_entries_counts_wins():
    wins = pd.DataFrame([[0, 3], [1, 0]], index=["x", "y"], columns=["x", "y"])
    assert rows(wins[["y", "x"]]) == [("x", "y", 1, 3), ("y", "x", 1, 1)]
    with pytest.raises(sr.InputError, match="must be minus"):
        rows(np.array([[0, -3], [1, 0]]))
    with pytest.raises(sr.InputError, match="a matrix or rows"):
        rows([[0, 3], [1, 0]])


def test_every_public_file_is_read_as_it_is(shared):
    folder = shared / "data" / "ranking"
    read = {path.name: sr.read_results(path) for path in folder.rglob("*.?sv")}
    assert len(read) > 40
    assert len(read["epl_2023_2024.csv"].margin) == 380
    assert "12 self-comparisons" in read["halo2_head_to_head.csv"].reading
    assert len(read["llmfao_crowd.csv"].items) == 59
    assert not read["parakeets.tsv"].has_margins


@pytest.mark.parametrize(
    "text",
    [
        "left,right,result\nx,y,W\ny,z,L\n",
        "left,right,result\nx,y,L\ny,z,R\n",
        "home,away,result\nx,y,A\ny,z,B\n",
        "home,away,result\nx,y,H\ny,z,A\n",
        "away,home,result\ny,x,H\nz,y,A\n",
    ],
)
def test_an_initial_is_read_in_the_light_of_its_partner(text):
    assert rows(text) == [("x", "y", 1, 1), ("y", "z", -1, 1)]


def test_a_game_between_team_a_and_team_b_is_no_header():
    games = [("Team C", "Team D"), ("Team B", "Team C"), ("Team A", "Team B"), ("Team A", "Team D")]
    read = rows("\n".join(map(",".join, games)), winner="1", loser="2")
    assert [row[:2] for row in read] == games


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Visitor,PTS,Home,PTS\nx,3,y,1\n", {"score_a": "2", "score_b": "4"}),
        ("away,home,margin\nx,y,2\n", {}),
        ("away,home,result\nx,y,W\n", {}),
    ],
)
def test_the_first_side_must_be_named_where_the_away_side_comes_first(text, options):
    with pytest.raises(sr.InputError, match="which is the first"):
        rows(text, **options)
    sides = {"item_a": "1", "item_b": "home"}
    ((first, second, margin, _),) = rows(text, **options, **sides)
    assert (first, second, margin > 0) == ("x", "y", True)
