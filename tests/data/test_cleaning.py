import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from foldwise.config.search_path import EXPERIMENTS
from foldwise.core.errors import InputError
from foldwise.core.messages import note_column
from foldwise.data.cleaning.base import Rule

NAN = math.nan
CSV = """name,size,price,day,y
a,1.5M,$4,20200115,1
b,n/a,-,20200116,2
b,200k,$10,20200117,3
,Varies,$1000,20200118,9
"""
SIZE = "parse_number: {columns: [size], units: {k: 1, M: 1000}, missing: [Varies]}"
EXAMPLES = {
    "drop_missing": ("drop_missing: name", "y", [1, 2, 3]),
    "drop_duplicates": ("drop_duplicates: {columns: [name], keep: last}", "y", [1, 3, 9]),
    "parse_number": (SIZE, "size", [1500, NAN, 200, NAN]),
    "parse_date": (
        "parse_date: {columns: [day], format: '%Y%m%d'}",
        "day",
        list(pd.date_range("2020-01-15", periods=4)),
    ),
    "replace": ("replace: {columns: [price], old: ['-'], new: 0}", "price", [4, 0, 10, 1000]),
    "rename": ("rename: {columns: [PRICE], to: [cost]}", "cost", [4, NAN, 10, 1000]),
    "fill": ("fill: {columns: [price], value: 1.5}", "price", [4, 1.5, 10, 1000]),
    "keep": ("keep: price < 100", "y", [1, 3]),
    "drop": ("drop: price >= 100", "y", [1, 2, 3]),
    "derive": ("derive: {column: half, expression: price / 2}", "half", [2, NAN, 5, 500]),
    "limit": ("limit: {columns: [price], min: 5, max: 10}", "y", [2, 3]),
}


def ledger(data):
    return pd.DataFrame(data.output.tables["cleaning"])


def kinds(data):
    return [finding.kind for finding in data.output.findings]


@pytest.mark.parametrize("name", Rule.options())
def test_each_rule_does_its_job_and_accounts_for_every_row(load, load_for, name):
    rule, column, expected = EXAMPLES[name]
    options = {"target": "y", "unused": ("size", "day")}
    data = load(CSV, f"- {rule}", **options)
    np.testing.assert_equal(data.frame[column].tolist(), expected)
    assert data.output.findings == []
    assert list(ledger(data)["rows_after"]) == [4, len(expected)]
    assert sorted([*data.frame.index, *data.output.tables["dropped"]["row"]]) == [1, 2, 3, 4]
    assert len(data.raw) == 4

    new = load_for(CSV, f"- {rule}", **options)(CSV)
    kept = (note_column(new.notes, len(new.frame)) == "").to_numpy()
    pd.testing.assert_frame_equal(new.frame[kept], data.frame)


def test_unchanged_columns_share_memory_with_the_raw_rows(load):
    data = load(CSV, f"- {SIZE}", target="y")
    assert np.shares_memory(data.raw["y"].to_numpy(), data.frame["y"].to_numpy())
    assert data.raw["size"].iloc[0] == "1.5M"
    assert list(ledger(data)["cells_changed"]) == [0, 4]


def test_a_percentile_is_numpys_and_is_a_finding(load):
    x = np.random.default_rng(0).normal(size=200)
    frame = pd.DataFrame({"x": x, "y": np.arange(200)})
    data = load(frame, "- limit: {columns: x, max_percentile: 90, action: clip}", target="y")
    assert list(data.frame["x"]) == list(np.minimum(x, np.percentile(x, 90)))
    assert (kinds(data), ledger(data)["cells_changed"][1]) == (["reads_other_rows"], 20)


@pytest.mark.parametrize(
    ("rules", "target", "expected"),
    [
        ("- fill: {columns: x, method: above}", "y", ["reads_other_rows"]),
        ("- keep: y < 5", "y", ["target_filter"]),
        ("- keep: y < 100", "y", []),
        ("- drop_missing: y", "y", []),
        ("- limit: {columns: y, max: 5, action: clip}", "y", ["target_filter"]),
        ("[{drop: y > 5}, {rename: {columns: y, to: t}}]", "t", ["target_filter"]),
        ("- derive: {column: z, expression: y / 2}", "y", ["leak"]),
        ("- derive: {column: z, expression: log(y)}", "z", ["leak"]),
        ("- derive: {column: y, expression: log(y)}", "y", []),
    ],
)
def test_findings(load, rules, target, expected):
    assert kinds(load("x,y\n1,1\n,2\n3,9\n4,\n", rules, target=target)) == expected


