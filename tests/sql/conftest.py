import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

DIALECTS = ("sqlite", "duckdb", "postgres")
_POSTGRES_TYPES = {"f": "float8", "i": "bigint", "b": "boolean", "M": "timestamp"}


@pytest.fixture(scope="session")
def execute(request):
    """Run a query in the real engine of a dialect, over a DataFrame as the table `input`."""
    connections = {}

    def in_sqlite(sql, rows):
        with closing(sqlite3.connect(":memory:")) as database:
            rows.to_sql("input", database, index=False)
            return pd.read_sql(sql, database)

    def in_duckdb(sql, rows):
        import duckdb

        with duckdb.connect(config={"threads": 1}) as database:
            database.from_df(rows).create("input")
            return database.execute(sql).df()

    def in_postgres(sql, rows):
        psycopg = pytest.importorskip("psycopg")
        if not connections:
            connections["postgres"] = psycopg.connect(request.getfixturevalue("postgres_url"))
        names = ['"' + name.replace('"', '""') + '"' for name in rows]
        types = [_POSTGRES_TYPES.get(dtype.kind, "text") for dtype in rows.dtypes]
        columns = ", ".join(map(" ".join, zip(names, types, strict=True)))
        database = connections["postgres"]
        with database.transaction(force_rollback=True), database.cursor() as cursor:
            cursor.execute(f"SET jit = off; CREATE TEMPORARY TABLE input ({columns})")
            with cursor.copy("COPY input FROM STDIN") as copy:
                for row in rows.astype(object).where(rows.notna(), None).to_numpy().tolist():
                    copy.write_row(row)
            found = cursor.execute(sql).fetchall()
            return pd.DataFrame(found, columns=[column.name for column in cursor.description])

    engines = dict(zip(DIALECTS, (in_sqlite, in_duckdb, in_postgres), strict=True))
    yield lambda dialect, sql, rows: engines[dialect](sql, rows)
    for connection in connections.values():
        connection.close()


@pytest.fixture(scope="session")
def agrees(execute):
    """Assert that a run's query gives what `predict` does for some rows, in each engine."""

    def compare(run, rows, dialects=DIALECTS, **options):
        expected = run.predict(rows, **options)
        names = ["predicted", *(name for name in expected if name.startswith("p_"))]
        for dialect in dialects:
            found = execute(dialect, run.to_sql(dialect, keep=[], **options), rows)
            assert list(found) == names
            for name in names:
                own, wanted = found[name], expected[name]
                if wanted.dtype.kind == "f":
                    np.testing.assert_allclose(
                        own.astype(float), wanted, 1e-6, 1e-12, err_msg=dialect
                    )
                    continue
                is_clear = np.diff(np.sort(expected[names[1:]])[:, -2:])[:, 0] > 1e-12
                assert own[is_clear].tolist() == wanted[is_clear].tolist(), dialect
                assert own.isna().tolist() == wanted.isna().tolist(), dialect
        return expected

    return compare


@pytest.fixture(scope="session")
def fit():
    """A quick run on a DataFrame."""

    def run(frame, target, *overrides):
        import foldwise

        quick = ["split=holdout", "output.report=false", "jobs=1"]
        return foldwise.run(overrides=[f"dataset.target={target}", *quick, *overrides], data=frame)

    return run
