import math

import pandas as pd
import pytest

from foldwise.core.errors import InputError
from foldwise.core.messages import note_column, rows_per_kind

TRAIN = """code,price,size,day,y
A1,"1,200.5",2k,13/01/2020,1
007,3,3M,14/01/2020,2
B2,4,5k,15/01/2020,4
"""
RULES = """
- rename: {columns: [price], to: [cost]}
- parse_number: {columns: [size], units: {k: 1, M: 1000}}
- derive: {column: ratio, expression: cost / size}
- keep: y < 100
- keep: cost < 5000
- limit: {columns: [size], max_percentile: 50, action: clip}
"""


def notes(new):
    return note_column(new.notes, len(new.frame)).tolist()


@pytest.fixture
def read(load_for):
    return load_for(TRAIN, RULES, target="y")


def test_one_row_is_typed_like_the_training_data(read):
    new = read('extra,DAY,size,price,code\nx,03/04/2020,9M,"9,000",007\n')
    assert new.original.iloc[0].tolist() == ["x", "03/04/2020", "9M", "9,000", "007"]
    assert new.frame.iloc[0].to_dict() == {
        "code": "007",
        "cost": 9000,
        "size": 5,
        "day": pd.Timestamp("2020-04-03"),
        "ratio": 1,
    }
    assert notes(new) == ["cleaning would drop this row (keep: cost < 5000)"]


def test_a_frame_may_hold_values_that_are_parsed_already(read):
    frame = pd.DataFrame(
        {"code": [7], "price": [6], "size": [1.5], "day": [pd.Timestamp(0)], "y": [None]}, ["a"]
    )
    new = read(frame)
    assert (new.frame["code"][1], new.frame["ratio"][1], notes(new)[0]) == ("7", 4, "")
    assert new.original is frame


def test_a_missing_column_is_named_as_the_file_has_it(read):
    with pytest.raises(InputError, match=r"no column 'price'.* Did you mean 'prize'"):
        read("code,prize,size,day\na,1,1k,2020-01-01\n")


def test_bad_cells_and_rows_are_noted_and_none_is_dropped(read):
    good = "a,1,1k,2020-01-01,tbd\n"
    bad = "a,ask,1k,2020-01-01,\na,1,0,2020-01-01,\na,1\n"
    new = read("code,price,size,day,y\n" + good * 2 + bad)
    assert len(new.original) == len(new.frame) == 5
    assert notes(new)[:2] == ["", ""]
    assert "price is not a number" in notes(new)[2] and math.isnan(new.frame["cost"][3])
    assert "no finite value" in notes(new)[3]
    assert notes(new)[4] == "wrong number of fields, so it is not predicted"
    assert rows_per_kind(new.notes) == {
        "unreadable_value": 2,
        "ragged_row": 1,
        "cleaning_would_drop": 1,
    }
    assert new.original.iloc[4, :2].tolist() == ["a", "1"]


def test_a_column_that_is_mostly_unreadable_is_an_error(read):
    with pytest.raises(InputError, match=r"'43831' in column 'day' on line 2 .* is not a date"):
        read("code,price,size,day\na,1,1k,43831\n")


def test_a_file_from_another_locale_does_not_inherit_the_decimal_mark(load_for):
    read = load_for("x;y\n1,5;1\n2,5;2\n", target="y")
    assert read("x;z\n1.234;a\n").frame["x"][1] == 1234
    assert read("x,z\n1.234,a\n").frame["x"][1] == 1.234


@pytest.mark.parametrize("new", ["notes\n9 5 6\n", "notes\n5 6\n", "b,a\n6,5\n"])
def test_a_headerless_layout_is_reused(load_for, new):
    read = load_for("notes\n1 2 3\n4 5 7\n", skip=1, columns=["y", "a", "b"], target="y")
    assert read(new).frame[["a", "b"]].to_numpy().tolist() == [[5, 6]]


