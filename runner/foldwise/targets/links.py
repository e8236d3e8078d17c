"""Link functions, which map a mean to the linear predictor and back."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np, special
from foldwise.core.sql import maths
from foldwise.core.sql.values import Sql

LinkName = Literal["log", "identity", "inverse", "logit", "probit", "cloglog"]

_NEARLY_CERTAIN = 1e-15
"""Probabilities are kept this far from 0 and 1, so that their logarithms are finite."""


class Link(NamedTuple):
    linear: Callable[[Floats], Floats]
    """The link function: from a mean to the linear predictor."""
    mean: Callable[[Floats], Floats]
    """The inverse link: from the linear predictor to a mean."""
    slope: Callable[[Floats], Floats]
    """The derivative of `mean`."""
    sql_mean: Callable[[Sql], Sql]


def _uncertain(probabilities: Floats) -> Floats:
    return np.clip(probabilities, _NEARLY_CERTAIN, 1 - _NEARLY_CERTAIN)


def _sql_uncertain(probability: Sql) -> Sql:
    return maths.clipped(probability, _NEARLY_CERTAIN, 1 - _NEARLY_CERTAIN)


def _logistic(eta: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.maximum(eta, -700))))


def _logistic_slope(eta: Floats) -> Floats:
    odds = np.exp(-np.minimum(np.abs(eta), 700))
    return np.asarray(odds / (1 + odds) ** 2)


LINKS: dict[str, Link] = {
    "log": Link(
        lambda mean: np.log(mean),
        lambda eta: np.exp(eta),
        lambda eta: np.exp(eta),
        maths.bounded_exp,
    ),
    "identity": Link(
        lambda mean: mean, lambda eta: eta, lambda eta: np.ones_like(eta), lambda eta: eta
    ),
    "inverse": Link(
        lambda mean: 1 / mean,
        lambda eta: 1 / eta,
        lambda eta: -1 / eta**2,
        lambda eta: maths.ratio(eta.query.value(1.0), eta),
    ),
    "logit": Link(
        lambda mean: np.log(mean / (1 - mean)),
        _logistic,
        _logistic_slope,
        maths.logistic,
    ),
    "probit": Link(
        lambda mean: special.ndtri(mean),
        lambda eta: _uncertain(special.ndtr(eta)),
        lambda eta: np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi),
        lambda eta: _sql_uncertain(maths.normal_cdf(eta)),
    ),
    "cloglog": Link(
        lambda mean: np.log(-np.log1p(-mean)),
        lambda eta: _uncertain(-np.expm1(-np.exp(eta))),
        lambda eta: np.exp(eta - np.exp(eta)),
        lambda eta: _sql_uncertain(1.0 - maths.bounded_exp(-maths.bounded_exp(eta))),
    ),
}
