"""The tables of a least-squares fit: per coefficient, per text column, per model and per row."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from foldwise.core.arrays import Arrays, Floats, Integers
from foldwise.core.lazy import np, special
from foldwise.core.results import Table
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.subdesigns import term_positions, unweighted
from foldwise.tabular.linear.coefficients import coefficient_table
from foldwise.tabular.linear.factor import factorise
from foldwise.tabular.linear.inference import Inference
from foldwise.tabular.linear.leverage import FULL_LEVERAGE
from foldwise.tabular.linear.spectrum import spectral_norm

_INFLUENTIAL_ROWS = 1000
_SAMPLED_ROWS = 4000
"""influence.csv lists the rows of largest Cook's distance, and an even sample of this many others,
so that it stays small for a long table."""


def coefficient_columns(inference: Inference, design: Design) -> Arrays:
    """The columns of coefficients.csv, always with a row for the intercept.

    `design` is the one before any fixed effects were absorbed.
    """
    slopes, factor = inference.solution.root[1:], inference.solution.factor
    inflation = np.einsum("ij,ij->i", slopes, slopes) * factor.lengths**2
    vif = np.append(np.nan, np.where(factor.kept, inflation, np.nan))
    table = coefficient_table(design, inference.estimates)
    return table | inference.tests | {"vif": vif}


def joint_test_table(inference: Inference) -> Table | None:
    """An F test for each feature that has several terms, such as a text column or a spline."""
    design = inference.design
    counts = Counter(term.feature for term in design.terms if term.name != term.feature)
    if not counts:
        return None
    df, statistics, p_values = zip(
        *(inference.joint_test(term_positions(design, [feature])) for feature in counts),
        strict=True,
    )
    return {
        "feature": list(counts),
        "terms": list(counts.values()),
        "df": df,
        "f_statistic": np.array(statistics),
        "p_value": np.array(p_values),
    }


def fit_statistics(inference: Inference, design: Design) -> dict[str, float]:
    """The rows of fit.csv, with NaN for the undefined. `design` is the one before any absorbing."""
    solution, sse, count = inference.solution, inference.sse, len(design.y)
    mean, sst, rank = (
        design.moments.means[-1],
        design.moments.squares[-1],
        count - inference.df_residual,
    )
    explained = design.y - (inference.design.y - inference.fitted_values) - mean
    likelihood = -count / 2 * (np.log(2 * np.pi * sse / count) + 1)
    if design.weights is not None:
        likelihood += np.log(design.weights).sum() / 2
    _, f_statistic, f_p_value = inference.overall_test()
    statistics = {
        "rows": count,
        "df_model": solution.rank - solution.intercept,
        "df_residual": inference.df_residual,
        "r2": 1 - sse / sst,
        "adj_r2": 1 - inference.variance / sst * (count - 1),
    }
    if not solution.intercept:
        statistics["r2_uncentred"] = 1 - sse / (sst + solution.total * mean**2)
    if inference.absorbed:
        statistics["within_r2"] = 1 - sse / inference.design.moments.squares[-1]
        statistics["singletons"] = count - inference.row_count
    statistics |= {
        "f_statistic": f_statistic,
        "f_p_value": f_p_value,
        "log_likelihood": likelihood,
        "aic": 2 * rank - 2 * likelihood,
        "bic": np.log(count) * rank - 2 * likelihood,
        "sst": sst,
        "ssr": design.weighted(explained) @ explained,
        "sse": sse,
        "residual_std_error": np.sqrt(inference.variance),
    }
    if not inference.absorbed:  # These would need a term for every level.
        statistics |= _residual_tests(inference)
        statistics["condition_number"] = _condition_number(inference)
    return {name: float(v) if np.isfinite(v) else np.nan for name, v in statistics.items()}


def fit_table(fit: Mapping[str, float]) -> Table:
    """Build fit.csv from named statistics."""
    return {"statistic": list(fit), "value": np.array(list(fit.values()), float)}


def fit_summary(fit: Mapping[str, float]) -> str:
    """One line with the main statistics of a fit."""
    labels = {
        "r2": "R²", "adj_r2": "adjusted", "within_r2": "within", "f_statistic": "F",
        "deviance": "deviance", "quantile": "quantile", "pseudo_r2": "pseudo-R²", "aic": "AIC",
        "bic": "BIC", "residual_scale": "residual scale",
        "group_sd(intercept)": "SD of group intercepts",
    }  # fmt: skip
    known = (key for key in labels if np.isfinite(fit.get(key, np.nan)))
    parts = [f"{labels[key]} {fit[key]:.6g}" for key in known]
    return ", ".join(parts) + " on the training rows"


def _residual_tests(inference: Inference) -> dict[str, float]:
    residuals = inference.residuals
    count, steps, centred = len(residuals), np.diff(residuals), residuals - residuals.mean()
    squares = centred * centred
    variance = squares.mean()
    skewness = squares @ centred / count / variance**1.5
    kurtosis = squares @ squares / count / variance**2
    jarque_bera = count / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4)
    breusch_pagan, df = _breusch_pagan(inference)
    return {
        "durbin_watson": steps @ steps / inference.sse,
        "skewness": skewness,
        "kurtosis": kurtosis,
        "jarque_bera": jarque_bera,
        "jarque_bera_p_value": special.chdtrc(2, jarque_bera),
        "breusch_pagan": breusch_pagan,
        "breusch_pagan_p_value": special.chdtrc(df or np.nan, breusch_pagan),
    }


def _breusch_pagan(inference: Inference) -> tuple[float, int]:
    """Koenker's Breusch-Pagan statistic, n·R² of the squared residuals on the terms, and its df."""
    design = inference.design
    factor = factorise(unweighted(design), True)
    squares = inference.residuals**2
    squares -= squares.mean()
    products = np.sum([X.T @ squares[rows] for rows, X in design.blocks()], axis=0)
    products -= factor.centre[:-1] * squares.sum()
    effects = factor.solve(products[factor.kept], transposed=True)
    return len(squares) * np.dot(effects, effects) / np.dot(squares, squares), len(effects)


