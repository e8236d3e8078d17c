"""The command, its own check, what it refuses, and the engines' limits."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import foldwise
from foldwise import FitError, InputError
from foldwise.core.sql import maths
from foldwise.core.sql.dialects import DIALECTS
from foldwise.core.sql.select import select
from foldwise.core.sql.values import Query, total
from foldwise.tabular.features.steps.impute import FillGaps
from foldwise.tabular.sql import pipeline, trees
from foldwise.tabular.sql.terms import SqlRows

TESTS = Path(__file__).parents[1]


def test_the_command_needs_only_the_run_folder(cli, houses, execute):
    rows = pd.read_csv("houses.csv").assign(Key=lambda frame: 1000 - frame.index)
    assert cli("run", *houses, "model=gam", "output.dir=made").status == 0
    shutil.move("made", "moved")
    Path("houses.csv").unlink()
    result = cli("export", "moved", "--sql", "duckdb", "--keep", "Key", "-o", "out/model.sql")
    assert result.status == 0
    assert "in DuckDB on 5" in result.out
    sql = Path("out/model.sql").read_text()
    assert '--   "district": text' in sql
    found = execute("duckdb", sql, rows)
    assert found["Key"].tolist() == rows["Key"].tolist()
    np.testing.assert_allclose(
        found["predicted"], foldwise.load("moved").predict(rows)["predicted"]
    )
    assert cli("export", "moved", "--sql", "duckdb", "--keep", "Key").out == sql

    before = Path("moved/predictions.csv").read_bytes()
    assert cli("export", "moved", "--sql", "sqlite", "-o", "moved/predictions.csv").status == 2
    assert Path("moved/predictions.csv").read_bytes() == before


def test_a_missing_column_is_an_error_in_sqlite_and_not_a_constant(houses, execute):
    sql = foldwise.run(overrides=houses).to_sql("sqlite")
    with pytest.raises(pd.errors.DatabaseError, match=r"no such column: input\.district"):
        execute("sqlite", sql, pd.read_csv("houses.csv").drop(columns="district"))


@pytest.mark.parametrize("fault", ["gaps", "unseen levels"])
def test_a_query_that_is_wrong_only_for_rare_rows_is_not_written(cli, houses, monkeypatch, fault):
    run = foldwise.run(overrides=[*houses, "model=glm", "model.family=gamma"])
    if fault == "gaps":
        monkeypatch.setattr(FillGaps, "to_sql", lambda self, x: x.filled(self.value + 0.1))
    else:
        monkeypatch.setattr(pipeline, "averaged", lambda rows, estimate: estimate(rows))
    result = cli("export", run.path, "--sql", "postgres", "-o", "model.sql")
    assert result.status == FitError.exit_status
    assert "where predict gives" in result.err
    assert not Path("model.sql").exists()


@pytest.mark.parametrize(
    ("folder", "message"),
    [
        ("format1/models/2", "Ridge cannot be written as SQL. The nearest that can is model=ridge"),
        ("format2/ratings", "task 'ratings' cannot be written as SQL"),
    ],
)
def test_a_stored_run_that_sql_cannot_express_is_refused(folder, message):
    with pytest.raises(InputError, match=message):
        foldwise.load(TESTS / folder).to_sql("duckdb")


def test_a_rule_is_refused_only_if_the_model_needs_its_column(houses):
    Path("mine.py").write_text("def double(frame):\n    return frame.assign(age=2 * frame.age)\n")
    for rule, message in (
        ("{_target_: mine.double}", r"mine\.double, which computes 'age'"),
        ("{fill: {columns: [age], method: above}}", "the value above"),
    ):
        settings = [*houses, f"cleaning.rules=[{rule}]"]
        with pytest.raises(InputError, match=message):
            foldwise.run(overrides=settings).to_sql("sqlite", trust=True)
        run = foldwise.run(overrides=[*settings, "features.drop=[age]"])
        assert '"age"' not in run.to_sql("sqlite", trust=True)


def test_many_unseen_levels_at_once_are_sampled_as_in_predict(fit, agrees):
    random = np.random.default_rng(0)
    names = list("abcdefghijklmnop")
    frame = pd.DataFrame({name: random.integers(0, 5, 400) for name in names})
    frame["y"] = np.where(frame.sum(axis=1) + 5 * random.normal(size=400) > 32, "yes", "no")
    frame[names] = "v" + frame[names].astype(str)
    new = frame[names].head(17).mask(random.random((17, 16)) < np.linspace(0, 1, 17)[:, None] ** 2)
    agrees(fit(frame, "y", "model=logistic"), new)


def test_trees_past_the_limit_are_refused(houses, monkeypatch):
    monkeypatch.setattr(trees, "MOST_LEAVES", 20)
    run = foldwise.run(overrides=[*houses, "model=random_forest", "model.n_estimators=2"])
    with pytest.raises(InputError, match=r"can hold 20\..*model\.min_samples_leaf"):
        run.to_sql("sqlite")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_long_sums_deep_trees_and_extreme_values_run(execute, dialect):
    from scipy.special import expit, ndtr

    query, values = Query(DIALECTS[dialect]), np.array([-1e300, -800, -7.5, -1, 0, 0.3, 40, 900.5])
    x = query.input("x", "number").named("x")
    writer = trees.TreeWriter(SqlRows(query, [x]))

    def split(node):  # A chain that is 1,200 deep. Its leaves are the negative nodes.
        return trees.Split(writer.at_most(0, node), -node, node + 1) if 0 < node < 1200 else None

    outputs = {
        "sum": total(query, [float(n) * x for n in range(1500)]),
        "tree": writer.tree(1, split, lambda node: str(abs(node))),
        "logistic": maths.logistic(x),
        "normal": maths.normal_cdf(x),
    }
    found = execute(dialect, select(query, outputs), pd.DataFrame({"x": values}))
    expected = [values * sum(range(1500)), np.ceil(values).clip(1), expit(values), ndtr(values)]
    np.testing.assert_allclose(found.to_numpy(float).T, expected, 1e-9, 1e-15)


def test_more_columns_than_an_engine_allows_are_refused():
    query = Query(DIALECTS["postgres"])
    columns = [query.input(f"x{number}", "number").named() for number in range(1700)]
    with pytest.raises(InputError, match=r"1,700 columns.*allows 1,600\. Use --sql duckdb"):
        select(query, {"sum": total(query, columns)})


def test_duckdb_plans_no_join_that_would_reorder_the_rows(houses):
    import duckdb

    sql = foldwise.run(overrides=[*houses, "dataset.missing=[a,b,c]"]).to_sql("duckdb")
    with duckdb.connect() as database:
        database.read_csv("houses.csv").create("input")
        [(_, plan)] = database.execute(f"EXPLAIN {sql}").fetchall()
    assert "projection" in plan.lower()
    assert "join" not in plan.lower()


def test_the_query_of_a_run_with_joins_reads_the_prepared_table(cli, houses, execute):
    Path("districts.csv").write_text("district,income\neast,31\nnorth,45\nsouth,22\n")
    Path("joined.yaml").write_text("dataset: {joins: [{path: districts.csv, key: district}]}")
    run = foldwise.run("joined.yaml", [*houses, "features.drop=[district]"])
    expected = run.predict("houses.csv")["predicted"]
    assert cli("prepare", "joined.yaml", *houses, "-o", "joined.csv").status == 0
    Path("districts.csv").unlink()
    assert "joins nothing" in cli("export", run.path, "--sql", "sqlite", "-o", "model.sql").out
    sql = Path("model.sql").read_text()
    assert '"districts.income": number, joined' in sql
    found = execute("sqlite", sql, pd.read_csv("joined.csv"))
    np.testing.assert_allclose(found["predicted"], expected, 1e-6)


def test_a_sweep_whose_best_run_is_refused_names_one_that_is_not(cli, houses):
    sweep = "model=mean,sklearn", "model.estimator=sklearn.linear_model.Ridge"
    assert cli("run", "-m", *houses, *sweep, "output.dir=both").status == 0
    refusal = " ".join(cli("export", "both", "--sql", "sqlite").err.split())
    other = refusal.partition("Or export ")[2].partition(",")[0]
    assert foldwise.load(other).config["model"]["name"] == "mean"
