import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise
from foldwise.core.context import Context
from foldwise.core.errors import FitError, InputError
from foldwise.execution.runs import compute
from foldwise.execution.study import compose_study
from foldwise.execution.workspace import Workspace
from foldwise.tabular.models.mean import Mean

QUICK = ["split=none", "model=ridge"]


def test_the_score_is_scikit_learns_nested_one():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(125, 30))).add_prefix("x")
    y = X["x0"] + X["x1"] + random.normal(size=125)
    alphas, folds = [1, 10, 20, 40, 80, 1000], KFold(5, shuffle=True, random_state=0)
    grid = GridSearchCV(
        make_pipeline(StandardScaler(), Ridge()),
        {"ridge__alpha": alphas},
        cv=folds,
        scoring="neg_mean_squared_error",
    )
    overrides = {"dataset.target": "y", "model": "ridge", "search": "grid", "search.prune": False}
    run = foldwise.run(
        None,
        overrides | {"search.space.model.alpha": alphas, "output.report": False},
        data=X.assign(y=y),
    )
    assert_allclose(
        run.predictions["predicted"], cross_val_predict(grid, X, y, cv=folds), rtol=1e-8
    )
    assert_allclose(run.trials["rmse"] ** 2, -grid.fit(X, y).cv_results_["mean_test_score"])
    assert run.trials.query("chosen")["model.alpha"].item() == grid.best_params_["ridge__alpha"]
    assert len(run.fold_settings) == 5


@pytest.mark.parametrize("search", ["grid", "random", "tpe"])
def test_every_search_works_on_the_default_space(houses, search):
    trials = foldwise.run(overrides=[*houses, *QUICK, f"search={search}", "search.trials=8"]).trials
    assert trials["trial"].tolist() == list(range(8))
    assert trials["model.alpha"].nunique(dropna=False) == 8
    assert trials.query("chosen")["rmse"].item() == trials["rmse"].min()


def test_features_and_selections_are_tuned_too(houses):
    space = [
        "search.space.features.degree=int(interval(1,3))",
        "search.space.selection.max_size=range(1,4)",
    ]
    trials = foldwise.run(
        overrides=[*houses, "split=none", "selection=forward", "search=grid", *space]
    ).trials
    assert len(trials) == 9
    assert trials.query("chosen")["selection.max_size"].item() == 3


def test_hopeless_trials_are_pruned_and_an_edge_is_a_finding(houses):
    run = foldwise.run(
        overrides=[*houses, *QUICK, "search=grid", "search.space.model.alpha=[30,35,1e6]"]
    )
    assert run.trials["status"].tolist() == ["complete", "complete", "pruned"]
    assert (
        "Widen search.space.model.alpha" in run.findings.set_index("kind")["message"]["search_edge"]
    )


def test_a_failed_trial_is_listed_and_never_ranked(houses, monkeypatch):
    def fit(self, design, context, fit=Mean.fit):
        if any(term.product for term in design.terms):
            raise FitError("It diverged.")
        return fit(self, design, context)

    monkeypatch.setattr(Mean, "fit", fit)
    search = [*houses, "model=mean", "search=grid"]
    trials = foldwise.run(overrides=[*search, "search.space.features.degree=[2,1]"]).trials
    assert trials[["status", "chosen"]].to_numpy().tolist() == [
        ["failed", False],
        ["complete", True],
    ]
    assert (trials["error"][0], trials["rmse"].isna()[0]) == ("It diverged.", True)
    with pytest.raises(FitError, match="Every trial of the search failed"):
        foldwise.run(overrides=[*search, "search.space.features.degree=[2,3]"])


