"""What holds for every option of the group, and for every subset search."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import foldwise
from foldwise.config.search_path import CONF
from foldwise.core.context import Context
from foldwise.tabular.selection.base import Selection
from foldwise.tabular.selection.searching import SubsetSearch
from tests.selection.twins import awkward, by_subset, fit_scorer, plain

OPTIONS = sorted(path.stem for path in (CONF / "selection").glob("*.yaml"))
SEARCHES = sorted(SubsetSearch.options())


def run(frame, *overrides):
    return foldwise.run(None, ["dataset.target=y", "output.report=false", *overrides], data=frame)


def test_every_option_has_a_file():
    assert sorted(Selection.options()) == OPTIONS


@pytest.mark.parametrize("name", OPTIONS)
def test_a_run_leaves_its_data_alone_and_does_not_depend_on_jobs(name):
    frame = awkward()
    one, two = (run(frame, f"selection={name}", f"jobs={jobs}") for jobs in (1, 2))
    assert_frame_equal(frame, awkward())
    for table in one.path.glob("*.csv"):
        assert table.read_bytes() == (two.path / table.name).read_bytes(), table.name


@pytest.mark.parametrize("name", SEARCHES)
def test_the_table_of_subsets(search, name):
    frame = awkward()
    found = search(frame, f"selection={name}", "selection.always=x1", "selection.max_size=4")
    table, rss = found.tables["subsets"], by_subset(found.tables["subsets"], "rss")
    assert list(table) == ["rank", "size", "terms", "score", "rss", "features", "chosen"]
    assert table["chosen"].tolist() == [True] + [False] * (len(table) - 1)
    assert next(iter(rss)) == found.chosen and len(rss) == len(table)
    assert all("x1" in subset and len(subset) <= 4 for subset in rss)
    assert table["terms"].tolist() == [len(subset) + 3 * ("text" in subset) for subset in rss]
    assert rss[found.chosen] == pytest.approx(fit_scorer(frame, "rss")(found.chosen))
    assert "optimistic" in found.summary["Search score"]


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("noise", [0, 0.01])
def test_ties_go_to_the_smaller_subset(search, name, noise):
    base = plain(features=3)
    frame = pd.DataFrame({"one": 1.0, "a": base["x0"], "copy": base["x0"], "b": base["x1"]})
    frame["y"] = 2 * frame["a"] - frame["b"] + noise * base["x2"]
    if not noise:
        frame["other"] = base["x2"]
    found = search(frame, f"selection={name}", context=Context(jobs=2))
    assert found.chosen in [("a", "b"), ("copy", "b")]


@pytest.mark.parametrize("name", SEARCHES)
def test_the_empty_model_can_win(name):
    frame = plain(features=2).assign(y=np.resize([1.0, -1.0], 60))
    result = run(frame, f"selection={name}", "selection.criterion=bic", "split=holdout")
    assert result.subsets["size"][0] == 0
    assert result.predictions["predicted"].nunique() == 1


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["always=x9"], r"selection.always names 'x9'"),
        (["always=[x0,x1]", "max_size=1"], r"max_size=1, but selection.always names 2 features"),
    ],
)
def test_bad_settings_name_their_key(name, settings, message):
    with pytest.raises(foldwise.InputError, match=message):
        run(plain(), f"selection={name}", *(f"selection.{setting}" for setting in settings))


def test_noise_is_not_claimed_to_beat_the_mean():
    random = np.random.RandomState(0)
    frame = pd.DataFrame(random.standard_normal((50, 200))).add_prefix("x")
    result = run(frame.assign(y=random.standard_normal(50)), "selection=forward")
    mse = result.metrics.query("part == 'test' and metric == 'mse'").set_index("predictor")["value"]
    assert result.subsets["score"][0] < 0.5 * mse["baseline"] < 0.5 * mse["model"]
    steadiest = result.stability.sort_values("folds").iloc[-1]
    assert steadiest["share"] < 1
    shown = dict(result.summary.to_numpy())["Stability"]
    assert "5 outer folds" in shown and f"{steadiest['feature']} {steadiest['folds']}" in shown


@pytest.mark.parametrize(
    ("features", "overrides", "message"),
    [
        (45, [], r"35,184,372,088,832 subsets.*selection.time_limit=3600.*selection=best_subset"),
        (1100, [], r"1.4e\+331 subsets.*over a million years"),
        (18, ["model=random_forest"], r"search with a model such as ols"),
        (3, ["selection.folds=70"], r"selection.folds=70, but a training set has only 60 rows"),
    ],
)
def test_a_search_out_of_reach_is_refused_before_it_starts(tmp_path, features, overrides, message):
    with pytest.raises(foldwise.InputError, match=message):
        run(plain(features=features), "selection=exhaustive", *overrides)
    assert not (tmp_path / "outputs").exists()


def test_show_gives_the_cost(cli):
    shown = cli("show", "fifty-features", "selection=exhaustive", "selection.max_size=2")
    assert "1,276 in each of 6 searches" in shown.out
    assert "Estimated time" in shown.out


def test_best_subset_gives_its_usual_time_and_its_worst(cli):
    shown = cli("show", "fifty-features", "selection.time_limit=1200", "jobs=1")
    words = " ".join(shown.out.split())
    assert " s on 1 core as a rough guess: it may take far less, or up to about 2 h" in words


def test_best_subset_expects_collinear_features_to_take_longer(cli, tmp_path):
    random = np.random.RandomState(0)
    apart = random.standard_normal((1000, 101))
    together = apart @ np.linalg.matrix_power(
        random.standard_normal((101, 101)) + 8 * np.eye(101), 2
    )
    for X, expected in (apart, "under a second"), (together, "min on 1 core"):
        frame = pd.DataFrame(X[:, 1:]).add_prefix("x").assign(y=apart[:, 0])
        frame.to_csv(path := tmp_path / "rows.csv", index=False)
        settings = "selection=best_subset", "selection.every_size=false", "split=none", "jobs=1"
        shown = cli("show", f"dataset.path={path}", "dataset.target=y", *settings)
        assert expected in " ".join(shown.out.split())
