"""Running an exported query on made-up rows, and comparing it with `predict`."""

from __future__ import annotations

import math
import sqlite3
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

from foldwise.core.arrays import Flags, Floats
from foldwise.core.errors import FitError, InputError
from foldwise.core.lazy import np, pd
from foldwise.core.parallel import single_threaded_blas
from foldwise.core.sql.dialects import DIALECTS, Dialect
from foldwise.core.sql.values import Kind, Query
from foldwise.data.loading.after_rules import LOOKS_LIKE_CODE
from foldwise.data.loading.new_rows import NewRows
from foldwise.data.values.text import as_text
from foldwise.store.folder import Folder
from foldwise.tabular.saved import SavedTabular

TOLERANCE = 1e-6
"""The largest difference allowed, relative to the prediction or else to a typical one."""
_ROWS = 500
_MOST_ROWS = 5000
_GAPPY_ROWS = 12
"""How many rows have gaps in many columns at once."""
_QUANTILES = ("min", "q05", "q25", "median", "q75", "q95", "max")
_SQLITE_MATHS = {
    "exp": math.exp, "ln": math.log, "log10": math.log10, "sqrt": math.sqrt, "power": math.pow,
    "floor": lambda x: float(math.floor(x)), "ceil": lambda x: float(math.ceil(x)),
}  # fmt: skip


class Agreement(NamedTuple):
    rows: int
    engine: str
    """The engine that ran the query."""
    difference: float
    """The largest, measured as for `TOLERANCE`."""


