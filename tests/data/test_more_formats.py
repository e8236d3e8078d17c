import datetime
import datetime as dt
import gzip
import io
import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal
from pyarrow import parquet

from foldwise.config.limits import Limits
from foldwise.core.errors import InputError

TABLE = pd.DataFrame({"x": [1.234, None, 0.1], "kind": ["b", "é", "b"], "y": [2.0, 3.0, 7.0]})
ARFF = """% A comment
@RELATION toy
@attribute x real
@attribute 'kind' {b,é}
@attribute y integer
@data
1.234,b,2
?,é,3
{0 0.1, 2 7}
"""


def written(write, *arguments, **options):
    write(*arguments, "t.bin", **options)
    return Path("t.bin")


def database(path="t.db", **tables):
    with closing(sqlite3.connect(path)) as connection:
        for name, table in tables.items():
            table.to_sql(name, connection, index=False)
    return Path(path)


def records():
    return json.loads(TABLE.to_json(orient="records"))


def polars():
    return pytest.importorskip("polars").from_pandas(TABLE)


SOURCES = {
    **{
        f"json {orient}": lambda orient=orient: TABLE.to_json(orient=orient)
        for orient in ("records", "columns", "split")
    },
    "json lines": lambda: TABLE.to_json(orient="records", lines=True).replace("\n", "\r\n"),
    "json in an envelope": lambda: json.dumps({"count": 3, "results": records()}, indent=1),
    "json of lists": lambda: json.dumps(TABLE.to_dict("list")),
    "stata": lambda: written(TABLE.to_stata, write_index=False, version=118),
    "old stata": lambda: written(TABLE.to_stata, write_index=False),
    "spss": lambda: written(pyreadstat.write_sav, TABLE),
    "sas transport": lambda: written(pyreadstat.write_xport, TABLE),
    "arff": lambda: ARFF,
    "sqlite": lambda: database(other=TABLE[["x"]], data=TABLE),
    "gzipped sqlite": lambda: gzip.compress(database(data=TABLE).read_bytes()),
    "arrow": lambda: pa.table(TABLE),
    "polars": polars,
    "dict": lambda: TABLE.to_dict("list"),
}


@pytest.mark.parametrize("form", SOURCES)
def test_every_source_gives_the_same_rows_in_training_and_in_predicting(load, load_for, form):
    source, expected = SOURCES[form](), load(TABLE, target="y").frame
    assert_frame_equal(load(source, target="y").frame, expected)
    assert_frame_equal(load_for(TABLE, target="y")(source).frame, expected)


