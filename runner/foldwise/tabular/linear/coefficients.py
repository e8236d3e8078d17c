"""The table of coefficients that every linear model writes, with the intercept first."""

from __future__ import annotations

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.lazy import np, special
from foldwise.core.results import Table
from foldwise.tabular.design.base import Design


def coefficient_names(design: Design) -> list[str]:
    """The name of the intercept, then of each term."""
    return ["intercept", *(term.name for term in design.terms)]


def coefficient_table(design: Design, estimates: Floats) -> Arrays:
    """Build the columns of coefficients.csv, with the standard errors and tests left blank.

    Args:
        design: The rows that were fitted, which give the terms' names and standard deviations.
        estimates: The intercept, then a slope for each term.
    """
    variances = design.moments.squares[:-1] / design.moments.total
    blank = np.full(len(estimates), np.nan)
    return {
        "term": np.array(coefficient_names(design), object),
        "estimate": estimates,
        **dict.fromkeys(("std_error", "t", "p_value", "lower", "upper", "df"), blank),
        "standardised": np.append(np.nan, estimates[1:] * np.sqrt(variances)),
    }


def std_errors_of(variances: Floats) -> Floats:
    """The square roots of `variances`, with NaN where a variance is not positive."""
    return np.sqrt(np.where(variances > 0, variances, np.nan))


def t_tests(estimates: Floats, std_errors: Floats, df: Floats | float) -> Arrays:
    """Two-sided t tests of zero and 95% intervals, as columns of coefficients.csv.

    Args:
        estimates: The coefficients.
        std_errors: Their standard errors.
        df: The degrees of freedom, for all or for each. Infinity gives z tests.
    """
    t, margins = estimates / std_errors, special.stdtrit(df, 0.975) * std_errors
    return {
        "std_error": std_errors,
        "t": t,
        "p_value": 2 * special.stdtr(df, -np.abs(t)),
        "lower": estimates - margins,
        "upper": estimates + margins,
        "df": np.where(np.isnan(std_errors) | np.isinf(df), np.nan, df),
    }


def ratios(table: Table) -> Arrays:
    """Exponentiate the estimates and intervals, giving rate ratios or odds ratios."""
    logs = {"ratio": "estimate", "ratio_lower": "lower", "ratio_upper": "upper"}
    # exp() overflows a float a little above 700.
    return {name: np.exp(np.where(table[c] < 700, table[c], np.nan)) for name, c in logs.items()}