def example_rows(
    run: Folder, query: Query, kinds: Mapping[str, Kind], kept: Collection[str]
) -> pd.DataFrame:
    """Raw rows with the model's inputs, whose `kinds` are given, and the columns to be `kept`.

    Numbers and dates follow the training quantiles and go a little beyond them. Each column also
    gets gaps, and every value that a part of the query has suggested, such as an unseen level.
    """
    random, spreads = np.random.default_rng(0), _quantiles(run)
    most = max((len(query.examples[key]) for key in kinds.items()), default=0)
    count = min(_ROWS + most, _MOST_ROWS)
    columns: dict[str, Any] = dict.fromkeys(kept, "kept")
    for name, kind in kinds.items():
        examples, usual = list(query.examples[name, kind]), list(query.usual[name, kind])
        if kind == "text":
            accepts = query.accepted.get(name, bool)
            examples, usual = ([v for v in own if accepts(str(v))] for own in (examples, usual))
            values = random.choice(np.array(usual or [*examples, "1"], object), count)
        else:
            ends = spreads.get(name, np.array([0, 1.7e9 if kind == "date" else 100]))
            values = np.interp(random.random(count), np.linspace(0, 1, len(ends)), ends)
            values[-10:] += random.uniform(-0.5, 0.5, 10) * np.ptp(ends)
            if kind == "date" or not (ends[[0, -1]] % 1).any():
                values = values.round()
            if usual:
                values[count // 10 :] = random.choice(usual, count - count // 10)
        # An unusual value comes twice, in case another column leaves its row unpredicted.
        unusual = [own for own in examples if own not in query.usual[name, kind]]
        special = [None, None, *examples, *unusual][:count]
        values[random.permutation(count)[: len(special)]] = special
        values[:_GAPPY_ROWS][random.random(_GAPPY_ROWS) < 0.5] = None
        columns[name] = pd.Series(values, dtype="str") if kind == "text" else values.astype(float)
        if kind == "date":
            columns[name] = pd.to_datetime(columns[name], unit="s").as_unit("us")
    return pd.DataFrame(columns or {"unused": 0.0}, pd.RangeIndex(count))


def _quantiles(run: Folder) -> dict[str, Floats]:
    """Some quantiles of each raw column of numbers or dates, as far as the run has stored any."""
    state = run.state("cleaning")
    cleaned = {name: np.array(ends) for name, ends in (state["ranges"] or {}).items()}
    for row in run.arrow("columns").to_pylist() if "columns" in run.table_names else ():
        quantiles = np.array([row[name] for name in _QUANTILES], float)
        if np.isfinite(quantiles).all():
            cleaned[str(row["column"])] = quantiles / (1000 if row["kind"] == "date" else 1)
    renamed = {
        origins[0]: cleaned[name]
        for name, origins in state["origins"].items()
        if name in cleaned and len(origins) == 1
    }
    return renamed | cleaned


def check(
    sql: str,
    dialect: Dialect,
    rows: pd.DataFrame,
    saved: SavedTabular,
    read: Callable[[pd.DataFrame], NewRows],
) -> Agreement:
    """Raise FitError unless `sql` predicts `rows` as `saved` does, once `read` has cleaned them."""
    # DuckDB reads PostgreSQL's dialect, and needs no server.
    engine = dialect if dialect.name == "sqlite" else DIALECTS["duckdb"]
    found = (_in_sqlite if dialect.name == "sqlite" else _in_duckdb)(sql, rows)
    expected, is_compared = _predicted(saved, read, rows, [row[-1] is None for row in found])
    outputs, threshold, largest = list(saved.target.columns), saved.rule.threshold, 0.0
    for name, own in zip(outputs, list(zip(*found, strict=True))[-len(outputs) :], strict=True):
        if name == "predicted" and saved.target.class_values:
            is_clear = ~_is_close_call(expected[outputs[1:]].to_numpy(float), threshold)
            pairs = zip(own, expected[name], strict=True)
            differences = is_clear * np.array([as_text(a) != as_text(b) for a, b in pairs], float)
        else:
            differences = _differences(np.array(own, float), expected[name].to_numpy(float))
        differences = np.where(is_compared, differences, 0)
        if differences[worst := int(differences.argmax())] > TOLERANCE:
            raise FitError(
                f"Nothing was written, because the query gives {name}={own[worst]} in "
                f"{engine.title} where predict gives {expected[name].iloc[worst]}, for the row "
                f"{rows.iloc[worst].to_dict()}. Try another dialect, or score with predict."
            )
        largest = max(largest, float(differences[worst]))
    return Agreement(int(is_compared.sum()), engine.title, largest)


def _predicted(
    saved: SavedTabular,
    read: Callable[[pd.DataFrame], NewRows],
    rows: pd.DataFrame,
    is_null: list[bool],
) -> tuple[pd.DataFrame, Flags]:
    """The predictions, and which of them to compare. `is_null` is where the query gives none."""
    # `predict` refuses a batch in which a rule fails for most rows. It never fails on gaps.
    new = read(rows.reindex(range(2 * len(rows))))
    with single_threaded_blas():
        columns, _ = replace(saved, intervals=None).predict(new.frame.iloc[: len(rows)], 0.95)
    is_compared = np.ones(len(rows), bool)
    for note in (note for note in new.notes if note.kind == "unreadable_value"):
        # Whether a rare number is a code for a gap depends on the other rows of its batch.
        is_code = note.fields["problem"] == LOOKS_LIKE_CODE
        own = note.rows[note.rows < len(rows)]
        is_compared[own] &= not is_code and ~np.array(is_null)[own]
    table = pd.DataFrame(columns).assign(predicted=saved.target.decode(columns["predicted"]))
    return table, is_compared


def _differences(found: Floats, expected: Floats) -> Floats:
    known = np.abs(expected[~np.isnan(expected)])
    sizes = np.fmax(np.abs(expected), (np.median(known) if len(known) else 0) or 1)
    differences = np.nan_to_num(np.abs(found - expected) / sizes, nan=0)
    return np.where(np.isnan(found) == np.isnan(expected), differences, np.inf)


def _is_close_call(probabilities: Floats, threshold: float | None) -> Flags:
    """Mark the rows whose class a rounding error could change."""
    if threshold is not None:
        return np.asarray(np.abs(probabilities[:, -1] - threshold) < 1e-9)
    return np.asarray(np.diff(np.sort(probabilities)[:, -2:])[:, 0] < 1e-9)


def _in_sqlite(sql: str, rows: pd.DataFrame) -> list[tuple[object, ...]]:
    with closing(sqlite3.connect(":memory:")) as database:
        # This Python's SQLite may lack what the one that runs the query has.
        known = {name for name, *_ in database.execute("PRAGMA function_list")}
        for name in _SQLITE_MATHS.keys() - known:
            database.create_function(
                name, -1, lambda *x, f=_SQLITE_MATHS[name]: None if None in x else f(*x)
            )
        try:
            rows.to_sql("input", database, index=False)
            return database.execute(sql).fetchall()
        except (sqlite3.Error, pd.errors.DatabaseError) as error:
            raise _cannot_run("SQLite", error) from None


def _in_duckdb(sql: str, rows: pd.DataFrame) -> list[tuple[object, ...]]:
    import duckdb

    with duckdb.connect(config={"enable_external_access": False, "threads": 1}) as database:
        try:
            database.register("input", rows)
            # So few rows are done before the optimiser would be.
            database.execute("PRAGMA disable_optimizer")
            return database.execute(sql).fetchall()
        except duckdb.Error as error:
            raise _cannot_run("DuckDB", error) from None


def _cannot_run(engine: str, error: Exception) -> InputError:
    return InputError(
        f"Nothing was written, because {engine} cannot run this model's query: "
        f"{str(error).splitlines()[0][:200]}. Try another dialect, or a smaller model."
    )
