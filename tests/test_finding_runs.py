import json
import shlex
import shutil
from datetime import date, timedelta
from pathlib import Path

import pandas as pd
import pytest

import foldwise as fw

DEEP = "outputs/a rather long name for a team/and a project inside it/2027"


@pytest.fixture
def stored(houses):
    fw.run(None, [*houses, "output.dir=outputs/plain", "tags=[base,v1]", "note=First try"])
    sweep = ["model=mean,ridge", "model.alpha=1,1e4", "tags=v1", f"output.dir={DEEP}/sweep"]
    fw.run(None, [*houses, *sweep], sweep=True)
    old = fw.run(None, [*houses, "model=lasso", "model.alpha=2", f"output.dir={DEEP}/old"])
    manifest = old.manifest | {"started": "2020-06-15T12:00:00+00:00"}
    (old.path / "manifest.json").write_text(json.dumps(manifest))
    Path("outputs/manifest.json").write_text('{"name": "a web app"}')


def folders(**filters):
    return [Path(folder).name for folder in fw.runs(**filters)["folder"]]


def test_runs_lists_date_data_model_and_score(stored, cli):
    table = fw.runs().set_index("model")
    assert table.loc["ridge", "score"] == fw.load(f"{DEEP}/sweep").leaderboard["rmse"].min()
    assert table.loc["ols", ["data", "tags", "note"]].tolist() == [
        "houses.csv",
        "base, v1",
        "First try",
    ]
    _, oldest, *others = cli("runs").out.splitlines()
    assert all(
        word in oldest
        for word in ("2020-06-1", "houses.csv", "lasso", "rmse", str(Path(DEEP, "old")))
    )
    assert len(others) == 2


def test_runs_filters_by_tag_date_and_setting(stored, cli):
    assert sorted(folders(tags="v1")) == ["plain", "sweep"]
    assert folders(tags=["v1", "base"]) == ["plain"]
    assert folders(until="2020-06-16") == ["old"]
    assert sorted(folders(since=date.today() - timedelta(1))) == ["plain", "sweep"]
    assert folders(settings={"model": "ridge", "model.alpha": 10000}) == ["2"]
    assert len(folders(settings=["dataset.path=houses.csv", "split.shuffle=true"])) == 3
    assert folders(settings=["dataset.path=ouses.csv"]) == []
    assert "lasso" in cli("runs", DEEP, "--until", "2021-01-01", "model.alpha=2").out
    assert "No run" in cli("runs", "--tag", "nothing").out
    assert cli("runs", "--since", "June").status == cli("runs", "absent").status == 2


def test_a_damaged_run_does_not_hide_the_others(stored):
    Path("outputs/plain/metrics.csv").unlink()
    assert sorted(fw.runs()["status"]) == ["complete", "complete", "damaged"]


def test_several_tags_need_brackets(cli):
    assert "tags=[a,b]" in cli("run", "tags=a,b").err


def test_compare_finds_runs_at_any_depth_and_prints_whole_paths(stored, cli):
    Path("outputs/manifest.json").unlink()
    shutil.copytree("outputs/plain", "outputs/unfinished")
    manifest = fw.load("outputs/plain").manifest | {"status": "running"}
    Path("outputs/unfinished/manifest.json").write_text(json.dumps(manifest))
    result = cli("compare", "outputs", "outputs/plain")
    assert f"{Path(DEEP, 'sweep', '2')} " in result.out and "unfinished is left out" in result.err
    # The first comparison, which now lies under outputs/, adds no copies to the second.
    board = fw.compare("outputs").leaderboard
    assert len(board) == board["folder"].nunique() == 5
    assert not {"tags", "note"} & set(board)


def test_the_console_ends_with_commands_that_work(houses, cli, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    shutil.copy("houses.csv", "NEW.csv")
    printed = cli("run", "-m", *houses, "model=mean,ols", "output.dir=my runs").out
    for line in printed.partition("\nNext\n")[2].splitlines():
        assert cli(*shlex.split(line.partition(" foldwise ")[2])).status == 0
    reports = [Path(f"my runs/{place}report.html").absolute().as_uri() for place in ("", "1/")]
    assert opened == reports and Path("predicted.csv").exists()


def test_the_console_shows_only_the_headline_metrics(houses, cli):
    words = cli("run", *houses, "-v").out.split()
    assert {"rmse", "mae", "r2"} <= set(words) and not {"mse", "mape"} & set(words)


def test_under_costs_the_console_shows_precision_and_recall(houses, cli):
    frame = pd.read_csv("houses.csv")
    frame.assign(price=frame["price"] > 600).to_csv("houses.csv", index=False)

    def shown(*settings):
        scores = cli("run", *houses, *settings, "-v").out.partition("\nScores")[2].split("\n\n")[0]
        return [line.split()[0] for line in scores.splitlines()[2:]]

    assert shown() == ["log_loss", "auc", "accuracy"]
    under_costs = shown("decision.costs.false_negative=9")
    assert under_costs == ["log_loss", "auc", "cost", "precision", "recall"]
    assert shown("decision.metric=f1") == ["log_loss", "auc", "precision", "recall", "f1"]


def test_an_exploration_is_listed_without_a_score(houses, cli):
    cli("explore", "houses.csv", "output.report=false")
    [listed] = fw.runs().to_dict("records")
    assert (listed["kind"], listed["data"], listed["score"]) == ("exploration", "houses.csv", None)


def test_a_sweeps_console_has_the_findings_of_its_best_run(houses, cli):
    frame = pd.read_csv("houses.csv")
    frame.assign(tax=frame["price"] / 10).to_csv("houses.csv", index=False)
    printed = cli("run", "-m", *houses, "model=mean,ols", "output.dir=out").out
    [leak] = fw.load("out/1").findings.query("kind == 'leak'")["message"]
    assert f"Run 1: {leak}" in printed
