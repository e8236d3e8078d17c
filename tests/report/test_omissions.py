"""Whatever a chart or a table leaves out, its caption says so."""

import numpy as np
import pandas as pd
import pytest

import foldwise


def test_a_report_without_rows_counts_the_rows_that_it_hides_and_shows_their_spread(made, page):
    report, residuals = (
        page(made("private")),
        made("private").predictions.eval("actual - predicted"),
    )
    cells, _, spread = report.layers("residuals")
    hidden = len(residuals) - cells["count"].sum()
    assert f"That hides {hidden} rows" in report.cards["residuals"]["text"]
    width = spread.groupby("side")["y"].mean().diff().iloc[-1]
    assert width == pytest.approx(4 * residuals.std(), rel=0.1)
    assert "rounded" in report.cards["numeric-columns"]["text"]
    assert "rounded" not in page(made("run")).cards["numeric-columns"]["text"]


def test_coverage_says_that_it_counts_a_sample(tmp_path, page):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(12_000, 2)), columns=["x", "y"])
    report = page(foldwise.run(None, ["dataset.target=y", f"output.dir={tmp_path}"], data=frame))
    counted = report.table("coverage-of-the-intervals")["rows"].str.replace(",", "").astype(int)
    assert f"a sample of {counted.sum():,} of the 12,000 test rows" in report.text


def test_a_search_says_how_many_trials_it_cannot_draw(tmp_path, homes, page):
    search = ["model=ridge", "search=tpe", "search.trials=25", "split=holdout", "jobs=1"]
    settings = ["dataset.target=price", "dataset.id=owner", f"output.dir={tmp_path}", *search]
    run = foldwise.run(None, settings, data=homes)
    pruned = (run.table("trials")["status"] == "pruned").sum()
    assert pruned
    for card in "trial-history", "inner-score-against-each-setting":
        assert f"{pruned} pruned of 25 trials" in page(run).cards[card]["text"]


def test_specifications_name_their_outcome_and_their_runs(made, page):
    rows = {row[0]: row[1:] for row in page(made("specifications")).cards["specifications"]["rows"]}
    assert rows["Target"] == ["price", "price"]
    assert rows["Run"] == ["0", "1"]


def test_the_best_of_each_size_are_not_called_the_best(made, page):
    def title(name):
        [spec] = page(made(name)).cards["features-of-the-best-subsets"]["specs"]
        return spec["layer"][0]["encoding"]["x"]["axis"]["title"]

    assert title("best_subset") == "The best subset of each size, by score"
    assert title("exhaustive") == "The best subsets, by score"


def test_the_pair_plot_passes_over_flags_and_years_get_whole_ticks(cli, tmp_path, page):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(0, 2, (90, 4))).add_prefix("flag")
    frame = frame.assign(year=random.integers(2010, 2013, 90), size=random.normal(size=90))
    frame.to_csv("years.csv", index=False)
    assert cli("explore", "years.csv", "output.dir=out").status == 0
    card = page(foldwise.load(tmp_path / "out")).cards["pair-plot"]
    [spec] = card["specs"]
    axes = {one["title"].strip(): one["axis"] for one in spec["layer"][0]["encoding"].values()}
    assert (axes["year"]["tickMinStep"], axes["size"]) == (1, {})
    assert "Shown: 2 of 6 numeric columns" in card["text"]
