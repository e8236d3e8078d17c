import csv
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from foldwise.core.errors import InputError
from foldwise.data.formats import decoding

ROWS = [
    ["name", "region", "day", "size", "price", "y"],
    ["Zoë", "NA", "2020-01-15", "1200", "3.5", "10.25"],
    ["Li, Wei", "EU", "2020-03-04", "15000", "NA", "11.5"],
    ["Bob", "None", "2021-12-25", "830", "1234.75", "-9.125"],
]
EXPECTED = pd.DataFrame(
    {
        "name": ["Zoë", "Li, Wei", "Bob"],
        "region": ["NA", "EU", "None"],
        "day": np.array(["2020-01-15", "2020-03-04", "2021-12-25"], "datetime64[us]"),
        "size": [1200.0, 15000, 830],
        "price": [3.5, np.nan, 1234.75],
        "y": [10.25, 11.5, -9.125],
    },
    index=pd.RangeIndex(1, 4, name="row"),
)


def written(rows=ROWS, **options):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **options}).writerows(rows)
    return out.getvalue()


CLEAN, SEMICOLONS = written(), written(delimiter=";")
FORMS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": written(delimiter="\t"),
    "bars": written(delimiter="|"),
    "colons": "\n".join(map("::".join, ROWS)),
    "spaces": "\n".join("  " + " \t ".join(f'"{c}"' if " " in c else c for c in r) for r in ROWS),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("15000", "15.000"),
    "thousands commas": CLEAN.replace("15000", '"15,000"').replace("1234.75", '"1,234.75"'),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "space after separator": "\n".join(", ".join(f'"{c}"' for c in row) for row in ROWS),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ë", "e\u0308"),
    "crlf": written(lineterminator="\r\n"),
    "cr": written(lineterminator="\r"),
    "title": "Sales, all regions\nExported,2024\n\n" + CLEAN,
    "padded title": "Sales,,,,,\n,,,,,\n" + CLEAN,
    "group headings": "who,,when,what,,\n" + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "blank rows": CLEAN.replace("\nBob", "\n\n  \n,,,,,\nBob") + "\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("5\n", "5,\n"),
    "padded header": CLEAN.replace("size,", " size ,"),
    "day first": re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3/\2/\1", CLEAN),
    "month first": re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\2/\3/\1", CLEAN),
    "accountants' negatives": CLEAN.replace("-9.125", "(9.125)"),
    **{f"gap {gap}": CLEAN.replace("0,NA", f"0,{gap}") for gap in ("", "?", "-", "#N/A", "n/a")},
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("target", ["Y", None])
def test_every_form_reads_as_the_clean_file(load, form, target):
    data = load(FORMS[form], target=target)
    assert_frame_equal(data.frame, EXPECTED)
    assert [f.kind for f in data.output.findings] == (
        ["assumed_encoding"] if form == "cp1252" else []
    )


def test_what_was_detected_is_told_and_stored(load):
    data = load(("Title\n\n" + SEMICOLONS.replace(".", ",")).encode("cp1252"), target="y")
    assert data.output.summary["Read"] == (
        "data.csv: 3 rows of 6 columns, windows-1252, separator semicolon, header on line 3, "
        "decimal comma, dates in day"
    )
    assert data.files[0].items() >= {"rows": 3, "header": 3, "decimal": ","}.items()


