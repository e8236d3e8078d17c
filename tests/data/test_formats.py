import bz2
import datetime as dt
import gzip
import hashlib
import io
import lzma
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from foldwise.config.limits import Limits
from foldwise.core.errors import InputError
from foldwise.data.dataset import Dataset
from foldwise.data.sources.obtain import read_sibling

CSV = b"x,kind,day,y\n1.234,a,2020-01-15,2\n2.5,NA,2020-03-04,3\n,b,2021-12-25,7\n"
CELLS = [
    ["x", "kind", "day", "y"],
    [1.234, "a", dt.date(2020, 1, 15), 2],
    [2.5, "NA", dt.datetime(2020, 3, 4), 3],
    ["#N/A", "b", dt.date(2021, 12, 25), "7"],
]
RATINGS = {"user": "userId", "item": "movieId", "target": "rating"}


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def as_frame():
    return pd.read_csv(io.BytesIO(CSV), keep_default_na=False, na_values=[""], parse_dates=["day"])


FORMATS = {
    "gzip": lambda: gzip.compress(CSV),
    "bzip2": lambda: bz2.compress(CSV),
    "xz": lambda: lzma.compress(CSV),
    "zip": lambda: zipped({"d/README.txt": "Hi", "d/t.csv": CSV, "__MACOSX/d/._t.csv": "x"}),
    "parquet": lambda: as_frame().set_axis([5, 9, 2]).to_parquet(),
    "frame": as_frame,
    "workbook": lambda: workbook(data=CELLS),
    "workbook with a title and a margin": lambda: workbook(
        notes=[["About"], ["Nothing here"]], data=[["Title"], [], *([None, *row] for row in CELLS)]
    ),
    "workbook with text numbers": lambda: workbook(
        data=[*CELLS[:2], [" 2.5", *CELLS[2][1:]], CELLS[3]]
    ),
    "workbook in a zip": lambda: zipped({"t.xlsx": workbook(data=CELLS)}),
}


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_gives_the_same_rows(load, form):
    assert_frame_equal(load(FORMATS[form](), target="y").frame, load(CSV, target="y").frame)


@pytest.mark.parametrize("form", ["gzip", "bzip2", "xz", "zip", "parquet", "workbook"])
def test_a_file_that_is_cut_off_is_refused(load, form):
    with pytest.raises(InputError, match="Cannot"):
        load(FORMATS[form]()[:-25], target="y")


def test_the_checksum_is_that_of_the_file(load):
    assert load(CSV).files[0]["sha256"] == hashlib.sha256(CSV).hexdigest()
    with pytest.raises(InputError, match="not the declared"):
        load(CSV, sha256="0" * 64)


def test_like_sheets_need_a_choice(load):
    content = workbook(old=CELLS, new=CELLS[:3])
    with pytest.raises(InputError, match=r"old, new\. Choose one with dataset\.sheet"):
        load(content, target="y")
    assert len(load(content, sheet="NEW").frame) == len(load(content, sheet="3").frame) == 2
    with pytest.raises(InputError, match="Did you mean 'new'"):
        load(content, sheet="neww")


def test_several_tables_need_a_choice(load):
    content = zipped({"a.csv": CSV, "more/b.csv": b"y\n1\n2\n"})
    with pytest.raises(InputError, match=r"a\.csv, more/b\.csv\. Choose one with dataset\.member"):
        load(content)
    assert list(load(content, member="b.csv").frame["y"]) == [1, 2]


def test_nothing_is_unpacked_to_disk(load, tmp_path):
    assert len(load(zipped({"../../escaped.csv": CSV})).frame) == 3
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]
    assert not (tmp_path.parent.parent / "escaped.csv").exists()


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        lambda data: zipped({"t.csv": data}),
        lambda data: zipped({"t.csv.gz": gzip.compress(data)}),
        lambda data: pd.read_csv(io.BytesIO(data)).to_parquet(),
        lambda data: workbook(data=[["x", "y"], [1, 2], *[[]] * 200, [*[None] * 200, 1]]),
    ],
)
def test_the_unpacked_size_is_limited(load, pack):
    with pytest.raises(InputError, match=r"limits\.unpacked_bytes=100,000"):
        load(pack(b"x,y\n" + b"1,2\n" * 50_000), limits=Limits(unpacked_bytes=100_000))


def test_a_frame_is_left_alone_and_hashed_by_content(load):
    frame = as_frame()
    data = load(frame, "[{fill: {columns: [x], value: 0}}, {keep: y > 2}]", target="y")
    assert_frame_equal(frame, as_frame())
    assert data.files[0]["sha256"] == load(as_frame()).files[0]["sha256"]
    assert data.files[0]["sha256"] != load(frame.assign(kind="c")).files[0]["sha256"]


def test_the_types_of_a_frame(load):
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None], "Int64"),
            "code": pd.Categorical([10, 20]),
            "flag": [True, False],
            "when": pd.to_datetime(["2020-01-01 01:00+01:00", None]),
            0: np.array([1.5, None], object),
        }
    )
    first = load(frame).frame.iloc[0].to_dict()
    assert first == {
        "count": 1,
        "code": "10",
        "flag": "True",
        "when": pd.Timestamp("2020-01-01 01:00"),
        "0": 1.5,
    }


@pytest.mark.parametrize(
    "content",
    [
        lambda: "userId,movieId,rating\n7,010,1\n7.0,2,0\nNA,2,3\n8,2,4\n7,010,-5\n",
        lambda: pd.DataFrame(
            {
                "userId": [7, 7.0, None, 8, 7],
                "movieId": ["010", 2, 2.0, "2", "010"],
                "rating": [1, 0, 3, 4, -5],
            }
        ),
    ],
)
def test_ids_are_labels_and_the_last_rating_counts(load, content):
    data = load(content(), **RATINGS)
    assert data.frame.to_numpy().tolist() == [["7", "2", 0], ["8", "2", 4], ["7", "010", -5]]
    assert list(data.frame["userId"].cat.categories) == ["7", "8"]
    assert data.output.tables["dropped"][["row", "rule"]].to_numpy().tolist() == [
        [3, "no user (userId)"],
        [1, "earlier rating of the same user and item"],
    ]


@pytest.mark.parametrize("packed", [False, True])
def test_a_ratings_folder_and_its_siblings(load, packed):
    files = {
        "ml/ratings.dat": b"1::10::4::99\n2::10::3::98\n",
        "ml/movies.dat": '10::Léon: "The Pro::Crime|Drama\n11::1984::Drama\n'.encode("latin-1"),
    }
    Path("ml").mkdir()
    for name, content in files.items():
        Path(name).write_bytes(content)
    names = [*RATINGS.values(), "timestamp"]
    data = load(zipped(files) if packed else Path("ml"), columns=names, **RATINGS)
    assert list(data.frame["rating"]) == [4, 3]
    settings = Dataset(id="id", columns=("id", "title", "genres"), text=("title",), header=False)
    movies = read_sibling(data.files[0], "movies.dat", Limits(), settings)
    assert movies.iloc[0].tolist() == ["10", 'Léon: "The Pro', "Crime|Drama"]
    assert read_sibling(data.files[0], "tags.csv", Limits(), settings) is None


def test_a_missing_file_offers_the_nearest(load):
    Path("sales.csv").write_bytes(CSV)
    with pytest.raises(InputError, match=r"dataset\.path: there is no file .* 'sales\.csv'"):
        load(Path("sale.csv"))
