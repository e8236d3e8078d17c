"""Quantile regression."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from foldwise.config.settings import Share
from foldwise.core.arrays import Floats
from foldwise.core.context import Context
from foldwise.core.lazy import np, special
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.tabular.design.base import Design
from foldwise.tabular.inference.linearised import LinearisedFit
from foldwise.tabular.inference.sandwich import sandwich
from foldwise.tabular.linear.quantile_fit import fit_quantile
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.models.statsmodels_base import (
    TIED,
    Estimate,
    FittedEstimate,
    StatsmodelsModel,
    Uncertainty,
    Whitened,
    textbook,
    tied_residuals,
    unless_converged,
)
from foldwise.targets.base import Target
from foldwise.targets.quantile import QuantileOfNumber

_WINDOW = 4.0
"""How many of the kernel's standard deviations span Hall and Sheather's window of residuals. With
3 it flattens the density so much that the intervals of 60 rows are too wide, in simulations."""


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
        data = Whitened.of(design)
        with self.fitting():
            parameters, converged = fit_quantile(*data.scaled(design.row_weights), self.quantile)
            statistics = {"quantile": self.quantile}
            if design.weights is None:
                plain = self._loss(data.y - np.quantile(data.y, self.quantile))
                statistics["pseudo_r2"] = 1 - self._loss(data.y - data.X @ parameters) / plain
        tested = parameters, partial(self._uncertainty, design, data, parameters)
        findings = unless_converged(converged, self.name)
        estimate = Estimate(data, *tested, statistics, findings)
        return FittedEstimate(estimate.coefficients, estimate)

    def _loss(self, residuals: Floats) -> np.float64:
        return np.float64(residuals @ (self.quantile - (residuals < 0)))

    def _uncertainty(
        self, design: Design, data: Whitened, parameters: Floats
    ) -> Uncertainty | Finding:
        """Powell's sandwich, which estimates each row's own density at the quantile by a kernel."""
        from statsmodels.regression.quantile_regression import hall_sheather

        quantile, residuals = self.quantile, data.y - data.X @ parameters
        if finding := tied_residuals(residuals, self.name):
            return finding
        if (width := hall_sheather(len(residuals), quantile)) >= min(quantile, 1 - quantile):
            return _too_extreme(quantile, len(residuals))
        if self.errors == "classic":
            return _classic(*data.scaled(design.row_weights), parameters, quantile, width)
        # The fit passes through as many rows as it has terms, and those say nothing of the density.
        is_free = np.ones(len(residuals), bool)
        is_free[np.argsort(np.abs(residuals))[: data.X.shape[1]]] = False
        low, high = np.quantile(residuals[is_free], [quantile - width, quantile + width])
        bandwidth = max(high - low, TIED) / _WINDOW
        densities = is_free * np.exp(-((residuals / bandwidth) ** 2) / 2) / is_free.mean()
        densities /= bandwidth * (2 * np.pi) ** 0.5
        hessian = (data.X.T * design.weighted(densities)) @ data.X
        signs = np.where(is_free, quantile - (residuals < 0), 0)
        fit = LinearisedFit.of_terms(data.X, signs, design.weights, hessian)
        fit = replace(fit, kurtosis=1 / (quantile * (1 - quantile)) - 3)
        dependence = self.dependence(design)
        return sandwich(fit, dependence), dependence


def _classic(
    y: Floats, X: Floats, parameters: Floats, quantile: float, width: float
) -> Uncertainty:
    """The sandwich of statsmodels and Greene, with one density for all the rows."""
    residuals = y - X @ parameters
    spread = min(y.std(), np.ptp(np.quantile(residuals, [0.25, 0.75])) / 1.34)
    bandwidth = spread * np.ptp(special.ndtri([quantile - width, quantile + width]))
    density = 0.75 * np.maximum(1 - (residuals / bandwidth) ** 2, 0).mean() / bandwidth
    influences = X @ np.linalg.pinv(X.T @ X) / density
    influences *= np.where(residuals > 0, quantile, 1 - quantile)[:, None]
    return textbook(influences.T @ influences, len(y) - X.shape[1], "kernel sandwich")


def _too_extreme(quantile: float, rows: int) -> Finding:
    template = (
        "Too few of the {count:row} lie beyond the {quantile:g} quantile to estimate standard "
        "errors, so none are given. Set model.quantile nearer to 0.5, or gather more rows."
    )
    return AggregateFinding("extreme_quantile", template, count=rows, quantile=quantile)
