"""The runs of a sweep or comparison against one another."""

from __future__ import annotations

from runner.core.arrays import Floats
from runner.core.lazy import np
from runner.report.blocks import Blocks, Figure, Grid, Section
from runner.report.board import Board
from runner.report.charts import (
    diagonal,
    dots,
    first_of,
    labelled,
    line_chart,
    long_form,
    per_label,
    rule,
)
from runner.report.privacy import shown_errors
from runner.report.sections.fit import has_scorable_folds, rows_in_order
from runner.report.sections.model import loss_curves
from runner.report.sections.ratings import RANKING_READING
from runner.report.sections.search import against_settings, trial_history
from runner.report.sections.subsets import over_cloud
from runner.report.source import SMALLEST_GROUP, Source, fields, pluck
from runner.report.vega import GREY, ORANGE, PALETTE, amount, chart, layer, places, series
from runner.report.wording import METRIC_NAMES, shortened

leaderboard = Section("Leaderboard")
side_by_side = Section("Side by side")

_LEADERS = 6
_SEARCHED_RUNS = 40
_HEADINGS = {
    "tied_with_best": "tied", "p_value": "p-value", "aic": "AIC", "bic": "BIC", "f_statistic": "F",
    "adj_r2": "adjusted R²",
}  # fmt: skip
_SAME_PROBLEM = ("seed", "dataset", "cleaning", "features", "split", "model")


@leaderboard.part("leaderboard")
def table(source: Source) -> Blocks:
    board = Board(source)
    shown = dict.fromkeys([*board.main_columns, *board.keys])
    headings = METRIC_NAMES | _HEADINGS
    rows = [
        row | {key: shortened(row[key], 28) for key in board.keys if isinstance(row[key], str)}
        for row in shown_errors(source, board.rows)
    ]
    records = [{headings.get(name, name): row[name] for name in shown} for row in rows]
    reading = (
        f"Ranked by test {board.metric_name}, with the settings that differ. Shaded runs are tied: "
        "allowing for the number of runs, a paired test cannot tell them from the best. An erratic "
        "run can be tied while a closer, steadier one is not. Click a heading to sort."
    )
    yield Grid.of("All runs", reading, records, mark="tied")
    keys = [key for key in board.keys if key != "seed"]
    yield against_settings(board.comparable, keys, board.metric, f"Test {board.metric_name}")


def _leaders(source: Source) -> dict[str, Source]:
    board = Board(source)
    return {board.label(row): board.run(row) for row in board.ranked[:_LEADERS]}


def _having(source: Source, table: str) -> dict[str, Source]:
    """The first few runs that stored a table."""
    board = Board(source)
    rows = [row for row in board.complete[:_SEARCHED_RUNS] if board.run(row).has(table)]
    return {board.label(row): board.run(row) for row in rows[:_LEADERS]}


@side_by_side.part("leaderboard")
def metrics(source: Source) -> Blocks:
    board = Board(source)
    runs = _leaders(source) or _having(source, "metrics")
    part = "test" if board.ranked else "train"
    scores = {label: run.scores(part=part) for label, run in runs.items()}
    for run in list(runs.values())[:1]:
        scores["baseline"] = run.scores("baseline", part)
    records = [
        {"run": label} | {name: own.get(m, {}).get("value") for m, name in METRIC_NAMES.items()}
        for label, own in scores.items()
    ]
    reading = (
        f"Every {part} metric.{first_of(len(board.ranked or board.complete), 'runs', _LEADERS)}"
    )
    yield Grid.of("Metrics", reading, records)


@side_by_side.part("leaderboard")
def ranking(source: Source) -> Blocks:
    runs = _having(source, "ranking")
    lists = {label: run.records("ranking", predictor="model") for label, run in runs.items()}
    for run in list(runs.values())[:1]:
        lists["popular"] = run.records("ranking", predictor="popular")
    records = [
        {"run": label} | {f"{line['metric']} at {line['n']}": line["value"] for line in lines}
        for label, lines in lists.items()
    ]
    yield Grid.of("Ranking metrics", RANKING_READING, records)


