"""The time of a search that refits its model, and counts of subsets in words."""

from __future__ import annotations

from decimal import Decimal

from foldwise.core.arrays import Rows
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.core.parallel import single_threaded_blas
from foldwise.core.timing import seconds_of_fits
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.subdesigns import with_terms
from foldwise.tabular.models.base import TabularModel


def refit_seconds(model: TabularModel, design: Design, terms: int, fits: float) -> float:
    """Estimate the seconds of `fits` fits to so many of a design's terms, by timing samples."""

    def fit(train: Rows, test: Rows) -> None:
        sample = design.origin.split(train, test)[0]
        model.fit(with_terms(sample, np.arange(len(sample.terms))[: max(terms, 1)]), Context())

    def estimate() -> float:
        with single_threaded_blas():
            return seconds_of_fits(fit, design.rows, fits) or 0.0

    return design.cached(("refit seconds", model, terms, fits), estimate)


def as_float(count: int) -> float:
    """Convert a number of subsets to a float, capped so that arithmetic on it cannot overflow."""
    return float(min(count, 10**100))


def count_text(count: int, searches: int = 1) -> str:
    """A number of subsets in words: `1,024`, or `1.2e+30 in each of 6 searches`."""
    text = f"{count:,}" if count < 10**16 else f"{Decimal(count):.1e}"
    return f"{text} in each of {searches:,} searches" if searches > 1 else text
