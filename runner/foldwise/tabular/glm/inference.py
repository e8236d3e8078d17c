"""Standard errors of a generalised linear model, and tests of its features."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.lazy import linalg, np, sparse, special
from foldwise.core.results import Table
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.subdesigns import term_positions
from foldwise.tabular.glm.batches import Expansion, fit_each
from foldwise.tabular.glm.irls import cholesky
from foldwise.tabular.glm.likelihood import Likelihood, independent
from foldwise.tabular.glm.matrix import Block
from foldwise.tabular.glm.unpenalised import Solution, separated_rows
from foldwise.tabular.linear.coefficients import std_errors_of
from foldwise.tabular.linear.inference import Errors
from foldwise.tabular.linear.leverage import FULL_LEVERAGE
from foldwise.tabular.linear.sandwich import Dependence

_MOST_WORK = 2e11
"""Past this many operations the features' likelihood-ratio tests are left out."""


@dataclass(frozen=True)
class GlmInference:
    """Coefficients and covariances refer to standardised terms, unless a name says `original`."""

    design: Design
    observed: Likelihood
    """The likelihood of the observed rows, without any prior."""
    solution: Solution
    dependence: Dependence | None
    """The dependence that the sandwich estimator allows for, or None for classical errors."""
    errors: Errors | Literal["hc0"] = "classic"

    @cached_property
    def eta(self) -> Floats:
        return self.observed.eta(self.solution.coefficients)

    @cached_property
    def means(self) -> Floats:
        return self.observed.family.means(self.eta)

    @property
    def df_residual(self) -> int:
        free_outputs = len(self.observed.intercepts)
        return len(self.design.y) * free_outputs - len(self.solution.free)

    @cached_property
    def pearson(self) -> float:
        """Pearson's chi-square."""
        variances = np.maximum(self.observed.family.variance(self.means), 1e-300)
        squares = (self.observed.y - self.means) ** 2 / variances
        return float(squares.sum(axis=0) @ self.observed.row_weights)

    @property
    def dispersion(self) -> float:
        """Pearson's estimate of the dispersion: chi-square over the residual degrees of freedom."""
        return self.pearson / self.df_residual if self.df_residual > 0 else np.nan

    @property
    def scale(self) -> float:
        return self.dispersion if self.observed.family.has_scale else 1.0

    @cached_property
    def covariance(self) -> Floats:
        """The covariance matrix of the free coefficients."""
        likelihood, eta = self.solution.likelihood, self.eta
        if self.dependence is None:
            return self._inverse_information * self.scale
        observed = likelihood.family.observed_information
        bread = self._inverse(lambda rows: observed(likelihood.y[:, rows], eta[:, rows]))
        slopes, is_saturated = self._residual_slopes()
        return bread @ (self._meat(self.dependence, slopes) + self._own_meat(is_saturated)) @ bread

    def std_errors(self, gradients: Floats) -> Floats:
        """Delta-method standard errors. Each row of `gradients` is one quantity's gradient."""
        own = gradients[:, self.solution.free]
        variances = np.einsum("ij,ij->i", own @ self.covariance, own)
        return std_errors_of(variances)

    @cached_property
    def original_std_errors(self) -> Floats:
        """Outputs by intercept and slopes, in the terms' own units."""
        matrix, errors = self.observed.matrix, np.full(self.observed.size, np.nan)
        variances = self.covariance.diagonal()
        errors[self.solution.free] = std_errors_of(variances)
        errors = self.observed.by_output(errors) / np.append(1, matrix.scales)
        to_intercept = np.append(1, -matrix.shifts / matrix.scales)
        errors[:, 0] = self.std_errors(np.kron(np.eye(len(errors)), to_intercept))
        return np.asarray(errors)

    def feature_tests(self, scale: float) -> Table:
        """Whether each feature adds anything to all the others. `scale` divides the deviances."""
        likelihood, design, free = self.solution.likelihood, self.design, self.solution.free
        features = list(dict.fromkeys(term.feature for term in design.terms))
        reduced = [self._without(term_positions(design, [feature]) + 1) for feature in features]
        df = np.array([len(free) - len(own) for own in reduced], float)
        df[df <= 0] = np.nan
        ratios = np.full(len(features), np.nan)
        if len(features) * len(free) ** 3 <= _MOST_WORK:
            deviances = fit_each(likelihood, self._expansion, [free, *reduced]).deviances
            ratios = np.where(df > 0, np.maximum(deviances[1:] - deviances[0], 0) / scale, np.nan)
        tests = zip(map(self.wald_test, features), df, strict=True)
        walds = np.array([wald if count == own else np.nan for (count, wald), own in tests])
        return {
            "feature": features,
            "df": df,
            "likelihood_ratio": ratios,
            "p_value": special.chdtrc(df, ratios),
            "wald": walds,
            "wald_p_value": special.chdtrc(df, walds),
        }

    def _without(self, columns: Integers) -> Integers:
        """The free coefficients without `columns`. A term that was aliased with them may come
        back."""
        likelihood, free = self.solution.likelihood, self.solution.free
        width, intercepts = likelihood.matrix.width, likelihood.intercepts
        rest = np.delete(np.arange(width), columns)
        if len(free) < len(intercepts) * width:
            rest = rest[independent(self.observed.gram[np.ix_(rest, rest)])]
        return (intercepts[:, None] + rest).ravel()

    def wald_test(self, feature: str) -> tuple[int, float]:
        """The degrees of freedom and Wald chi-square for all of `feature`'s coefficients being
        0."""
        free, dependence = self.solution.free, self.dependence
        columns = term_positions(self.design, [feature]) + 1
        own = np.flatnonzero(np.isin(free % self.observed.matrix.width, columns))
        # A robust covariance has no more dimensions than there are clusters.
        if not len(own) or (dependence and dependence.df is not None and len(own) > dependence.df):
            return len(own), np.nan
        values = self.solution.coefficients[free[own]]
        try:
            factor = linalg.cho_factor(self.covariance[np.ix_(own, own)])
        except ValueError:  # No residuals are left, or none bear on these terms.
            return len(own), np.nan
        return len(own), float(values @ linalg.cho_solve(factor, values))

    @cached_property
    def _expansion(self) -> Expansion:
        return Expansion.at(self.solution.likelihood, self.solution.coefficients)

    @cached_property
    def _inverse_information(self) -> Floats:
        information = self.solution.likelihood.family.information
        return self._inverse(lambda rows: information(self.eta[:, rows]))

    def _inverse(self, information: Callable[[slice], Floats]) -> Floats:
        likelihood, free = self.solution.likelihood, self.solution.free
        if likelihood.family.link == "logit":  # Every kind of information is then the Hessian.
            matrix = self._expansion.hessian[np.ix_(free, free)]
        else:
            matrix = likelihood.outer_sum(lambda block: information(block.rows), free)
        return np.asarray(linalg.cho_solve((cholesky(matrix), True), np.eye(len(free))))

    def _residual_slopes(self) -> tuple[Floats, Flags]:
        """Each row's score, with the small-sample correction of the chosen kind of errors.

        Also returns which rows are fitted exactly, and so have no residual to estimate a variance
        from.
        """
        likelihood, runaway = self.solution.likelihood, self.solution.runaway
        slopes, rows = likelihood.family.losses(likelihood.y, self.eta)[1], len(self.design.y)
        is_saturated = (
            np.zeros(rows, bool) if runaway is None else separated_rows(likelihood, runaway)
        )
        if self.errors in ("hc1", "cluster"):
            count = rows if self.errors == "hc1" else rows - 1
            slopes *= np.sqrt(count / max(rows - len(self.solution.free), 1))
        for block in likelihood.matrix.blocks if self.errors == "hc3" else ():
            # Of one output, this divides by 1 less the leverage.
            room = np.eye(len(slopes)) - self._hat_matrices(block)
            is_full = np.linalg.det(room) < 1 - FULL_LEVERAGE
            room[is_full] = np.eye(len(slopes))
            slopes[:, block.rows] = np.linalg.solve(room, slopes.T[block.rows, :, None])[..., 0].T
            is_saturated[block.rows] |= is_full
        return slopes, is_saturated

    def _hat_matrices(self, block: Block) -> Floats:
        """Each row's leverage, as an (outputs, outputs) matrix: information times Cov(`eta`)."""
        likelihood, free = self.solution.likelihood, self.solution.free
        inverse = np.zeros((likelihood.size, likelihood.size))
        inverse[np.ix_(free, free)] = self._inverse_information
        by_output = inverse.reshape((likelihood.family.outputs, likelihood.matrix.width) * 2)
        spreads = [[block.forms(part) for part in own.swapaxes(0, 1)] for own in by_output]
        information = likelihood.family.information(self.eta[:, block.rows])
        return np.asarray(
            (information * likelihood.row_weights[block.rows]).T @ np.array(spreads).T
        )

    def _meat(self, dependence: Dependence, slopes: Floats) -> Floats:
        """The middle of the sandwich: the sum of the scores' outer products, by row or by
        cluster."""
        likelihood, free = self.solution.likelihood, self.solution.free
        weights = likelihood.row_weights

        def squares(block: Block) -> Floats:
            own = slopes[:, block.rows]
            return own[:, None] * own * weights[block.rows]

        if not dependence.clusters:
            return likelihood.outer_sum(squares, free)
        parts = [
            [sparse.diags_array(own[block.rows]) @ block.X for own in slopes * weights]
            for block in likelihood.matrix.blocks
        ]
        is_dense = isinstance(parts[0][0], np.ndarray)
        scores = np.block(parts) if is_dense else sparse.block_array(parts, format="csc")
        return dependence.meat(scores[:, free])

    def _own_meat(self, is_saturated: Flags) -> Floats | float:
        """The meat of the rows that are fitted exactly, for which the family's variance is used."""
        if not is_saturated.any():
            return 0.0
        likelihood = self.solution.likelihood

        def information(block: Block) -> Floats:
            return likelihood.family.information(self.eta[:, block.rows]) * is_saturated[block.rows]

        return likelihood.outer_sum(information, self.solution.free) * self.scale
