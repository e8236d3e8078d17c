"""The columns that every table of coefficients has, with the intercept first."""

from runner.core.arrays import Floats
from runner.core.lazy import np
from runner.tabular.design import Design


def coefficient_names(design: Design) -> list[str]:
    return ["intercept", *(term.name for term in design.terms)]


def per_standard_deviation(design: Design, coefficients: Floats) -> Floats:
    """Each slope per standard deviation of its term, after a NaN for the intercept."""
    variances = design.moments.gram.diagonal()[:-1] / design.moments.total
    return np.append(np.nan, coefficients[1:] * np.sqrt(variances))
