"""A number for each row, of which the mean is predicted."""

from __future__ import annotations

from foldwise.core.arrays import Arrays, Floats, mean_of_others
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np
from foldwise.targets.base import Target, TargetRequest


class Number(Target):
    """The kind of target that a data set has if no other kind claims it."""

    name = "number"
    predicts_numbers = True
    main_metric = "rmse"
    default_model = "ols"
    has_intervals = True
    is_transformable = True

    @classmethod
    def from_data(cls, request: TargetRequest) -> Target:
        refuse_class_settings(request)
        return request.number_target or cls()

    @property
    def is_least_squares(self) -> bool:
        return True

    @property
    def baseline_description(self) -> str:
        return "always guessing the average"

    def baseline(
        self, train_actual: Floats, train_weights: Floats | None, row_count: int
    ) -> Arrays:
        return {"predicted": np.full(row_count, np.average(train_actual, weights=train_weights))}

    def leave_one_out_baseline(self, actual: Floats, weights: Floats | None) -> Arrays | None:
        return {"predicted": mean_of_others(actual, weights)}

    def residuals(self, actual: Floats, prediction: Arrays) -> Floats:
        return np.asarray(actual - prediction["predicted"])


def refuse_class_settings(request: TargetRequest) -> None:
    """Raise InputError if `request` has a setting that only makes sense for classes."""
    if request.family == "binomial" and request.column.nunique() > 2:
        raise InputError(
            f"model.family=binomial needs two classes, or the number of trials of which "
            f"'{request.column.name}' counts the successes. Name that column as dataset.trials, "
            "and not as dataset.exposure."
        )
    if request.data.dataset.positive is not None or request.family == "binomial":
        key = "model.family=binomial" if request.family == "binomial" else "dataset.positive"
        fix = Fix.setting("dataset.target_kind", "classes") + Fix.setting("model", "logistic")
        raise InputError(
            f"{key} is for classes, but model={request.model_name} takes '{request.column.name}' "
            f"as a number. Remove it, or set {fix}.",
            fix,
        )