@side_by_side.part("leaderboard")
def paired_differences(source: Source) -> Blocks:
    board, leaders = Board(source), _leaders(source)
    if len(leaders) < 2 or not has_scorable_folds(best := next(iter(leaders.values()))):
        return

    def by_fold(run: Source) -> Floats:
        scores = run.records("folds", predictor="model", part="test", metric=board.metric)
        return np.array(pluck(scores, "value"), float)

    folds = best.table("predictions").select(["row", "fold"])
    gaps = {
        label: by_fold(run) - by_fold(best)
        for label, run in list(leaders.items())[1:]
        if run.table("predictions").select(["row", "fold"]).equals(folds)
    }
    cells = [
        {"at": at, "label": label, "fold": fold, "x": gap}
        for at, (label, own) in enumerate(gaps.items())
        for fold, gap in enumerate(own.tolist(), start=1)
    ]
    labels, x = list(gaps), amount("x", f"{board.metric_name} minus the best run's")
    columns = fields(cells, at="at", label="label", fold="fold", x="x")
    points = layer(dots(len(cells)), columns, x=x, y=places("at", len(labels)))
    tick = {"type": "tick", "thickness": 2.5, "size": 18, "color": ORANGE, "opacity": 1}
    means = per_label(tick, labels, {"x": [own.mean() for own in gaps.values()]}, x=x)
    tips = {"fold": "Fold", "x": "Difference"}
    spec = labelled(labels, rule("x", 0), points, means, tips=tips)
    reading = "A dot is a fold, and the bar their mean. Dots on both sides of zero leave doubt."
    yield Figure("Paired differences by fold", reading, spec, "full")


@side_by_side.part("leaderboard")
def searches(source: Source) -> Blocks:
    def problem(run: Source) -> list[object]:
        settings = [run.config.get(key) for key in _SAME_PROBLEM]
        criterion = [run.setting(f"selection.{key}") for key in ("criterion", "folds")]
        return [*settings, *criterion, pluck(run.manifest["data"], "sha256")]

    for exhaustive in list(_having(source, "subset_sizes").values())[:1]:
        paths = {
            k: run
            for k, run in _having(source, "steps").items()
            if problem(run) == problem(exhaustive) and not run.has("subset_sizes")
        }
        if paths:
            yield over_cloud(exhaustive, paths)
    yield from loss_curves(_having(source, "losses"))
    if tuned := _having(source, "trials"):
        yield trial_history(tuned)


@side_by_side.part("leaderboard")
def predictions(source: Source) -> Blocks:
    if not (leaders := _leaders(source)):
        return
    best = next(iter(leaders.values()))
    if all(run.shows_rows for run in leaders.values()):
        yield from _single_rows(leaders, best)
    elif len(best.table("predictions")) >= 2 * SMALLEST_GROUP:
        yield _calibration(leaders, best.target)


def _single_rows(leaders: dict[str, Source], best: Source) -> Blocks:
    at, note = rows_in_order(best)
    rows, actual = (values[at] for values in best.arrays("predictions", "row", "actual"))
    predicted = {}
    for label, run in leaders.items():
        own, values = run.arrays("predictions", "row", "predicted")
        # Comparable runs share their test rows, but may differ in how often they repeat them.
        found = np.flatnonzero(np.isin(own, rows))
        tested, first = np.unique(own[found], return_index=True)
        if np.array_equal(tested, rows):
            predicted[label] = values[found[first]]
    columns = long_form({label: (values, actual) for label, values in predicted.items()})
    points = layer(
        {"type": "circle", "size": 26, "opacity": 0.6},
        columns | {"row": np.tile(rows, len(predicted))},
        x=amount("x", f"Predicted {best.target}"),
        y=amount("y", f"Actual {best.target}"),
        color=series(list(predicted)),
    )
    tips = {"series": "", "row": "Row", "x": "Predicted", "y": "Actual"}
    spec = chart(points, diagonal(points), tips=tips, height=320, zoom=True)
    reading = f"Closer to the dashed line is better. Click the legend to see one run alone.{note}"
    yield Figure("Actual against predicted", reading, spec, "full")
    if best.manifest["task"] == "regression":
        lines = {"Actual": (rows, actual)} | {label: (rows, v) for label, v in predicted.items()}
        axes = amount("x", "Row", whole=True), amount("y", best.target)
        spec = line_chart(lines, *axes, colours=[GREY, *PALETTE])
        reading = f"Zoom in to see where the runs disagree.{note}"
        yield Figure("Actual and predicted in row order", reading, spec, "full")
    cells = list(zip(*(v.tolist() for v in (rows, actual, *predicted.values())), strict=True))
    reading = f"Each run's prediction for the same rows.{note}"
    yield Grid("Predictions", reading, ["row", "actual", *predicted], cells)


def _calibration(leaders: dict[str, Source], target: str) -> Figure:
    lines = {}
    for label, run in leaders.items():
        rows, actual, predicted = run.arrays("predictions", "row", "actual", "predicted")
        count = max(1, min(20, len(np.unique(rows)) // SMALLEST_GROUP))
        groups = np.array_split(np.argsort(predicted, kind="stable"), count)
        lines[label] = [predicted[g].mean() for g in groups], [actual[g].mean() for g in groups]
    axes = amount("x", f"Predicted {target}"), amount("y", f"Actual {target}")
    spec = line_chart(lines, *axes, diagonal(layer({}, long_form(lines))))
    reading = "A point is the mean of rows with like predictions. The dashed line is the ideal."
    return Figure("Actual against predicted", reading, spec, "full")