UNCLEAR = [
    ('x,y\n"1,234",1\n"2,500",2\n', "two ways.*'1,234' on line 2", {"decimal": "."}, 1234),
    ("x;y\n1.234;1\n2.500;2\n", "dataset.decimal", {"decimal": ","}, 1234),
    ("x,y\n03/04/2020,1\n05/04/2020,2\n", "day_first", {"day_first": True}, "2020-04-03"),
    ("x,y,y\n1,2,3\n4,5,6\n", "2 columns named 'y'.*dataset.columns", {"columns": list("xzy")}, 1),
    ("1,2\n3,4\n", "no header.*dataset.columns", {"columns": ["x", "y"]}, 1),
    ("x,y\n1,2\n3,4\nTotal,6\n", "total.*line 4.*dataset.footer=1", {"footer": 1}, 1),
    ("x,y\n1,2\n3,4\nTotal,6\nSource: us,\n", "total.*line 4.*footer=2", {"footer": 2}, 1),
    ("n,x,y\na,1,2\nTotal,9,7\nb,3,4\nc,5,1\n", "total.*line 3.*drop", {"footer": 0}, 1),
    ("n,x,y\nTotal,4,6\na,1,2\nb,3,4\n", "total.*line 2.*drop.*footer=0", {"footer": 0}, 4),
    ("x,y\n21-03-04,1\n21-03-28,2\n21-04-02,4\n", "as %y", {"day_first": True}, "2004-03-21"),
    ("x,y\n1,2\n3,4\n5,1\n9,7\n", "dataset.footer=0", {"footer": 0}, 1),
    ("x,y\n1,2\n3,4\nSource: us\n", "dataset.footer=1", {"footer": 1}, 1),
    ("x,y\nkg,cm\n1,2\n3,4\n", "'kg'.*dataset.subheader=1", {"subheader": 1}, 1),
    ("x,y\nkg,\n1,2\n3,4\n", "dataset.subheader=1", {"subheader": 1}, 1),
    ("x,y\n1,2\n3,4\n5,7\ntbd,1\n", "'tbd' on line 5.*parse_number", {"missing": ["tbd"]}, 1),
    ("x,y\n1,2\n3,4\ninf,1\n", "infinite on line 4", {"missing": ["inf"]}, 1),
]


@pytest.mark.parametrize(("content", "message", "settings", "first"), UNCLEAR)
def test_an_ambiguity_names_the_key_that_settles_it(load, content, message, settings, first):
    with pytest.raises(InputError, match=message):
        load(content, target="y")
    expected = pd.Timestamp(first) if isinstance(first, str) else first
    assert load(content, target="y", **settings).frame["x"].iloc[0] == expected


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        (["1.5", "2.5"], {"decimal": ","}, "'1.5' on line 2 .* does not fit dataset.decimal"),
        (["1.5", "2,5"], {}, "mixes two styles of number"),
        (["13/04/2020", "1/1/2020"], {"day_first": False}, "does not fit dataset.day_first"),
        (["13/04/2020", "04/13/2020"], {}, "mixes two styles of date"),
    ],
)
def test_a_clash_of_styles_never_becomes_levels(load, values, settings, message):
    with pytest.raises(InputError, match=message):
        load("x;y\n{};1\n{};2\n".format(*values), target="y", **settings)


def test_a_doubtful_column_that_nothing_uses_does_not_stop_the_run(load):
    content = 'x,z,y\n"1,234",1,1\n"2,500",2,2\n'
    for options in ({"unused": ("X",)}, {"only": ("z",)}, {"text": ["x"]}):
        assert list(load(content, target="y", **options).frame["x"]) == ["1,234", "2,500"]
    assert [finding.kind for finding in load(content).output.findings] == ["numbers_as_text"]


@pytest.mark.parametrize(
    ("column", "kind", "rule"),
    [
        (["kind", "EU", "EU", "eu."], "similar_levels", 'old: ["eu."], new: EU'),
        (["sale_date", "43831", "43900", "44000"], "dates_as_numbers", "format: excel"),
        (["Day", "20200131", "20200201", ""], "dates_as_numbers", 'format: "%Y%m%d"'),
    ],
)
def test_a_column_that_works_but_looks_unmeant_is_a_finding(load, column, kind, rule):
    [finding] = load("{},y\n{},1\n{},2\n{},4\n".format(*column), target="y").output.findings
    assert finding.kind == kind and rule in finding.message


def test_a_few_levels_with_a_stray_word_are_only_a_finding(load):
    rows = "".join(f"{['2', '3', '4', 'more'][n % 4]},{n}\n" for n in range(40))
    [finding] = load("doors,y\n" + rows, target="y").output.findings
    assert "'more' on line 5" in finding.message


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("x,y\n", "header but no rows"),
        (bytes(range(256)) * 4, "binary file"),
        ("<!-- login --><html>", "web page"),
        ("x,z\n1,2\n", "dataset.target: there is no column 'y'"),
        ("x,y\n1,2\n3,2\n", "constant"),
        ("x,y\n1,2020-01-02\n3,2020-03-04\n", "holds dates such as"),
        ("x,y\n1,\n3,\n", "No rows .* left"),
        ("x,y\n1,2\n3\n4,5\n", "over 1%: line 3"),
        ('y,x\n1,a\n2,"b\n3,c\n4,d\n', "quote that opens on line 3"),
        ('y,x\n1,a\n2,"b\n3,c\n4,"d\n5,e\n', "quote that opens on line 3"),
    ],
)
def test_bad_input_gets_a_message(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content, target="y")


