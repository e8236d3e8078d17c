"""Ordered logistic regression."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from foldwise.config.settings import Columns
from foldwise.core.arrays import Floats, Integers
from foldwise.core.columns import matching
from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pa, special
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.core.results import Output, State
from foldwise.core.sql import maths
from foldwise.core.sql.values import Sql
from foldwise.core.wording import listed
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.matrices import Matrix
from foldwise.tabular.inference.estimates import Estimates
from foldwise.tabular.inference.linearised import LinearisedFit
from foldwise.tabular.inference.sandwich import sandwich
from foldwise.tabular.linear.coefficients import coefficient_table, ratios
from foldwise.tabular.linear.collinearity import aliasing
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.models.ols import Ols
from foldwise.tabular.models.statsmodels_base import (
    Estimate,
    StatsmodelsModel,
    Uncertainty,
    Whitened,
    textbook,
    unless_converged,
)
from foldwise.tabular.sql.terms import SqlRows
from foldwise.targets.base import Target

_ITERATIONS = 1000
"""The most BFGS iterations."""
_GRADIENT_TOLERANCE = 1e-6
"""The gradient of the mean log-likelihood at which the search stops."""
_NEWTON_STEPS = 12
_CERTAIN = 1 - 1e-5
"""A training row whose own class gets a higher probability than this suggests separation."""


class Ordinal(StatsmodelsModel):
    """Ordered classes by proportional odds: one slope per term, and a threshold between classes."""

    name = "ordinal"
    meaning = "one score for each row, cut into ordered classes"
    target_kinds = ("classes",)
    takes_weights = False
    levels: Columns = ()
    """The classes from lowest to highest. Numbers, labelled codes and grades need no list."""

    def check_target(self, target: Target) -> None:
        self._order(target)

    def fit(self, design: Design, context: Context) -> FittedModel:
        from statsmodels.miscmodels.ordinal_model import OrderedModel

        target = design.target
        classes = np.array([c for c in self._order(target) if (design.y == c).any()])
        ranks = (design.y[:, None] == classes).argmax(axis=1)
        data = replace(Whitened.of(design), centre=0, spread=1)
        count = data.X.shape[1] - 1
        with self.fitting():
            model = OrderedModel(ranks, data.X[:, 1:] if count else None, distr="logit")
            result = model.fit(
                _newton_start(data.X[:, 1:], ranks),
                method="bfgs",
                gtol=_GRADIENT_TOLERANCE,
                maxiter=_ITERATIONS,
                disp=False,
                skip_hessian=True,
            )
        coefficients = data.coefficients(np.append(0, result.params[:count]))
        thresholds = model.transform_threshold_params(result.params)[1:-1] - coefficients[0]
        [absent] = target.estimates(target.baseline(design.y, None, 1))
        absent[classes] = 0
        cuts = model.transform_threshold_params(result.params)[1:-1]
        parameters = np.append(result.params[:count], cuts)
        findings = _separation(np.exp(model.loglikeobs(result.params))) + unless_converged(
            abs(result.mle_retvals["gopt"]).max() < 100 * _GRADIENT_TOLERANCE, self.name
        )
        statistics = _likelihood_statistics(result.llf, len(parameters), ranks)
        uncertainty = partial(self._uncertainty, design, data.X[:, 1:], ranks, parameters)
        estimate = Estimate(data, parameters, uncertainty, statistics, findings)
        return _DescribedOrdinal(coefficients[1:], thresholds, classes, absent, estimate)

    def _uncertainty(
        self, design: Design, X: Floats, ranks: Integers, parameters: Floats
    ) -> Uncertainty:
        (scores, hessian), dependence = _derivatives(X, ranks, parameters), self.dependence(design)
        # The variance of independent classes follows from their mean, so it needs no sandwich.
        if self.errors in ("auto", "classic") and not dependence.clusters:
            return textbook(
                np.asarray(np.linalg.pinv(hessian, hermitian=True)), math.inf, "classic"
            )
        if self.errors != "auto":
            return sandwich(LinearisedFit.of_scores(scores, hessian), dependence), dependence
        slopes, cuts = np.split(parameters, [X.shape[1]])
        chances = np.diff(special.expit(np.r_[-np.inf, cuts, np.inf][:, None] - X @ slopes), axis=0)
        residuals = (ranks == np.arange(len(chances))[:, None]) - chances

        def scores_if(rank: int) -> Floats:
            with np.errstate(all="ignore"):  # An impossible class overflows, and is left out.
                return _derivatives(X, np.full(len(X), rank), parameters)[0]

        fit = LinearisedFit.of_classes(scores_if, chances, residuals, hessian)
        return sandwich(fit, dependence), dependence

    def _order(self, target: Target) -> list[int]:
        """The positions of the target's classes, from the lowest class to the highest."""
        labels = target.labels
        # A level that the data lacks does no harm, since a scale may have unused points.
        levels = self.levels or target.class_order
        named = [found[0] for found in matching(levels, labels).values() if found]
        if sorted(named) != sorted(labels):
            raise InputError(
                "model=ordinal needs every class once in model.levels, from lowest to highest. The "
                f"classes are: {listed(labels, most=20)}."
            )
        return [labels.index(label) for label in named]


