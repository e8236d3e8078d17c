"""`gradient_boosting`, `gam` and `auto`, against known truths and other libraries."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import Ridge

import foldwise
from foldwise.core.context import Context
from foldwise.core.folds import Fold
from foldwise.tabular.estimators.ensemble import within_band
from foldwise.tabular.kernels.symmetric_trees import find_leaves, grow_tree
from foldwise.tabular.learners import stacking
from foldwise.tabular.learners.additive import Additive
from foldwise.tabular.learners.base import Problem
from foldwise.tabular.learners.kernel import _matern
from foldwise.tabular.learners.weighting import Weighting
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.models.gradient_boosting import GradientBoosting
from tests.tabular.samples import design, run, score

FLEXIBLE = {
    "gradient_boosting": ["model=gradient_boosting"],
    "gam": ["model=gam"],
    "auto": ["model=auto", "model.effort=quick"],
}


def curved(rows=800, seed=0):
    """The truth bends in `a`, is straight in `b`, and does not depend on `c`."""
    random = np.random.default_rng(seed)
    a, b, c = random.uniform(-2, 2, (3, rows))
    kind = random.integers(3, size=rows)
    truth = np.sin(2 * a) + b / 2 + (kind - 1) / 2
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "kind": np.array(list("pqr"))[kind]})
    return frame.assign(y=truth + random.normal(0, 0.4, rows)), truth


def of_kind(kind, seed):
    """A table, its overrides, the column to check, and that column's true values."""
    (frame, truth), random = curved(1500, seed), np.random.default_rng(seed + 10)
    if kind == "number":
        return frame, [], "predicted", truth
    if kind == "counts":
        years = random.uniform(0.5, 4, len(truth))
        means = years * np.exp(truth / 2)
        counts = frame.assign(y=random.poisson(means), years=years)
        return counts, ["dataset.exposure=years"], "predicted", means
    if kind == "amounts":
        means = 500 * np.exp(truth / 2)
        return (
            frame.assign(y=random.gamma(4, means / 4)),
            ["model.family=gamma"],
            "predicted",
            means,
        )
    odds = np.exp(np.outer(truth, [0, 2] if kind == "two classes" else [0, 2, -1]))
    shares = odds / odds.sum(axis=1, keepdims=True)
    classes = (random.random((len(truth), 1)) > shares.cumsum(axis=1)).sum(axis=1)
    return frame.assign(y=np.array(list("uvw"))[classes]), [], "p_v", shares[:, 1]


@pytest.mark.parametrize("name", FLEXIBLE)
@pytest.mark.parametrize("kind", ["number", "two classes", "three classes", "counts", "amounts"])
def test_a_saved_model_comes_near_the_true_mean_of_every_kind_of_target(name, kind):
    frame, overrides, *_ = of_kind(kind, 0)
    new, _, column, truth = of_kind(kind, 1)
    found = run(frame, *FLEXIBLE[name], *overrides, "split=none").predict(new)[column]
    # With XGBoost 3.5, boosting on two classes gives 0.152 on Linux and 0.174 on Windows.
    assert np.mean((found - truth) ** 2) < 0.2 * truth.var()
    # For classes, this is about three standard errors of the training rows' own share.
    assert found.mean() == pytest.approx(truth.mean(), abs=0.11 * truth.std())


def test_a_curve_bends_only_as_far_as_the_data_does():
    freedom = run(curved()[0], "model=gam", "split=none").smoothness.set_index("feature")
    a, b, c = freedom.loc[["a", "b", "c"], "degrees_of_freedom"]
    assert (a > 6, b < 4, c < 3.5) == (True, True, True)


def test_the_held_out_lines_are_those_of_fits_without_the_rows():
    frame, _ = curved(200)
    given = design(frame[["b"]].to_numpy(), frame["y"].to_numpy())
    problem = Problem.with_folds(given, Context(), 5)
    learner, held_out = Additive(knots=0).fit(problem).result()
    Z = (given.X - learner.centres) / learner.units
    # The penalty is read back from how far the whole fit's slope was shrunk.
    alpha = (Z[:, 0] @ problem.response) / learner.coefficients[0, 1] - len(Z)
    fits = [
        (Ridge(alpha).fit(Z[train], problem.response[train]), test) for train, test in problem.folds
    ]
    assert_allclose(
        held_out[:, 0], np.concatenate([fit.predict(Z[t]) for fit, t in fits]), atol=1e-5
    )


def test_boosting_is_no_worse_than_scikit_learns():
    (frame, _), (new, truth) = curved(), curved(seed=1)
    ours = run(frame, "model=gradient_boosting", "split=none").predict(new)["predicted"]
    X, new_X = (pd.get_dummies(table.drop(columns="y")) for table in (frame, new))
    theirs = HistGradientBoostingRegressor().fit(X, frame["y"]).predict(new_X)
    assert np.mean((ours - truth) ** 2) < np.mean((theirs - truth) ** 2)


