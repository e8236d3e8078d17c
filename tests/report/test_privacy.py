"""With output.report_rows=false, nothing in the file singles out a row."""

import shutil

import numpy as np
import pytest

import runner

SECRETS = ["owner-", "Zennor", "987,654", "987654", "9.8765", "Wrong Fields"]


@pytest.fixture
def overrides(homes, tmp_path):
    """Data with ids, a level of one row, an outlier, dropped rows and a broken line."""
    frame = homes.copy()
    frame.loc[3, "town"], frame.loc[4, "area"], frame.loc[5, "price"] = "Zennor", 987_654, np.nan
    frame["county"] = frame["town"] + "shire"
    (tmp_path / "homes.csv").write_text(frame.to_csv(index=False) + "Wrong Fields,1\n")
    return ["dataset.path=homes.csv", "dataset.target=price", "dataset.id=owner", "jobs=1"]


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


def test_rows_are_shown_by_default_and_can_be_withheld_later(overrides, foldwise, page):
    run = runner.run(None, overrides)
    assert set(leaked(run)) >= {"owner-", "Zennor", "987,654", "Wrong Fields"}
    assert foldwise("report", run.path, "--no-rows").status == 0
    assert leaked(run) == []
    assert_only_groups(page(run))


@pytest.mark.parametrize(
    "settings", [["selection=pvalue", "selection.threshold=0.99"], ["model=lasso"], ["split=loo"]]
)
def test_a_private_run(overrides, page, settings):
    run = runner.run(None, [*overrides, *settings, "output.report_rows=false"])
    assert leaked(run) == []
    report = page(run)
    assert_only_groups(report)
    assert "Individual rows are withheld" in report.text
    assert "actual-against-predicted" in report.cards


def test_a_private_sweep_and_a_comparison_with_one_private_run(overrides, page):
    private = [*overrides, "output.report_rows=false", "model=ols,ridge"]
    sweep = runner.run(None, private, sweep=True)
    comparison = runner.compare([sweep.run(0), runner.run(None, [*overrides, "model=mean"])])
    for folder in sweep, comparison:
        assert leaked(folder) == []
        assert_only_groups(page(folder))


def test_no_cell_of_the_data_is_in_a_private_chart(made, page, homes):
    def numbers(report):
        specs = [spec for card in report.cards.values() for spec in card["specs"]]
        units = [u for s in specs for line in s.get("vconcat", ()) for u in line["hconcat"]]
        units += [layer for spec in specs for layer in spec.get("layer", ())]
        return {v for unit in units for own in unit["data"]["values"][0].values() for v in own}

    cells = {float(f"{value:.5g}") for value in homes["price"]}
    assert numbers(page(made("path"))) >= cells
    # A few summaries may equal a cell by chance.
    assert len(numbers(page(made("private"))) & cells) <= 3


def test_private_ratings_name_no_user(made, page, tmp_path):
    run = runner.load(shutil.copytree(made("ratings").path, tmp_path / "copy"))
    run.report(rows=False)
    report = page(run)
    assert_only_groups(report)
    assert set(report.table("text-columns")["commonest levels"]) == {""}
