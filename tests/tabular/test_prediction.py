import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import foldwise
from foldwise import InputError
from tests.tabular.samples import run, table, terms_of

BOUNDS = ["predicted", "lower", "upper"]
EXPERIMENT = """
dataset: {path: train.csv, target: y}
cleaning:
  rules:
    - parse_number: {columns: [b]}
    - keep: a < 9
output: {report: false, dir: run}
"""


@pytest.fixture
def stored(cli):
    frame = table()
    frame.assign(b=frame["b"].map("${:.2f}".format)).to_csv("train.csv", index=False)
    Path("study.yaml").write_text(EXPERIMENT)
    assert cli("run", "study.yaml").status == 0
    return foldwise.load("run")


def test_every_raw_row_comes_back_with_its_notes(stored, cli):
    Path("new.csv").write_text(
        "extra,kind,b,a\n007,q,$150.00,5\n2,new,$150.00,5\n3,q,$900.00,5\n4,q,$150,9.5\n5,q,$150,\n"
    )
    result = cli("predict", "run", "new.csv", "-o", "out/predicted.csv")
    assert result.status == 0 and "on 4 rows" in result.out and "2 out of range" in result.out
    written = pd.read_csv("out/predicted.csv", dtype={"extra": str}).fillna({"note": ""})
    assert list(written) == ["extra", "kind", "b", "a", *BOUNDS, "note"]
    assert list(written.loc[0, ["extra", "b", "note"]]) == ["007", "$150.00", ""]
    words = ["kind=new was not seen", "b is outside", "cleaning would drop", "a is missing"]
    assert all(word in note for word, note in zip(words, written["note"][1:], strict=True))
    slopes = stored.coefficients["estimate"].to_numpy()
    median = table().query("a < 9")["a"].median()
    rows = np.column_stack([[5, 5, 5, 9.5, median], [150, 150, 900, 150, 150], [[1, 0, 0]] * 5])
    rows[1, 2:] = table().query("a < 9")["kind"].value_counts(normalize=True)[["q", "r", "s"]]
    assert_allclose(written["predicted"], slopes[0] + rows @ slopes[1:])
    printed = pd.read_csv(io.StringIO(cli("predict", "run", "new.csv").out))
    assert_allclose(printed[BOUNDS], written[BOUNDS])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lacking.csv"], "no column 'b'"),
        (["new.csv", "-o", "./new.csv"], "would overwrite"),
        (["new.csv", "-o", "train.csv"], "would overwrite"),
        (["new.csv", "-o", "run/predictions.csv"], "would overwrite"),
        (["new.csv", "-o", "run"], "not a file"),
        (["new.csv", "--level", "95"], "below 1"),
        (["absent.csv"], "absent.csv"),
    ],
)
def test_bad_requests_are_refused(arguments, message, stored, cli):
    Path("new.csv").write_text("a,b,kind\n1,2,p\n")
    Path("lacking.csv").write_text("a,kind\n1,p\n")
    result = cli("predict", "run", *arguments)
    assert result.status == 2 and message in result.err
    assert Path("new.csv").read_text() == "a,b,kind\n1,2,p\n"


def test_a_damaged_model_is_a_message(stored):
    path = stored.path / "model" / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"fit": {"kind": "other"}}))
    with pytest.raises(InputError, match="damaged"):
        stored.predict("train.csv")


def test_a_stored_config_is_not_interpolated(stored, monkeypatch):
    monkeypatch.setenv("HIDDEN", "p")
    stored.config["cleaning"]["rules"][1] = {"keep": 'kind == "${oc.env:HIDDEN}"'}
    assert stored.predict("train.csv")["note"].str.contains("cleaning would drop").all()


def test_a_frame_keeps_its_index_and_its_own_result_columns():
    new = table(3).set_axis([7, 7, 2]).assign(note="mine")
    predicted = run(table()).predict(new)
    assert list(predicted.index) == [7, 7, 2]
    assert list(predicted) == [*table(), "note_input", *BOUNDS, "note"]


def test_columns_that_a_selection_dropped_are_not_needed():
    frame = table().assign(idle=np.cos(np.arange(120)))
    done = run(frame, "selection=pvalue", "selection.threshold=0.001")
    found = done.coefficients.set_index("term")["estimate"]
    expected = terms_of(frame).assign(intercept=1)[found.index] @ found
    assert_allclose(done.predict(frame.drop(columns="idle"))["predicted"], expected)


def test_dates_products_and_scales_are_stored():
    frame = table().assign(day=pd.date_range("2020-01-01", periods=120, freq="5D"))
    features = "features.degree=2", "features.scale=standard", "features.log1p=b"
    done = run(frame, *features, "features.target_transform=log", "split=holdout")
    predicted = done.predict(frame)["predicted"].iloc[done.predictions["row"] - 1]
    assert_allclose(predicted, done.predictions["predicted"])


