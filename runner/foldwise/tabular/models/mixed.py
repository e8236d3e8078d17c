"""Linear mixed models."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

from foldwise.config.settings import Columns
from foldwise.core.arrays import Floats, Integers
from foldwise.core.columns import resolve
from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.core.results import Output
from foldwise.data.cleaned import Cleaned
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.matrices import dense
from foldwise.tabular.inference.estimates import Estimates
from foldwise.tabular.inference.linearised import LinearisedFit
from foldwise.tabular.inference.sandwich import sandwich
from foldwise.tabular.linear.reml import fit_reml, group_products
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.models.grouped import (
    FittedGroups,
    GroupEffects,
    group_codes,
    with_group_zeros,
    without_groups,
)
from foldwise.tabular.models.statsmodels_base import (
    Estimate,
    StatsmodelsModel,
    Uncertainty,
    Whitened,
    textbook,
    unless_converged,
)

_SINGULAR = 1e-4
"""A between-group variance below this share of the residual variance counts as zero."""


class Mixed(StatsmodelsModel):
    """A linear model whose intercept, and perhaps slopes, vary at random between groups."""

    name = "mixed"
    meaning = "a weighted sum of the features, with a shift for each group"
    takes_weights = False
    group: str | None = None
    """The column whose values group the rows, such as a subject or a school."""
    slopes: Columns = ()
    """The numeric terms whose slopes vary between the groups too."""

    @property
    def groups(self) -> Mapping[str, Columns]:
        return {"group": (self.group,)} if self.group else {}

    def check_data(self, data: Cleaned) -> None:
        super().check_data(data)
        if self.group is None:
            raise InputError("model=mixed needs a column of groups. Set model.group=COLUMN.")
        [name] = resolve([self.group], data.frame.columns, "model.group")
        if data.frame[name].nunique(dropna=False) in (1, len(data.frame)):
            raise InputError(
                f"model.group '{name}' needs at least two groups, and a group with several rows. "
                "Name another column."
            )

    def fit(self, design: Design, context: Context) -> FittedModel:
        [(position, groups)] = group_codes(design).items()
        numbers = {t.name: p for p, t in enumerate(design.terms) if not (t.indicator or t.is_group)}
        names = resolve(self.slopes, numbers, "model.slopes, which names numeric terms")
        slopes = [numbers[name] for name in names]
        data = Whitened.of(without_groups(design))
        Z, to_units = _standardised(dense(design.X[:, slopes]))
        with self.fitting():
            result, converged = fit_reml(data.y, data.X, Z, groups)
        relative, residuals = result.relative, data.y - data.X @ result.coefficients
        predicted = _predicted_effects(Z, residuals, groups, relative)
        to_units *= data.spread
        covariance = to_units @ relative @ to_units.T * result.variance
        statistics = {
            "groups": len(predicted),
            **_variance_components(["intercept", *names], covariance),
            "residual_std_error": result.variance**0.5 * data.spread,
        }
        findings = unless_converged(converged, self.name) + _singular(relative)

        def uncertainty() -> Uncertainty:
            own = _decorrelated(np.column_stack([data.X, residuals]), Z, groups, relative)
            fit, dependence = (
                LinearisedFit.of_terms(own[:, :-1], own[:, -1]),
                self.dependence(design),
            )
            if self.errors == "classic":
                return textbook(fit.root @ fit.root.T * result.variance, math.inf, "model-based")
            return sandwich(fit, dependence), dependence

        tested = result.coefficients, uncertainty
        estimate = Estimate(data, *tested, statistics, findings)
        effects = GroupEffects(
            position=position, slopes=slopes, effects=predicted @ to_units.T, covariance=covariance
        )
        return FittedMixed(with_group_zeros(design, estimate.coefficients), [effects], estimate)


def _decorrelated(values: Floats, Z: Floats, groups: Integers, relative: Floats) -> Floats:
    """Multiply each group's `values` by `(I + Z G Zᵀ)^-½`, which makes the fit least squares."""
    variances, axes = np.linalg.eigh(relative)
    W = Z @ axes * np.sqrt(np.maximum(variances, 0))
    sums = group_products(W, np.column_stack([W, values]), groups)
    squares, vectors = np.linalg.eigh(sums[..., : W.shape[1]])
    roots = np.sqrt(1 + squares)
    effects = vectors / (roots * (1 + roots))[:, None] @ vectors.mT @ sums[..., W.shape[1] :]
    return np.asarray(values - np.einsum("ij,ijk->ik", W, effects[groups]))


def _standardised(X: Floats) -> tuple[Floats, Floats]:
    """Return a constant and the standardised columns, and the matrix that undoes the scaling."""
    means, spreads = X.mean(axis=0), np.where(np.ptp(X, axis=0), X.std(axis=0), 1)
    to_units = np.diag(np.append(1, 1 / spreads))
    to_units[0, 1:] = -means / spreads
    return np.column_stack([np.ones(len(X)), (X - means) / spreads]), to_units


def _predicted_effects(Z: Floats, residuals: Floats, groups: Integers, relative: Floats) -> Floats:
    """Each group's best linear prediction, `G (ZᵀZ G + I)⁻¹ Zᵀr`.

    `relative` is G, the effects' covariance over the residual variance. statsmodels' own formula
    inverts it, and so fails where a variance is zero.
    """
    size, sums = Z.shape[1], group_products(Z, np.column_stack([Z, residuals]), groups)
    solved = np.linalg.solve(sums[..., :-1] @ relative + np.eye(size), sums[..., -1:])
    return np.asarray(solved[..., 0] @ relative)


def _variance_components(names: list[str], covariance: Floats) -> dict[str, float]:
    spreads = np.sqrt(covariance.diagonal())
    statistics = {f"group_sd({name})": spread for name, spread in zip(names, spreads, strict=True)}
    for i, j in combinations(range(len(names)), 2):
        correlation = covariance[i, j] / (spreads[i] * spreads[j] or np.nan)
        statistics[f"group_correlation({names[i]}, {names[j]})"] = correlation
    return statistics


def _singular(relative: Floats) -> list[Finding]:
    if np.linalg.eigvalsh(relative)[0] >= _SINGULAR:
        return []
    template = (
        "A variance between the groups is estimated as all but zero, or a correlation as perfect, "
        "so the data does not support all these random effects. Name fewer model.slopes, or use "
        "{fix}."
    )
    return [AggregateFinding("singular_fit", template, fix=Fix.setting("model", "ols"))]


@dataclass(frozen=True)
class FittedMixed(FittedGroups):
    estimate: Estimate

    def describe(self, design: Design, context: Context) -> Output:
        return self.estimate.describe(without_groups(design))

    def estimates(self, design: Design) -> Estimates:
        return self.estimate.estimates(without_groups(design))
