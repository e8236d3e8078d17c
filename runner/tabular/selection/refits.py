"""The error of any model on a subset, by fitting it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from runner.core.arrays import Floats, Integers
from runner.core.context import Context
from runner.core.errors import FitError
from runner.core.lazy import np
from runner.core.wording import listed
from runner.tabular.design import Design
from runner.tabular.linear.least_squares import least_squares
from runner.tabular.models.base import TabularModel
from runner.tabular.models.mean import Mean
from runner.tabular.models.ols import Ols
from runner.tabular.selection.grams import Subset
from runner.tabular.subdesigns import term_positions, with_terms

_SECONDS = {"ols": 5e-4, "ridge": 5e-4, "random_forest": 0.2, "gradient_boosting": 0.1}
"""A guess at one fit of a thousand rows by ten terms. A plan cannot measure it: it fits nothing."""


@dataclass(frozen=True)
class Refits:
    model: TabularModel
    features: tuple[str, ...]
    pairs: list[tuple[Design, Design]]
    divisor: float
    context: Context

    def errors(self, subsets: Sequence[Subset]) -> tuple[Floats, Integers]:
        """As `Grams.errors`."""
        errors, ranks = np.zeros(len(subsets)), np.zeros(len(subsets), np.intp)
        for at, subset in enumerate(subsets):
            names = [self.features[feature] for feature in subset]
            for train, test in self.pairs:
                positions = term_positions(train, names)
                part, model = with_terms(train, positions), self.model
                if isinstance(model, Ols):
                    ranks[at] = least_squares(part, model.intercept).rank - model.intercept
                elif not len(positions):
                    model = Mean()
                residuals = test.y - model.fit(part, self.context).predict(test.X[:, positions])
                errors[at] += test.weighted(residuals**2).sum() / self.divisor
            if not np.isfinite(errors[at]):
                raise FitError(
                    f"model={self.model.name} gave predictions that are not finite with the "
                    f"features {listed(names)}. Check its settings, or select with another model."
                )
        return errors, ranks


def fit_seconds(model: TabularModel, rows: int, terms: int) -> float:
    tuned = 10 if getattr(model, "alpha", None) == "auto" else 1
    return tuned * _SECONDS.get(model.name, 3e-3) * max(1, rows * terms / 20_000)