def test_a_row_that_cannot_be_encoded_is_left_empty():
    new = table(3).assign(a=[5, np.nan, 5], b=[150, 150, -4])
    predicted = run(table(), "features.impute=none", "features.log1p=b").predict(new)
    assert list(predicted["predicted"].isna()) == [False, True, True]
    assert "impute=none" in predicted["note"][1] and "no log1p" in predicted["note"][2]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("transform", ["none", "log"])
def test_exact_intervals_are_statsmodels(intercept, transform):
    frame, new = table(), table(30, seed=1)
    X, X_new = (sm.add_constant(terms_of(f)) if intercept else terms_of(f) for f in (frame, new))
    peer = sm.OLS(np.log(frame["y"]) if transform == "log" else frame["y"], X).fit()
    expected = peer.get_prediction(X_new).summary_frame(0.1).iloc[:, [0, 4, 5]]
    done = run(
        frame,
        f"model.intercept={intercept}",
        f"features.target_transform={transform}",
        "features.target_estimate=median",
    )
    found = done.predict(new, level=0.9, interval="exact")[BOUNDS]
    assert_allclose(found, np.exp(expected) if transform == "log" else expected)


def test_a_row_that_breaks_a_dependency_gets_no_exact_interval():
    frame = table().eval("twice = 2 * a")
    predicted = run(frame).predict(
        frame[:2].assign(twice=[frame["twice"][0], 10.0]), interval="exact"
    )
    assert list(predicted["lower"].isna()) == [False, True]
    assert "moved together" in predicted["note"][1]


@pytest.mark.parametrize(
    "overrides",
    [
        [],
        ["selection=pvalue"],
        ["model.errors=hc3", "split=holdout", "split.train_size=0.5"],
        ["model=ridge", "features.target_transform=log", "split.repeats=2"],
        ["model=random_forest", "model.n_estimators=5", "split.folds=3"],
    ],
)
def test_intervals_cover_new_rows(overrides):
    done, new = run(table(1500), *overrides), table(6000, seed=1)
    for level, slack in (0.95, 0.025), (0.8, 0.045):
        found = done.predict(new, level=level)
        assert abs(found["y"].between(found["lower"], found["upper"]).mean() - level) < slack


@pytest.mark.parametrize(("rows", "split"), [(120, "none"), (15, "kfold")])
def test_without_enough_test_errors_the_interval_is_empty(rows, split):
    found = run(table(rows), "model=ridge", f"split={split}").predict(table(rows))
    assert found[["lower", "upper"]].isna().all(axis=None) and found["predicted"].notna().all()
    assert found["note"].str.startswith("no interval").all()


def test_letter_case_is_forgiven_and_a_broken_row_is_left_empty(stored, cli):
    Path("new.csv").write_text("kind,b,a\n" + "q,$150,5\nQ,$150,5\n" * 60 + "q,5\n")
    assert cli("predict", "run", "new.csv", "-o", "out.csv").status == 0
    written = pd.read_csv("out.csv")
    assert written["predicted"][:-1].nunique() == 1
    assert written["note"].notna().tolist() == written["predicted"].isna().tolist()
    assert "wrong number of fields" in written["note"].iloc[-1]


def test_rows_with_a_target_are_scored(cli):
    done, new = run(table()), table(seed=1)
    new.loc[:9, "y"] = np.nan
    known = (found := done.predict(new, level=0.8))[10:]
    rmse = np.sqrt(np.mean((known["y"] - known["predicted"]) ** 2))
    coverage = known["y"].between(known["lower"], known["upper"]).mean()
    assert_allclose(
        [found.attrs[key] for key in ("rows", "rmse", "coverage")], [110, rmse, coverage]
    )
    new.to_csv("new.csv", index=False)
    assert f"RMSE {rmse:.4g}" in cli("predict", done.path, "new.csv", "-o", "out.csv").out


def test_a_sheet_can_be_chosen(cli):
    done = run(table())
    with pd.ExcelWriter("book.xlsx") as book:
        table().to_excel(book, sheet_name="history", index=False)
        table(3).drop(columns="y").to_excel(book, sheet_name="new", index=False)
    assert "dataset.sheet" in cli("predict", done.path, "book.xlsx").err
    assert cli("predict", done.path, "book.xlsx", "dataset.sheet=new").out.count("\n") == 4
    assert "Set only" in cli("predict", done.path, "book.xlsx", "model=ridge").err


@pytest.mark.parametrize("name", ["manifest.json", "config.yaml", "model/model.npz", "new.xlsx"])
def test_the_output_is_csv_and_spares_the_run(name, cli):
    done = run(table())
    table().to_csv("new.csv", index=False)
    assert cli("predict", done.path, "new.csv", "-o", done.path / name).status == 2


def test_a_reading_setting_keeps_the_training_layout():
    table().to_csv("bare.csv", index=False, header=False)
    done = run(None, "dataset.path=bare.csv", "dataset.columns=[a,b,kind,y]")
    Path("new.csv").write_text("-999,150,p\n5,150,p\n")
    notes = done.predict("new.csv", overrides="dataset.missing=[-999]")["note"]
    assert notes.str.contains("a is missing").tolist() == [True, False]
