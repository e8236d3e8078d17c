"""What each kind of report says, read from its HTML."""

import json
import shutil
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import foldwise
from foldwise.report.blocks import all_sections
from foldwise.report.output import bundle
from foldwise.report.view import FolderView
from foldwise.testing import check_part

DATA = ["numeric-columns", "text-columns", "distributions", "correlations", "pair-plot"]
CARDS = {
    "run": [
        *DATA, "from-rows-read-to-rows-used", "dropped-rows", "features-against-the-target",
        "the-target-by-level", "metrics", "error-in-each-fold", "actual-against-predicted",
        "actual-and-predicted-in-row-order", "residuals", "q-q-plot-of-the-residuals", "influence",
        "the-worst-predictions", "standardised-coefficients", "coefficients", "fit-statistics",
        "joint-f-tests", "command", "data-files", "software", "config",
    ],
    "path": ["error-along-the-penalty-path", "coefficients-along-the-penalty-path"],
    "forest": ["permutation-importances"],
    "tuned": [
        "settings-searched", "trial-history", "inner-score-against-each-setting",
        "settings-chosen-in-each-fold",
    ],
    "exhaustive": [
        "subset-scores-by-size", "subsets-with-and-without-a-feature", "what-each-feature-adds",
        "stability-across-folds", "features-of-the-best-subsets", "the-best-subsets",
    ],
    "forward": ["the-greedy-path"],
    "ratings": [
        "distribution-of-ratings", "the-long-tails", "error-by-source", "ranking-metrics",
        "error-by-what-is-known-of-the-user", "sample-recommendations",
    ],
    "sweep": [
        *DATA, "all-runs", "score-against-each-setting", "metrics", "paired-differences-by-fold",
        "actual-against-predicted", "predictions", "loss-by-epoch", "config",
    ],
    "comparison": ["all-runs", "subset-scores-by-size", "data-files"],
}  # fmt: skip


@pytest.mark.parametrize("name", CARDS)
def test_a_moved_folder_draws_the_same_bytes_with_all_its_parts(name, made, page, cli):
    moved = shutil.copytree(made(name).path, "moved")
    report = foldwise.load(moved).path / "report.html"
    first = report.read_bytes()
    report.unlink()
    assert cli("report", moved).status == 0
    assert report.read_bytes() == first
    assert set(CARDS[name]) <= set(page(made(name)).cards)


@pytest.mark.parametrize("name", CARDS)
def test_each_section_that_a_folder_has_keeps_the_contract(made, name):
    view = FolderView(made(name))
    drawn = [section for section in all_sections() if any(section.blocks(view))]
    assert drawn
    for section in drawn:
        check_part(section, data=made(name))


def test_the_charts_hold_the_stored_numbers(made, page):
    run = made("run")
    report, predictions = page(run), run.predictions
    residuals = predictions["actual"] - predictions["predicted"]
    points = report.layers("residuals")[0]
    assert points["row"].tolist() == predictions["row"].tolist()
    assert_allclose(points["y"], residuals, rtol=1e-4)
    quantiles = report.layers("q-q-plot-of-the-residuals")[0]
    shares = (np.arange(len(residuals)) + 0.5) / len(residuals)
    assert_allclose(quantiles["x"], stats.norm.ppf(shares), atol=1e-4)
    assert_allclose(quantiles["y"], np.sort(stats.zscore(residuals)), atol=1e-4)
    worst = predictions["owner"][residuals.abs().nlargest(10).index]
    assert report.table("the-worst-predictions")["owner"].tolist() == worst.tolist()


def test_coefficients_and_their_intervals_are_per_standard_deviation(made, page, homes):
    run = made("run")
    drawn = page(run).layers("standardised-coefficients")[1].set_index("label").loc["area"]
    stored = run.coefficients.set_index("term").loc["area", ["estimate", "lower", "upper"]]
    deviation = homes.query("age < 75")["area"].std(ddof=0)
    assert drawn[["x", "low", "high"]].tolist() == pytest.approx(list(stored * deviation), rel=1e-4)


def test_paired_differences_and_ties(made, page):
    sweep = made("sweep")
    report, board = page(sweep), sweep.leaderboard

    def by_fold(number):
        own = sweep.run(number).predictions
        return ((own["actual"] - own["predicted"]) ** 2).groupby(own["fold"]).mean() ** 0.5

    gaps = report.layers("paired-differences-by-fold")[1].query("at == 3")["x"]
    assert_allclose(gaps, by_fold(board["run"][4]) - by_fold(board["run"][0]), rtol=1e-4)
    assert (report.table("all-runs")["tied"] == "yes").tolist() == board["tied_with_best"].tolist()


def test_a_comparison_draws_the_greedy_path_over_all_subsets(made, page):
    cloud, lines, *_ = page(made("comparison")).layers("subset-scores-by-size")
    assert len(cloud) == 2**3
    path = lines[lines["series"].str.contains("forward")]
    assert_allclose(path["y"], made("forward").steps.query("taken")["score"], rtol=1e-4)


