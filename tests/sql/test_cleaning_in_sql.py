"""The cleaning rules, their expressions, and users' own text in an exported query."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import foldwise
from foldwise.core.sql.dialects import DIALECTS
from foldwise.core.sql.select import select
from foldwise.core.sql.values import Query
from foldwise.data.cleaning.base import RuleContext
from foldwise.data.dataset import Dataset
from foldwise.data.expressions.evaluation import BoundExpression
from foldwise.data.expressions.functions import FUNCTIONS
from foldwise.data.expressions.syntax import parse
from foldwise.data.sql.expressions import SqlExpression
from foldwise.data.sql.values import as_date, as_number, as_text
from foldwise.data.values.conventions import FileConventions

QUICK = {"split": "holdout", "output.report": False, "jobs": 1}
CELLS = pd.DataFrame(
    {
        "a": [7, -7, 1, 0, 2.5, -0.5, 3.5, np.nan, 800, 1, 0.3, -8],
        "b": [2, 2, 0.1, 0, -2, 0.5, np.nan, 0, -3, 0, 0.1, 3],
        "t": pd.array(["ab", "AB", "b%", None, "a'b", "_", "Z", "ab", "abc", "é", "7", "a"], "str"),
        "d": pd.date_range("1969-12-25 05:00:00.25", periods=12, freq="4567h").insert(3, pd.NaT)[
            :12
        ],
    }
)


def assert_same_values(execute, text):
    expression = parse(text, "test")
    context = RuleContext("test", FileConventions(Dataset()), str, predicting=True)
    expected = pd.Series(BoundExpression(expression, CELLS, context).column())
    for dialect in DIALECTS.values():
        query = Query(dialect)
        readers = {"t": ("text", as_text), "d": ("date", as_date)}
        columns = {}
        for key, name in expression.columns.items():
            kind, read = readers.get(name, ("number", as_number))
            columns[key] = read(query.input(name, kind)).named(name)
        sql = select(query, {"value": SqlExpression(expression, columns, query).column()})
        found = execute(dialect.name, sql, CELLS)["value"]
        if expected.dtype == float:
            np.testing.assert_allclose(found.astype(float), expected, 1e-9, 1e-12, err_msg=sql)
        else:
            assert found.fillna("").tolist() == expected.fillna("").tolist(), sql


EXPRESSIONS = [
    "1 / 2 + a / b",
    "a // b",
    "a % b",
    "a ** b - -2 ** 2",
    "(a > 1) / 2 + (b != 0) + (not a < b) + (a not in [7, 1]) + (0 < b <= a)",
    "round(a) + floor(b) + ceil(a)",
    "min(a, b) - 2 * max(a, b)",
    "sqrt(a) + log(b) + log10(a) + log1p(b) + abs(a)",
    "exp(a) + exp(-a)",
    "where(missing(a) or t == 'ab', 1, b)",
    "where(t < 'a', lower(t), 'it\\'s')",
    "length(t) + contains(t, '%') + 2 * starts_with(t, 'a') + 4 * ends_with(t, 'ab') + (t == '')",
    "year(d) + 10 * month(d) + 100 * day(d) + 1000 * hour(d) + 100000 * weekday(d)",
    "(d - '1971-03-01') + (d >= '1972-01-01')",
    "(a > 1) == (b > 1)",
    "(" * 60 + "a" + " + 1) * 0.9" * 60,
]


@pytest.mark.parametrize("text", EXPRESSIONS, ids=lambda text: text[:30])
def test_an_expression_has_the_same_value_in_sql(execute, text):
    assert_same_values(execute, text)


def test_every_function_of_an_expression_is_tried():
    assert not [name for name in FUNCTIONS if f"{name}(" not in " ".join(EXPRESSIONS)]


def _compound(parts):
    signs = st.sampled_from(["+", "-", "*", "/", "<", "==", "!=", ">="])
    return st.one_of(
        st.builds("({} {} {})".format, parts, signs, parts),
        st.builds("{}({})".format, st.sampled_from(["-", "abs", "round", "sqrt", "floor"]), parts),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), parts, parts),
        st.builds("where(not {} > 0 and b < 1, {}, {})".format, parts, parts, parts),
    )


@settings(max_examples=30)
@given(st.recursive(st.sampled_from(["a", "b", "0", "3", "0.1"]), _compound, max_leaves=8))
def test_any_expression_has_the_same_value_in_sql(execute, text):
    assert_same_values(execute, f"0 * abs(a + b) + {text}")


def test_the_rules_and_the_steps_after_them_run_in_sql(agrees):
    random, count = np.random.default_rng(0), 120
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, count), "D")
    frame = pd.DataFrame(
        {
            "Size": [f"{size}{'kM'[size % 2]}" for size in random.integers(1, 90, count)],
            "fee": [f"${fee:,.2f}" for fee in random.uniform(5, 3000, count)],
            "opened": days.strftime("%d/%m/%Y"),
            "closed": days.strftime("%Y%m%d"),
            "stamp": (days - pd.Timestamp("1970-01-01")).days * 86400,
            "rooms": random.choice(["1", "2", "3", "many", "?"], count),
            "town": random.choice(["Ayr", "Ely", "ELY", "Rye", None], count),
            "age": random.choice([*range(18, 60), -1], count),
            "member": random.choice([1, np.nan], count),
            "vip": random.choice([True, False], count),
            "y": random.normal(size=count),
        }
    )
    rules = [
        {"rename": {"columns": ["Size"], "to": ["size"]}},
        {"parse_number": {"columns": ["size"], "units": {"k": 0.001, "M": 1}}},
        {"parse_date": {"columns": ["closed"], "format": "%Y%m%d"}},
        {"parse_date": {"columns": ["stamp"], "format": "unix"}},
        {"replace": {"columns": ["rooms"], "old": ["many"], "new": "6"}},
        {"replace": {"columns": ["age"], "old": ["-1"]}},
        {"fill": {"columns": ["town"], "value": "Rye"}},
        {"limit": {"columns": ["fee"], "max_percentile": 90, "action": "clip"}},
        {"derive": {"column": "each", "expression": "where(vip, fee / rooms, 0)"}},
        {"keep": "size < 80"},
        "drop_duplicates",
    ]
    settings = {"dataset.target": "y", "model": "ridge", "model.alpha": 1, "cleaning.rules": rules}
    run = foldwise.run(overrides=QUICK | settings, data=frame)
    new = frame.drop(columns="y").head(30).copy()
    new.loc[0:3, "Size"] = ["1,200k", " 7 M", "unknown", "(4)"]
    new.loc[4:6, "town"] = ["ely", "AYR", "Oban"]
    new.loc[7:9, "age"] = [-1, 9999, 70]
    new.loc[10:11, "rooms"] = ["0", None]
    assert agrees(run, new)["predicted"].notna().all()


def test_a_row_with_a_number_that_sql_cannot_read_gets_no_prediction(execute, houses):
    run = foldwise.run(overrides=houses)
    rows = pd.DataFrame(
        {"area": ["80", "NA", None, "1,200"], "age": 5, "noise": 0, "district": "east"}
    )
    for dialect in "sqlite", "duckdb":
        found = execute(dialect, run.to_sql(dialect), rows)["predicted"]
        assert found[:3].tolist() == pytest.approx(run.predict(rows[:3])["predicted"].tolist())
        assert np.isnan(found[3])


HOSTILE = [
    "x'); DROP TABLE input; --",
    'say "hi"',
    "*/ 1 /*",
    "back\\",
    "50% :name ? $1 {0}",
    "line\nbreak",
    "select",
    "İß 名",
]


def assert_text_stays_text(agrees, names, levels, model):
    random = np.random.default_rng(0)
    number, text, target = names
    frame = pd.DataFrame({number: random.normal(size=90), text: random.choice(levels, 90)})
    signal = frame[number] + pd.factorize(frame[text])[0] % 2 + random.normal(size=90)
    frame[target] = np.where(signal > 0.5, levels[0], levels[1])
    run = foldwise.run(overrides=QUICK | {"dataset.target": target, "model": model}, data=frame)
    new = frame[[number, text]].head(40).copy()
    new.loc[0, text] = "'; SELECT 1; --"
    assert agrees(run, new).iloc[:, -2].nunique() > 2


def test_quotes_and_sql_in_names_and_levels_stay_text(agrees):
    assert_text_stays_text(agrees, HOSTILE[:3], HOSTILE, "logistic")
    assert_text_stays_text(agrees, HOSTILE[3:5] + HOSTILE[6:7], HOSTILE[::-1], "gam")


_ODD_TEXT = st.text("aB'\"\\;-/*%_{}$?:()é", min_size=1, max_size=6).map("k{}".format)


@settings(max_examples=5)
@given(*[st.lists(_ODD_TEXT, min_size=3, max_size=3, unique_by=str.casefold)] * 2)
def test_any_names_and_levels_stay_text(agrees, names, levels):
    assert_text_stays_text(agrees, names, levels, "logistic")


def test_predict_knows_a_level_in_another_case_whatever_rows_come_before_it(houses):
    run = foldwise.run(overrides=houses)
    rows = pd.read_csv("houses.csv").drop_duplicates("district")[::-1]
    rows = pd.concat([rows, rows.assign(district=rows["district"].str.upper())])
    predicted = run.predict(rows)["predicted"].tolist()
    assert predicted[:3] == pytest.approx(predicted[3:])


def test_a_file_with_decimal_commas_gives_the_same_as_text_or_as_numbers(execute):
    tutorial = Path(__file__).parents[2] / "docs" / "tutorial"
    run = foldwise.run(tutorial / "rents.yaml", QUICK)
    as_written = pd.read_csv(tutorial / "new_flats.csv", sep=";", dtype=str)
    as_written.loc[0, "Station km"] = "1,234"
    typed = as_written.assign(**{"Station km": as_written["Station km"].str.replace(",", ".")})
    typed = typed.astype({"Station km": float})
    expected = run.predict(typed)["predicted"]
    for dialect in DIALECTS:
        for rows in as_written, typed:
            found = execute(dialect, run.to_sql(dialect), rows)
            assert found["Listing"].tolist() == rows["Listing"].tolist()
            np.testing.assert_allclose(found["predicted"], expected, 1e-6)