def _derivatives(X: Floats, ranks: Integers, parameters: Floats) -> tuple[Floats, Floats]:
    """Each row's gradient of the log-likelihood, and the Hessian of minus their sum.

    `parameters` holds a slope for each column of `X`, and then the thresholds.
    """
    slopes, cuts = np.split(parameters, [X.shape[1]])
    bounds, unit = np.r_[-np.inf, cuts, np.inf], np.eye(len(cuts) + 2)[:, 1:-1]
    low, high = (special.expit(bounds[own] - X @ slopes) for own in (ranks, ranks + 1))
    chances = np.maximum(high - low, 1e-300)
    scores, curvature = np.zeros((len(X), len(parameters))), 0
    for sign, below, own in (-1, low, ranks), (1, high, ranks + 1):
        gradients, density = np.column_stack([-X, unit[own]]), sign * below * (1 - below) / chances
        scores += gradients * density[:, None]
        curvature += (gradients.T * density * (1 - 2 * below)) @ gradients
    return scores, scores.T @ scores - curvature


def _newton_start(X: Floats, ranks: Integers) -> Floats:
    """Start statsmodels at or near the maximum, since its own derivatives are numerical and slow.

    Its parameters are the slopes, the first threshold, and the logarithms of the later gaps.
    """
    count, shares = X.shape[1], np.cumsum(np.bincount(ranks))[:-1] / len(ranks)
    found = np.append(np.zeros(count), special.logit(shares))
    for _ in range(_NEWTON_STEPS):
        scores, hessian = _derivatives(X, ranks, found)
        if np.abs(gradient := scores.mean(axis=0)).max() < _GRADIENT_TOLERANCE / 100:
            break
        moved = found + np.linalg.lstsq(hessian / len(X), gradient)[0]
        if not (np.diff(moved[count:]) > 0).all():
            break
        found = moved
    return np.append(found[: count + 1], np.log(np.diff(found[count:])))


def _likelihood_statistics(likelihood: float, size: int, ranks: Integers) -> dict[str, float]:
    counts = np.bincount(ranks)
    return {
        "pseudo_r2": 1 - likelihood / float(counts @ np.log(counts / len(ranks))),
        "log_likelihood": likelihood,
        "aic": 2 * size - 2 * likelihood,
        "bic": math.log(len(ranks)) * size - 2 * likelihood,
    }


def _separation(own_probabilities: Floats) -> list[Finding]:
    template = (
        "The classes of {count:training row} follow from the terms with all but certainty, so some "
        "estimates may be running away to infinity. Check for a leak, or merge rare levels."
    )
    count = int((own_probabilities > _CERTAIN).sum())
    return [AggregateFinding("separation", template, count=count, terms=[])] if count else []


@dataclass(frozen=True)
class FittedOrdinal(FittedModel):
    """The odds of being at or below a class are `exp(threshold - X @ slopes)`."""

    name = "ordinal"

    slopes: Floats
    thresholds: Floats
    classes: Integers
    """The positions of the classes that training had, from lowest to highest."""
    absent: Floats
    """The small probability of each class that training lacked, and 0 for the others."""

    def predict(self, X: Matrix) -> Floats:
        cuts = np.r_[-np.inf, self.thresholds, np.inf] - (X @ self.slopes)[:, None]
        low, high = cuts[:, :-1], cuts[:, 1:]
        # This is the difference of the two logistic curves, without losing digits in the tails.
        between = special.expit(high) * special.expit(-low) * -np.expm1(low - high)
        probabilities = np.tile(self.absent, (X.shape[0], 1))
        probabilities[:, self.classes] = between * (1 - self.absent.sum())
        return probabilities

    def to_sql(self, rows: SqlRows) -> list[Sql]:
        score, cuts = rows.linear(np.r_[0, self.slopes]), [-np.inf, *self.thresholds, np.inf]
        probabilities = [rows.query.value(float(share)) for share in self.absent]
        for position, low, high in zip(self.classes, cuts, cuts[1:], strict=False):
            below = [maths.logistic(high - score)] if high < np.inf else []
            above = [maths.logistic(score - low)] if low > -np.inf else []
            factor = float(-np.expm1(low - high) * (1 - self.absent.sum()))
            probabilities[position] = math.prod([*below, *above], start=factor)  # type: ignore[assignment]
        return probabilities


@dataclass(frozen=True)
class _DescribedOrdinal(FittedOrdinal):
    estimate: Estimate

    def estimates(self, design: Design) -> Estimates:
        listed, parameters = Ols().inference(design), self.estimate.parameters
        root = self.estimate.whitened.seen_from(Whitened.of(listed.design)).root[:, 1:]
        # Undoing the terms' centring gives an intercept, which the thresholds take up.
        count = len(self.thresholds)
        jacobian = np.block(
            [[root[1:], np.zeros((len(root) - 1, count))], [-root[[0] * count], np.eye(count)]]
        )
        is_reported = np.append(listed.reported[1:], np.ones(count, bool))
        values = np.where(is_reported, jacobian @ parameters, np.nan)
        return Estimates(values, lambda: self.estimate.covariance(jacobian))

    def describe(self, design: Design, context: Context) -> Output:
        listed, estimates = Ols().inference(design), self.estimates(design)
        values, count = estimates.values, len(listed.design.terms)
        slopes = coefficient_table(listed.design, np.append(0, values[:count]))
        labels = (design.target.labels[position] for position in self.classes)
        cuts = ["|".join(pair) for pair in pairwise(labels)]
        table = {"term": np.append(slopes["term"][1:], cuts), "estimate": values}
        table |= estimates.tests(values, np.eye(len(values)))
        table["standardised"] = np.append(slopes["standardised"][1:], [np.nan] * len(cuts))
        notes, findings = aliasing(listed)
        table["note"] = pa.array([*notes[1:], *["threshold"] * len(cuts)], "string")
        is_slope = np.arange(len(values)) < count
        table |= {name: np.where(is_slope, own, np.nan) for name, own in ratios(table).items()}
        return self.estimate.output(table, findings)

    def state(self) -> State:
        return {key: value for key, value in super().state().items() if key != "estimate"}
