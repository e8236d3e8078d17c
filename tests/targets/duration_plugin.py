"""A plugin whose target has two columns: a duration, and whether it ended in the event."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from foldwise.parts import FittedModel, Metric, OutcomeKey, Output, TabularModel, Target, dense


class EventKey(OutcomeKey):
    name = "ended"


@dataclass(frozen=True)
class Duration(Target):
    """A prediction is a constant hazard: the expected number of events per unit of time."""

    name = "test_duration"
    description = "a censored duration"
    main_metric = "hazard_loss"
    default_model = "exponential"

    event: str

    @classmethod
    def claims(cls, request):
        return "ended" in request.data.dataset.outcome_columns

    @classmethod
    def from_data(cls, request):
        return cls(request.data.dataset.outcome_columns["ended"])

    @property
    def outcome_columns(self):
        return {"event": self.event}

    @property
    def baseline_description(self):
        return "giving everyone the same hazard"

    def baseline(self, train_actual, train_weights, row_count):
        time, events = np.average(train_actual, axis=0, weights=train_weights)
        return {"predicted": np.full(row_count, events / time)}

    def describe(self, actual):
        return Output(summary={"Events": f"{actual[:, 1].sum():.0f} of {len(actual)} rows"})


class HazardLoss(Metric):
    name = "hazard_loss"
    label = "Hazard loss"
    meaning = "the negative log-likelihood of a constant hazard"
    target_kinds = ("test_duration",)

    def influence(self, predictions):
        (time, event), hazard = predictions.actual.T, predictions.columns["predicted"]
        return hazard * time - event * np.log(hazard)


class Exponential(TabularModel):
    """A constant hazard whose logarithm is linear in the terms."""

    name = "exponential"
    target_kinds = ("test_duration",)
    default_space = {"alpha": [0.0, 1000.0]}  # noqa: RUF012
    alpha: float = 0.0
    """The ridge penalty on the slopes."""

    def fit(self, design, context):
        X = np.column_stack([np.ones(len(design.y)), dense(design.X)])
        (time, event), penalty = design.y.T, np.r_[0, np.full(X.shape[1] - 1, self.alpha)]

        def loss(b):
            expected = np.exp(X @ b) * time
            value = expected.sum() - event @ X @ b + penalty @ b**2 / 2
            return value, X.T @ (expected - event) + penalty * b

        return FittedExponential(minimize(loss, np.zeros(X.shape[1]), jac=True, tol=1e-6).x)


@dataclass(frozen=True)
class FittedExponential(FittedModel):
    name = "exponential"

    coefficients: np.ndarray

    def predict(self, X):
        return np.exp(X @ self.coefficients[1:] + self.coefficients[0])