def test_boosting_tells_a_gap_from_the_value_that_fills_it():
    random = np.random.default_rng(0)
    x = random.choice([1, 2, 3, np.nan], 600)
    frame = pd.DataFrame({"x": x, "y": np.nan_to_num(x, nan=10) + random.normal(0, 0.1, 600)})
    new = pd.DataFrame({"x": [2, np.nan], "y": 0})
    found = run(frame, "model=gradient_boosting", "split=none").predict(new)["predicted"]
    assert_allclose(found, [2, 10], atol=0.1)


def test_boosting_stops_by_groups_where_the_split_has_them():
    """`x` tells the groups apart and says nothing of a new one, so only plain folds find a gain."""
    random = np.random.default_rng(0)
    group = np.arange(900) % 30
    x, level = random.normal(size=(2, 30))
    frame = pd.DataFrame(
        {"g": group, "x": x[group], "y": level[group] + random.normal(0, 0.1, 900)}
    )

    def trees(*split):
        done = run(frame, "model=gradient_boosting", "features.include=x", *split)
        return int(done.summary.set_index("label")["text"]["Trees"].split(",")[0])

    assert trees("split=group", "split.column=g") <= 10 < 40 < trees("split=none")


def test_under_a_time_order_the_latest_rows_are_learnt_too():
    X = np.arange(600.0)[:, None]
    y = np.where(X[:, 0] % 200 < 100, 0.0, 1.0) * 5 + (X[:, 0] >= 560) * 20
    X = np.column_stack([X[:, 0] % 200, X[:, 0] >= 560])

    def in_order(rows, count):
        parts = np.array_split(rows, count + 1)
        return [Fold(test, rows[: test[-1] + 1]) for test in parts[1:]]

    fitted = GradientBoosting().fit(design(X, y), Context(splitter=in_order))
    assert fitted.predict(X)[-1] == pytest.approx(25, abs=1.5)


def test_boosting_on_thousands_of_levels_uses_their_effects():
    random = np.random.default_rng(0)
    code = random.integers(3000, size=12_000)
    y = random.normal(size=3000)[code] + random.normal(0, 0.3, len(code))
    done = run(
        pd.DataFrame({"shop": [f"s{c}" for c in code], "y": y}),
        "model=gradient_boosting",
        "split=holdout",
    )
    assert score(done, "r2") > 0.75


@pytest.mark.parametrize("seed", range(5))
def test_a_symmetric_tree_takes_the_best_cut_at_each_depth(seed):
    random = np.random.default_rng(seed)
    binned = random.integers(6, size=(4, 80)).astype(np.uint8)
    gradients, weights = random.normal(size=(2, 80)), random.uniform(0, 2, 80)
    splits, every = np.zeros((3, 2), np.int32), np.tile(np.arange(4), (3, 1))
    grow_tree(binned, np.full(4, 6), gradients, weights, every, 2.0, splits)
    leaves = np.zeros(80, int)

    def gain(column, cut):
        parts = 2 * leaves + (binned[column] > cut)
        sums = np.array([np.bincount(parts, own) for own in gradients])
        return (sums**2 / (np.bincount(parts, weights) + 2)).sum()

    for column, cut in splits:
        assert gain(column, cut) == pytest.approx(
            max(gain(c, k) for c in range(4) for k in range(5))
        )
        leaves = 2 * leaves + (binned[column] > cut)
    assert_array_equal(find_leaves(binned, splits), leaves)


def test_the_kernel_is_materns():
    rows, landmarks = np.random.default_rng(0).normal(size=(2, 20, 3))
    assert_allclose(_matern(rows, landmarks), Matern(nu=1.5)(rows, landmarks), rtol=1e-9)


@pytest.fixture(scope="module")
def automatic(tmp_path_factory):
    frame = curved(500)[0].assign(y=lambda frame: np.exp(frame["y"]))
    folder = tmp_path_factory.mktemp("auto") / "run"
    return frame, run(frame, "model=auto", "split=holdout", "jobs=1", f"output.dir={folder}")


def test_auto_shows_its_members_and_predicts_as_it_was_tested(automatic):
    frame, done = automatic
    members = done.members.set_index("member")
    assert members["weight"].sum() == pytest.approx(1)
    assert members["rmse"].idxmin().endswith("log scale")
    assert members["rmse"]["linear"] > 1.2 * members["rmse"].min()
    again = foldwise.load(done.path).predict(frame.iloc[done.predictions["row"] - 1])
    assert_allclose(again["predicted"], done.predictions["predicted"], rtol=1e-12)
    assert (again["lower"] < again["upper"]).all()


