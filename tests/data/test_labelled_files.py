"""Value labels, dates and durations in Stata, SPSS and SAS files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldwise.config.limits import Limits
from foldwise.data.cleaning.base import Cleaning
from foldwise.data.formats.stored_times import as_times
from foldwise.data.loading.new_rows import load_new
from foldwise.data.outcomes import find_classes
from foldwise.store.migrations.format2 import FromFormat2
from foldwise.tabular.models.ordinal import Ordinal
from foldwise.targets.base import TargetRequest
from foldwise.targets.classes import Classes


def spss(codes, labels=None, name="t.sav", **options):
    frame = pd.DataFrame({"q": codes, "y": np.arange(len(codes))})
    pyreadstat.write_sav(frame, name, variable_value_labels={"q": labels or {}}, **options)
    return Path(name)


def values(frame):
    return [None if pd.isna(value) else value for value in frame["q"]]


@pytest.mark.parametrize(
    ("codes", "labels", "expected"),
    [
        ([1, 2, 8], {1: "Yes", 2: "No", 8: "Don't know"}, ["Yes", "No", None]),
        ([0, 1, 2, 9], {9: "DK/NA"}, [0, 1, 2, None]),
        ([0, 1, 2, 99, -1], {99: "Vet ikke", -1: "Nekter"}, [0, 1, 2, None, None]),
        ([20, 30, 40, 99], {99: "99 or older"}, [20, 30, 40, 99]),
        ([-3, -2, 0, 2, 3], {-3: "Left", 3: "Right"}, [-3, -2, 0, 2, 3]),
        ([1, 2, 3, 4, 5], {1: "Low", 3: "Middle", 5: "High"}, [1, 2, 3, 4, 5]),
        ([8, 9, 10], {8: "8", 9: "9", 10: "10"}, [8, 9, 10]),
        ([1, 2, 3], {1: "Ash", 2: "Elm", 3: "Elm"}, ["Ash", "Elm (2)", "Elm (3)"]),
        ([1, 2, 3, 7], {1: "a", 2: "b", 3: "c"}, ["a", "b", "c", "7"]),
        (["f", "m", "u"], {"f": "female", "m": "male", "u": "unknown"}, ["female", "male", None]),
    ],
)
def test_each_row_is_read_as_in_training_whatever_file_it_comes_in(
    load, load_for, codes, labels, expected
):
    data, read = load(spss(codes, labels), target="y"), load_for(spss(codes, labels), target="y")
    assert values(data.frame) == expected
    assert [f.kind for f in data.output.findings] == ["non_answers"] * (None in expected)
    for code, value in zip(codes, expected, strict=True):
        assert values(read(spss([code], labels, "new.sav")).frame) == [value]
    assert values(read(pd.DataFrame({"q": codes})).frame) == expected
    assert values(read(pd.DataFrame({"q": expected})).frame) == expected


def test_a_later_file_that_has_other_codes_is_read_by_its_labels(load_for):
    new = spss([0, 1, 2, 7], {0: "No", 1: "Yes", 2: "Maybe", 7: "Refused"}, "new.sav")
    read = load_for(spss([1, 2], {1: "No", 2: "Yes"}), target="y")
    assert values(read(new).frame) == ["No", "Yes", "Maybe", None]
    assert values(load_for("q,y\nNo,1\nYes,2\n", target="y")(new).frame)[:2] == ["No", "Yes"]


def test_settings_keep_the_codes_or_the_non_answers(load):
    file = spss([1, 2, 8], {1: "Low", 2: "High", 8: "Refused"})
    assert values(load(file, target="y", keep_codes=["q"]).frame) == [1, 2, None]
    assert values(load(file, target="q", target_kind="number").frame) == [1, 2]
    assert values(load(file, not_missing=["Refused"]).frame) == ["Low", "High", "Refused"]


@pytest.mark.parametrize(
    ("labels", "stated", "positive", "is_guess"),
    [
        ({0: "Rents", 1: "Owns"}, None, "Owns", False),
        ({1: "No", 2: "Yes"}, None, "Yes", False),
        ({0: "Yes", 1: "No"}, None, "No", True),
        ({1: "Rents", 2: "Owns"}, None, "Rents", True),
        ({1: "Rents", 2: "Owns"}, "2", "Owns", False),
    ],
)
def test_the_positive_class_follows_the_codes(load, labels, stated, positive, is_guess):
    file = spss([min(labels), max(labels), max(labels)], labels)
    found = find_classes(load(file, target="q", positive=stated))
    assert (list(found.counts)[1], found.positive_is_guess) == (positive, is_guess)


def test_the_codes_order_the_classes_and_an_ordinal_column_is_a_grade(load):
    labels = {1: "Poor", 2: "Fair", 10: "Good", 99: "No answer"}
    data = load(spss([10, 2, 1, 99] * 2, labels), target="q")
    target = Classes.from_data(TargetRequest(data=data))
    assert [target.labels[at] for at in Ordinal()._order(target)] == ["Poor", "Fair", "Good"]
    assert not data.grades
    file = spss([10, 2, 1, 99], labels, variable_measure={"q": "ordinal"})
    assert load(file, target="y").grades == {"q": ["Poor", "Fair", "Good"]}


@settings(max_examples=15, derandomize=True, deadline=None)
@given(
    st.sampled_from(["td", "tw", "tm", "tq", "th", "tc"]),
    st.lists(st.integers(-200, 400), min_size=1),
)
def test_stata_dates_agree_with_pandas(tmp_path_factory, unit, counts):
    path = tmp_path_factory.mktemp("dates") / "t.dta"
    stored = np.array([*counts, np.nan])
    pyreadstat.write_dta(pd.DataFrame({"t": stored}), path, variable_format={"t": f"%{unit}"})
    expected = pd.read_stata(path)["t"].to_numpy("datetime64[us]")
    np.testing.assert_array_equal(as_times("Stata", f"%{unit}", stored), expected)


DAY = pd.Timestamp("2020-04-01")
SINCE_1960 = (DAY - pd.Timestamp("1960-01-01")).days
SINCE_1582 = (DAY.toordinal() - pd.Timestamp("1582-10-14").toordinal()) * 86_400
FORMATS = [
    ("dta", "%tdNN/DD/CCYY %-td %d", SINCE_1960, DAY),
    ("dta", "%tmMon_CCYY", 60 * 12 + 3, DAY),
    ("dta", "%tq", 60 * 4 + 1, DAY),
    ("dta", "%tC %tcDDmonCCYY_HH:MM", SINCE_1960 * 86_400e3, DAY),
    ("dta", "%tcHH:MM %tchh:MM_am", 90_000, 90),
    ("dta", "%ty %9.0g", 2020, 2020),
    ("sav", "DATE11 ADATE10 EDATE10 JDATE7 SDATE10 QYR8 MOYR8 WKYR10", SINCE_1582, DAY),
    ("sav", "DATETIME23.2 YMDHMS20", SINCE_1582, DAY),
    ("sav", "TIME11 DTIME13 DOLLAR8", 97 * 3600, 97 * 3600),
    ("xport", "DATE9 YYMMDD10 MONYY7 YYQ6 E8601DA10 WORDDATE", SINCE_1960, DAY),
    ("xport", "DATETIME20 E8601DT19 DTDATE9", SINCE_1960 * 86_400, DAY),
    ("xport", "TIME8 HHMM5 MMSS8 BEST12", 97 * 3600, 97 * 3600),
    ("xport", "TOD8", SINCE_1960 * 86_400 + 90, 90),
]  # fmt: skip


@pytest.mark.parametrize(("form", "formats", "stored", "expected"), FORMATS)
def test_display_formats_give_dates_and_seconds(load, form, formats, stored, expected):
    named = {f"c{at}": one for at, one in enumerate(formats.split())}
    frame = pd.DataFrame(dict.fromkeys(named, (float(stored), np.nan)) | {"y": [1.0, 2.0]})
    getattr(pyreadstat, f"write_{form}")(frame, "t.bin", variable_format=named)
    read = load(Path("t.bin")).frame[list(named)]
    assert read.iloc[0].tolist() == [expected] * len(named) and read.iloc[1].isna().all()


def test_business_dates_stay_numbers_and_the_run_says_so(load):
    frame = pd.DataFrame({"day": [4.0, 5.0], "y": [1.0, 2.0]})
    pyreadstat.write_dta(frame, "t.dta", variable_format={"day": "%tbnyse"})
    data = load(Path("t.dta"))
    assert data.frame["day"].tolist() == [4, 5]
    assert [(f.kind, f.fields) for f in data.output.findings] == [
        ("business_days", {"columns": ["day"]})
    ]


def test_stata_integers_with_gaps_are_dates_and_codes_too(load):
    frame = pd.DataFrame({"day": [SINCE_1960, None, 0, 0, 0], "q": [1, None, 2, 3, 99]})
    options = {"variable_format": {"day": "%td"}, "variable_value_labels": {"q": {99: "Vet ikke"}}}
    pyreadstat.write_dta(frame.astype("Int32"), "t.dta", **options)
    read = load(Path("t.dta")).frame
    assert read["day"].iloc[0] == DAY and values(read) == [1, None, 2, 3, None]


def test_a_format_2_model_reads_a_file_as_it_did_in_training(load):
    """Release 0.2 fitted months since 1960, a refusal's code, and one level for two codes."""
    state = load("month,kids,town,y\n723,9,Elm,1\n724,1,Ash,2\n", target="y").state
    old = {k: v for k, v in state.items() if k not in ("codebooks", "class_labels")}
    pyreadstat.write_dta(
        pd.DataFrame({"month": [723], "kids": [9], "town": [3]}),
        "new.dta",
        variable_format={"month": "%tm"},
        variable_value_labels={"kids": {9: "Refused"}, "town": {2: "Elm", 3: "Elm"}},
    )
    upgraded = FromFormat2().cleaning(json.loads(json.dumps(old)))
    new = load_new(Path("new.dta"), Cleaning(), upgraded, ["month", "kids", "town"], Limits())
    assert new.frame.iloc[0].tolist() == [723, 9, "Elm"]
