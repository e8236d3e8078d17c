"""Principal components regression."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from foldwise.parts import (
    Context,
    Count,
    Design,
    FittedModel,
    Floats,
    Matrix,
    Output,
    TabularModel,
    dense,
)


class PrincipalComponents(TabularModel):
    """Least squares on the leading principal components of the standardised terms."""

    name = "pcr"
    meaning = "a weighted sum of the main patterns in the features"
    default_space: ClassVar = {"components": [1, 2, 4, 8]}

    components: Count = 4
    """How many components to keep, if the terms have so many."""

    def fit(self, design: Design, context: Context) -> FittedModel:
        X, weights = dense(design.X), design.row_weights / design.row_weights.sum()
        means, y_mean = weights @ X, weights @ design.y
        spreads = np.sqrt(weights @ (X - means) ** 2)
        spreads[np.ptp(X, axis=0) == 0] = np.inf  # A constant term gets no slope.
        root = np.sqrt(weights)
        U, singular, Vt = np.linalg.svd(root[:, None] * (X - means) / spreads, full_matrices=False)
        # The terms of a text column sum to 1, which leaves a component with no variance.
        kept = min(self.components, np.count_nonzero(singular > 1e-8))
        effects = U[:, :kept].T @ (root * (design.y - y_mean)) / singular[:kept]
        slopes = Vt[:kept].T @ effects / spreads
        shares = singular[:kept] ** 2 / np.sum(singular**2)
        return FittedComponents(float(y_mean - means @ slopes), slopes, shares)


@dataclass(frozen=True)
class FittedComponents(FittedModel):
    """The fit in the terms' own units. foldwise stores its fields, and restores it from them."""

    name = "pcr"

    intercept: float
    slopes: Floats
    variance_shares: Floats

    def predict(self, X: Matrix) -> Floats:
        return np.asarray(X @ self.slopes + self.intercept)

    def describe(self, design: Design, context: Context) -> Output:
        numbers = np.arange(len(self.variance_shares)) + 1
        return Output({"components": {"component": numbers, "share": self.variance_shares}})