def test_auto_replays_on_other_cores_and_resumes_member_by_member(
    automatic, monkeypatch, tables_in
):
    frame, done = automatic
    learn, calls = stacking._learn, []

    def counted(shared, candidate):
        calls.append(candidate.name)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return learn(shared, candidate)

    monkeypatch.setattr(stacking, "_learn", counted)
    with pytest.raises(KeyboardInterrupt):
        run(frame, "model=auto", "split=holdout", "jobs=1", "output.dir=out")
    foldwise.resume("out", ["jobs=2"], data=frame)
    assert sorted(calls) == sorted([*set(calls), calls[3]])  # Only that one was begun twice.
    assert tables_in("out") == tables_in(done.path)


def test_boosters_that_share_spare_cores_grow_the_same_trees(tables_in):
    frame, _ = curved(400)
    one, many = (run(frame, *FLEXIBLE["auto"], "split=none", f"jobs={n}") for n in (1, 2))
    assert tables_in(one.path) == tables_in(many.path)
    assert_array_equal(one.predict(frame)["predicted"], many.predict(frame)["predicted"])


def test_auto_learns_a_threshold_from_its_own_inner_folds(monkeypatch):
    random = np.random.default_rng(3)
    x = random.normal(size=4000)
    frame = pd.DataFrame({"x": x, "y": np.where(random.logistic(2 * x) > 0, "yes", "no")})
    stacked, fits = stacking.stacked, []
    monkeypatch.setattr(stacking, "stacked", lambda *given: fits.append(1) or stacked(*given))
    done = run(frame, *FLEXIBLE["auto"], "split=holdout", "decision.costs.false_negative=4")
    assert len(fits) == 1
    # Under true probabilities the least cost is at 1 / (1 + 4).
    assert done.decision["threshold"][0] == pytest.approx(0.2, abs=0.07)


def test_auto_finds_what_lies_between_nearly_collinear_columns():
    """As in a spectrum: every column is mostly one common level, and small differences count."""
    random = np.random.default_rng(0)
    level, a, b = random.normal(size=(3, 400))
    waves = np.linspace(0, 3, 12)
    X = level[:, None] + 0.05 * (np.outer(a, np.sin(waves)) + np.outer(b, np.cos(3 * waves)))
    frame = pd.DataFrame(X).add_prefix("x").assign(y=a * b + random.normal(0, 0.1, 400))
    assert score(run(frame, *FLEXIBLE["auto"], "split=holdout"), "r2") > 0.9


def test_a_smooth_member_cannot_stray_far_from_the_trees_on_a_new_row():
    random = np.random.default_rng(0)
    y = random.normal(size=500)
    trees, smooth = y + random.normal(0, 0.5, (2, 500))
    weighting = Weighting(design(np.zeros((500, 1)), y), np.arange(500))
    band = weighting.band(smooth, trees)
    assert band == pytest.approx([-2, 2], abs=0.4)  # 2.9 standard deviations of their difference.
    assert_allclose(within_band(np.array([1.0, 99.0]), np.zeros(2), band), [1, band[1]])
    # A member that is exact keeps all of its held-out estimates.
    assert_array_equal(within_band(y, trees, weighting.band(y, trees)), y)


def test_members_are_weighted_inversely_to_the_variances_of_their_errors():
    random = np.random.default_rng(0)
    y = random.normal(size=20_000)
    members = [y + random.normal(0, spread, len(y)) for spread in (1, 2, 30)]
    shares = Weighting(design(np.zeros((len(y), 1)), y), np.arange(len(y))).shares(members, 0)
    assert_allclose(shares, [0.8, 0.2, 0], atol=0.03)


@pytest.mark.parametrize(
    ("rows", "most", "folds", "held_out"),
    [(40_000, 5, 5, 8000), (50_000, 5, 4, 5000), (10**6, 5, 2, 20_000), (10**6, 1, 1, 20_000)],
)
def test_a_long_table_keeps_its_rows_and_its_bagging(rows, most, folds, held_out):
    problem = Problem.with_folds(design(np.zeros((rows, 1)), np.arange(rows)), Context(), most)
    assert [len(fold.test) for fold in problem.folds] == [held_out] * folds


def test_a_tampered_booster_is_refused():
    frame, _ = curved(200)
    state = run(frame, "model=gradient_boosting", "split=none").state("model")["fit"]
    learner = state["members"][0]["learner"]
    booster = json.loads(learner["files"][: learner["ends"][0]].tobytes())
    booster["learner"]["gradient_booster"]["model"]["trees"][0]["left_children"][0] = 10**8
    learner["files"] = np.frombuffer(json.dumps(booster).encode(), np.uint8)
    learner["ends"] = np.array([len(learner["files"])])
    with pytest.raises(ValueError, match="loose branch"):
        FittedModel.named("ensemble").from_fields(state, trust=False)
