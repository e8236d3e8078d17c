"""The table of coefficients that every linear model writes, with the intercept first."""

from __future__ import annotations

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.lazy import np, pa, special
from foldwise.core.messages import AggregateFinding
from foldwise.core.results import Output, Table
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
        **dict.fromkeys(("std_error", "t", "p_value", "lower", "upper"), blank),
        "standardised": np.append(np.nan, estimates[1:] * np.sqrt(variances)),
    }


def std_errors_of(variances: Floats) -> Floats:
    """The square roots of `variances`, with NaN where a variance is not positive."""
    return np.sqrt(np.where(variances > 0, variances, np.nan))


def t_tests(estimates: Floats, std_errors: Floats, df: float) -> Arrays:
    """Two-sided t tests of zero and 95% intervals, as columns of coefficients.csv.

    Args:
        estimates: The coefficients.
        std_errors: Their standard errors.
        df: The degrees of freedom. Infinity gives z tests.
    """
    t, margins = estimates / std_errors, special.stdtrit(df, 0.975) * std_errors
    return {
        "std_error": std_errors,
        "t": t,
        "p_value": 2 * special.stdtr(df, -np.abs(t)),
        "lower": estimates - margins,
        "upper": estimates + margins,
    }


def ratios(table: Table) -> Arrays:
    """Exponentiate the estimates and intervals, giving rate ratios or odds ratios."""
    logs = {"ratio": "estimate", "ratio_lower": "lower", "ratio_upper": "upper"}
    # exp() overflows a float a little above 700.
    return {name: np.exp(np.where(table[c] < 700, table[c], np.nan)) for name, c in logs.items()}


def marked_optimistic(described: Output) -> Output:
    """Mark a fit's p-values as optimistic, because its terms were selected on the same rows."""
    table = dict(described.tables.get("coefficients", {}))
    if np.isnan(table.get("p_value", ())).all():
        return described
    marks = np.where(np.isnan(table["p_value"]), "", "optimistic")
    pairs = zip(table["note"].to_pylist(), marks.tolist(), strict=True)
    table["note"] = pa.array(["; ".join(filter(None, pair)) or None for pair in pairs], "string")
    finding = AggregateFinding(
        "optimistic_p_values",
        "The terms were chosen on the rows that then tested them, so the p-values, F and the "
        "coefficients' intervals are optimistic. Judge the model by its test score, and test a "
        "term on new data.",
    )
    return described | Output({"coefficients": table}, [finding])
