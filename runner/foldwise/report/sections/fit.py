"""The test scores, overall and by fold, and the coverage of the prediction intervals."""

from __future__ import annotations

from foldwise.core.lazy import np
from foldwise.report.blocks import Blocks, DataTable, Figure, Section
from foldwise.report.drawing.charts import line_chart
from foldwise.report.drawing.theme import BLUE, GREY, PALETTE
from foldwise.report.drawing.vega import x_axis, y_axis
from foldwise.report.view import SMALLEST_GROUP, FolderView, grouped, pluck

section = Section("Fit", 40)
section.allow("metrics", "folds", "coverage")
section.allow_columns(
    "predictions",
    "row",
    "fold",
    "actual",
    "predicted",
    "baseline",
    "weight",
    "cluster",
    "p_*",
    names_classes=True,
)

_MAX_FOLDS = 200
"""With more folds than this, as under leave-one-out, no scores are shown by fold."""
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
    if (
        run.has("folds")
        and run.table("folds")["fold"][-1].as_py() > 1
        and not has_scorable_folds(run)
    ):
        caption += " The folds are too small or too many to be shown one by one."
    yield DataTable("Metrics", caption, records)


def has_scorable_folds(run: FolderView) -> bool:
    """Whether there are several folds, each with enough rows for a score of its own."""
    if not run.has("folds", "predictions"):
        return False
    sizes = np.bincount(run.arrays("predictions", "fold")[0])[1:]
    return 1 < len(sizes) <= _MAX_FOLDS and int(sizes.min()) >= SMALLEST_GROUP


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


@section.aggregate("coverage")
def coverage(run: FolderView) -> Blocks:
    records = [
        {"mean prediction": band["predicted"], "rows": band["rows"]}
        | {"covered (%)": 100 * band["coverage"], "mean width": band["width"]}
        for band in run.records("coverage")
    ]
    caption = "How many test rows lie within their 95% interval, from low predictions to high."
    counted, tested = sum(pluck(records, "rows")), _distinct_test_rows(run)
    if counted < tested:
        caption += f" It counts a sample of {counted:,} of the {tested:,} test rows."
    yield DataTable("Coverage of the intervals", caption, records, layout="half")


def _distinct_test_rows(run: FolderView) -> int:
    if not run.has("predictions"):
        return 0
    return int(np.count_nonzero(np.diff(np.sort(run.arrays("predictions", "row")[0])))) + 1
