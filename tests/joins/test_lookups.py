"""A lookup adds columns, and never changes the number of rows."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from foldwise.core.errors import InputError

SHOPS = {"path": "shops.csv", "key": "shop"}


def joined(data, name="shops.size"):
    return [None if pd.isna(value) else value for value in data.frame[name]]


def save_database(frame, path):
    with closing(sqlite3.connect(path)) as database:
        frame.to_sql("any", database, index=False)


SAVERS = {
    "regions.csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "regions.txt": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
    "regions.tsv": lambda f, path: f.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "regions.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "regions.parquet": pd.DataFrame.to_parquet,
    "regions.json": lambda frame, path: frame.to_json(path, orient="records"),
    "regions.dta": lambda frame, path: frame.to_stata(path, write_index=False),
    "regions.db": save_database,
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_lookup_in_any_format_is_a_left_merge(name, shop, load):
    rows, regions, _ = shop
    SAVERS[name](regions, name)
    data = load({"path": name, "key": "region"})
    assert joined(data, "regions.income") == rows.merge(regions, how="left")["income"].tolist()
    assert [len(file["sha256"]) for file in data.files] == [64, 64]


def test_unmatched_rows_stay_and_are_counted_and_named(write, load):
    write(rows="shop,y\na,1\nB,2\n,3\na,4\n", shops="shop,size\na,10\nb,20\n,30\n")
    data = load(SHOPS)
    assert joined(data) == [10, None, None, 10]
    assert "join: shops; 2 rows unmatched" in data.output.tables["cleaning"]["rule"]
    [finding] = (f for f in data.output.findings if f.kind == "unmatched_rows")
    assert "2 rows of 4" in finding.message and "'B', (gap)" in finding.message


def test_no_match_at_all_shows_the_keys_of_both_files(write, load):
    write(rows="shop,y\nS1,1\nS2,2\n", shops="shop,size\n1,10\n2,20\n")
    with pytest.raises(InputError, match=r"'S1', 'S2', and the file has '1', '2'"):
        load(SHOPS)


def test_repeated_keys_stop_the_run_with_examples(write, load, small_batches):
    write(rows="shop,y\n1,1\n2,2\n", shops="shop,size\n1,10\n2,20\n2.0,30\n")
    with pytest.raises(InputError, match=r"keys such as '2' \(first on line 4 of shops\.csv"):
        load(SHOPS)
    write(shops=pd.DataFrame({"shop": [*range(2000), 1], "size": 5}))
    with pytest.raises(InputError, match=r"keys such as '1' \(first on line 2,002 of"):
        load(SHOPS)


def test_one_number_matches_however_it_is_written(write, load):
    write(rows="shop,y\n007,1\n 8 ,2\n9.0,3\nX1,4\n", shops="shop,size\n7.0,1\n08,2\n9,3\nX1,4\n")
    assert joined(load(SHOPS)) == [1, 2, 3, 4]
    pd.DataFrame({"shop": [7, 8, 9], "size": [1, 2, 3]}).to_parquet("shops.parquet")
    assert joined(load(SHOPS | {"path": "shops.parquet"})) == [1, 2, 3, None]


def test_two_spellings_in_one_file_are_named(write, load):
    write(rows="shop,y\n007,1\n7,2\n", shops="shop,size\n7,10\n")
    with pytest.raises(InputError, match="has the keys '007' and '7'"):
        load(SHOPS)
    assert joined(load(SHOPS | {"match": "text"})) == [None, 10]
    assert joined(load(SHOPS | {"match": "number"})) == [10, 10]


def test_long_ids_keep_every_digit(write, load):
    write(rows=f"shop,y\n{2**60 + 1},1\n5,2\n")
    pd.DataFrame({"shop": [2**60, 2**60 + 1], "size": [1, 2]}).to_parquet("shops.parquet")
    assert joined(load(SHOPS | {"path": "shops.parquet"})) == [2, None]


def test_a_key_of_several_columns_with_dates_and_other_names(write, load):
    rows = "shop,day,y\n1,2024-03-14,1\n2,2024-03-14,2\n1,2024-03-15,3\n2,2024-03-15,4\n"
    write(rows=rows, weather="ID;Date;rain\n1;15.03.2024;0,5\n2;14.03.2024;2\n1;14.03.2024;7\n")
    join = {"path": "weather.csv", "key": ["shop", "day"], "file_key": ["id", "date"]}
    data = load(join)
    assert joined(data, "weather.rain") == [7, 2, 0.5, None]
    assert list(data.frame) == ["shop", "day", "y", "weather.rain"]


def test_a_join_may_use_an_earlier_ones_column_and_rules_may_use_both(write, load):
    write(rows="shop,y\n1,1\n2,2\n", shops="shop,town\n1,01\n2,02\n", t="town,tax\n2,5\n1,7\n")
    towns = {"path": "t.csv", "name": "towns", "key": "shops.town", "file_key": "town"}
    rule = {"derive": {"column": "due", "expression": "`towns.tax` * y"}}
    assert joined(load(SHOPS, towns, rules=[rule]), "due") == [7, 10]


def test_errors_name_the_joins_own_keys(write, load):
    write(rows="shop,y\na,1\nb,2\n", shops="shop,size\na,10\nb,20\nc,5\nTotal,35\n")
    with pytest.raises(InputError, match=r"dataset\.joins\.0\.footer=1") as raised:
        load(SHOPS)
    assert raised.value.fixes[0].overrides == ("dataset.joins.0.footer=1",)
    assert joined(load(SHOPS | {"footer": 1})) == [10, 20]
    for change, words in [
        ({"key": "shp"}, "Did you mean 'shop'"),
        ({"path": "shop.csv"}, r"dataset\.joins\.0\.path: there is no file"),
        ({"windows": ["30d"]}, r"joins\[0\]\.time needs a value"),
        ({"windows": ["a month"]}, "not a length of time"),
        ({"time": "size"}, r"needs dataset\.time"),
    ]:
        with pytest.raises(InputError, match=words):
            load(SHOPS | change)


def test_a_test_file_and_new_rows_are_joined_too(write, load, join_new):
    write(rows="shop,y\na,1\nb,2\n", test="shop,y\nb,5\n", shops="shop,size\na,10\nb,20\n")
    data = load(SHOPS, target="y", test_path="test.csv")
    assert joined(data) == [10, 20, 20]
    write(shops="size,shop\n11,a\n", new="shop\na\nb\n")
    new = join_new(data, Path("new.csv"))
    np.testing.assert_array_equal(new.frame["shops.size"], [11, np.nan])
    assert [note.rows.tolist() for note in new.notes if note.kind == "unmatched_key"] == [[1]]
