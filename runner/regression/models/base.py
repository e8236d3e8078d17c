"""What every regression model provides."""

from __future__ import annotations

from typing import Self

from runner.arrays import Floats
from runner.context import Context
from runner.regression.design import Design, Matrix
from runner.results import Output, State
from runner.task import Model


class Fit:
    """A model fitted to one design."""

    def predict(self, X: Matrix) -> Floats:
        raise NotImplementedError

    def describe(self, design: Design, context: Context) -> Output:
        """Tables and findings. Only the saved model is asked, so this may take time."""
        return Output()

    def state(self) -> State:
        raise NotImplementedError

    @classmethod
    def restore(cls, state: State, trust: bool) -> Self:
        raise NotImplementedError


class RegressionModel(Model):
    task = "regression"

    def fit(self, design: Design, context: Context) -> Fit:
        raise NotImplementedError
