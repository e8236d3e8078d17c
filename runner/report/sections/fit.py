"""How well the model predicts rows that it has not seen."""

from __future__ import annotations

from statistics import NormalDist

from runner.core.binning import spread_sample
from runner.core.lazy import np
from runner.report.blocks import Blocks, Figure, Grid, Section
from runner.report.charts import cloud, diagonal, dots, first_of, line_chart, rule
from runner.report.source import SMALLEST_GROUP, Source, grouped, pluck
from runner.report.vega import BLUE, GREY, INK, ORANGE, PALETTE, Spec, amount, chart, layer
from runner.report.wording import METRIC_NAMES

section = Section("Fit")

_ROWS_IN_ORDER = 200
_MOST_FOLDS = 200
_WORST = 10


@section.part("metrics")
def metrics(run: Source) -> Blocks:
    columns = {
        "test": (run.scores(), "value"),
        "standard error": (run.scores(), "std_error"),
        "baseline test": (run.scores("baseline"), "value"),
        "train": (run.scores(part="train"), "value"),
        "baseline train": (run.scores("baseline", "train"), "value"),
    }
    records = [
        {"metric": name}
        | {label: s.get(metric, {}).get(key) for label, (s, key) in columns.items()}
        for metric, name in METRIC_NAMES.items()
        if any(metric in scores for scores, _ in columns.values())
    ]
    reading = "Quote the test score."
    if run.scores(part="train"):
        reading += " The training score is the saved model on the rows it was fitted to."
    yield Grid.of("Metrics", reading, records)


def has_scorable_folds(run: Source) -> bool:
    """Whether there are several folds, each with enough rows for a score of its own."""
    if not run.has("folds", "predictions"):
        return False
    sizes = np.bincount(run.arrays("predictions", "fold")[0])[1:]
    return 1 < len(sizes) <= _MOST_FOLDS and sizes.min() >= SMALLEST_GROUP


@section.part()
def per_fold(run: Source) -> Blocks:
    if not has_scorable_folds(run):
        return
    lines = {}
    for name, predictor, part in (
        ("Test", "model", "test"),
        ("Train", "model", "train"),
        ("Baseline", "baseline", "test"),
    ):
        if found := run.records("folds", predictor=predictor, part=part, metric="rmse"):
            lines[name] = pluck(found, "fold"), pluck(found, "value")
    colours = [{"Test": BLUE, "Train": PALETTE[4], "Baseline": GREY}[name] for name in lines]
    axes = amount("x", "Fold", whole=True), amount("y", "RMSE")
    reading = "The model should beat the baseline in every fold."
    reading += " Test far above train means overfitting." * ("Train" in lines)
    yield Figure("Error in each fold", reading, line_chart(lines, *axes, colours=colours))
    tests = grouped(run.records("folds", predictor="model", part="test"), "fold")
    records = [
        {"fold": fold}
        | {
            METRIC_NAMES[s["metric"]]: s["value"]
            for s in scores
            if s["metric"] in ("rmse", "mae", "r2", "mape")
        }
        for fold, scores in tests.items()
    ]
    yield Grid.of("Metrics per fold", "The model on each fold's test rows.", records, layout="half")


@section.part("predictions")
def actual_against_predicted(run: Source) -> Blocks:
    rows, actual, predicted = run.arrays("predictions", "row", "actual", "predicted")
    axes = amount("x", f"Predicted {run.target}"), amount("y", f"Actual {run.target}")
    points, note = cloud(predicted, actual, axes, run.shows_rows, row=rows)
    tips = {"row": "Row", "x": "Predicted", "y": "Actual", "count": "Rows"}
    reading = f"Test rows. A perfect model would put them all on the dashed line.{note}"
    yield Figure(
        "Actual against predicted", reading, chart(points, diagonal(points), tips=tips, zoom=True)
    )

    axes = axes[0], amount("y", "Actual minus predicted")
    points, note = cloud(predicted, actual - predicted, axes, run.shows_rows, row=rows)
    spec = chart(points, rule("y", 0), tips=tips | {"y": "Residual"}, zoom=True)
    reading = f"An even band is good. A curve means a missing term, and a fan uneven errors.{note}"
    yield Figure("Residuals", reading, spec)


