"""Phrases that describe a run's model, metric and checks to the reader."""

from foldwise.metrics.base import Metric
from foldwise.report.view import FolderView

STATISTICS = {
    "df_model": "Model degrees of freedom",
    "df_residual": "Residual degrees of freedom",
    "r2": "R²",
    "adj_r2": "Adjusted R²",
    "within_r2": "Within R²",
    "pseudo_r2": "Pseudo R²",
    "r2_uncentred": "Uncentred R²",
    "f_statistic": "F",
    "f_p_value": "F p-value",
    "aic": "AIC",
    "bic": "BIC",
    "sst": "Total sum of squares",
    "ssr": "Regression sum of squares",
    "sse": "Residual sum of squares",
    "durbin_watson": "Durbin-Watson",
    "jarque_bera": "Jarque-Bera",
    "jarque_bera_p_value": "Jarque-Bera p-value",
    "breusch_pagan": "Breusch-Pagan",
    "breusch_pagan_p_value": "Breusch-Pagan p-value",
}
"""Labels for the statistics of fit.csv. Any other is labelled by capitalising its name."""


def model_words(run: FolderView) -> str:
    """The model's name and stored description, followed by any selection and search."""
    name, meaning = run.setting("model.name"), run.words["model"]
    model = f"{name} ({meaning})" if meaning else name
    chosen = {group: run.setting(f"{group}.name") for group in ("selection", "search")}
    steps = [f"{name} {group}" for group, name in chosen.items() if name not in (None, "none")]
    return f"{model}, with {' and '.join(steps)}" if steps else model


def metric_words(metric: Metric) -> str:
    """The metric's name and what it measures."""
    return f"{metric.label} ({metric.meaning})" if metric.meaning else metric.label


def scale_words(run: FolderView) -> str:
    """A caption sentence if the model was fitted to the log of the target, and else nothing."""
    is_log = run.setting("features.target_transform") not in (None, "none")
    return "These figures are on the log scale of the target." if is_log else ""


def checks_words(view: FolderView) -> str:
    """The sentence shown in place of findings, which lists the checks that found nothing."""
    checks = view.manifest["messages"].get("checks")
    return f"No findings. Checked for: {'; '.join(checks)}." if checks else "No findings."
