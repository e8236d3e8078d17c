"""Quantile regression."""

from __future__ import annotations

from foldwise.config.settings import Share
from foldwise.core.context import Context
from foldwise.tabular.design.base import Design
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.models.statsmodels_base import (
    Estimate,
    FittedEstimate,
    StatsmodelsModel,
    Whitened,
    unless_converged,
)
from foldwise.targets.base import Target
from foldwise.targets.quantile import QuantileOfNumber

_ITERATIONS = 5000
"""The most iterations of statsmodels' reweighted least squares."""


class Quantile(StatsmodelsModel):
    """A linear model of one quantile of the target, scored by pinball loss."""

    name = "quantile"
    meaning = "a weighted sum of the features that aims at a quantile, not the mean"
    target_kinds = ("number", "quantile")
    quantile: Share = 0.5
    """The share of the actual values that should lie below their predictions."""

    def number_target(self) -> Target:
        return QuantileOfNumber(self.quantile)

    def fit(self, design: Design, context: Context) -> FittedModel:
        from statsmodels.regression.quantile_regression import QuantReg

        data = Whitened.of(design)
        with self.fitting():
            result = QuantReg(*data.scaled(design.row_weights)).fit(
                self.quantile, max_iter=_ITERATIONS, p_tol=1e-8
            )
            statistics = {"quantile": self.quantile}
            if design.weights is None:  # statsmodels would compare with an unweighted quantile.
                statistics["pseudo_r2"] = result.prsquared
        tested = result.params, result.cov_params(), result.df_resid, "kernel sandwich"
        findings = unless_converged(result.iterations < _ITERATIONS, self.name)
        estimate = Estimate(data, *tested, statistics, findings)
        return FittedEstimate(estimate.coefficients, estimate)
