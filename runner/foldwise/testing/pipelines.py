"""Checks of any part that shapes a prediction: a model, feature step, selection, rule or target."""

from __future__ import annotations

from unittest.mock import patch

from foldwise.core.arrays import taken
from foldwise.core.errors import FoldwiseError, InputError
from foldwise.core.lazy import np
from foldwise.store.states import read_state, state_files
from foldwise.tabular.features.encoder import Encoder
from foldwise.targets.base import Target
from foldwise.testing.case import Case, require, same_columns
from foldwise.testing.inputs import inputs_watched

_ROUNDING = 1e-9
"""The relative difference that is allowed where a sum may be taken in another order."""


def inputs_are_untouched(case: Case) -> None:
    with inputs_watched(case.loaded_class()):
        case.pose().predictions()


def same_seed_gives_same_result(case: Case) -> None:
    require(
        same_columns(case.pose().predictions(), case.pose().predictions(jobs=2)),
        "Two fits to the same rows predict differently. Draw random numbers from `context.seed`, "
        "and let `context.jobs` change nothing but the speed.",
    )


def rows_are_predicted_independently(case: Case) -> None:
    problem = case.pose()
    fitted, test = problem.fit(), problem.test
    together = fitted.predict(test)
    for some in np.array([0]), np.arange(1, len(test), 7):
        require(
            same_columns(fitted.predict(test[some]), taken(together, some), _ROUNDING),
            "A row's prediction depends on the rows that are predicted with it. Learn every "
            "statistic in `fit`.",
        )


def nothing_is_learnt_from_test_targets(case: Case) -> None:
    problem = case.pose()
    data = problem.workspace.data
    # Clicks have no target column, but their weights are not to be learnt from either.
    column = case.frame.columns.get_loc(data.dataset.target or data.dataset.weight)
    changed, rows = case.frame.copy(), data.frame.index[problem.test] - 1
    changed.iloc[rows, column] = changed.iloc[rows[::-1], column].to_numpy()
    require(
        same_columns(problem.predictions(), case.pose(changed).predictions(), _ROUNDING),
        "Shuffling the test rows' targets changed their predictions, so the scores would be too "
        "good. Learn from the training rows alone.",
    )


def stored_model_predicts_the_same(case: Case) -> None:
    with case.run("split=holdout") as run:
        tested = run.predictions
        columns = list(Target.restore(run.manifest["target"]).columns)
        if "predicted" not in columns:
            # A ranker's run stores no score of a pair, so its stored scores are held to each other.
            tested, columns = run.predict(case.frame, trust=True), ["predicted"]
            tested["row"] = np.arange(len(tested)) + 1
        for some in tested, tested[::-7], tested[:1]:
            again = run.predict(case.frame.iloc[some["row"] - 1], trust=True)
            require(
                same_columns(dict(again[columns]), dict(some[columns]), _ROUNDING),
                "The stored model does not repeat the run's predictions. Keep all that was learnt "
                "in the stored state, and learn nothing from new rows.",
            )


def weights_are_used_or_refused(case: Case) -> None:
    problem = case.pose()
    # Rows are heavy by the rank of their target, which moves even a fit that has no feature.
    rank = case.frame[problem.workspace.data.dataset.target].rank(pct=True)
    try:
        weighted = case.pose(case.frame.assign(weight=1 + 20 * rank**4), "dataset.weight=weight")
        weighted.workspace.plan(weighted.experiment)
        predictions = weighted.predictions()
    except InputError:
        return
    require(
        not same_columns(problem.predictions(), predictions, _ROUNDING),
        "dataset.weight changes nothing. Use `design.weights`, or raise InputError from "
        "`check_data` if `data.weights` is not None.",
    )


def sparse_designs_are_accepted(case: Case) -> None:
    # In a large table, a column with many levels makes `design.X` a SciPy sparse array.
    frame = case.frame.assign(shop=[f"shop {row % 37}" for row in range(len(case.frame))])
    with patch.object(Encoder, "_is_large", return_value=True):
        predictions = case.pose(frame).predictions()
    require(
        all(np.isfinite(column).all() for column in predictions.values()),
        "A sparse design gave predictions that are not finite. `dense(X)` gives a NumPy array.",
    )


def default_space_can_be_searched(case: Case) -> None:
    if not case.part.default_space:
        return
    try:
        with case.run("search=random", "search.trials=2", "search.folds=2", "split=none") as run:
            errors = run.trials["error"].dropna().tolist()
    except FoldwiseError as error:
        errors = [str(error)]
    require(not errors, f"A search over `default_space` failed: {min(errors, default='')}")


def target_is_consistent(case: Case) -> None:
    problem = case.pose()
    target, test = problem.task.target, problem.test
    require(
        isinstance(target, case.loaded_class()),
        f"This experiment's target is '{target.name}'. Give data and overrides that choose yours.",
    )
    files = state_files("target", target.state())
    stored = read_state(files["target.json"], {})
    require(
        Target.restore(stored) == target,
        "The target differs once it is stored and restored. Keep its fields to JSON values.",
    )
    require(
        target.main_metric in (metric.name for metric in target.metrics),
        f"No metric named '{target.main_metric}' has '{target.name}' in its `target_kinds`.",
    )
    for prediction in problem.predictions(), problem.task.baseline(problem.train, test):
        require(
            all(len(prediction.get(name, ())) == len(test) for name in target.columns),
            f"A prediction and the baseline must each have a value per row in {target.columns}.",
        )
