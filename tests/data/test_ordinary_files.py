"""Files that are valid as their programs wrote them, but that a strict reader would refuse."""

import gzip
import io
import sqlite3
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pandas as pd
import pytest
from scipy.io import arff

import foldwise
from foldwise.core.errors import InputError
from foldwise.data import dataset
from foldwise.data.formats.sqlite import read_only_uri
from foldwise.data.values.units import multipliers


@pytest.mark.parametrize("last", ["fine", 'he said so"'])
def test_a_tab_file_may_use_no_quoting(load, last):
    comments = ["ok", '"never again', "slow", last]
    content = "y\tcomment\n" + "".join(f"{at}\t{text}\n" for at, text in enumerate(comments))
    assert load(content, target="y").frame["comment"].tolist() == comments


def test_a_quoted_field_of_a_tab_file_may_still_span_lines(load):
    frame = load('y\tcomment\n1\t"two\nlines"\n2\t"one"\n', target="y").frame
    assert frame["comment"].tolist() == ["two\nlines", "one"]


def test_headings_in_angle_brackets_are_not_a_web_page(load):
    assert list(load("<TICKER>,<CLOSE>\nA,1\nB,2\n").frame) == ["<TICKER>", "<CLOSE>"]
    with pytest.raises(InputError, match="web page"):
        load("<table>\n<tr><td>1,2</td></tr>\n")


def test_a_database_may_have_a_search_index_and_be_packed_in_wal_mode(load):
    with closing(sqlite3.connect("t.db")) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE notes (text, y);"
            "INSERT INTO notes VALUES ('red fox', 1), ('grey fox', 2);"
            "CREATE VIRTUAL TABLE search USING fts5(text, y);"
            "INSERT INTO search SELECT * FROM notes"
        )
    for source in Path("t.db"), gzip.compress(Path("t.db").read_bytes()):
        assert load(source, target="y").files[0]["table"] == "notes"
        matched = load(source, query="SELECT y FROM search WHERE search MATCH 'grey'")
        assert matched.frame["y"].tolist() == [2]
        assert load(source, query="SELECT value FROM json_each('[4,5]')").frame.size == 2
        for query in "DELETE FROM notes RETURNING y", "PRAGMA query_only = OFF":
            with pytest.raises(InputError, match="one SELECT"):
                load(source, query=query)


def test_a_database_uri_has_no_authority():
    assert read_only_uri(PureWindowsPath(r"\\nas\a b\t.db")) == "file:////nas/a%20b/t.db?mode=ro"
    assert read_only_uri(PureWindowsPath(r"C:\t#.db")) == "file:///C:/t%23.db?mode=ro"


def test_arff_agrees_with_scipy(load):
    content = (
        "@relation r\n@attribute 'a share' integer\n@attribute kind {'x y',z}\n"
        "@attribute y REAL\n@data\n% a comment\n0.545,'x y',1e3\n?,z,-2\n"
    )
    expected, frame = arff.loadarff(io.StringIO(content))[0], load(content).frame
    assert frame["a share"].tolist() == pytest.approx(expected["a share"].tolist(), nan_ok=True)
    assert frame["kind"].tolist() == expected["kind"].astype(str).tolist()
    assert frame["y"].tolist() == expected["y"].tolist()


def test_arff_may_have_tabs_ranges_escapes_and_weights(load):
    content = (
        "@relation r\n@attribute y real [0,1]\n@attribute note string\n@data\n"
        "0.5\t'it\\'s 5%, ?'\t{2} % why\n{1 '?'}, {3}\n1, plain\n"
    )
    data = load(content, target="y")
    assert data.frame.to_dict("list") == {"y": [0.5, 0, 1], "note": ["it's 5%, ?", "?", "plain"]}
    assert [finding.kind for finding in data.output.findings] == ["unused_weights"]
    assert load(content, target="y", weight="row_weight").weights.tolist() == [1, 1.5, 0.5]
    with pytest.raises(InputError, match=r"line 8 of .* 1 value for 2 attributes"):
        load(content + "1\n")


DAYS = pd.to_datetime(["1962-05-01", "1999-12-31", "2021-03-04"])
SECONDS = (DAYS - pd.Timestamp("1970-01-01")).total_seconds()


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("DOB", (DAYS - pd.Timestamp("1899-12-30")).days),
        ("orderdate", SECONDS * 1000),
        ("created_at", SECONDS),
    ],
)
def test_dates_stored_as_numbers_get_the_rule_that_reads_them(load, name, numbers):
    content = pd.DataFrame({name: numbers, "y": [1, 2, 3]}).to_json(orient="records")
    [finding] = load(content, target="y").output.findings
    data = load(content, finding.message.split("`")[1], target="y")
    assert data.frame[name].tolist() == DAYS.tolist() and not data.output.findings


def test_other_numbers_are_not_taken_for_dates(load):
    frame = pd.DataFrame({"candidate": [3e4, 4e4], "run_time": [3e4, 4e4], "day": [1, 3e4]})
    assert not load(frame.assign(y=[1, 2]), target="y").output.findings


def test_a_unit_whose_letter_case_matters_is_not_guessed():
    assert multipliers(["KM", "m"]) == {"KM": 1, "m": 0.001}
    assert multipliers(["l", "mL"]) == {"l": 1, "mL": 0.001}
    for units in ["km", "NM"], ["MB", "Mb"], ["GB", "Mb"], ["l", "ML"]:
        assert multipliers(units) is None


def test_the_present_year_is_stored_so_that_a_run_replays_in_a_later_year(load, monkeypatch):
    content = "born,y\n" + "".join(f"1 May {25 + row % 9},{row}\n" for row in range(18))
    monkeypatch.setattr(dataset, "_clock_year", lambda: 2030)
    assert load(content).frame["born"].dt.year.agg(["min", "max"]).tolist() == [1931, 2030]
    overrides = {"dataset.path": "data.csv", "dataset.target": "y", "output.report": False}
    run = foldwise.run(overrides=overrides | {"split.folds": 2})
    monkeypatch.setattr(dataset, "_clock_year", lambda: 2032)
    assert load(content).frame["born"].dt.year.max() == 2032
    assert not foldwise.reproduce(run.path).differences
