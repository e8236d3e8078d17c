"""`forecast`, `predict` and `init` on series, and the report."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_allclose

import foldwise
from foldwise import InputError
from foldwise.report.outline import outline
from foldwise.report.privacy import report_view
from tests.forecasting.samples import findings, run, shops


def test_forecast_writes_the_coming_periods(cli):
    found = run(shops(3).assign(shop=lambda rows: rows["shop"].str[-2:].astype(int)), model=None)
    assert cli("forecast", found.path, "-o", "next.csv").status == 0
    lines = Path("next.csv").read_text().splitlines()
    assert lines[0] == "shop,date,horizon,predicted,lower,upper"
    assert (len(lines), lines[1][:15], lines[-1][:15]) == (19, "0,2023-01-01,1,", "2,2023-06-01,6,")
    pd.testing.assert_frame_equal(
        pd.read_csv("next.csv"), pd.read_csv(found.path / "forecasts.csv")
    )
    assert "would overwrite" in cli("forecast", found.path, "-o", found.path / "series.csv").err


def test_newer_rows_move_the_origin_without_a_refit(cli):
    frame = shops()
    old, new = frame[frame["date"] < "2022-07-01"], frame[frame["date"] >= "2022-07-01"]
    found = run(old, "split.folds=1", model=None)
    # The last fold of a longer table has the same fit, and forecasts from the same origin.
    tested = run(frame, "split.folds=1", model=None).predictions
    assert_allclose(found.forecast()["predicted"], tested["predicted"])
    new.to_csv("new.csv", index=False)
    moved = found.forecast("new.csv")
    assert moved["date"].min() == pd.Timestamp("2023-01-01")
    pd.testing.assert_frame_equal(moved, found.forecast(frame))
    doubled = found.forecast(new.assign(y=2 * new["y"]))
    assert (doubled["predicted"] / moved["predicted"]).mean() > 1.3
    added = found.forecast(pd.concat([new, new[:6].assign(shop="a new shop")]))
    assert added["shop"][0] == "a new shop"
    assert_allclose(added["predicted"][6:], moved["predicted"])


def test_newer_rows_that_cover_part_of_a_period_are_not_its_total(cli):
    frame = shops(2, 830, "D", 7, start="2021-01-01")
    settings = "forecast.step=month", "forecast.duplicates=sum"
    found = run(frame.query("date < '2023-03-11'"), *settings, model="exponential_smoothing")
    assert "2023-03-01 left out" in " ".join(found.summary["text"])
    whole = found.forecast(frame.query("'2023-03-01' <= date < '2023-04-01'"))
    frame.query("date > '2023-02-20'").to_csv("new.csv", index=False)
    done = cli("forecast", found.path, "new.csv", "-o", "next.csv")
    assert "part of the period: 2023-02-01, 2023-04-01" in done.err
    assert_allclose(pd.read_csv("next.csv")["predicted"], whole["predicted"])
    assert whole["date"][0] == pd.Timestamp("2023-04-01")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda new: pd.concat([new, new]), "are both for the period"),
        (lambda new: new.assign(date=pd.NaT), "has 2 gaps"),
        (lambda new: new.drop(columns="shop"), "no column 'shop'"),
        (lambda new: new.drop(columns="y"), "no column 'y'"),
        (lambda new: new.assign(date=pd.Timestamp("2203-01-01")), "after the last"),
    ],
)
def test_newer_rows_that_cannot_be_placed_are_refused(change, words):
    new = shops(2, 1, start="2023-01-01")
    with pytest.raises(InputError, match=words):
        run(shops(2), model="seasonal_naive").forecast(change(new))


def test_the_known_future_comes_from_a_file():
    frame = shops(6, 66)
    frame["offer"] = np.random.default_rng(0).choice(["none", "half price"], len(frame))
    frame["y"] *= np.where(frame["offer"] == "none", 1, 2)
    is_future = frame["date"] >= "2023-01-01"
    blank = frame.assign(y=frame["y"].mask(is_future))
    found = run(blank, "forecast.known=offer", "split.folds=1")
    for lacking in None, frame[is_future].drop(columns="y")[1:]:
        with pytest.raises(InputError, match=r"needs offer .* 'shop 00' at 2023-01-01"):
            found.forecast(lacking)
    coming = found.forecast(frame[is_future].drop(columns="y"))
    pd.testing.assert_frame_equal(coming, found.forecast(blank))
    assert np.abs(coming["predicted"] / frame["y"][is_future].to_numpy() - 1).mean() < 0.2


def test_predict_scores_the_rows_within_the_horizon():
    frame = shops(3, 67)
    found = run(frame[frame["date"] < "2023-01-01"])
    table = found.predict(frame[frame["date"] >= "2023-01-01"])
    assert_allclose(table["predicted"].dropna(), found.forecasts["predicted"])
    assert (table.attrs["rows"], table["note"].str.contains("not a coming").sum()) == (18, 3)


def test_forecast_refuses_another_kind_of_run():
    found = foldwise.run(None, ["dataset.target=y", "output.report=false"], data=shops(2))
    assert "forecast.horizon=12" in findings(found)["looks_like_forecast"]
    with pytest.raises(InputError, match="is not a forecast"):
        found.forecast()


@pytest.mark.parametrize(
    ("question", "is_pointed"), [("What drives sales?", False), ("Sales next month?", True)]
)
def test_a_dated_table_with_real_features_is_pointed_only_by_its_question(question, is_pointed):
    frame = shops(1).assign(price=np.random.default_rng(0).normal(size=60))
    settings = {"dataset.target": "y", "dataset.time": "date", "question": question}
    frame["y"] = 50 - 9 * frame["price"] + np.random.default_rng(1).normal(size=60)
    found = foldwise.run(None, settings | {"output.report": False}, data=frame)
    assert ("looks_like_forecast" in findings(found)) == is_pointed


def test_init_writes_a_forecast_for_plain_series_and_offers_one_otherwise(cli):
    shops(3).to_csv("plain.csv", index=False)
    shops(3).assign(price=np.arange(180) % 7 / 3).to_csv("more.csv", index=False)
    for name in "plain", "more":
        assert cli("init", f"{name}.csv", "--target", "y").status == 0
    config = yaml.safe_load(Path("plain.yaml").read_text())
    assert (config["forecast"], config["dataset"]["group"]) == ({"horizon": 12}, "shop")
    assert len(foldwise.run("plain.yaml", ["output.report=false"]).forecasts) == 36
    assert "# horizon: 12" in Path("more.yaml").read_text()


def test_the_report_draws_the_worst_series_first_and_can_withhold_them():
    found = run(shops(5), model=None)
    blocks = {block.title: block for block in outline(report_view(found, True)).blocks}
    panels = blocks["Series and forecasts"].panels
    assert [panel.title for panel in panels] == found.series["series"].tolist()
    band, *_, line = (layer["data"]["values"][0] for layer in panels[0].spec["layer"])
    coming = found.forecasts[found.forecasts["shop"] == panels[0].title]
    assert_allclose([band["low"], line["y"], band["high"]], coming.iloc[:, [4, 3, 5]].T, 1e-3)
    page = found.report(rows=False).read_text("utf-8")
    assert "Error by horizon" in page and "shop 0" not in page