@pytest.mark.parametrize("form", ["json records", "json lines", "stata", "spss", "arff", "sqlite"])
def test_a_damaged_file_is_refused(load, form):
    source = SOURCES[form]()
    content = source.read_bytes() if isinstance(source, Path) else source.encode()
    with pytest.raises(InputError, match=r"Cannot read|not valid JSON"):
        load(content[: len(content) * 3 // 5], target="y")


def test_nested_json_and_long_ids(load):
    rows = [{"id": 2**60 + 1, "a": {"b": 1}}, {"id": 2**60, "a": None}, {"a": {"b": 2, "c": "x"}}]
    frame = load(json.dumps(rows)).frame
    assert list(frame) == ["id", "a.b", "a.c"]
    assert frame["id"][1] == str(2**60 + 1)


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_value_labels_become_levels_unless_they_only_mark_a_scale(load, write):
    table = pd.DataFrame({"sex": [1, 2] * 3, "mood": range(1, 7), "day": dt.date(2020, 1, 2)})
    labels = {"sex": {1: "male", 2: "female"}, "mood": {1: "low", 6: "high"}}
    frame = load(written(write, table, variable_value_labels=labels)).frame
    assert frame.iloc[1].tolist() == ["female", 2, pd.Timestamp("2020-01-02")]


def test_a_database_is_queried_and_never_written_to(load, load_for):
    path = database(a=TABLE, b=TABLE[:2])
    before = path.read_bytes()
    with pytest.raises(InputError, match=r"a, b\. Choose one with dataset\.table"):
        load(path, target="y")
    assert len(load(path, table="B").frame) == 2
    for query in ("DELETE FROM a", "VACUUM INTO 'copy.db'", "ATTACH 'copy.db' AS c"):
        with pytest.raises(InputError, match="one SELECT"):
            load(path, query=query)
    assert path.read_bytes() == before and not Path("copy.db").exists()
    read = load_for(path, query="SELECT 10 * y AS x, y FROM a", target="y")
    assert read(database("new.db", a=TABLE)).frame["x"].tolist() == [20, 30, 70]
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"
    with pytest.raises(InputError, match="unpacked_bytes"):
        load(path, query=endless, limits=Limits(unpacked_bytes=10**6))


def test_parquet_parts_and_partitions_are_one_table(load):
    Path("parts").mkdir()
    Path("parts/_SUCCESS").touch()
    for number in range(12):
        part = pd.DataFrame({"y": [number if number < 11 else 11.5]})
        part.to_parquet(f"parts/part.{number}.parquet")
    data = load(Path("parts"))
    assert data.frame["y"].tolist() == [*range(11), 11.5]
    Path("parts/part.3.parquet").unlink()
    assert load(Path("parts")).files[0]["sha256"] != data.files[0]["sha256"]

    TABLE.to_parquet("split", partition_cols=["kind"])
    assert load(Path("split")).frame.sort_values("y")[["kind", "y"]].to_numpy().tolist() == [
        ["b", 2],
        ["é", 3],
        ["b", 7],
    ]


def test_training_and_test_files_are_not_parts(load):
    Path("both").mkdir()
    for name in ("train-0", "test-0"):
        TABLE.to_parquet(f"both/{name}.parquet")
    with pytest.raises(InputError, match=r"dataset\.member"):
        load(Path("both"))


def test_sparks_far_date_does_not_wrap(load):
    table = pa.table({"until": [dt.datetime(9999, 12, 31), dt.datetime(2020, 1, 1)]})
    path = written(parquet.write_table, table, use_deprecated_int96_timestamps=True)
    assert load(path).frame["until"].dt.year.tolist() == [9999, 2020]
    assert load(path, missing=["9999-12-31"]).frame["until"].isna().tolist() == [True, False]


def workbook(rows, merges=()):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cells in merges:
        book.active.merge_cells(cells)
    book.save(content)
    return content.getvalue()


def test_a_merged_value_holds_for_its_range_but_a_title_does_not(load):
    rows = [["Title"], ["site", "a", "b", "y"], ["N", 5, None, 1], [None, 6, 7, 2], ["S", 8, 9, 4]]
    frame = load(
        workbook([*rows, ["A note"]], ["A1:D1", "A3:A4", "B3:C3", "A6:D6"]), target="y"
    ).frame
    assert frame.to_numpy().tolist() == [["N", 5, 5, 1], ["N", 6, 7, 2], ["S", 8, 9, 4]]


def test_merged_cells_in_an_open_document(load):
    def cell(text, span=""):
        start = f'<table:table-cell office:value-type="string"{span}>'
        return f"{start}<text:p>{text}</text:p></table:table-cell>"

    merged = cell("N", ' table:number-rows-spanned="2"')
    rows = [cell("site") + cell("y"), merged + cell(1), "<table:covered-table-cell/>" + cell(2)]
    spaces = (
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"'
        for n in ("office", "table", "text")
    )
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile("t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>"
            f'<table:table table:name="s">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert load(Path("t.ods"), target="y").frame["site"].tolist() == ["N", "N"]


@pytest.mark.parametrize("target", ["y", "twice"])
def test_a_formula_with_no_stored_value_is_named(load, target):
    content = workbook([["x", "twice", "y"], *([n, f"=2*A{n}", n * n] for n in range(2, 6))])
    with pytest.raises(
        InputError, match="'twice' has 4 formulas with no stored value, first on row 2"
    ):
        load(content, target=target)
    assert len(load(content, target="y", unused=("twice",)).frame) == 4


def test_a_workbooks_times_and_durations_are_seconds(load):
    rows = [[dt.time(2, 50, 13), dt.timedelta(hours=26)], [dt.time(0, 0), dt.timedelta(minutes=5)]]
    frame = load(workbook([["at", "took"], *rows])).frame
    np.testing.assert_equal(frame.to_numpy(), [[10_213, 93_600], [0, 300]])


@pytest.mark.parametrize(
    ("content", "word"),
    [
        (b"city,y\n" + "Москва".encode("cp1251") + b",1\nb,2\n", "Ìîñêâà"),
        ("city,y\n北京,1\nb,2\n".encode("gbk"), "±±¾©"),
        ("city,y\nZoë,1\n".encode("cp1252") + "Léon,2\n".encode(), "LÃ©on"),
        ('[{"city": "Zoë", "y": 1}, {"city": "b", "y": 2}]'.encode("cp1252"), "Zoë"),
    ],
)
def test_an_assumed_encoding_is_told_with_a_word(load, load_for, content, word):
    [finding] = load(content, target="y").output.findings
    assert all(part in finding.message for part in ("windows-1252", word, "dataset.encoding"))
    notes = load_for("city,y\na,1\nb,2\n", target="y")(content).notes
    assert any(word in note.sentences() for note in notes)
    assert load(content, target="y", encoding="latin-1").output.findings == []


def test_columns_that_pandas_holds_in_arrow(load):
    columns = {"day": [datetime.date(2020, 1, 31), None], "tags": [[1], [2, 3]], "y": [1, 2]}
    frame = load(pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype), target="y").frame
    assert frame["day"].tolist() == [pd.Timestamp("2020-01-31"), pd.NaT]
    assert frame.equals(load(pa.table(columns), target="y").frame)


def test_json_as_powershell_saves_it(load):
    content = '[{"x": "é", "y": 2},\r\n{"x": "b", "y": 5}]'.encode("utf-16")
    assert load(content, target="y").frame.to_dict("list") == {"x": ["é", "b"], "y": [2, 5]}


def test_a_json_value_beside_nested_ones_is_kept(load):
    frame = load('[{"x": {"a": 3}, "y": 2}, {"x": 7, "y": 5}]', target="y").frame.fillna(-1)
    assert frame.to_dict("list") == {"x": [-1, 7], "x.a": [3, -1], "y": [2, 5]}
