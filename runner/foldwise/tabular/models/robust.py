"""Robust regression, which limits the influence of outliers in the target."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from foldwise.core.context import Context
from foldwise.core.messages import Finding
from foldwise.tabular.design.base import Design
from foldwise.tabular.inference.linearised import LinearisedFit
from foldwise.tabular.inference.sandwich import sandwich
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.models.statsmodels_base import (
    Estimate,
    FittedEstimate,
    StatsmodelsModel,
    Uncertainty,
    Whitened,
    textbook,
    tied_residuals,
    unless_converged,
)

_ITERATIONS = 500
"""The most iterations of reweighted least squares."""


class Robust(StatsmodelsModel):
    """An M-estimate, which gives less weight to rows with large residuals."""

    name = "robust"
    meaning = "a weighted sum of the features that gives wild rows less say"
    loss: Literal["huber", "biweight"] = "huber"
    """`huber` limits the influence of an outlier, and Tukey's `biweight` ignores a gross one."""

    def fit(self, design: Design, context: Context) -> FittedModel:
        from statsmodels.robust import norms
        from statsmodels.robust.robust_linear_model import RLM

        data = Whitened.of(design)
        y, X = data.scaled(design.row_weights**0.5)
        norm = norms.HuberT() if self.loss == "huber" else norms.TukeyBiweight()
        with self.fitting():
            result = RLM(y, X, norm).fit(maxiter=_ITERATIONS, conv="coefs")
        tested = result.params, partial(self._uncertainty, design, result)
        findings = unless_converged(result.fit_history["iteration"] < _ITERATIONS, self.name)
        estimate = Estimate(data, *tested, {"residual_scale": result.scale * data.spread}, findings)
        return FittedEstimate(estimate.coefficients, estimate)

    def _uncertainty(self, design: Design, result: Any) -> Uncertainty | Finding:
        """The sandwich of the M-estimate, whose score is ψ of each scaled residual."""
        if finding := tied_residuals(result.resid, self.name):
            return finding
        if self.errors == "classic":
            with self.fitting():
                return textbook(result.bcov_scaled, math.inf, "Huber's H1")
        X, norm, scaled = result.model.exog, result.model.M, result.resid / result.scale
        hessian = (X.T * norm.psi_deriv(scaled)) @ X
        fit = LinearisedFit.of_terms(X, norm.psi(scaled) * result.scale, hessian=hessian)
        dependence = self.dependence(design)
        return sandwich(replace(fit, weights=design.weights), dependence), dependence