@pytest.mark.parametrize(
    ("rules", "column", "expected"),
    [
        ("- parse_number: x", ["1,000+", "5,000+"], [1000, 5000]),
        ("- parse_number: {columns: x, decimal: ','}", ["1.234", "5.000"], [1234, 5000]),
        ("- parse_number: {columns: x, units: {'%': 1}}", ["7%", "9%"], [7, 9]),
        ("- parse_number: {columns: x, units: {$: 1, €: 2}}", ["$3", "€3"], [3, 6]),
        ("- parse_number: {columns: x, unreadable: gap}", ["1", "one"], [1, NAN]),
        ("- parse_number: {columns: x, missing: [-999]}", ["1", "-999.0"], [1, NAN]),
        ("- replace: {columns: x, old: [2207], new: 2007}", ["2207.0", "1"], [2007, 1]),
        ("- replace: {columns: x, old: [1], new: low}", ["1", "2"], ["low", "2"]),
        ("- replace: {columns: x, old: [NA]}", ["NA", "EU"], [NAN, "EU"]),
        ("- fill: {columns: x, value: none}", ["", "EU"], ["none", "EU"]),
        (
            "[{rename: {columns: x, to: z}}, {parse_number: {columns: z, units: {'%': 1}}},"
            " {rename: {columns: z, to: x}}]",
            ["7%", "9%"],
            [7, 9],
        ),
        (
            "- parse_date: {columns: x, format: excel}",
            ["43831", "43831.5"],
            list(pd.to_datetime(["2020-01-01 00:00", "2020-01-01 12:00"])),
        ),
    ],
)
def test_value_rules(load, rules, column, expected):
    content = "x\ty\n{}\t1\n{}\t2\n".format(*column)
    np.testing.assert_equal(load(content, rules, target="y").frame["x"].tolist(), expected)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("- parse_number: size", r"rules\[0\].parse_number: '1.5M' in column 'size' on line 2"),
        ("- parse_date: name", "is not a date"),
        ("- parse_date: {columns: day, format: '%Q'}", "cannot use format"),
        ("- drop_missing: nam", "Did you mean 'name'"),
        ("- keep: y > 100", "`keep: y > 100` dropped the last 4 rows"),
        ("[{keep: y > 100}, drop_duplicates, {keep: name == 'a'}]", "`keep: y > 100` dropped"),
        ("- keep: y", "needs a condition"),
        ("- fill: {columns: price, value: free}", "holds numbers"),
        ("- fill: {columns: price}", "needs either"),
        ("- limit: price", "needs `min`"),
        ("- limit: {columns: name, max: 1}", "does not hold numbers"),
        ("- rename: {columns: name, to: y}", "two columns named 'y'"),
    ],
)
def test_messages(load, rules, message):
    with pytest.raises(InputError, match=message):
        load(CSV, rules, target="y", unused=("size",))


def test_weights_must_be_positive(load):
    assert len(load("w,y\n1,1\n,2\n2,3\n", target="y", weight="w").frame) == 2
    with pytest.raises(InputError, match="not above 0 on line 3"):
        load("w,y\n1,1\n-1,2\n", target="y", weight="w")


def test_a_test_file_is_cleaned_with_the_training_limits(load):
    Path("test.csv").write_text("Y;code;X\n1;01;2,5\n;02;1\n5;03;99\n")
    rules = "- limit: {columns: x, max_percentile: 50, action: clip}"
    train = "x,code,note,y\n1,a,p,1\n3,b,q,2\n5,c,r,4\n"
    data = load(train, rules, target="y", test_path="test.csv", unused=("note",))
    assert list(data.held_out) == [False] * 3 + [True] * 2
    assert list(data.frame.index) == [1, 2, 3, 1, 3]
    assert data.frame[["x", "code"]][data.held_out].to_numpy().tolist() == [[2.5, "01"], [3, "03"]]
    assert list(ledger(data)["rows_after"]) == [6, 6, 5]
    assert data.output.tables["dropped"][["file", "line"]].to_numpy().tolist() == [["test.csv", 3]]
    with pytest.raises(InputError, match=r"test\.csv has no column note"):
        load(train, target="y", test_path="test.csv")


def test_the_play_store_ledger(load, shared):
    experiment = yaml.safe_load((EXPERIMENTS / "playstore-classic.yaml").read_bytes())
    rules = yaml.dump(experiment["cleaning"]["rules"])
    data = load(shared / "playstore" / "googleplaystore.csv", rules, target="Rating")
    table, dropped = ledger(data), data.output.tables["dropped"]
    assert list(table["rows_after"]) == [10841, 10840, *[9360] * 5, 9353, 9353, 9338, 8885, 8879]
    assert table["cells_changed"][5] == 1637
    assert (dropped["line"][0], len(dropped)) == (10474, 10841 - 8879)
