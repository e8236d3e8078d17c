"""How well a model of counts or amounts expects the test rows."""

from __future__ import annotations

from runner.core.arrays import Floats
from runner.core.lazy import np
from runner.metrics.deviance import unit_deviances
from runner.report.blocks import Blocks, DataTable, Figure, Section
from runner.report.charts import line_chart, rule, scatter
from runner.report.theme import BLUE, ORANGE
from runner.report.vega import chart, x_axis, y_axis
from runner.report.view import SMALLEST_GROUP, FolderView

section = Section("Fit", 42, lambda run: run.manifest.get("target", {}).get("kind") == "amount")

_BANDS = 10
_WORST = 10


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


def _residuals(run: FolderView) -> Floats:
    actual, predicted = run.arrays("predictions", "actual", "predicted")
    with np.errstate(all="ignore"):
        deviances = unit_deviances(actual, predicted, run.manifest["target"]["power"])
        return np.asarray(np.sign(actual - predicted) * np.sqrt(np.maximum(deviances, 0)))


@section.aggregate("predictions")
def deviance_residuals(run: FolderView) -> Blocks:
    rows, predicted = run.arrays("predictions", "row", "predicted")
    title = f"Expected {run.target}"
    if 0 < 10 * predicted.min() < predicted.max():
        predicted, title = np.log10(predicted), f"Log10 of the expected {run.target}"
    axes = x_axis(title), y_axis("Deviance residual")
    points, note = scatter(predicted, _residuals(run), axes, run.shows_rows, row=rows)
    tips = {"row": "Row", "x": title, "y": "Residual", "count": "Rows"}
    caption = (
        "Each miss, allowing for the spread that the family gives its size. An even band is good, "
        f"and small counts make stripes. A fan calls for another family. {note}"
    )
    yield Figure("Deviance residuals", caption, chart(points, rule("y", 0), tips=tips, zoom=True))


@section.part("predictions")
def worst(run: FolderView) -> Blocks:
    residuals = np.nan_to_num(_residuals(run))
    rows = np.argsort(-np.abs(residuals), kind="stable")[:_WORST]
    records = [
        {name: value for name, value in record.items() if name not in ("baseline", "cluster")}
        | {"deviance residual": residual}
        for record, residual in zip(
            run.table("predictions").take(rows).to_pylist(), residuals[rows].tolist(), strict=True
        )
    ]
    caption = "Check these rows in the data: a large miss is often a wrong value."
    yield DataTable("The worst predictions", caption, records)