def test_a_sweep_shows_its_best_runs_findings_and_its_failures(homes, page):
    overrides = ["dataset.target=price", "features.log1p=area,town", "jobs=1"]
    sweep = foldwise.run(None, overrides, data=homes.assign(cents=homes["price"] * 100), sweep=True)
    report = page(sweep)
    assert "Leak (run 0)" in report.text
    assert "does not hold numbers" in report.table("all-runs")["error"][1]


def test_many_rows_are_binned_and_many_levels_cut_and_it_says_so(page):
    random = np.random.default_rng(0)
    x, level = random.normal(size=6_000), random.integers(100, size=6_000)
    frame = pd.DataFrame(
        {"x": x, "y": x + level / 50, "long " * 30: [f"{'z' * 90}{n}" for n in level]}
    )
    report = page(foldwise.run(None, ["dataset.target=y"], data=frame))
    assert report.layers("actual-against-predicted")[0]["count"].sum() == 6_000
    assert "6,000 rows are binned" in report.cards["residuals"]["text"]
    assert "15 commonest of 100 levels" in report.cards["the-target-by-level"]["text"]
    assert "16 of 100 levels" in report.cards["effects-of-the-leading-features"]["text"]


@pytest.mark.parametrize("rows", [True, False])
@pytest.mark.parametrize("split", ["loo", "none", "holdout"])
def test_tiny_and_degenerate_data_still_gets_a_report(page, split, rows):
    frame = pd.DataFrame({"x": [1.0, 2, 3, 4, 5, 6], "same": 7.0, "rare": [1, *[np.nan] * 4, 2]})
    frame = frame.assign(y=2 * frame["x"], day=pd.date_range("2020-01-01", periods=6))
    overrides = {"dataset.target": "y", "split": split, "output.report_rows": rows}
    run = foldwise.run(None, overrides | {"features.include": ["x"]}, data=frame)
    if split == "holdout" and not rows:
        assert not page(run).cards
    else:
        assert page(run).table("numeric-columns")["column"].tolist() == ["x", "same", "rare", "y"]


def test_names_never_become_markup(made, page, awkward):
    report = page(made("awkward"))
    names = [*report.table("numeric-columns")["column"], *report.table("text-columns")["column"]]
    assert sorted(names) == sorted(awkward)


def test_the_bundle_is_cached_and_an_unwritable_cache_does_no_harm(tmp_path, monkeypatch):
    import vl_convert

    calls = []
    monkeypatch.setattr(vl_convert, "javascript_bundle", lambda _: calls.append(1) or "'</script>'")
    monkeypatch.setattr(bundle, "user_cache_path", lambda name: tmp_path / "cache" / name)
    uncached = bundle.script_bundle.__wrapped__
    (tmp_path / "cache").touch()
    assert uncached().startswith(r"'\x3c/script>'")
    (tmp_path / "cache").unlink()
    assert uncached() == uncached()
    assert len(calls) == 2
    [stored] = (tmp_path / "cache" / "foldwise").iterdir()
    stored.write_text("cut sh")
    assert uncached().startswith("'")


def test_a_folder_that_cannot_be_drawn_is_refused(made, cli, tmp_path):
    assert "not a foldwise folder" in cli("report", tmp_path).err
    shutil.copytree(made("run").path, "damaged")
    (tmp_path / "damaged" / "predictions.csv").unlink()
    result = cli("report", "damaged")
    assert result.status == 2
    assert "predictions.csv" in result.err


@pytest.mark.parametrize("experiment", ["playstore", "ames"])
def test_real_data_stays_under_five_megabytes(shared, experiment):
    run = foldwise.run(experiment, {"data_dir": shared, "model": "ridge", "model.alpha": 10})
    assert (run.path / "report.html").stat().st_size < 5_000_000


def test_a_metric_that_this_installation_lacks_is_shown_without_a_verdict(made, page):
    folder = shutil.copytree(made("tuned").path, Path("foreign"))
    for path in [*folder.glob("*.csv"), folder / "manifest.json"]:
        path.write_bytes(path.read_bytes().replace(b"rmse", b"merit"))
    manifest = json.loads((folder / "manifest.json").read_bytes()) | {"metrics": ["merit", "mae"]}
    for name, table in manifest["tables"].items():
        table["sha256"] = sha256((folder / f"{name}.csv").read_bytes()).hexdigest()
    (folder / "manifest.json").write_text(json.dumps(manifest))
    (run := foldwise.load(folder)).report()
    report = page(run)
    assert report.table("metrics")["metric"].tolist() == ["merit", "MAE"]
    assert "against the baseline's" in report.text
    assert "trial-history" in report.cards


def test_dropped_rows_show_the_cell_that_dropped_them(homes, page):
    wide = homes.assign(**{f"x{n}": homes["area"] % (n + 2) for n in range(40)}, last=1.0)
    wide.loc[7, "last"], wide.loc[9, "price"] = 4321.5, np.nan
    settings = {
        "dataset.target": "price",
        "cleaning.rules": [{"keep": "last < 9"}],
        "model": "mean",
    }
    table = page(foldwise.run(None, settings, data=wide)).table("dropped-rows")
    assert table["cause"].tolist() == ["last = 4321.5", "price = (gap)"]


