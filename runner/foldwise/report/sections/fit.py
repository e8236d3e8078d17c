"""How well the model predicts rows that it has not seen."""

from __future__ import annotations

from statistics import NormalDist

from foldwise.core.binning import spread_sample
from foldwise.core.lazy import np
from foldwise.report.blocks import Blocks, DataTable, Figure, Section
from foldwise.report.content.misses import scatter_with_misses, worst_predictions
from foldwise.report.content.sequences import is_dated, over_time, row_order, rows_in_order
from foldwise.report.drawing.charts import cut_note, diagonal, dots, line_chart, rule, scatter
from foldwise.report.drawing.theme import BLUE, GREY, INK, ORANGE, PALETTE
from foldwise.report.drawing.vega import Spec, chart, layer, x_axis, y_axis
from foldwise.report.view import SMALLEST_GROUP, FolderView, grouped, pluck

section = Section("Fit", 40)
numbers = Section("Fit", 41, FolderView.predicts_numbers)

_MOST_FOLDS = 200
_FOLD_LINES = {
    "Test": ("model", "test", BLUE),
    "Train": ("model", "train", PALETTE[4]),
    "Baseline": ("baseline", "test", GREY),
}


@section.aggregate("metrics")
def metrics(run: FolderView) -> Blocks:
    columns = {
        "test": (run.scores(), "value"),
        "standard error": (run.scores(), "std_error"),
        "95% from": (run.scores(), "lower"),
        "95% to": (run.scores(), "upper"),
        "baseline test": (run.scores("baseline"), "value"),
        "train": (run.scores(part="train"), "value"),
        "baseline train": (run.scores("baseline", "train"), "value"),
    }
    records = [
        {"metric": metric.label}
        | {label: s.get(name, {}).get(key) for label, (s, key) in columns.items()}
        for name, metric in run.metrics.items()
        if any(name in scores for scores, _ in columns.values())
    ]
    caption = "Quote the test score."
    if run.scores(part="train"):
        caption += " The training score is the saved model on the rows it was fitted to."
    yield DataTable("Metrics", caption, records)


def has_scorable_folds(run: FolderView) -> bool:
    """Whether there are several folds, each with enough rows for a score of its own."""
    if not run.has("folds", "predictions"):
        return False
    sizes = np.bincount(run.arrays("predictions", "fold")[0])[1:]
    return 1 < len(sizes) <= _MOST_FOLDS and int(sizes.min()) >= SMALLEST_GROUP


@section.aggregate("folds")
def per_fold(run: FolderView) -> Blocks:
    if not has_scorable_folds(run):
        return
    lines, colours = {}, []
    for name, (predictor, part, colour) in _FOLD_LINES.items():
        if found := run.records("folds", predictor=predictor, part=part, metric=run.metric.name):
            lines[name] = pluck(found, "fold"), pluck(found, "value")
            colours.append(colour)
    axes = x_axis("Fold", whole=True), y_axis(run.metric.label)
    caption = "The model should beat the baseline in every fold."
    if "Train" in lines:
        caption += " Test far worse than train means overfitting."
    title = "Score in each fold" if run.metric.higher_is_better else "Error in each fold"
    yield Figure(title, caption, line_chart(lines, *axes, colours=colours))
    labels = {metric.name: metric.label for metric in run.headline_metrics}
    tests = grouped(run.records("folds", predictor="model", part="test"), "fold")
    records = [
        {"fold": fold} | {labels[s["metric"]]: s["value"] for s in own if s["metric"] in labels}
        for fold, own in tests.items()
    ]
    yield DataTable("Metrics per fold", "Each fold's test scores.", records, layout="half")


def predicted_and_actual(run: FolderView) -> tuple[Spec, Spec]:
    """The axes of actual against predicted values."""
    return x_axis(f"Predicted {run.target}"), y_axis(f"Actual {run.target}")


@numbers.aggregate("predictions")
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


@numbers.aggregate("predictions")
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
        note = cut_note(count, "rows, with both tails whole", len(at))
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


@section.aggregate("coverage")
def coverage(run: FolderView) -> Blocks:
    records = [
        {"mean prediction": band["predicted"], "rows": band["rows"]}
        | {"covered (%)": 100 * band["coverage"], "mean width": band["width"]}
        for band in run.records("coverage")
    ]
    caption = "How many test rows lie within their 95% interval, from low predictions to high."
    yield DataTable("Coverage of the intervals", caption, records, layout="half")


@numbers.aggregate("influence")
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


@numbers.part("predictions")
def single_rows(run: FolderView) -> Blocks:
    rows, actual, predicted = run.arrays("predictions", "row", "actual", "predicted")
    if is_dated(run):
        yield over_time({"Predicted": run})
    else:
        at, note = rows_in_order(run)
        lines = {"Actual": (rows[at], actual[at]), "Predicted": (rows[at], predicted[at])}
        yield from row_order(run, lines, note)
    yield worst_predictions(run, "residual", actual - predicted)
