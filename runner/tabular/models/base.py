"""What every regression model provides."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from runner.core.arrays import Floats
from runner.core.context import Context
from runner.core.lazy import np
from runner.core.results import Output, State
from runner.data.cleaned import Cleaned
from runner.tabular.design import Design, Matrix
from runner.task import Model


class Fit:
    """A model fitted to one design."""

    def predict(self, X: Matrix) -> Floats:
        raise NotImplementedError

    def describe(self, design: Design, context: Context) -> Output:
        """Tables and findings. Only the saved model is asked, so this may take time."""
        return Output()

    def state(self) -> State:
        """What a prediction needs, under a `kind` that `runner.tabular.saved` can restore."""
        raise NotImplementedError

    def exact_interval(self, design: Design) -> State | None:
        """The fields of an `ExactInterval`, if theory gives one."""
        return None


class RegressionModel(Model):
    task = "regression"
    needs_importances: ClassVar[bool] = False
    """Whether to measure on the test rows how much the model relies on each feature."""

    def check_data(self, data: Cleaned) -> None:
        """Raise InputError, before any fit, if these settings cannot be run on this table."""

    def fit(self, design: Design, context: Context) -> Fit:
        raise NotImplementedError

    def chosen(self, fit: Any, design: Design) -> tuple[str, ...] | None:
        """The features that one of its fits uses, if this model chooses among them."""
        return None

    def leave_one_out(self, design: Design, rescaled: bool) -> Floats | None:
        """Each row's prediction from the others by a closed form, and NaN where it needs a fit.

        `rescaled` says that each training set would shift and scale the columns a little otherwise.
        """
        return None


@dataclass(frozen=True)
class LinearFit(Fit):
    coefficients: Floats
    """The intercept, then a slope per term in the original units."""

    def predict(self, X: Matrix) -> Floats:
        return X @ self.coefficients[1:] + self.coefficients[0]

    def describe(self, design: Design, context: Context) -> Output:
        blank = np.full(len(self.coefficients), np.nan)
        table: dict[str, Any] = {"term": design.coefficient_names, "estimate": self.coefficients}
        table |= dict.fromkeys(("std_error", "t", "p_value", "lower", "upper"), blank)
        table["standardised"] = design.per_deviation(self.coefficients)
        return Output({"coefficients": table})

    def state(self) -> State:
        return {"kind": "linear", "coefficients": self.coefficients}
