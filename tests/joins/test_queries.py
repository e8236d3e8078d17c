"""SQL over files and over a PostgreSQL server."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import foldwise
from foldwise.core.errors import InputError

TABLES = {"people": "rows.csv", "orders": "orders.csv"}
SPENT = """
SELECT p.customer, p.cutoff, p.y, count(*) AS orders, sum(o.amount) AS spent
FROM people p JOIN orders o ON o.customer = p.customer AND o.placed < p.cutoff
GROUP BY 1, 2, 3;
"""
QUIET = "dataset.target=y", "model=ols", "split=none", "output.report=false", "output.dir=run"


def spent(rows, orders):
    pairs = rows.merge(orders).query("placed < cutoff").groupby(["customer", "cutoff", "y"])
    return pairs["amount"].agg(orders="size", spent="sum").reset_index()


def assert_rows(data, expected):
    assert_frame_equal(data.frame.reset_index(drop=True), expected, check_dtype=False)


@pytest.fixture
def query(load):
    return lambda text, tables=TABLES: load(path=None, tables=tables, query=text)


def test_a_query_joins_files_of_any_format(shop, query, small_batches):
    rows, _, orders = shop
    orders.to_csv("local.txt", index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    orders.to_parquet("orders [1].parquet")
    orders.assign(part=orders.index % 2).to_parquet("parts", partition_cols="part")
    for name in "local.txt", "orders [1].parquet", "parts":
        data = query(SPENT, TABLES | {"orders": name})
        assert_rows(data, spent(rows, orders))
        assert [(file["path"], file["rows"]) for file in data.files[1:]] == [
            ("rows.csv", 120),
            (name, 600),
        ]


@pytest.mark.parametrize(
    "text",
    [
        "SELECT * FROM 'regions.csv'",
        "SELECT * FROM read_text('regions.csv')",
        "SELECT * FROM glob('*')",
        "SELECT * FROM query('SELECT * FROM ''regions.csv''')",
        "COPY people TO 'orders.parquet'",
        "SELECT 1; COPY people TO 'orders.parquet'",
        "ATTACH 'made.db'",
        "SET enable_external_access = true",
        "DELETE FROM people",
        "SELECT * FROM rows",
        "SELEC 1",
    ],
)
def test_a_query_reaches_only_its_tables(text, shop, query):
    shop[2].to_parquet("orders.parquet")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(InputError, match=r"^dataset\.query"):
        query(text, TABLES | {"orders": "orders.parquet"})
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("ending", "by", "ascending"),
    [
        ("", ["customer", "region", "y"], True),
        ("ORDER BY people.region DESC -- ties\n", ["region", "customer", "y"], [False, True, True]),
        ("order by 3 limit 500;", ["y", "customer"], True),
    ],
)
def test_the_order_of_rows_does_not_depend_on_the_files(ending, by, ascending, shop, write, query):
    rows = shop[0].drop(columns="cutoff")
    write(rows=rows.sample(frac=1, random_state=0))
    expected = rows.sort_values(by, ascending=ascending, ignore_index=True)
    assert_rows(query(f"SELECT * FROM people {ending}"), expected)


def test_predict_runs_only_the_query_that_it_is_given(shop, cli):
    tables = "dataset.tables={people: rows.csv, orders: orders.csv}"
    assert cli("run", tables, f"dataset.query={SPENT}", *QUIET).status == 0
    Path("new.sql").write_text(SPENT.replace("GROUP", "WHERE p.customer = 5 GROUP"))
    predicted = foldwise.load("run").predict("new.sql")
    assert predicted["customer"].tolist() == [5] * (shop[0]["customer"] == 5).sum()
    Path("orders.csv").rename("moved.csv")
    assert cli("predict", "run", "new.sql", "dataset.tables.orders=moved.csv").status == 0
    assert cli("reproduce", "run", "dataset.tables.orders=moved.csv").status == 0


def test_the_training_query_is_not_run_again_in_silence(shop, cli):
    for name, rows in ("old.db", shop[0]), ("new.db", shop[0][:50]):
        with closing(sqlite3.connect(name)) as database:
            rows.to_sql("people", database, index=False)
    own = "dataset.query=SELECT region, y FROM people WHERE customer < 30"
    assert cli("run", "dataset.path=sqlite:///old.db", own, *QUIET).status == 0
    assert "would select the training rows again" in cli("predict", "run", "old.db").err
    other = cli("predict", "run", "new.db")
    assert other.status == 0 and "own dataset.query selects in new.db" in other.err
    assert cli("predict", "run", "old.db", "dataset.table=people").out.count("\n") == 121
    assert cli("predict", "run", "old.db", own).status == 0


def test_a_query_on_a_plain_file_is_not_ignored(shop, load):
    with pytest.raises(InputError, match=r"under dataset\.tables"):
        load(query="SELECT y FROM rows")


@pytest.fixture
def server(postgres_url, shop):
    """The shop's tables in a schema of their own. Gives the URL and an engine."""
    from sqlalchemy import create_engine

    address = f"{postgres_url}?options=-csearch_path%3Dshop"
    engine = create_engine(address.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as connection:
        connection.exec_driver_sql("DROP SCHEMA IF EXISTS shop CASCADE; CREATE SCHEMA shop")
        shop[0].to_sql("people", connection, index=False)
        shop[2].to_sql("orders", connection, index=False)
    yield address, engine
    engine.dispose()


def test_a_server_gives_the_same_rows_as_the_files(server, shop, load):
    address, _ = server
    assert_rows(load(path=address, query=SPENT), spent(shop[0], shop[2]))
    assert len(load(path=address, table="shop.orders").frame) == 600
    text = "SELECT y::numeric(6, 1), cutoff::date FROM people WHERE region LIKE 'n%' AND ':a' > ''"
    frame = load(path=address, query=text).frame
    assert [kind.kind for kind in frame.dtypes] == ["f", "M"]
    assert len(frame) == (shop[0]["region"] == "north").sum()


def test_a_server_is_only_read(server, load, tmp_path):
    address, engine = server
    with engine.begin() as connection:
        connection.exec_driver_sql(
            "CREATE FUNCTION wipe() RETURNS int AS 'DELETE FROM people RETURNING 1' LANGUAGE sql;"
            "CREATE VIEW wiping AS SELECT wipe()"
        )
    for text in [
        "DELETE FROM people RETURNING y",
        "WITH gone AS (DELETE FROM people RETURNING y) SELECT * FROM gone",
        "SELECT 1; COMMIT; DELETE FROM people",
        "SELECT * INTO copied FROM people",
        "SELECT * FROM wiping",
        "SELECT pg_read_file('PG_VERSION')",
        "SELECT ('PG_VERSION'::text).pg_read_file",
        "SELECT U&\"pg\\005fread_file\"('PG_VERSION')",
    ]:
        with pytest.raises(InputError, match=r"dataset\.query"):
            load(path=address, query=text)
    assert len(pd.read_sql("SELECT * FROM people", engine)) == 120


def test_a_password_is_never_stored_or_shown(server, cli):
    address, engine = server
    given = f"dataset.path={address.replace('postgresql:', 'postgresql+psycopg:')}"
    Path("new.sql").write_text(SPENT)
    results = [cli("run", given, f"dataset.query={SPENT}", *QUIET[:3], "output.dir=run")]
    results += [cli("reproduce", "run", given), cli("predict", "run", "new.sql", given)]
    assert [result.status for result in results] == [0, 0, 0], results
    for failing in [
        ("reproduce", "run"),
        ("predict", "run", "new.sql"),
        ("reproduce", "run", given.replace("sesame", "sesame2")),
        ("reproduce", "run", given.replace("open-", "op@en-")),
        ("reproduce", "run", given.replace("postgresql+psycopg", "mysql")),
    ]:
        results.append(cli(*failing))
        assert results[-1].status == 2 and "dataset.path" in results[-1].err
    stored = [path.read_bytes() for path in Path("run").rglob("*") if path.is_file()]
    assert "sesame" not in str(results) and not any(b"sesame" in content for content in stored)
    with engine.begin() as connection:
        connection.exec_driver_sql("UPDATE people SET y = y")  # This moves every row on the disk.
    assert cli("reproduce", "run", given).status == 0
    with engine.begin() as connection:
        connection.exec_driver_sql("DELETE FROM people WHERE customer = 5")
    assert cli("reproduce", "run", given).status == 1


def test_init_writes_no_password(server, cli):
    result = cli("init", server[0], "dataset.table=people", "--target", "y", "-o", "people.yaml")
    assert result.status == 0, result.err
    assert "postgresql://***@127" in result.out and "sesame" not in Path("people.yaml").read_text()


def test_an_endless_query_is_stopped(shop, cli):
    Path("q.yaml").write_text("dataset: {tables: {people: rows.csv}}")
    for limit, text in ("unpacked_bytes=1000000", "*"), ("seconds=1", "max(hash(range))"):
        query = f"dataset.query=SELECT {text} FROM range(1000000000000)"
        result = cli("prepare", "q.yaml", query, f"limits.{limit}", "-o", "out.csv")
        assert f"limits.{limit.partition('=')[0]}" in result.err
