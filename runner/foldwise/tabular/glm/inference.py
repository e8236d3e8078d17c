"""Standard errors of a generalised linear model, and tests of its features."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from foldwise.core.arrays import Arrays, Flags, Floats, Integers
from foldwise.core.lazy import linalg, np, special
from foldwise.core.results import Table
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.matrices import Matrix, dense
from foldwise.tabular.design.subdesigns import term_positions
from foldwise.tabular.glm.batches import Expansion, fit_each
from foldwise.tabular.glm.irls import cholesky
from foldwise.tabular.glm.likelihood import Likelihood, independent
from foldwise.tabular.glm.matrix import Block
from foldwise.tabular.glm.unpenalised import Solution, separated_rows
from foldwise.tabular.inference.covariance import Covariance, JointTest
from foldwise.tabular.inference.dependence import CLASSIC, Dependence
from foldwise.tabular.inference.linearised import LinearisedFit, scaled_rows
from foldwise.tabular.inference.sandwich import sandwich
from foldwise.tabular.linear.leverage import FULL_LEVERAGE

_UNCORRECTED = Dependence("hc1", "")
_MOST_WORK = 2e11
"""Past this many operations the features' likelihood-ratio tests are left out."""


@dataclass(frozen=True)
class GlmInference:
    """Coefficients and covariances refer to standardised terms, unless a name says `original`."""

    design: Design
    observed: Likelihood
    """The likelihood of the observed rows, without any prior."""
    solution: Solution
    dependence: Dependence = CLASSIC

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
    def covariance(self) -> Covariance:
        """The covariance of the free coefficients."""
        dependence = self.dependence
        if dependence.errors == "classic":
            return Covariance(self._whiten, self.scale, np.inf)
        slopes, is_saturated = self._residual_slopes()
        fit = self._linearised(slopes)
        if dependence.errors == "hc3":  # The slopes hold this correction, and get no other.
            fit, dependence = replace(fit, row_count=1, df_residual=1), _UNCORRECTED
        elif dependence.errors == "newey_west":
            fit = replace(fit, df_residual=fit.row_count - 1)
        found = sandwich(fit, dependence)
        if is_saturated.any():
            found = self._with_own_meat(found, is_saturated)
        return found if found.has_own_df else replace(found, df=np.inf)

    def tests(self, estimates: Floats, gradients: Floats) -> Arrays:
        """Test `estimates` by the delta method. Each has its gradient in a row of `gradients`."""
        covariance = self.covariance
        return covariance.tests(estimates, gradients[:, self.solution.free] @ covariance.root)

    @cached_property
    def original_estimates(self) -> Floats:
        """Outputs by intercept and slopes, in the terms' own units, with NaN for the aliased."""
        likelihood = self.observed
        is_free = np.isin(
            likelihood.by_output(np.arange(float(likelihood.size))), self.solution.free
        )
        is_free[0] = is_free[-1]  # The reference class's coefficients are 0.
        return np.where(is_free, likelihood.original(self.solution.coefficients), np.nan)

    @cached_property
    def original_covariance(self) -> Covariance:
        """The covariance of `original_estimates`, flattened."""
        likelihood, covariance = self.observed, self.covariance
        contrasts = np.zeros((covariance.root.shape[1], likelihood.size))
        contrasts[:, self.solution.free] = covariance.root.T
        root = likelihood.original(contrasts).reshape(contrasts.shape).T
        return replace(covariance, root=root)

    def coefficient_tests(self) -> list[Arrays]:
        """Test each output's intercept and slopes."""
        covariance, estimates = self.original_covariance, self.original_estimates
        by_output = covariance.root.reshape(*estimates.shape, -1)
        return [covariance.tests(*own) for own in zip(estimates, by_output, strict=True)]

    def overall_p_value(self, ratio: float) -> float:
        """The p-value of all the slopes, which together gain the deviance `ratio`."""
        is_slope = self.solution.free % self.observed.matrix.width > 0
        return self._ratio_test(ratio, np.flatnonzero(is_slope))

    def feature_tests(self) -> Table:
        """Whether each feature adds anything to all the others."""
        likelihood, design, free = self.solution.likelihood, self.design, self.solution.free
        features = list(dict.fromkeys(term.feature for term in design.terms))
        reduced = [self._without(term_positions(design, [feature]) + 1) for feature in features]
        df = np.array([len(free) - len(own) for own in reduced], float)
        df[df <= 0] = np.nan
        ratios = np.full(len(features), np.nan)
        if len(features) * len(free) ** 3 <= _MOST_WORK:
            deviances = fit_each(likelihood, self._expansion, [free, *reduced]).deviances
            ratios = np.where(df > 0, np.maximum(deviances[1:] - deviances[0], 0), np.nan)
        p_values, walds = np.full(len(features), np.nan), np.full((2, len(features)), np.nan)
        for at, feature in enumerate(features):
            if len(own := self._free_positions(feature)) == df[at]:
                count, statistic, p_value = self.wald_test(feature)
                p_values[at] = self._ratio_test(ratios[at], own)
                walds[:, at] = count * statistic, p_value
            elif self.dependence.errors == "classic":  # Some of its terms are aliased.
                p_values[at] = special.chdtrc(df[at], ratios[at] / self.scale)
        return {
            "feature": features,
            "df": df,
            "likelihood_ratio": ratios / self.scale,
            "p_value": p_values,
            "wald": walds[0],
            "wald_p_value": walds[1],
        }

    def _ratio_test(self, ratio: float, positions: Integers) -> float:
        """The p-value of the deviance `ratio`, gained by the free coefficients at `positions`."""
        covariance = self.covariance
        if self.dependence.errors == "classic":
            return float(special.chdtrc(len(positions) or np.nan, ratio / self.scale))
        return covariance.likelihood_ratio_test(
            ratio, covariance.root[positions], self._whiten[positions]
        ).p_value

    def _without(self, columns: Integers) -> Integers:
        """The free coefficients without `columns`. A term that was aliased with them may come
        back."""
        likelihood, free = self.solution.likelihood, self.solution.free
        width, intercepts = likelihood.matrix.width, likelihood.intercepts
        rest = np.delete(np.arange(width), columns)
        if len(free) < len(intercepts) * width:
            rest = rest[independent(self.observed.gram[np.ix_(rest, rest)])]
        return (intercepts[:, None] + rest).ravel()

    def wald_test(self, feature: str) -> JointTest:
        """Test that all of `feature`'s coefficients are 0."""
        own, covariance = self._free_positions(feature), self.covariance
        if len(own) > (self.dependence.df or np.inf) and not covariance.has_own_df:
            return JointTest(len(own), np.nan, np.nan)  # The clusters limit the covariance's rank.
        values = self.solution.coefficients[self.solution.free[own]]
        return covariance.joint_test(values, covariance.root[own])

    def _free_positions(self, feature: str) -> Integers:
        columns = term_positions(self.design, [feature]) + 1
        return np.flatnonzero(np.isin(self.solution.free % self.observed.matrix.width, columns))

    @cached_property
    def _expansion(self) -> Expansion:
        return Expansion.at(self.solution.likelihood, self.solution.coefficients)

    @cached_property
    def _information_root(self) -> Floats:
        """The lower Cholesky factor of the expected information about the free coefficients."""
        information = self.solution.likelihood.family.information
        return np.tril(cholesky(self._information(lambda rows: information(self.eta[:, rows]))))

    @cached_property
    def _whiten(self) -> Floats:
        """A square root of the inverse of that information."""
        return np.asarray(linalg.lapack.dtrtri(self._information_root, lower=True)[0].T)

    def _information(self, per_row: Callable[[slice], Floats]) -> Floats:
        likelihood, free = self.solution.likelihood, self.solution.free
        if likelihood.family.link == "logit":  # Every kind of information is then the Hessian.
            return np.asarray(self._expansion.hessian[np.ix_(free, free)])
        return likelihood.outer_sum(lambda block: per_row(block.rows), free)

    def _linearised(self, slopes: Floats) -> LinearisedFit:
        """The last step of IRLS as least squares, given each row's derivative of the loss."""
        likelihood, free, eta = self.solution.likelihood, self.solution.free, self.eta
        family, weights, rows = likelihood.family, likelihood.row_weights, len(self.design.y)
        information = np.maximum(family.information(eta).trace(), 1e-300)
        blocks = likelihood.matrix.blocks
        if family.outputs > 1:
            return self._linearised_classes(slopes)
        roots, root = np.sqrt(information * weights), self._whiten
        if not family.is_canonical:
            hessian = self._information(
                lambda own: family.observed_information(likelihood.y[:, own], eta[:, own])
            )
            root = linalg.cho_solve((cholesky(hessian), True), self._information_root)

        def working_design() -> Iterator[tuple[slice, Matrix]]:
            return ((b.rows, scaled_rows(b.only(free).X, roots[b.rows])) for b in blocks)

        return LinearisedFit(
            blocks=working_design,
            whiten=self._whiten,
            residuals=slopes[0] * np.sqrt(weights / information),
            root=root,
            df_residual=max(rows - len(free), 0),
            row_count=rows,
            weights=self.design.weights if self.design.structure.is_weighted else None,
            kurtosis=_kurtosis(slopes[0] ** 2 / information),
        )

    def _linearised_classes(self, slopes: Floats) -> LinearisedFit:
        likelihood, root = self.solution.likelihood, self._information_root
        blocks, weights = likelihood.matrix.blocks, likelihood.row_weights

        def scores(by_class: Floats) -> Floats:
            by_block = [[dense(scaled_rows(b.X, s[b.rows])) for s in by_class] for b in blocks]
            return np.block(by_block)[:, self.solution.free]

        if self.dependence.errors != "auto":
            return LinearisedFit.of_scores(scores(slopes * weights), root @ root.T)
        means, unit = likelihood.family.means(self.eta), np.eye(len(slopes))[..., None]
        return LinearisedFit.of_classes(
            lambda own: scores(unit[own] - means), means, -slopes, root @ root.T, weights
        )

    def _residual_slopes(self) -> tuple[Floats, Flags]:
        """Each row's score, corrected for its leverage under `hc3`.

        Also returns which rows are fitted exactly, and so have no residual to estimate a variance
        from.
        """
        likelihood, runaway = self.solution.likelihood, self.solution.runaway
        slopes, rows = likelihood.family.losses(likelihood.y, self.eta)[1], len(self.design.y)
        is_saturated = (
            np.zeros(rows, bool) if runaway is None else separated_rows(likelihood, runaway)
        )
        for block in likelihood.matrix.blocks if self.dependence.errors == "hc3" else ():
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
        inverse[np.ix_(free, free)] = self._whiten @ self._whiten.T
        by_output = inverse.reshape((likelihood.family.outputs, likelihood.matrix.width) * 2)
        spreads = [[block.forms(part) for part in own.swapaxes(0, 1)] for own in by_output]
        information = likelihood.family.information(self.eta[:, block.rows])
        return np.asarray(
            (information * likelihood.row_weights[block.rows]).T @ np.array(spreads).T
        )

    def _with_own_meat(self, covariance: Covariance, is_saturated: Flags) -> Covariance:
        """Add the family's own variance for the rows that have no residual to estimate it from."""
        likelihood = self.solution.likelihood

        def information(block: Block) -> Floats:
            return likelihood.family.information(self.eta[:, block.rows]) * is_saturated[block.rows]

        own = likelihood.outer_sum(information, self.solution.free) * self.scale
        to_basis = np.linalg.lstsq(covariance.root, self._whiten @ self._whiten.T)[0]
        return covariance.with_meats(covariance.meats + to_basis @ own @ to_basis.T)


def _kurtosis(squares: Floats) -> float:
    """The kurtosis of residuals with these `squares`, or a normal one's if they are all 0."""
    total = float(squares.sum())
    return len(squares) * float(((squares / total) ** 2).sum()) if 0 < total < np.inf else 3