@pytest.mark.parametrize("count", [40, 61, 101, 300])
def test_evenly_spread_whole_numbers_have_no_peak(page, count):
    x = np.tile(np.arange(count), 3)
    frame = pd.DataFrame({"x": x, "y": x + np.random.default_rng(0).normal(0, count, len(x))})
    report = page(foldwise.run(None, ["dataset.target=y"], data=frame))
    for bins in (
        report.layers("distributions", 1)[0],
        report.layers("features-against-the-target")[1],
    ):
        assert bins["count"][:-1].nunique() == 1
        assert bins["count"].iloc[-1] <= bins["count"][0]


def test_features_outside_the_model_come_last(homes, page):
    frame = homes.assign(tax=homes["price"] / 5)
    run = foldwise.run(None, {"dataset.target": "price", "features.drop": ["tax"]}, data=frame)
    specs = page(run).cards["features-against-the-target"]["specs"]
    assert [spec["usermeta"]["tips"]["x"] for spec in specs] == ["area", "age", "tax"]


def test_the_worst_rows_are_points_with_their_ids_even_among_bins(page):
    x = np.random.default_rng(0).normal(size=3_000)
    frame = pd.DataFrame({"x": x, "y": x + np.sin(99 * x), "key": [f"k{n}" for n in range(3_000)]})
    frame.loc[1234, "y"] = 50
    report = page(foldwise.run(None, ["dataset.target=y", "dataset.id=key"], data=frame))
    assert report.layers("residuals")[-1].loc[0, ["row", "id0"]].tolist() == [1235, "k1234"]


def test_a_sweep_has_its_winners_model_and_says_what_it_leaves_out(made, page):
    sweep = made("sweep")
    report, winner = page(sweep), sweep.run(sweep.leaderboard["run"][0])
    shown = report.table("coefficients")["estimate"].astype(float)
    assert_allclose(shown, winner.coefficients["estimate"], rtol=1e-3)
    assert {"residuals", "metrics", f"metrics-run-{winner.path.name}"} <= set(report.cards)
    assert "foldwise report ./" in report.cards["the-report-of-any-other-run"]["text"]
    assert "Shown: 1 of 5 runs" in report.cards["loss-by-epoch"]["text"]


def test_tied_scores_do_not_fill_an_axis(homes, page):
    overrides = ["dataset.target=price", "model=ridge", "model.alpha=1e-4,2e-4,3e-4", "jobs=1"]
    sweep = foldwise.run(None, overrides, data=homes, sweep=True)
    report, scores = page(sweep), sweep.leaderboard["rmse"]
    band = report.layers("score-against-each-setting")[0]
    assert band["high"][0] - band["low"][0] > 100 * (scores.max() - scores.min())
    is_all_tied = "All these runs are tied" in report.cards["score-against-each-setting"]["text"]
    assert is_all_tied == sweep.leaderboard["tied_with_best"].all()


def test_a_subsets_rank_is_among_all_subsets(page):
    random = np.random.default_rng(2)
    frame = pd.DataFrame(random.normal(size=(80, 10)), columns=list("abcdefghij"))
    frame["y"] = frame["a"] - frame["b"] + 0.5 * frame["c"] + random.normal(size=80)
    run = foldwise.run(None, ["dataset.target=y", "selection=exhaustive", "split=none"], data=frame)
    table = page(run).table("the-best-subsets")
    every = run.all_subsets.fillna({"features": "(none)"}).replace("", "(none)")
    ranks = every["score"].rank().set_axis(every["features"].str.replace("|", ", "))
    assert (
        table["rank"].str.replace(",", "").astype(int).tolist() == ranks[table["features"]].tolist()
    )
    assert ranks[table["features"]].max() > len(table)
    assert table["note"].str.contains("best of its size").sum() == 11
    [pick] = table["features"][table["note"].str.contains("forward")]
    assert set(pick.split(", ")) == set(run.steps.query("taken and step > 0")["feature"])


def test_a_greedy_search_claims_no_rank(made, page):
    assert "rank" not in page(made("forward")).table("the-best-subsets")


def test_best_subset_marks_forward_searchs_pick_and_claims_no_rank(made, page):
    table = page(made("best_subset")).table("the-best-subsets")
    assert table["note"][0] == "chosen, best of its size, forward search's pick"
    assert "rank" not in table


def test_a_time_split_is_drawn_by_date(made, page):
    run = made("dated")
    line = page(run).layers("actual-and-predicted-over-time")[0].query("series == 'Actual'")
    means = run.predictions.groupby(pd.to_datetime(run.predictions["time"]))["actual"].mean()
    assert pd.to_datetime(line["x"], unit="ms").tolist() == means.index.tolist()
    assert_allclose(line["y"], means, rtol=1e-4)
