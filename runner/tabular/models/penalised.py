"""What ridge, lasso and elastic net share: the choice of alpha along a path."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from runner.config.settings import FoldCount, NonNegative, Positive
from runner.core.arrays import Floats
from runner.core.context import Context
from runner.core.folds import Fold
from runner.core.lazy import np
from runner.core.messages import Finding
from runner.core.parallel import in_threads
from runner.core.results import Output, Table
from runner.tabular.design import Design
from runner.tabular.linear.least_squares import least_squares
from runner.tabular.linear.standardised import StandardisedMoments, standardised
from runner.tabular.models.base import FittedLinear, FittedModel, TabularModel

_PATH_LENGTH = 100
_DRAWN_TERMS = 30


class Penalised(TabularModel):
    alpha: NonNegative | Literal["auto"] = "auto"
    """The penalty on the standardised terms, as in scikit-learn; `auto` cross-validates it."""
    alphas: tuple[Positive, ...] = ()
    """The values that `auto` tries. By default, 100 that span the whole path."""
    folds: FoldCount = 5
    """How many inner folds score each alpha."""
    one_standard_error: bool = False
    """Whether `auto` takes the largest alpha within one standard error of the best."""

    @property
    def fit_count(self) -> int:
        """How many designs one fit solves."""
        return self.folds + 1 if self.alpha == "auto" else 1

    def alpha_range(self, scaled: StandardisedMoments) -> tuple[float, float]:
        """An alpha that leaves next to nothing of the slopes, and one that hardly shrinks them."""
        raise NotImplementedError

    def slopes(self, scaled: StandardisedMoments, alpha: float) -> Floats:
        """The standardised slopes at one alpha."""
        raise NotImplementedError

    def path(self, scaled: StandardisedMoments, alphas: Floats) -> Floats:
        """The same for each of some falling alphas, a row each."""
        raise NotImplementedError

    def fit(self, design: Design, context: Context) -> FittedModel:
        if self.alpha == 0:
            return FittedLinear(least_squares(design).coefficients)
        scaled = standardised(design)
        if self.alpha != "auto":
            return FittedLinear(scaled.coefficients(self.slopes(scaled, self.alpha)))
        alphas = np.unique(self.alphas or np.geomspace(*self.alpha_range(scaled), _PATH_LENGTH))[
            ::-1
        ]
        mse, std_error = self._cross_validated(design, alphas, context)
        best = int(mse.argmin())
        slack = std_error[best] if self.one_standard_error else 0
        chosen = int(np.argmax(mse <= mse[best] + slack))
        coefficients = scaled.coefficients(self.slopes(scaled, alphas[chosen]))
        return FittedPath(coefficients, self, alphas, mse, std_error, chosen)

    def _cross_validated(
        self, design: Design, alphas: Floats, context: Context
    ) -> tuple[Floats, Floats]:
        """Each alpha's pooled mean squared error, and its standard error across the folds."""

        def scored(fold: Fold) -> tuple[Floats, float]:
            train, test = design.origin.split(fold.train, fold.test)
            scaled = standardised(train)
            path = scaled.coefficients(self.path(scaled, alphas))
            size = float(test.row_weights.sum())
            return _squared_errors(test, path) / size, size

        folds = context.inner_folds(design.rows, self.folds)
        errors, sizes = zip(*in_threads(scored, folds, context.jobs), strict=True)
        mse = np.average(errors, axis=0, weights=sizes)
        spread = np.average((np.array(errors) - mse) ** 2, axis=0, weights=sizes)
        return mse, np.sqrt(spread / (len(folds) - 1))


def _squared_errors(test: Design, path: Floats) -> Floats:
    """The weighted sum over the test rows, for each row of coefficients."""
    sums, slopes = np.zeros(len(path)), np.ascontiguousarray(path[:, 1:].T)
    weights = test.row_weights
    for rows, products in test.products(slopes):
        sums += weights[rows] @ (products + path[:, 0] - test.y[rows, None]) ** 2
    return sums


@dataclass(frozen=True)
class FittedPath(FittedLinear):
    model: Penalised
    alphas: Floats
    mse: Floats
    std_error: Floats
    chosen: int

    def describe(self, design: Design, context: Context) -> Output:
        scaled, rmse = standardised(design), np.sqrt(self.mse)
        path = self.model.path(scaled, self.alphas)
        scores = {
            "alpha": self.alphas,
            "rmse": rmse,
            "std_error": self.std_error / np.where(rmse > 0, 2 * rmse, 1),
            "nonzero": np.count_nonzero(path, axis=1),
            "chosen": np.arange(len(rmse)) == self.chosen,
        }
        rule = "the best"
        if self.model.one_standard_error:
            rule = "the largest within one standard error of the best"
        summary = (
            f"{self.alphas[self.chosen]:.4g}, {rule} of {len(rmse):,} by {self.model.folds} inner "
            f"folds; {np.count_nonzero(self.coefficients[1:]):,} of {len(design.terms):,} slopes "
            "are not zero"
        )
        tables = {"penalty_path": scores, "path_coefficients": self._largest(design, path)}
        own = Output(tables, self._at_edge(rmse), {"Alpha": summary})
        return super().describe(design, context) | own

    def _largest(self, design: Design, path: Floats) -> Table:
        """The paths of the terms that matter most at the chosen alpha, or else anywhere."""
        order = np.lexsort([-np.abs(path).max(axis=0), -np.abs(path[self.chosen])])
        drawn = np.sort(order[:_DRAWN_TERMS])
        return {
            "alpha": np.repeat(self.alphas, len(drawn)),
            "term": [design.terms[position].name for position in drawn] * len(path),
            "estimate": (path / standardised(design).scales)[:, drawn].ravel(),
            "standardised": path[:, drawn].ravel(),
        }

    def _at_edge(self, rmse: Floats) -> list[Finding]:
        """An edge matters only if the error is still falling there."""
        if len(rmse) < 3 or self.chosen not in (0, len(rmse) - 1):
            return []
        inward = max(len(rmse) // 10, 1)
        neighbour = rmse[inward if self.chosen == 0 else -1 - inward]
        if self.chosen == 0 and not self.model.alphas:
            ending = (
                "largest tried, so the model is all but the mean. Try other features or more rows."
            )
        elif not rmse[self.chosen] < 0.995 * neighbour:
            return []
        elif self.chosen == 0:
            ending = (
                "largest tried, and the error is still falling there. Give larger model.alphas."
            )
        else:
            ending = (
                "smallest tried, and the error is still falling there. Give smaller model.alphas, "
                "or use model=ols."
            )
        template = "The chosen alpha, {alpha:.4g}, is the " + ending
        return [Finding("alpha_edge", template, alpha=self.alphas[self.chosen])]
