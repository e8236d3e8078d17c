"""Checking that what a run says agrees with the tables that it stored."""

import re

import pytest

_DRIVER = re.compile(
    r"^ +- (?:a higher “(?P<number>[^”]+)”|“(?P<other>[^”]+)”)(?: \(with the collinear [^)]*\))?"
    r"(?: being (?P<level>.+?))? (?P<verb>raises|lowers|makes “[^”]+” (?:more|less)|matters)",
    re.M,
)


def check_sentences(folder, printed, page):
    """Hold the console output `printed` and the parsed report `page` to the tables in `folder`."""
    run = folder.run(folder.leaderboard["run"][0]) if folder.kind == "sweep" else folder
    summary, screen = printed.partition("\n\nReport: ")[0], " ".join(page.text.split())
    for item in re.findall(r"^ {6,}- (.*)", summary, re.M):
        assert item in screen
    if "ranks" in folder.table_names:  # Over several data sets, no single run is described.
        best = folder.table("ranks").sort_values("mean_rank")["setup"].iloc[0]
        assert best in summary.partition("the best mean rank")[0]
        return
    if folder.kind == "sweep":
        assert f" run {folder.leaderboard['run'][0]} (" in summary
    if miss := re.search(r"off by (\S+) on average", summary):
        tested = run.metrics.query("metric == 'mae' and predictor == 'model' and part == 'test'")
        assert float(miss[1].replace(",", "")) == pytest.approx(tested["value"].item(), rel=0.006)
    if "ranking" in run.table_names:
        ours, theirs = run.ranking.query("metric == 'ndcg'")["value"]
        assert ("lists lose to" in summary) == (
            ours < theirs
        ) and f"against {theirs:.3f}" in summary
    if "importances" in run.table_names and "\nEstimate " not in summary:
        _check_drivers(run, summary, page)


def _check_drivers(run, summary, page):
    named = list(_DRIVER.finditer(summary))
    names = [match["number"] or match["other"] for match in named]
    ranked = run.importances.dropna(subset="importance").sort_values("importance", ascending=False)
    is_real = ranked["above_zero"] | (ranked["importance"] > 2 * ranked["std_error"])
    clear = ranked[is_real & (ranked["importance"] > 0.02 * ranked["importance"].max())]
    assert ("is tentative" in summary) != clear["above_zero"][:4].all()
    assert names == clear["feature"].tolist()[:4]
    drawn = page.layers("permutation-importances")[1]["label"].str.partition(" + ")[0]
    assert drawn[: len(clear)].isin(ranked["feature"]).all()
    assert [name for name in drawn if name in names] == names
    if "coefficients" in run.table_names:
        fitted = run.coefficients.query("estimate != 0")["term"]
        used = set(run.table("terms").merge(fitted)["input"])
        groups = run.importances["counted_with"].fillna(run.importances["feature"])
        assert set(names) <= set(groups[run.importances["feature"].isin(used)])
    for name, match in zip(names, named, strict=True):
        if match["verb"] != "matters":
            curve = run.effects[run.effects["feature"] == name].set_index("value")["effect"]
            change = curve[match["level"]] if match["level"] else curve.iloc[-1] - curve.iloc[0]
            assert (change > 0) == match["verb"].endswith(("raises", "more"))
