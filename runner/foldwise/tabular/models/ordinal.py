"""Ordered logistic regression."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

from foldwise.config.settings import Columns
from foldwise.core.arrays import Floats, Integers
from foldwise.core.columns import matching
from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pa, pd, special
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.core.results import Output, State
from foldwise.core.wording import listed
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.matrices import Matrix
from foldwise.tabular.linear.coefficients import ratios
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.models.statsmodels_base import (
    Estimate,
    StatsmodelsModel,
    Whitened,
    unless_converged,
)
from foldwise.targets.base import Target

_ITERATIONS = 1000
"""The most BFGS iterations."""
_GRADIENT_TOLERANCE = 1e-6
"""The gradient of the mean log-likelihood at which the search stops."""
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
        estimates = partial(self._estimates, data, result)
        return _DescribedOrdinal(coefficients[1:], thresholds, classes, absent, estimates)

    def _estimates(self, data: Whitened, result: Any) -> Iterator[Estimate]:
        """Yield the logit model of exceeding each threshold. Only the intercepts differ."""
        model, found, count = result.model, result.params, data.X.shape[1] - 1
        with self.fitting():
            covariance = np.linalg.pinv(-model.hessian(found), hermitian=True)
            findings = _separation(np.exp(model.loglikeobs(found)))
        findings += unless_converged(
            abs(result.mle_retvals["gopt"]).max() < 100 * _GRADIENT_TOLERANCE, self.name
        )
        statistics = _likelihood_statistics(result.llf, len(found), model.endog)
        # statsmodels has the slopes, the first threshold, and the logarithms of the later gaps.
        thresholds = model.transform_threshold_params(found)[1:-1]
        gradients = np.tril(np.append(1, np.diff(thresholds)))
        for threshold, gradient in zip(thresholds, gradients, strict=True):
            jacobian = np.vstack([np.append(np.zeros(count), -gradient), np.eye(count, len(found))])
            tested = np.append(-threshold, found[:count]), jacobian @ covariance @ jacobian.T
            yield Estimate(data, *tested, math.inf, "classic", statistics, findings)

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


@dataclass(frozen=True)
class _DescribedOrdinal(FittedOrdinal):
    estimates: Callable[[], Iterator[Estimate]]
    """Computes the standard errors on demand, since they need the Hessian, which is slow."""

    def describe(self, design: Design, context: Context) -> Output:
        logits = [estimate.describe(design) for estimate in self.estimates()]
        tables = [pa.table(logit.tables["coefficients"]).to_pandas() for logit in logits]
        slopes, cuts = tables[0][1:], pd.concat([table[:1] for table in tables])
        # A threshold is minus its logit's intercept.
        cuts[["estimate", "t", "lower", "upper"]] = -cuts[
            ["estimate", "t", "upper", "lower"]
        ].to_numpy()
        labels = (design.target.labels[position] for position in self.classes)
        cuts = cuts.assign(term=["|".join(pair) for pair in pairwise(labels)], note="threshold")
        table = dict(pd.concat([slopes.assign(**ratios(slopes)), cuts], ignore_index=True))
        table["note"] = pa.array(table["note"], "string")
        return logits[0] | Output({"coefficients": table})

    def state(self) -> State:
        return {key: value for key, value in super().state().items() if key != "estimates"}
