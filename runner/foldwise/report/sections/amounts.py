"""Calibration and deviance residuals, for a model of counts or amounts."""

from __future__ import annotations

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.core.wording import shown
from foldwise.metrics.deviance import unit_deviances
from foldwise.report.blocks import Blocks, Figure, Section
from foldwise.report.content.misses import scatter_with_misses, worst_predictions
from foldwise.report.content.sequences import is_dated, over_time
from foldwise.report.drawing.charts import line_chart, rule
from foldwise.report.drawing.theme import BLUE, ORANGE
from foldwise.report.drawing.vega import x_axis, y_axis
from foldwise.report.view import SMALLEST_GROUP, FolderView

section = Section("Fit", 42, FolderView.has_deviance)

_BANDS = 10
"""How many equal groups the test rows are divided into, by their prediction."""


@section.aggregate("predictions")
def bands(run: FolderView) -> Blocks:
    actual, predicted, baseline = run.arrays("predictions", "actual", "predicted", "baseline")
    if (count := min(_BANDS, len(actual) // SMALLEST_GROUP)) < 2:
        return
    has_exposure = bool(run.setting("dataset.exposure"))
    # The baseline is the overall rate times the exposure.
    sizes = baseline if has_exposure else np.ones(len(actual))
    weights = np.ones(len(actual)) if run.weights is None else run.weights
    groups = np.array_split(np.argsort(predicted / sizes, kind="stable"), count)
    lines = {
        name: (
            range(1, count + 1),
            [values[g] @ weights[g] / (sizes[g] @ weights[g]) for g in groups],
        )
        for name, values in (("Expected", predicted), ("Actual", actual))
    }
    x = x_axis(f"Band, by expected {'rate' if has_exposure else 'value'}", whole=True)
    y = y_axis("Times the overall rate" if has_exposure else f"Mean {run.target}", zero=True)
    caption = (
        f"Test rows in {count} equal bands, from the lowest expectation to the highest. The lines "
        "should agree, and the steeper they are, the better the model tells rows apart."
    )
    spec = line_chart(lines, x, y, colours=[BLUE, ORANGE])
    yield Figure("Actual against expected by band", caption, spec)


def _dispersion(run: FolderView) -> float | None:
    """The alpha of the saved model, if it fitted a negative binomial and stored that."""
    is_fitted = run.manifest["target"]["family"] == "negative_binomial"
    return next(
        (line["value"] for line in run.records("fit", statistic="alpha") if is_fitted), None
    )


def _family_words(run: FolderView) -> str:
    """The family whose deviance residuals are drawn."""
    if dispersion := _dispersion(run):
        return f"the fitted negative binomial (alpha = {shown(dispersion, 3)})"
    return f"the {run.manifest['target']['family'].replace('negative_binomial', 'poisson')} family"


def _residuals(run: FolderView) -> Floats:
    """The deviance residual of each test row."""
    actual, predicted = run.arrays("predictions", "actual", "predicted")
    with np.errstate(all="ignore"):
        deviances = unit_deviances(actual, predicted, run.manifest["target"]["power"])
        if dispersion := _dispersion(run):
            # The negative binomial's deviance is the difference of two Poisson deviances.
            size = 1 / dispersion
            deviances = deviances - unit_deviances(actual + size, predicted + size, 1)
        return np.asarray(np.sign(actual - predicted) * np.sqrt(np.maximum(deviances, 0)))


@section.aggregate("predictions")
def deviance_residuals(run: FolderView) -> Blocks:
    [predicted], residuals = run.arrays("predictions", "predicted"), _residuals(run)
    title = f"Expected {run.target}"
    if 0 < 10 * predicted.min() < predicted.max():
        predicted, title = np.log10(predicted), f"Log10 of the expected {run.target}"
    axes = x_axis(title), y_axis("Deviance residual")
    spec, note = scatter_with_misses(run, predicted, residuals, axes, residuals, rule("y", 0))
    caption = (
        f"Each miss, scaled by the spread that {_family_words(run)} expects. An even band is good, "
        f"and small counts make stripes. A fan calls for another family. {note}"
    )
    yield Figure("Deviance residuals", caption, spec)


@section.part("predictions")
def single_rows(run: FolderView) -> Blocks:
    if is_dated(run):
        yield over_time({"Expected": run})
    yield worst_predictions(run, "deviance residual", _residuals(run))
