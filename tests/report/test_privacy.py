"""With output.report_rows=false, nothing in the file singles out a row."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

import foldwise
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.core.results import Output, aggregate_line
from foldwise.report import blocks
from foldwise.report.blocks import Code, Section
from foldwise.report.privacy import WITHHELD, AggregateView, large_groups
from foldwise.report.view import FolderView
from foldwise.store.folder import Contents, Folder

SECRETS = ["owner-", "Zennor", "987,654", "987654", "9.8765", "Wrong Fields"]


@pytest.fixture
def overrides(homes, tmp_path):
    """Data with ids, a level of one row, an outlier, dropped rows and a broken line."""
    frame = homes.copy()
    frame.loc[3, "town"], frame.loc[4, "area"], frame.loc[5, "price"] = "Zennor", 987_654, np.nan
    frame["county"] = frame["town"] + "shire"
    (tmp_path / "homes.csv").write_text(frame.to_csv(index=False) + "Wrong Fields,1\n")
    roles = ["dataset.target=price", "dataset.id=owner", "output.report_levels=[town,county]"]
    return ["dataset.path=homes.csv", *roles, "jobs=1"]


def leaked(run):
    html = (run.path / "report.html").read_text(encoding="utf-8")
    body = html[: html.index('<script id="theme"')]
    return [secret for secret in SECRETS if secret in body]


def assert_only_groups(report):
    for card in report.cards.values():
        assert not card["rows"] or not {"row", "user", "min", "max"} & set(card["rows"][0])
        for layer in (layer for spec in card["specs"] for layer in spec.get("layer", ())):
            columns = layer["data"]["values"][0]
            assert "row" not in columns
            assert min(columns.get("count", [5])) >= 5


def test_rows_are_shown_by_default_and_can_be_withheld_later(overrides, cli, page):
    run = foldwise.run(None, overrides)
    assert set(leaked(run)) >= {"owner-", "Zennor", "987,654", "Wrong Fields"}
    assert cli("report", run.path, "--no-rows").status == 0
    assert leaked(run) == []
    assert_only_groups(page(run))


@pytest.mark.parametrize(
    "settings", [["selection=pvalue", "selection.threshold=0.99"], ["model=lasso"], ["split=loo"]]
)
def test_a_private_run(overrides, page, settings):
    run = foldwise.run(None, [*overrides, *settings, "output.report_rows=false"])
    assert leaked(run) == []
    report = page(run)
    assert_only_groups(report)
    assert "Individual rows are withheld" in report.text
    assert "actual-against-predicted" in report.cards


def test_a_private_sweep_and_a_comparison_with_one_private_run(overrides, page):
    private = [*overrides, "output.report_rows=false", "model=ols,ridge"]
    sweep = foldwise.run(None, private, sweep=True)
    comparison = foldwise.compare([sweep.run(0), foldwise.run(None, [*overrides, "model=mean"])])
    for folder in sweep, comparison:
        assert leaked(folder) == []
        assert_only_groups(page(folder))


def test_no_cell_of_the_data_is_in_a_private_chart(made, page, homes):
    def numbers(report):
        specs = [spec for card in report.cards.values() for spec in card["specs"]]
        units = [layer for spec in specs for layer in spec["layer"]]
        return {v for unit in units for own in unit["data"]["values"][0].values() for v in own}

    cells = {float(f"{value:.5g}") for value in homes["price"]}
    assert numbers(page(made("path"))) >= cells
    # A few summaries may equal a cell by chance.
    assert len(numbers(page(made("private"))) & cells) <= 3


@pytest.mark.parametrize("kind", ["ratings", "clicks"])
def test_private_ratings_name_no_user(made, page, tmp_path, kind):
    run = foldwise.load(shutil.copytree(made(kind).path, tmp_path / "copy"))
    run.report(rows=False)
    report = page(run)
    assert_only_groups(report)
    assert set(report.table("text-columns")["commonest levels"]) == {""}


def numbers_in(run):
    html = (run.path / "report.html").read_text(encoding="utf-8")
    body = html[html.index("<body>") : html.index('<script id="theme"')]
    texts = re.findall(r"\d+\.\d+|\d{1,3}(?:,\d{3})+\b|\d+", body)
    return np.array([float(text.replace(",", "")) for text in texts]), body


@pytest.fixture(scope="module")
def planted():
    """Rows whose values, all far from any aggregate, and names must not be found in a report."""
    random = np.random.default_rng(3)
    frame = pd.DataFrame({"x": random.normal(size=200), "roof": np.resize(["flat", "hip"], 200)})
    frame["y"] = 500 + 20 * frame["x"] + random.normal(0, 9, 200)
    frame["patient"] = [f"SECRET{n // 8}" for n in range(200)]
    frame["fee"] = [f"${n % 7 + 1}.50" for n in range(200)]
    frame.loc[0, "fee"] = "$61234.50"
    frame.loc[:4, "roof"], frame.loc[:4, "y"] = "shed", [11_317, 23_459, 37_861, 51_673, 94_219]
    frame.loc[5, "roof"], frame.loc[6, "x"] = "A-SECRET", 777_123.0
    return frame, [11_317, 23_459, 37_861, 51_673, 94_219, 777_123, 61_234.5]


PLANTED_RUNS = {
    "ols": [],
    "clustered": ["split=kfold", "model.errors=cluster", "model.cluster=patient"],
    "lasso": ["model=lasso"],
    "forest": ["model=random_forest", "model.n_estimators=5"],
    "subsets": ["selection=exhaustive"],
    "tuned": ["model=ridge", "search=grid", "search.space.model.alpha=[1,10]"],
    "sweep": ["model=ols,ridge"],
    "gam": ["model=gam"],
    "auto": ["model=auto", "model.effort=quick", "split.folds=2"],
    "boosting": ["model=gradient_boosting", "split.folds=2"],
    "amounts": ["model=glm", "model.family=gamma"],
    "terms": ["features.terms=[spline(x),roof*x,fee]"],
    "absorbed": ["split=kfold", "model.absorb=[patient]"],
    "mixed": ["model=mixed", "model.group=patient", "split.folds=2"],
    "quantile": ["model=quantile", "split.folds=2"],
}


@pytest.mark.parametrize("kind", PLANTED_RUNS)
def test_planted_values_are_in_an_open_report_and_not_in_a_private_one(planted, kind):
    frame, values = planted
    frame.to_csv("planted.csv", index=False)
    overrides = ["dataset.path=planted.csv", "dataset.target=y", "cleaning.rules=[{keep: x < 99}]"]
    own = [*PLANTED_RUNS[kind], "output.report_levels=[roof,patient]"]
    split = [] if "split=kfold" in own else ["split=group", "split.column=patient"]
    run = foldwise.run(None, [*overrides, *split, *own, "jobs=1"], sweep=kind == "sweep")

    def found():
        numbers, body = numbers_in(run)
        return [v for v in values if np.abs(numbers - v).min() < 1], "SECRET" in body

    assert found() == (values, True)
    run.report(rows=False)
    assert found() == ([], False)


def test_the_mean_before_cleaning_is_withheld_since_it_would_give_a_dropped_row(
    made, page, tmp_path
):
    run = foldwise.load(shutil.copytree(made("run").path, tmp_path / "copy"))
    assert "before" in set(page(run).table("numeric-columns")["cleaning"])
    run.report(rows=False)
    assert set(page(run).table("numeric-columns")["cleaning"]) == {"after"}


def test_coefficients_are_not_measured_from_a_single_row(page):
    frame = pd.DataFrame({"roof": ["a", *["flat", "hip"] * 20], "y": [7_777.0, *range(40)]})
    private = "output.report_rows=false", "output.report_levels=[roof]"
    run = foldwise.run(None, ["dataset.target=y", *private], data=frame)
    assert run.coefficients["estimate"].abs().max() > 7_000
    assert "coefficients" not in page(run).cards


@pytest.mark.parametrize(
    ("column", "settings"),
    [
        ("ward_id", []),
        ("Ward", ["features.categorical=[ward]"]),
        ("Ward", ["split=group", "split.column=ward"]),
        ("Ward", ["model.errors=cluster", "model.cluster=WARD"]),
    ],
)
def test_numbers_that_name_groups_are_withheld_however_they_are_known(column, settings):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 2)), columns=["x", "y"])
    frame[column] = 771_230 + np.arange(80) % 8
    overrides = ["dataset.target=y", "split.folds=2", "output.report=false", *settings]
    folder = Folder(foldwise.run(None, overrides, data=frame).path)

    def shown(view):
        return any("77123" in str(view.records(name)) for name in folder.table_names)

    assert shown(FolderView(folder))
    assert not shown(AggregateView(folder))


def test_report_levels_and_the_target_may_be_typed_in_any_case():
    frame = pd.DataFrame({"Roof": ["flat", "hip", "gable"] * 20, "Y": ["no", "yes"] * 30})
    overrides = ["dataset.target=y", "output.report=false", "output.report_levels=[roof]"]
    view = AggregateView(Folder(foldwise.run(None, overrides, data=frame).path))
    assert len(view.records("distributions", column="Roof")) == 3
    assert view.target == "Y" and view.has("coefficients", "predictions")


def test_the_highest_rating_is_withheld():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"u": np.arange(600) // 15, "i": np.arange(600) % 23})
    frame["y"] = [987.65, *random.integers(1, 6, 599)]
    run = foldwise.run(None, ["dataset.user=u", "dataset.item=i", "dataset.target=y"], data=frame)
    assert "987.65" in numbers_in(run)[1]
    run.report(rows=False)
    assert np.abs(numbers_in(run)[0] - 987.65).min() > 0.5


def test_what_is_new_is_withheld_until_it_is_allowed(made, tmp_path, monkeypatch):
    findings = [
        Finding("leak", "SECRET"),
        AggregateFinding("novel_on_terms", "SECRET", terms=["SECRET"]),
        AggregateFinding("novel", "fine"),
    ]
    summary = {"Fit": "SECRET", "Novel": aggregate_line("fine")}
    summary["Mixed"] = aggregate_line("fine").joined("; ", "SECRET")
    contents = Contents.of_tables({"novel": {"name": ["SECRET"]}, "sizes": {"count": [4, 5]}})
    contents |= Contents.of_messages(Output({}, findings, summary))
    contents.write(path := shutil.copytree(made("private").path, tmp_path / "copy"))
    manifest = made("private").manifest
    manifest = manifest | {"tables": manifest["tables"] | contents.tables}
    view = AggregateView(Folder(path, manifest | {"messages": contents.messages}))
    assert not view.has("novel")
    assert view.records("novel") == view.records("predictions") == view.records("dropped") == []
    assert "owner" not in view.table("predictions").column_names
    assert view.records("summary") == [{"label": "Novel", "text": "fine"}]
    assert [finding["message"] for finding in view.records("findings")] == [
        WITHHELD,
        WITHHELD,
        "fine",
    ]

    monkeypatch.setattr(blocks, "_SECTIONS", dict(blocks._SECTIONS))
    section = Section("Novel", 1)

    @section.part("metrics")
    def rows(view):
        yield Code("Not allowed", "", "")

    @section.aggregate("metrics")
    def groups(view):
        yield Code("Allowed", "", "")

    assert [block.title for block in section.blocks(view)] == ["Allowed"]
    assert not view.has("sizes")
    section.allow("sizes", keep=large_groups)
    assert AggregateView(view.folder).records("sizes") == [{"count": 5}]


@pytest.mark.parametrize("labels", [["yes", "no"], ["a", "b", "c"], [*"ab" * 33, "SECRET"]])
def test_planted_values_and_rare_classes_are_withheld_from_a_report_on_classes(planted, labels):
    frame = planted[0].assign(z=planted[0]["y"], y=np.resize(labels, 200))
    overrides = ["dataset.target=y", "split=group", "split.column=patient", "split.folds=2"]
    run = foldwise.run(None, overrides, data=frame)
    assert "SECRET" in numbers_in(run)[1]
    run.report(rows=False)
    numbers, body = numbers_in(run)
    assert "SECRET" not in body
    assert np.abs(numbers[:, None] - planted[1]).min() > 1


@pytest.mark.parametrize("model", ["ols", "random_forest", "lasso"])
def test_a_text_columns_levels_are_named_only_by_consent(planted, model):
    frame = planted[0].assign(y=lambda frame: frame["x"].clip(upper=9) + frame.index // 8)
    settings = ["dataset.target=y", "output.report_rows=false", f"model={model}", "split.folds=2"]
    assert "SECRET" not in numbers_in(foldwise.run(None, settings, data=frame[7:]))[1]
    allowed = foldwise.run(None, [*settings, "output.report_levels=[patient]"], data=frame[7:])
    assert "SECRET" in numbers_in(allowed)[1]


@pytest.mark.parametrize("classes", [2, 3])
def test_a_confusion_matrix_has_no_count_under_five_and_none_to_subtract_it_from(page, classes):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"code": np.arange(123) % classes, "w": random.uniform(1, 9, 123)})
    frame["y"] = frame["code"].map(dict(enumerate("abc")))
    frame["x"] = frame.pop("code") + random.normal(0, 0.25, 123)
    run = foldwise.run(None, ["dataset.target=y", "dataset.weight=w"], data=frame)

    def counts():
        return {text.split()[0] for text in page(run).layers("confusion-matrix")[1]["text"]}

    assert counts() & set("1234")
    run.report(rows=False)
    assert "<5" in counts()
    assert {int(text) % 5 for text in counts() - {"<5"}} == {0}


def test_the_words_of_free_text_are_withheld(homes):
    notes = [f"seen by {'zorro' if n % 20 else 'qwertyson'} on day {n}" for n in range(len(homes))]
    settings = {"dataset.target": "price", "features.words": ["notes"], "model": "ridge"}
    run = foldwise.run(None, settings, data=homes.assign(notes=notes))
    assert "qwertyson" in numbers_in(run)[1]
    run.report(rows=False)
    assert "qwertyson" not in numbers_in(run)[1]


def test_repeats_of_one_row_do_not_make_a_group(homes, page):
    overrides = ["dataset.target=price", "split.repeats=6", "output.report_rows=false"]
    report = page(foldwise.run(None, overrides, data=homes))
    assert report.layers("residuals")[0]["count"].sum() <= len(homes)


def test_effects_keep_away_from_the_tails(homes, page):
    settings = {
        "dataset.target": "price",
        "features.include": ["area"],
        "output.report_rows": False,
    }
    curve = page(foldwise.run(None, settings, data=homes)).layers(
        "effects-of-the-leading-features"
    )[-1]
    assert curve["x"].between(*homes["area"].quantile([0.02, 0.98])).all()
    assert (curve["x"] % 10 == 0).all()