def _condition_number(inference: Inference) -> float:
    """The condition number of the constant and the kept terms, in their original units."""
    solution, factor = inference.solution, inference.solution.factor
    R = factor.triangle
    if solution.intercept:
        constant = solution.total**0.5 * np.append(1, factor.centre[:-1][factor.kept])
        R = np.vstack([constant, np.pad(R, ((0, 0), (1, 0)))])
    return spectral_norm(R) * spectral_norm(solution.root)


def row_diagnostics(inference: Inference) -> Arrays:
    """Residuals, leverages and Cook's distances, for the most influential rows and a sample."""
    design, leverages, df = inference.design, inference.leverages, inference.df_residual
    room = np.where(leverages < FULL_LEVERAGE, 1 - leverages, np.nan)
    internal = inference.residuals / np.sqrt(inference.variance * room)
    cooks = internal**2 * leverages / (room * inference.solution.rank)
    listed = _listed_rows(cooks)
    internal, rows = internal[listed], design.rows[listed]
    external = internal * np.sqrt((df - 1 or np.nan) / (df - internal**2))
    return {
        "row": design.origin.frame.index[rows].to_numpy(),
        "fitted": inference.fitted_values[listed],
        "residual": design.y[listed] - inference.fitted_values[listed],
        "studentised": np.where(np.isfinite(external), external, np.nan),
        "leverage": leverages[listed],
        "cooks_distance": cooks[listed],
    }


def _listed_rows(cooks: Floats) -> Integers | slice:
    if len(cooks) <= _INFLUENTIAL_ROWS + _SAMPLED_ROWS:
        return slice(None)
    largest = np.argpartition(-cooks, _INFLUENTIAL_ROWS)[:_INFLUENTIAL_ROWS]
    return np.union1d(largest, np.linspace(0, len(cooks) - 1, _SAMPLED_ROWS).astype(np.intp))