@pytest.mark.parametrize("block_bytes", [700, 1 << 22])
def test_a_ragged_row_is_set_aside_with_its_line(load, monkeypatch, block_bytes):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", block_bytes)
    rows = [f'{n},"note\n{n}"' if n % 50 == 7 else f'{n},5" disk' for n in range(300)]
    rows[200], rows[250] = "\n200,too,many", ",no target"
    content = "y,note\n" + "\n".join(rows)
    data = load(content, target="y")
    lines = content.splitlines()
    assert data.output.tables["dropped"].drop(columns="cause").to_dict("list") == {
        "row": [201, 251],
        "rule": ["wrong number of fields", "no target (y)"],
        "line": [lines.index("200,too,many") + 1, lines.index(",no target") + 1],
        "text": ["200, too, many", ", no target"],
    }
    assert list(data.frame.index) == [y + 1 for y in data.frame["y"]]


@pytest.mark.parametrize(("late", "value"), [("$7", 7), ("7.5", 7.5), ('"7,000.5"', 7000.5)])
def test_what_comes_after_the_sample_is_still_read(load, monkeypatch, late, value):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 2000)
    content = "x,name\n" + "1,a\n" * 2000 + f"{late},é\n"
    assert list(load(content.encode("cp1252")).frame.iloc[-1]) == [value, "é"]


def test_a_late_thousands_point_among_decimal_commas(load):
    assert load("x;y\n" + "1,5;1\n" * 500 + "1.234;2\n").frame["x"].iloc[-1] == 1234


def test_skipped_lines_may_span_blocks(load, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 100)
    data = load("a note\n" * 95 + "x,y\n1,2\n3,\n5,6\n", skip=95, target="y")
    assert list(data.output.tables["dropped"]["line"]) == [98]


def test_a_row_of_gaps_counts_and_a_blank_one_does_not(load):
    data = load("x,y\n1,2\nNA,NA\n,\n3,4\n", target="y")
    assert list(data.frame.index) == [1, 3]


def test_long_ids_keep_their_digits(load):
    ids = ["900719925474099301", "900719925474099302"]
    assert list(load("key,y\n{},1\n{},2\n".format(*ids)).frame["key"]) == ids


def test_given_names_replace_a_header_but_never_a_row(load):
    names = {"columns": ["a", "b", "c"], "text": ["a"]}
    assert len(load("p,q,r\n1,2,3\n4,5,6\n", **names).frame) == 2
    assert len(load("tbd,2,3\n1,2,3\n4,5,7\n", **names).frame) == 3


def test_headers_that_are_numbers(load):
    data = load("country,2019,2020\nA,1,2\nB,3,5\n", target="2020")
    assert list(data.frame.columns) == ["country", "2019", "2020"]


def test_a_single_column_with_a_space_in_its_name(load):
    assert list(load("Lot Area\n12\n15\n", target="lot area").frame["Lot Area"]) == [12, 15]


def test_a_stated_encoding(load):
    content = "город,y\nЮжный,1\nПляж,2\n".encode("cp1251")
    assert list(load(content, encoding="cp1251").frame["город"]) == ["Южный", "Пляж"]
    with pytest.raises(InputError, match=r"not in dataset\.encoding=utf-8"):
        load(content, encoding="utf-8")


def test_csv_spectrum(load, shared):
    files = sorted((shared / "csv-dialects" / "csvs").iterdir())
    assert files
    for path in files:
        expected = json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_bytes())
        frame = load(path, text=list(expected[0])).frame
        assert frame.fillna("").to_dict("records") == expected


def test_nist_files_need_only_settings_and_are_rounded_correctly(load, shared):
    for path in sorted((shared / "nist").iterdir()):
        rows = [line.split() for line in path.read_text().splitlines()[60:] if line.strip()]
        names = ["y", *(f"x{n}" for n in range(1, len(rows[0])))]
        frame = load(path, skip=60, columns=names, target="y").frame
        assert frame.to_numpy().tolist() == [list(map(float, row)) for row in rows]


