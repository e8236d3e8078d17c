"""The tables of a generalised linear model: per coefficient, per effect and per model."""

from __future__ import annotations

from foldwise.core.arrays import Arrays, Floats, concatenated
from foldwise.core.lazy import np
from foldwise.tabular.design.base import Design
from foldwise.tabular.glm.inference import GlmInference
from foldwise.tabular.glm.irls import Irls
from foldwise.tabular.glm.margins import marginal_effects
from foldwise.tabular.linear.coefficients import coefficient_names, ratios, t_tests
from foldwise.targets.families import Family, NegativeBinomial


def coefficient_rows(
    design: Design, family: Family, estimates: Floats, tests: list[Arrays] | None, spreads: Floats
) -> list[Arrays]:
    """A table of coefficients for each output. `spreads` are the terms' standard deviations."""
    tables = []
    for at, own in enumerate(estimates):
        table: Arrays = {"term": np.array(coefficient_names(design), object), "estimate": own}
        table |= tests[at] if tests else t_tests(own, np.full(len(own), np.nan), np.inf)
        table["standardised"] = np.append(np.nan, own[1:] * np.where(spreads < np.inf, spreads, 0))
        if family.link in ("log", "logit"):
            table |= ratios(table)
        tables.append(table)
    return tables


def by_class(design: Design, tables: list[Arrays]) -> Arrays:
    """Stack the outputs' `tables`. With more than two classes, add a column naming the class."""
    if not (names := design.target.output_labels):
        return tables[0]
    labels = np.array(names[-len(tables) :], object).repeat(len(tables[0]["term"]))
    return {"class": labels, **concatenated(tables)}


def effect_table(inference: GlmInference) -> Arrays:
    """The table of average marginal effects, with their tests."""
    names = np.array(coefficient_names(inference.design)[1:], object)
    is_free = np.isin(np.arange(len(names)) + 1, inference.solution.free % (len(names) + 1))
    tables = [
        {"term": names[is_free], "effect": own[is_free]}
        | inference.tests(own[is_free], gradients[is_free])
        for own, gradients in zip(*marginal_effects(inference), strict=True)
    ]
    return by_class(inference.design, tables)


def fit_statistics(inference: GlmInference) -> dict[str, float]:
    """Statistics of the whole fit."""
    likelihood, family = inference.observed, inference.observed.family
    y, weights, rows = likelihood.y, likelihood.row_weights, len(inference.design.y)
    deviance = float(family.deviances(y, inference.means).sum(axis=0) @ weights)
    null_deviance = likelihood.start_deviance
    if likelihood.offset is not None:  # The overall rate is then the best only for some families.
        null = Irls(likelihood, likelihood.intercepts)
        null.solve()
        null_deviance = float(likelihood.deviance(null.loss))
    # As in least squares, a Gaussian likelihood is taken at its own best variance.
    is_gaussian = getattr(family, "power", None) == 0
    scale = deviance / rows if is_gaussian else inference.scale
    log_likelihood = float(family.log_likelihoods(y, inference.means, weights, scale).sum())
    count = len(inference.solution.free)
    df_model, parameters = count - len(likelihood.intercepts), count + family.extra_parameters
    ratio = max(null_deviance - deviance, 0)
    statistics = {
        "rows": rows,
        "df_model": df_model,
        "df_residual": inference.df_residual,
        "deviance": deviance,
        "null_deviance": null_deviance,
        "pseudo_r2": 1 - deviance / np.float64(null_deviance),
        "likelihood_ratio": ratio / np.float64(inference.scale),
        "likelihood_ratio_p_value": inference.overall_p_value(ratio),
        "log_likelihood": log_likelihood,
        "aic": 2 * parameters - 2 * log_likelihood,
        "bic": np.log(rows) * parameters - 2 * log_likelihood,
    }
    if family.has_dispersion:
        statistics |= {"pearson_chi2": inference.pearson, "dispersion": inference.dispersion}
    if isinstance(family, NegativeBinomial):
        statistics["alpha"] = family.dispersion
    return {name: float(v) if np.isfinite(v) else np.nan for name, v in statistics.items()}