def test_a_replay_does_as_many_trials_as_the_time_limit_allowed(houses):
    run = foldwise.run(
        overrides=[
            *houses,
            "model=ridge",
            "split.folds=2",
            "search=random",
            "search.time_limit=0.1",
        ]
    )
    assert run.manifest["work"].keys() == {"trials", "fold 1/trials", "fold 2/trials"}
    assert run.manifest["work"]["trials"] == len(run.trials)
    assert not foldwise.reproduce(run.path).differences


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("search.space.model.alhpa=[1,2]", "Did you mean 'search.space.model.alpha'"),
        ("search.space.model.alpha=[-1,2]", "search.space.model.alpha=-1 is not valid"),
        ("search.space.model.alpha=tag(log, interval(0, 1))", "start above 0"),
        ("search.space.split.folds=[2,3]", "cannot be tuned"),
        ("model=mean", "has no settings to tune"),
    ],
)
def test_a_bad_space_is_refused(houses, override, expected):
    with pytest.raises(InputError, match=expected):
        foldwise.run(overrides=[*houses, *QUICK, "search=tpe", override])


def test_trials_that_all_lack_rows_are_bad_input(houses):
    settings = "model=ridge", "search=random", "search.trials=2", "selection=forward"
    with pytest.raises(InputError, match="Every trial"):
        foldwise.run(None, [*houses, *settings, "selection.folds=90"])


@pytest.mark.parametrize(
    ("model", "key", "values"),
    [
        (["model=glm", "model.family=tweedie"], "model.power", "[1.1,1.9]"),
        (["model=ridge"], "model.family", "[auto,gamma]"),
        (["model=quantile"], "model.quantile", "[0.1,0.9]"),
    ],
)
def test_a_setting_that_changes_the_score_itself_cannot_be_tuned(houses, model, key, values):
    with pytest.raises(InputError, match=f"search.space.{key} cannot be tuned.* -m"):
        foldwise.run(overrides=[*houses, *model, "search=grid", f"search.space.{key}={values}"])


def test_a_count_and_an_equal_share_are_different_trials(houses):
    """To scikit-learn, max_features=1 is one column and 1.0 is all of them."""

    def scores(values):
        forest = ["model=sklearn", "model.params.n_estimators=3", "split=none", "search=grid"]
        space = ["search.prune=false", f"search.space.model.params.max_features={values}"]
        return foldwise.run(overrides=[*houses, *forest, *space]).trials["rmse"].tolist()

    count, share = scores("[1,1.0]")
    assert count != share
    assert scores("[1.0,1]") == [share, count]


def test_checkpoints_of_a_fit_hold_only_for_the_values_that_were_chosen(houses):
    """A resumed search that is limited by the clock may choose otherwise than it did before."""

    def subsets(columns, checkpoints):
        search = ["search=grid", f"search.space.features.drop=[[{columns}]]"]
        [job] = compose_study(None, [*houses, "split=none", "selection=exhaustive", *search]).jobs
        result = compute(
            Workspace(job.experiment), job.experiment, Context(checkpoints=checkpoints)
        )
        return result.contents.files["subsets.csv"]

    earlier = {}
    subsets("noise", earlier)
    assert subsets("area", earlier) == subsets("area", {})


def test_the_advice_on_a_search_of_clicks_names_no_section_that_they_lack():
    clicks = ["dataset=generated-ratings", "~dataset.target", "search=random"]
    with pytest.raises(foldwise.InputError, match="no settings to tune") as refusal:
        foldwise.run(None, clicks)
    assert "features" not in str(refusal.value)


@pytest.mark.parametrize("search", ["random", "tpe"])
def test_a_short_search_of_the_default_space_can_keep_the_models_own_settings(search):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(80, 30))).add_prefix("x")
    frame, plain = X.assign(y=X["x0"] + random.normal(size=80)), ["dataset.target=y", "split=none"]
    plain += ["model=lasso", "output.report=false"]
    short = [*plain, f"search={search}", "search.trials=2"]
    untuned, tuned, blind = (
        foldwise.run(None, settings, data=frame)
        for settings in (
            plain,
            [*short, "output.report=true"],
            [*short, "search.model_first=false"],
        )
    )
    assert tuned.trials["chosen"].tolist() == [True, False]
    assert tuned.trials["model.alpha"].isna().tolist() == [True, False]
    assert tuned.trials["rmse"][0] < blind.trials["rmse"].min()
    assert_allclose(tuned.predict(frame)["predicted"], untuned.predict(frame)["predicted"])
    assert "chose model.alpha=auto" in (tuned.path / "report.html").read_text(encoding="utf-8")
