"""What a table of coefficients says about its standard errors, and about those that it lacks."""

from __future__ import annotations

from foldwise.core.arrays import Flags
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pa
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.core.results import Output, Table, aggregate_line
from foldwise.tabular.inference.dependence import Dependence

ESTIMATES = {"coefficients": "estimate", "marginal_effects": "effect"}
"""The tables that have a test for each term, with the column of the estimates."""
JOINT_TESTS = {
    "joint_tests": [("f_statistic", "p_value")],
    "feature_tests": [("likelihood_ratio", "p_value"), ("wald", "wald_p_value")],
}
"""The tables that have tests for each feature, with each test's statistic and p-value."""
OVERALL_TESTS = ("f_statistic", "f_p_value"), ("likelihood_ratio", "likelihood_ratio_p_value")
"""The lines of fit.csv that test all the terms together."""
_OF_A_TERM = "std_error", "t", "p_value", "lower", "upper", "df", "ratio_lower", "ratio_upper"


def with_errors_noted(described: Output, dependence: Dependence) -> Output:
    """Name the kind of standard errors in a fit's description, and explain any that are missing.

    Args:
        described: Its `coefficients` were tested by the covariance for `dependence`.
        dependence: What `RobustErrors.dependence` returned.
    """
    summary = {"Standard errors": aggregate_line(dependence.label, "standard_errors")}
    described |= Output(findings=dependence.findings, summary=summary)
    table = described.tables["coefficients"]
    is_untested = np.isnan(table["std_error"]) & ~np.isnan(table["estimate"])
    if dependence.errors in ("classic", "hc1", "hc3") or not is_untested.any():
        return described
    note = "no test: it rests on too few " + ("clusters" if dependence.clusters else "rows")
    described |= Output({"coefficients": noted(table, is_untested, note)})
    untested = dict.fromkeys(np.asarray(table["term"])[is_untested].tolist())
    # The intercept and the parts of the date are there by default, so their notes are enough.
    parts = (f"{dependence.time}.",) if dependence.time else ()
    terms = [term for term in untested if term != "intercept" and not term.startswith(parts)]
    if not dependence.clusters or not terms:
        return described
    finding = AggregateFinding(
        "untestable_terms",
        "No standard error or p-value is given for {terms}. Such an estimate rests almost wholly "
        "on one or two {unit}, as when only one of them is treated, so the data cannot show how "
        "much it would vary. Gather more of them.",
        terms=terms,
        unit=dependence.unit,
    )
    return described | Output(findings=[finding])


def noted(table: Table, where: Flags, note: str) -> Table:
    """Add `note` to the notes of some lines of a table of coefficients."""
    notes = table["note"].to_pylist() if "note" in table else [None] * len(where)
    pairs = zip(notes, np.where(where, note, "").tolist(), strict=True)
    joined = ["; ".join(filter(None, pair)) or None for pair in pairs]
    return {**table, "note": pa.array(joined, "string")}


def has_tests(described: Output) -> bool:
    """Whether a fit's description has a p-value for any coefficient."""
    return not np.isnan(described.tables.get("coefficients", {}).get("p_value", ())).all()


def without_tests(described: Output, reason: str, finding: Finding) -> Output:
    """Remove every standard error, interval and test from a fit's description, and say why."""
    tables = {name: table for name, table in described.tables.items() if name not in JOINT_TESTS}
    for name in ESTIMATES.keys() & tables.keys():
        blank = np.full(len(tables[name]["term"]), np.nan)
        tables[name] = {**tables[name], **{c: blank for c in _OF_A_TERM if c in tables[name]}}
    if fit := tables.get("fit"):
        is_p_value = np.isin(fit["statistic"], [p_value for _, p_value in OVERALL_TESTS])
        tables["fit"] = {**fit, "value": np.where(is_p_value, np.nan, fit["value"])}
    kept = [f for f in described.findings if f.kind not in ("untestable_terms", "few_clusters")]
    summary = {"Standard errors": aggregate_line(f"none, {reason}", "standard_errors")}
    return Output(tables, [*kept, finding], {**described.summary, **summary})


def after_selection(described: Output, keeps_tests: bool) -> Output:
    """Withhold the tests of a fit whose form was chosen on the same rows, or else mark them."""
    if not has_tests(described):
        return described
    if not keeps_tests:
        finding = AggregateFinding(
            "no_tests_after_selection",
            "The coefficients have no p-values or intervals, because the same rows chose the "
            "model's terms or settings, which would make chance effects look real. To test the "
            "terms, name them in features.terms and fit new data. For the textbook figures, which "
            "are optimistic, use {fix}.",
            fix=Fix.setting("model.errors", "classic"),
        )
        return without_tests(described, "since the same rows chose the model", finding)
    table = described.tables["coefficients"]
    finding = AggregateFinding(
        "optimistic_p_values",
        "The terms were chosen on the rows that then tested them, so the p-values, F and the "
        "coefficients' intervals are optimistic. Judge the model by its test score, and test a "
        "term on new data.",
    )
    marked = noted(table, ~np.isnan(table["p_value"]), "optimistic")
    return described | Output({"coefficients": marked}, [finding])
