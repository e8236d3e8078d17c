"""Detecting that an iterative estimator stopped at `max_iter` without converging."""

from __future__ import annotations

from typing import Any

from foldwise.core.errors import FitError
from foldwise.core.lazy import np
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.tabular.estimators.fitting import estimator_parts

_ENOUGH_ITERATIONS = 10_000


def allow_enough_iterations(estimator: object) -> None:
    """Raise each `max_iter`. scikit-learn's usual 100 is too low for unscaled columns."""
    for part in _iterative_parts(estimator):
        part.max_iter = max(part.max_iter, _ENOUGH_ITERATIONS)


def unconverged(estimator: object, section: str) -> list[Finding]:
    """A finding for each part that used all its iterations. `section` holds their settings."""
    template = (
        "{name} stopped at its limit of {limit:iteration}. "
        "Raise {section}.{key}, or scale the features with features.scale."
    )
    settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
    keys = {id(part): f"{key}__max_iter" for key, part in settings.items()}
    return [
        AggregateFinding(
            "not_converged",
            template,
            name=type(part).__name__,
            limit=part.max_iter,
            section=section,
            key=keys.get(id(part), "max_iter"),
        )
        for part in _iterative_parts(estimator)
        if (done := getattr(part, "n_iter_", None)) is not None and np.max(done) >= part.max_iter
    ]


def require_convergence(estimator: object, section: str) -> None:
    """Raise FitError if the estimator has not converged, since its estimates should not be
    scored."""
    for finding in unconverged(estimator, section):
        raise FitError(f"A fit that has not converged has no score. {finding.message}")


def _iterative_parts(estimator: object) -> list[Any]:
    # In boosting the iterations are trees, and using them all is no failure.
    return [
        part
        for part in estimator_parts(estimator)
        if (getattr(part, "max_iter", None) or 0) > 0
        and (part is estimator or not hasattr(part, "transform"))
        and "Boosting" not in type(part).__name__
    ]
