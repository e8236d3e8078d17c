"""Residual plots, for a model that predicts one number per row."""

from __future__ import annotations

from statistics import NormalDist

from foldwise.core.binning import spread_sample
from foldwise.core.lazy import np
from foldwise.report.blocks import Blocks, Figure, Section
from foldwise.report.content.misses import scatter_with_misses, worst_predictions
from foldwise.report.content.sequences import is_dated, over_time, row_order, rows_in_order
from foldwise.report.drawing.charts import diagonal, dots, rule, scatter, truncation_note
from foldwise.report.drawing.theme import INK, ORANGE
from foldwise.report.drawing.vega import Spec, chart, layer, x_axis, y_axis
from foldwise.report.view import SMALLEST_GROUP, FolderView, pluck

section = Section("Fit", 41, lambda run: run.predicts_numbers() and not run.has_deviance())
section.allow_columns("influence", "row", "leverage", "studentised", "cooks_distance")


def predicted_and_actual(run: FolderView) -> tuple[Spec, Spec]:
    """The axes of actual against predicted values."""
    return x_axis(f"Predicted {run.target}"), y_axis(f"Actual {run.target}")


@section.aggregate("predictions")
def actual_against_predicted(run: FolderView) -> Blocks:
    actual, predicted = run.arrays("predictions", "actual", "predicted")
    axes, errors = predicted_and_actual(run), actual - predicted
    spec, note = scatter_with_misses(run, predicted, actual, axes, errors)
    caption = f"Test rows. A perfect model would put them all on the dashed line. {note}"
    yield Figure("Actual against predicted", caption, spec)

    axes = axes[0], y_axis("Actual minus predicted")
    spec, note = scatter_with_misses(run, predicted, errors, axes, errors, rule("y", 0))
    caption = f"An even band is good. A curve means a missing term, and a fan uneven errors. {note}"
    yield Figure("Residuals", caption, spec)


@section.aggregate("predictions")
def normality(run: FolderView) -> Blocks:
    actual, predicted = run.arrays("predictions", "actual", "predicted")
    errors = np.sort(actual - predicted)
    if run.setting("dataset.user") or not errors.std() > 0:
        return
    count = len(errors)
    standard = (errors - errors.mean()) / errors.std()
    expected = NormalDist().inv_cdf
    if run.shows_rows:
        # The tails are what the plot is for, so only the middle is thinned.
        tails = np.arange(min(count, 100))
        at = np.unique([*tails, *spread_sample(count, 500), *(count - 1 - tails)])
        x, y = [expected((position + 0.5) / count) for position in at], standard[at]
        note = truncation_note(count, "rows, with both tails whole", len(at))
    elif groups := min(count // SMALLEST_GROUP, 100):
        x = [expected((position + 0.5) / groups) for position in range(groups)]
        y = np.array([group.mean() for group in np.array_split(standard, groups)])
        note = f"Each point is the mean of {count // groups:,} or more."
    else:
        return
    axes = {"x": x_axis("Normal quantile"), "y": y_axis("Standardised residual")}
    points = layer(dots(len(x)), {"x": x, "y": y}, **axes)
    spec = chart(points, diagonal(points), tips={"x": "Expected", "y": "Observed"}, zoom=True)
    caption = f"Normal errors follow the line. Ends that bend away mean heavy tails. {note}"
    yield Figure("Q-Q plot of the residuals", caption, spec)


@section.aggregate("influence")
def influence(run: FolderView) -> Blocks:
    rows, x, y, cook = run.arrays("influence", "row", "leverage", "studentised", "cooks_distance")
    axes = (x_axis("Leverage", padding=16), y_axis("Studentised residual", padding=20))
    points, note = scatter(x, y, axes, run.shows_rows, row=rows, cook=cook)
    if len(rows) < sum(pluck(run.records("fit", statistic="rows"), "value")):
        note = f"These are the most influential rows and a sample of the rest. {note}"
    named: list[Spec] = []
    if run.shows_rows and points:
        top = np.argsort(-np.where(np.isfinite(y), cook, 0), kind="stable")[:3]
        columns = {"x": x[top], "y": y[top], "row": rows[top], "cook": cook[top]}
        ring = {"type": "point", "size": 70, "color": ORANGE}
        text = {"type": "text", "dy": -11, "color": INK, "fontSize": 10}
        at = {"x": axes[0], "y": axes[1]}
        named = [layer(ring, columns, **at), layer(text, columns, **at, text={"field": "row"})]
        note = f"The rows with the largest Cook's distance are numbered. {note}"
    tips = {"row": "Row", "x": "Leverage", "y": "Residual", "count": "Rows"}
    tips["cook"] = "Cook's distance"
    caption = f"Training rows far to the right and far from zero pull the fit the most. {note}"
    yield Figure("Influence", caption, chart(points, rule("y", 0), *named, tips=tips, zoom=True))


@section.part("predictions")
def single_rows(run: FolderView) -> Blocks:
    rows, actual, predicted = run.arrays("predictions", "row", "actual", "predicted")
    if is_dated(run):
        yield over_time({"Predicted": run})
    else:
        at, note = rows_in_order(run)
        lines = {"Actual": (rows[at], actual[at]), "Predicted": (rows[at], predicted[at])}
        yield from row_order(run, lines, note)
    yield worst_predictions(run, "residual", actual - predicted)