WORDS = st.text('ab é,;|\t"\n', max_size=8).map(lambda middle: f"w{middle}x")
FLOATS = st.floats(allow_nan=False, allow_infinity=False)


@given(
    st.lists(st.tuples(WORDS, FLOATS, st.none() | st.integers(-(10**9), 10**9)), min_size=1),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_what_the_csv_module_writes_is_read_back(load, rows, separator, line_end, encoding):
    content = written([("word", "x", "n"), *rows], delimiter=separator, lineterminator=line_end)
    frame = load(content.encode(encoding), text=["word"], decimal=".", footer=0).frame
    assert frame.astype(object).where(frame.notna(), None).to_numpy().tolist() == [
        list(row) for row in rows
    ]


@given(st.text('y1.,;"\n\r -é', max_size=60))
def test_any_text_is_accounted_for_or_refused(load, body):
    try:
        data = load("x,y\n1,2\n3,5\n" + body, target="y")
    except InputError:
        return
    assert len(data.frame) + len(data.output.tables["dropped"]) == data.files[0]["rows"]


def test_the_advice_on_subtotals_works(load):
    rows = "".join(f"{n},{n}\n" * 7 + f"Subtotal,{7 * n}\n" for n in (1, 2))
    content = "the name,y\n" + rows.replace("1,", "a,").replace("2,", "b,") + "c,3\n" * 9
    with pytest.raises(InputError, match="line 17") as refusal:
        load(content, target="y")
    rule = str(refusal.value).partition("cleaning rule ")[2].partition(", or set")[0]
    assert load(content, rule, target="y").frame["y"].max() == 3


def test_a_level_called_total_is_no_total(load):
    content = "kind,y\n" + "Partial,10\nTotal,37\nRevision,21\n" * 9
    assert len(load(content, target="y").frame) == 27


@pytest.mark.parametrize("days", ["21/03/20 04/03/20 09/03/20", "15/12/12 15/12/13 15/12/19"])
def test_a_short_year_usually_comes_last(load, days):
    content = "x,y\n" + "".join(f"{day},{n * n + 5}\n" for n, day in enumerate(days.split()))
    found = load(content, target="y").frame["x"]
    assert found.dt.strftime("%d/%m/%y").tolist() == days.split()


@pytest.mark.parametrize("form", ["'{}", '"=""{}"""'])
def test_numbers_that_an_export_has_guarded(load, form):
    content = "x,y\n" + "".join(f"{form.format(n + 0.5)},{n}\n" for n in (1, 5))
    assert load(content, target="y").frame["x"].tolist() == [1.5, 5.5]


def test_rows_between_two_stray_quotes_are_a_finding(load):
    data = load('x,y\na,1\n"12 inch,2\nb,3\nc,4\nd 5",5\ne,6\n', target="y")
    assert [finding.kind for finding in data.output.findings] == ["swallowed_rows"]


def test_long_ids_far_down_a_column_stay_distinct(load):
    ids = [*map(str, range(400)), "12345678901234567891", "12345678901234567892"]
    assert load("x,y\n" + "".join(f"{one},1\n" for one in ids)).frame["x"].tolist() == ids


@pytest.mark.parametrize("row", [5, 2500])
@pytest.mark.parametrize("code", ["-99,9", "Infinity"])
def test_a_code_for_a_gap_holds_wherever_it_first_stands(load, code, row):
    cells = [f"{number},25" for number in range(3000)]
    cells[row] = code
    frame = load("x;y\n" + "".join(f"{cell};1,5\n" for cell in cells), missing=[code]).frame
    assert np.flatnonzero(frame["x"].isna()).tolist() == [row]


def test_a_wide_table_in_several_blocks(load, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 30_000)
    values = np.random.default_rng(0).normal(size=(40, 2100)).round(2)
    values[::7, ::5], values[30, 3] = np.nan, np.nan
    table = pd.DataFrame(values).add_prefix("x")
    table.insert(900, "kind", ["a", "b"] * 20)
    lines = table.to_csv(index=False).splitlines()
    lines[31] = lines[31].replace(",,", ",unknown,", 1)
    lines.insert(20, "")
    frame = load("\n".join(lines), missing=["unknown"]).frame
    assert frame.reset_index(drop=True).equals(table)