def test_ids_are_labels(load_for):
    read = load_for("u,i,r\n1,a,1\n2,b,2\n", user="u", item="i", target="r")
    assert read(pd.DataFrame({"u": [1.0], "i": [7]})).frame.iloc[0].tolist() == ["1", "7"]


@pytest.mark.parametrize("settings", [{"columns": list("uir")}, {"header": False}])
def test_position_never_overrules_a_header(load_for, settings):
    names = settings.get("columns", ["column_1", "column_2", "column_3"])
    roles = dict(zip(("user", "item", "target"), names, strict=True))
    read = load_for("1,7,1\n2,8,2\n", **settings, **roles)
    assert read("2,7\n").frame.iloc[0].tolist() == ["2", "7"]
    with pytest.raises(InputError, match="has no column"):
        read("movie,viewer\n7,2\n")


@pytest.mark.parametrize("new", ["C,b,A\n9,6,5\n", pd.DataFrame({"B": [6], "A": [5]})])
def test_a_header_that_training_renamed_is_matched_by_name(load_for, new):
    read = load_for("A,B,C\n1,2,3\n4,5,7\n", columns=["x", "z", "y"], target="y")
    assert read(new).frame[["x", "z"]].to_numpy().tolist() == [[5, 6]]


def test_repeated_headings_are_matched_by_position(load_for):
    read = load_for("A,A,C\n1,2,3\n4,5,7\n", columns=["x", "z", "y"], target="y")
    assert read("A,A\n5,6\n").frame[["x", "z"]].to_numpy().tolist() == [[5, 6]]


@pytest.mark.parametrize("rules", ["", "- parse_number: x"])
def test_another_currency_is_not_taken_for_the_trained_one(load_for, rules):
    read = load_for("x,y\n$1,1\n$2,3\n", rules, target="y")
    new = read("x,z\n€5,a\n6,a\n$7,a\nUSD 8,a\n")
    assert new.frame["x"].fillna(-1).tolist() == [-1, 6, 7, 8]
    assert notes(new) == ["x is in another currency than $, so it is taken as a gap", "", "", ""]
    with pytest.raises(InputError, match=r"'¥60' in column 'x' on line 2 .* `units`"):
        read("x\n¥60\n")


def test_a_rule_may_give_the_worth_of_a_currency_that_training_lacked(load_for):
    rules = "- parse_number: {columns: x, units: {$: 1, €: 1.5}}"
    read = load_for("x,y\n$1,1\n$2,3\n", rules, target="y")
    assert read("x\n€4\n$5\n").frame["x"].tolist() == [6, 5]


def test_words_are_no_currencies(load_for):
    read = load_for("x,y\nAUDI,1\nvw,3\n", "- replace: {columns: x, old: vw, new: VW}", target="y")
    assert read("x\nCADILLAC\n").frame["x"].tolist() == ["CADILLAC"]


def test_a_test_file_in_another_currency_is_refused(load, tmp_path):
    (tmp_path / "test.csv").write_text("x,y\n$3,1\n$4,1\n¥200,2\n", encoding="utf-8")
    with pytest.raises(InputError, match=r"'¥200' in column 'x' on line 4 of test\.csv"):
        load("x,y\n$1,1\n$2,3\n", target="y", test_path=str(tmp_path / "test.csv"))


def test_the_training_header_is_renamed_even_if_it_has_the_same_names(load_for):
    read = load_for("a,b,y\n1,2,3\n4,5,7\n", columns=["b", "a", "y"], target="y")
    assert read("a,b\n1,2\n").frame[["b", "a"]].to_numpy().tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("new", "expected"),
    [("1.234,NA\n-999,+2e1", [[1.234, -1], [-1, 20]]), ('1.234,"0,5"\n2,3', [[1234, 0.5], [2, 3]])],
)
def test_a_point_is_decimal_unless_another_column_shows_a_comma(load_for, new, expected):
    read = load_for("a,b,y\n1.5,2.5,1\n2.5,1.5,3\n", target="y", missing=["-999"])
    assert read(f"a,b\n{new}\n").frame.fillna(-1).to_numpy().tolist() == expected