@section.part("predictions")
def normality(run: Source) -> Blocks:
    actual, predicted = run.arrays("predictions", "actual", "predicted")
    errors = np.sort(actual - predicted)
    if run.manifest["task"] != "regression" or not errors.std() > 0:
        return
    count, note = len(errors), ""
    standard = (errors - errors.mean()) / errors.std()
    expected = NormalDist().inv_cdf
    if run.shows_rows:
        # The tails are what the plot is for, so only the middle is thinned.
        tails = np.arange(min(count, 100))
        at = np.unique([*tails, *spread_sample(count, 500), *(count - 1 - tails)])
        x, y = [expected((position + 0.5) / count) for position in at], standard[at]
        note = f" Shown: {len(at):,} of {count:,}, with both tails whole." * (len(at) < count)
    elif groups := min(count // SMALLEST_GROUP, 100):
        x = [expected((position + 0.5) / groups) for position in range(groups)]
        y = np.array([group.mean() for group in np.array_split(standard, groups)])
        note = f" Each point is the mean of {count // groups:,} or more."
    else:
        return
    axes = {"x": amount("x", "Normal quantile"), "y": amount("y", "Standardised residual")}
    points = layer(dots(len(x)), {"x": x, "y": y}, **axes)
    spec = chart(points, diagonal(points), tips={"x": "Expected", "y": "Observed"}, zoom=True)
    reading = f"Normal errors follow the line. Ends that bend away mean heavy tails.{note}"
    yield Figure("Q-Q plot of the residuals", reading, spec)


@section.part("influence")
def influence(run: Source) -> Blocks:
    rows, x, y, cook = run.arrays("influence", "row", "leverage", "studentised", "cooks_distance")
    axes = amount("x", "Leverage", padding=16), amount("y", "Studentised residual", padding=20)
    points, note = cloud(x, y, axes, run.shows_rows, row=rows, cook=cook)
    if len(rows) < sum(pluck(run.records("fit", statistic="rows"), "value")):
        note = f" These are the most influential rows and a sample of the rest.{note}"
    named: list[Spec] = []
    if run.shows_rows and points:
        top = np.argsort(-np.where(np.isfinite(y), cook, 0), kind="stable")[:3]
        columns = {"x": x[top], "y": y[top], "row": rows[top], "cook": cook[top]}
        ring = {"type": "point", "size": 70, "color": ORANGE}
        text = {"type": "text", "dy": -11, "color": INK, "fontSize": 10}
        at = {"x": axes[0], "y": axes[1]}
        named = [layer(ring, columns, **at), layer(text, columns, **at, text={"field": "row"})]
        note = f" The rows with the largest Cook's distance are numbered.{note}"
    tips = {
        "row": "Row",
        "x": "Leverage",
        "y": "Residual",
        "cook": "Cook's distance",
        "count": "Rows",
    }
    reading = f"Training rows far to the right and far from zero pull the fit the most.{note}"
    yield Figure("Influence", reading, chart(points, rule("y", 0), *named, tips=tips, zoom=True))


def rows_in_order(run: Source) -> tuple[list[int], str]:
    """Where in predictions.csv a sample of the test rows lies, and a sentence on the sample."""
    [rows] = run.arrays("predictions", "row")
    # With repeats, the rows start over.
    count = int(np.argmax(np.append(np.diff(rows) <= 0, True))) + 1
    note = first_of(count, "test rows, sampled evenly", _ROWS_IN_ORDER)
    return spread_sample(count, _ROWS_IN_ORDER).tolist(), note


@section.part("predictions")
def single_rows(run: Source) -> Blocks:
    if not run.shows_rows:
        return
    rows, actual, predicted = run.arrays("predictions", "row", "actual", "predicted")
    if run.manifest["task"] == "regression":
        at, note = rows_in_order(run)
        lines = {"Actual": (rows[at], actual[at]), "Predicted": (rows[at], predicted[at])}
        axes = amount("x", "Row", whole=True), amount("y", run.target)
        reading = (
            f"A stretch where the lines part shows a drift or a group that the model misses.{note}"
        )
        spec = line_chart(lines, *axes, colours=[GREY, BLUE])
        yield Figure("Actual and predicted in row order", reading, spec, "full")
    misses = np.abs(actual - predicted)
    cut = max(len(rows) - _WORST, 0)
    large = np.flatnonzero(misses >= np.partition(misses, cut)[cut])
    worst = large[np.argsort(-misses[large], kind="stable")[:_WORST]]
    records = [
        {name: value for name, value in record.items() if name not in ("baseline", "cluster")}
        | {"residual": record["actual"] - record["predicted"]}
        for record in run.table("predictions").take(worst).to_pylist()
    ]
    reading = "Check these rows in the data: a large miss is often a wrong value."
    yield Grid.of("The worst predictions", reading, records)
