"""One description of a model from its fits to several completed tables."""

from __future__ import annotations

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np, special
from foldwise.core.results import Output, Table
from foldwise.tabular.design.base import Design
from foldwise.tabular.inference.covariance import f_p_value
from foldwise.tabular.inference.estimates import between_variances, pooled_tests
from foldwise.tabular.inference.notes import JOINT_TESTS, OVERALL_TESTS
from foldwise.tabular.linear.coefficients import ratios


def pooled(described: Output, design: Design, means: Floats, deviations: Floats) -> Output:
    """Widen the description of one completed `design` by how much the imputations disagree.

    Args:
        described: The tables of the fit to that design.
        design: It says which feature each term belongs to.
        means: For each line of the table of coefficients, its mean over the imputations.
        deviations: Imputations by lines: how far each estimate lies from that mean.
    """
    table = described.tables["coefficients"]
    spreads = table["standardised"] / np.where(table["estimate"] != 0, table["estimate"], np.nan)
    coefficients = {**table, "estimate": means, "standardised": means * spreads}
    coefficients |= pooled_tests(means, table, deviations)
    for name in "t", "p_value", "lower", "upper":  # A test that the model withheld stays so.
        coefficients[name] = np.where(np.isnan(table["p_value"]), np.nan, coefficients[name])
    if "ratio" in table:
        is_blank = np.isnan(table["ratio"])
        coefficients |= {k: np.where(is_blank, np.nan, v) for k, v in ratios(coefficients).items()}
    tables: dict[str, Table] = {"coefficients": coefficients}

    count, feature_of = len(deviations), {term.name: term.feature for term in design.terms}
    features = np.array([feature_of.get(term) for term in table["term"]], object)
    # The estimates of a single imputation vary by the between variance twice: once because the
    # data has gaps, and once because of the draws.
    increases = between_variances(deviations) / table["std_error"] ** 2 * 2 * count / (count + 1)
    is_tested = np.isfinite(increases) & features.astype(bool)
    for name in JOINT_TESTS.keys() & described.tables.keys():
        tests = tables[name] = dict(described.tables[name])
        own = [increases[is_tested & (features == feature)] for feature in tests["feature"]]
        for statistic, p_value in JOINT_TESTS[name]:
            lines = zip(tests[statistic], tests[p_value], tests["df"], own, strict=True)
            tests[statistic], tests[p_value] = np.array([_widened(*x, count) for x in lines]).T
    if fit := described.tables.get("fit"):
        values = dict(zip(fit["statistic"], fit["value"], strict=True))
        for statistic, p_value in OVERALL_TESTS:
            if p_value in values:
                test = values[statistic], values[p_value], values["df_model"]
                values[statistic], values[p_value] = _widened(*test, increases[is_tested], count)
        tables["fit"] = {**fit, "value": np.array(list(values.values()))}
    return described | Output(tables)


def _widened(
    statistic: float, p_value: float, df: float, increases: Floats, count: int
) -> tuple[float, float]:
    """Scale a joint test of one of `count` imputations by its terms' mean increase in variance."""
    if not len(increases):
        return np.nan, np.nan
    increase = float(increases.mean())
    within_df = (count - 1) * (1 + 1 / max(increase, 1e-6)) ** 2
    chi_square = special.chdtri(df, max(p_value, 1e-300)) / (1 + increase)
    return statistic / (1 + increase), f_p_value(chi_square / df, df, within_df)
