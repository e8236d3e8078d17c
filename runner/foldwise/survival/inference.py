"""The standard errors and tests of a Cox model, and the tables that report them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

from foldwise.parts import (
    CLASSIC,
    AggregateFinding,
    Covariance,
    Dependence,
    Estimates,
    Finding,
    Fix,
    Flags,
    Floats,
    Integers,
    LinearisedFit,
    Output,
    Table,
    aggregate_line,
    fit_summary,
    fit_table,
    np,
    pa,
    ratios,
    sandwich,
    special,
    with_errors_noted,
)
from foldwise.survival.fitting import Solution, StandardTerms, independent
from foldwise.survival.kaplan_meier import KaplanMeier
from foldwise.survival.likelihood import PartialLikelihood

ALL_TERMS = "(all terms)"
"""The line of proportional_hazards.csv that tests every feature at once."""
_EVENTS_PER_TERM = 5
"""With fewer, Wald's intervals and tests often fail (Vittinghoff and McCulloch, 2007)."""


@dataclass(frozen=True)
class CoxInference:
    terms: StandardTerms
    solution: Solution
    dependence: Dependence | None
    """None if the fit was penalised, which leaves it no valid tests."""
    is_stratified: bool

    @property
    def estimates(self) -> Estimates:
        values = np.where(
            self.solution.is_free, self.terms.in_own_units(self.solution.slopes), np.nan
        )
        return Estimates(values, (lambda: self._covariance) if self._has_tests else None)

    def describe(self) -> Output:
        solution, estimates, terms = self.solution, self.estimates, self.terms.listed.terms
        names, fit = np.array([term.name for term in terms], object), self._fit()
        line = aggregate_line(f"partial likelihood; {fit_summary(fit)}", "fit")
        described = Output({"fit": fit_table(fit)}, summary={"Fit": line} if "aic" in fit else {})
        if not terms:
            return described
        table = {"term": names, "estimate": estimates.values}
        table |= estimates.tests(estimates.values, np.eye(len(terms)))
        table["standardised"] = np.where(solution.is_free, solution.slopes, np.nan)
        table |= ratios(table)
        notes = np.full(len(terms), None)
        notes[solution.is_infinite] = "has no finite estimate"
        notes[~solution.is_free] = "cannot be estimated: it depends on earlier terms or the strata"
        table["note"] = pa.array(notes, "string")
        described |= Output({"coefficients": table}, self._findings(names))
        if self.dependence is None or not self._has_tests:
            return described
        tables = {
            "joint_tests": self._joint_tests(),
            "proportional_hazards": self._proportionality(),
        }
        described |= Output({name: own for name, own in tables.items() if len(own["feature"])})
        # The terms that have no finite estimate are explained already.
        hidden = {**table, "estimate": np.where(solution.is_infinite, np.nan, estimates.values)}
        noted = with_errors_noted(described | Output({"coefficients": hidden}), self.dependence)
        restored = {**noted.tables["coefficients"], "estimate": estimates.values}
        return noted | Output({"coefficients": restored})

    @property
    def _has_tests(self) -> bool:
        return self.dependence is not None and bool(self._is_tested.any())

    @property
    def _is_tested(self) -> Flags:
        return self.solution.is_free & ~self.solution.is_infinite

    @cached_property
    def _X(self) -> Floats:
        """The terms that have a slope. An infinite one stays, to adjust the others for it."""
        return self.terms.X.compress(self.solution.is_free, axis=1)

    @cached_property
    def _likelihood(self) -> PartialLikelihood:
        return PartialLikelihood(self.terms.sets, self.terms.X @ self.solution.slopes)

    @cached_property
    def _means(self) -> Floats:
        return self._likelihood.means(self._X)

    @cached_property
    def _information(self) -> Floats:
        return self._likelihood.information(self._X, self._means)

    @cached_property
    def _inverse(self) -> Floats:
        return _inverse_of(self._information)

    @cached_property
    def _residuals(self) -> Floats | None:
        """The score residuals, unless the likelihood alone gives the errors."""
        is_classic = self.dependence is CLASSIC
        return None if is_classic else self._likelihood.score_residuals(self._X, self._means)

    def _of_sums(
        self, mixing: Floats, information: Floats, residuals: Floats | None, factors: Floats | float
    ) -> Covariance:
        """The covariance of `gradient @ mixing`, from its `information` or its rows' `residuals`.

        The gradient is that of the terms times their `factors` at each event.
        """
        if residuals is None or self.dependence is None:
            return Covariance(mixing.T @ _square_root(information), 1.0, math.inf)
        # Each row's score is split into a row of a working design, as long as its terms lead one
        # to expect, and a residual. The scores themselves would give an outlier a high leverage.
        whiten = _square_root(_inverse_of(information))
        usual = self._likelihood.squared_distances(self._X @ whiten, self._means @ whiten, factors)
        found = np.square(residuals @ whiten).sum(axis=1)
        is_seen = (usual > 0) & (found > 0)
        sizes = np.sqrt(np.divide(found, usual, out=np.ones(len(found)), where=is_seen))
        # The baseline hazard shrinks a cluster's residuals as an intercept does, so it is a column.
        events, expected = self.terms.sets.is_event, self._likelihood.expected
        baseline = np.copysign(np.sqrt((events + expected) / 2), events - expected)
        Z = np.column_stack([residuals @ mixing / sizes[:, None], baseline])
        fit = LinearisedFit.of_terms(Z, sizes, self.terms.listed.weights)
        root = np.asarray(np.linalg.pinv(fit.whiten)).T[:-1]
        return sandwich(replace(fit, root=root, df_residual=fit.df_residual + 1), self.dependence)

    @cached_property
    def _covariance(self) -> Covariance:
        """Of the slopes in the terms' own units. One that cannot be tested gets no variance."""
        mixing = self._inverse[:, self._is_tested[self.solution.is_free]]
        of_tested = self._of_sums(mixing, self._information, self._residuals, 1)
        root = np.zeros((len(self.terms.spreads), of_tested.root.shape[1]))
        root[self._is_tested] = of_tested.root
        return replace(of_tested, root=self.terms.in_own_units(root.T).T)

    def _features(self, is_kept: Flags) -> dict[str, Integers]:
        """The positions of each feature's terms, among those that `is_kept` marks."""
        features = np.array([term.feature for term in self.terms.listed.terms], object)
        names = dict.fromkeys(features[is_kept])
        return {name: np.flatnonzero(is_kept & (features == name)) for name in names}

    def _joint_tests(self) -> Table:
        covariance, values = self._covariance, self.estimates.values
        several = {name: at for name, at in self._features(self._is_tested).items() if len(at) > 1}
        tests = [covariance.joint_test(values[at], covariance.root[at]) for at in several.values()]
        df, statistics, p_values = np.array(tests).reshape(-1, 3).T
        return {
            "feature": list(several),
            "df": df.astype(int),
            "f_statistic": statistics,
            "p_value": p_values,
        }

    def _proportionality(self) -> Table:
        """Grambsch and Therneau's score test that no slope changes with time, as R's `cox.zph`.

        Each term is multiplied by the share of the rows that have had the event, by Kaplan-Meier.
        """
        likelihood, X, means, sets = self._likelihood, self._X, self._means, self.terms.sets
        times = np.nextafter(sets.times[sets.event_steps], -np.inf)
        ageing = 1 - KaplanMeier(self.terms.listed.y).survival(times)
        ageing -= ageing.mean()
        mixed, own = (likelihood.information(X, means, factor) for factor in (ageing, ageing**2))
        through_slopes = self._inverse @ mixed
        information = own - mixed @ through_slopes
        residuals = likelihood.score_residuals(X, means, ageing)
        gradient = sets.weights @ residuals
        # A term whose events all fall at one time has no trend to test.
        is_varying = self._is_tested.copy()
        is_varying[self.solution.is_free] &= independent(
            information, 1e-10 * sets.mean_weights.sum()
        )
        if not is_varying.any():
            return {"feature": []}
        mixing = np.eye(len(information))[:, is_varying[self.solution.is_free]]
        gradient = gradient @ mixing
        adjusted = None if self._residuals is None else residuals - self._residuals @ through_slopes
        covariance = self._of_sums(mixing, information, adjusted, ageing)
        places = np.cumsum(is_varying) - 1
        tested = {name: places[at] for name, at in self._features(is_varying).items()}
        tested[ALL_TERMS] = np.arange(len(gradient))
        tests = [covariance.joint_test(gradient[at], covariance.root[at]) for at in tested.values()]
        df, statistics, p_values = np.array(tests).reshape(-1, 3).T
        return {
            "feature": list(tested),
            "df": df.astype(int),
            "chi_square": statistics * df,
            "p_value": p_values,
        }

    def _fit(self) -> dict[str, float]:
        solution, events = self.solution, len(self.terms.sets.events)
        size, value = int(solution.is_free.sum()), solution.log_likelihood
        fit = {
            "rows": len(self.terms.X),
            "events": events,
            "df_model": size,
            "log_likelihood": value,
        }
        if self._has_tests:
            ratio = 2 * (value - solution.null_log_likelihood)
            p_value = float(special.chdtrc(size, ratio))
            if self._residuals is not None:
                at = self._is_tested[solution.is_free]
                classic = _square_root(self._inverse)[at]
                root = (self._covariance.root.T * self.terms.spreads).T[self._is_tested]
                test = self._covariance.likelihood_ratio_test(ratio, root, classic)
                p_value = test.p_value if at.all() else math.nan
            fit |= {"likelihood_ratio": ratio, "likelihood_ratio_p_value": p_value}
        # Likelihoods under different strata or penalties cannot be ranked against each other.
        if self.dependence is not None and not self.is_stratified:
            fit |= {"aic": 2 * size - 2 * value, "bic": math.log(events) * size - 2 * value}
        return fit

    def _findings(self, names: np.ndarray) -> list[Finding]:
        solution, events, findings = self.solution, len(self.terms.sets.events), list[Finding]()
        if terms := names[solution.is_infinite].tolist():
            template = (
                "The hazard ratio of {terms} runs to 0 or infinity, so it has no test. That "
                "happens when a level has no event, or a column gives away the order of the "
                "events. Check for a leak, merge rare levels, or add a penalty with {fix}."
            )
            fix = Fix.setting("model.alpha", 1)
            findings.append(AggregateFinding("separation", template, terms=terms, fix=fix))
        if terms := names[~solution.is_free & (self.terms.spreads > 0)].tolist():
            template = (
                "{terms} cannot be estimated, being collinear with earlier terms or constant "
                "within the strata. The terms that they depend on carry their effect."
            )
            findings.append(AggregateFinding("aliased", template, terms=terms))
        if self.dependence is not None and events < _EVENTS_PER_TERM * (
            size := solution.is_free.sum()
        ):
            template = (
                "There are only {events:event} for {size:term}, so the hazard ratios are likely to "
                "be too extreme, and their intervals too narrow. Fit fewer terms."
            )
            findings.append(AggregateFinding("few_events", template, events=events, size=size))
        return findings


def _inverse_of(information: Floats) -> Floats:
    return np.asarray(np.linalg.pinv(information, 1e-15, hermitian=True))


def _square_root(matrix: Floats) -> Floats:
    """`root`, such that `root @ rootᵀ` is the positive semi-definite `matrix`."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.sqrt(np.maximum(values, 0)))
