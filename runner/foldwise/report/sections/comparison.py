"""The leaderboard of a sweep or comparison, and its best runs side by side."""

from __future__ import annotations

from collections.abc import Sized
from dataclasses import replace

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np, pa
from foldwise.report.blocks import Block, Blocks, Code, DataTable, Figure, Section
from foldwise.report.content.leaderboard import Leaderboard
from foldwise.report.content.selections import is_greedy
from foldwise.report.content.sequences import is_dated, over_time, row_order, rows_in_order
from foldwise.report.drawing.charts import (
    band,
    diagonal,
    dots,
    label_chart,
    label_layer,
    line_chart,
    long_form,
    rule,
)
from foldwise.report.drawing.theme import ORANGE
from foldwise.report.drawing.vega import chart, layer, ordinal, series_colour, x_axis
from foldwise.report.glossary import STATISTICS
from foldwise.report.privacy import without_errors
from foldwise.report.sections.fit import has_scorable_folds
from foldwise.report.sections.model import loss_curves
from foldwise.report.sections.ratings import ranking_table
from foldwise.report.sections.residuals import predicted_and_actual
from foldwise.report.sections.search import against_settings, trial_history
from foldwise.report.sections.subsets import scores_by_size
from foldwise.report.view import SMALLEST_GROUP, FolderView, pluck

leaderboard = Section("Leaderboard", 10)
side_by_side = Section("Side by side", 11, applies=lambda view: not view.has("ranks"))
leaderboard.allow("leaderboard", keep=without_errors)

_LEADERS = 6
"""How many runs are drawn side by side."""
_SEARCHED_RUNS = 40
"""How many of the best runs are opened in search of a table. Each costs a read from disk."""
_HEADINGS = STATISTICS | {"tied_with_best": "tied", "p_value": "p-value", "ranked_by": "ranked by"}
_SAME_PROBLEM = ("seed", "dataset", "cleaning", "features", "split", "model")
"""The config sections that must agree for two selections to share a chart."""


@leaderboard.aggregate("leaderboard")
def table(view: FolderView) -> Blocks:
    board = Leaderboard(view)
    shown = dict.fromkeys([*board.main_columns, *board.keys])
    headings = {name: metric.label for name, metric in view.metrics.items()} | _HEADINGS
    headings |= {f"train_{name}": f"training {m.label}" for name, m in view.metrics.items()}
    records = [{headings.get(name, name): row[name] for name in shown} for row in board.rows]
    order = f"by test {board.metric.label}"
    if view.has("ranks"):
        order = "within each data set, by its own test metric"
    caption = (
        f"Ranked {order}, with the settings that differ. Shaded runs are "
        "tied: allowing for the number of runs, a paired test cannot tell them from the best. An "
        "erratic run can be tied while a closer, steadier one is not."
    )
    if not board.ranked:
        caption = "No run has a test score, so these figures describe the training rows."
    yield DataTable("All runs", caption, records, mark="tied")
    if board.comparable and not view.has("ranks"):
        yield _against_settings(board)
    other = board.complete[-1]["run"] if board.complete else 0
    caption = "Run this in the folder that holds this report, with a number from the run column."
    yield Code("The report of any other run", caption, f"foldwise report ./{other}")


def _against_settings(board: Leaderboard) -> Figure:
    keys, rows = [key for key in board.keys if key != "seed"], board.comparable
    verdict = "The paired test can part runs within the band."
    if all(pluck(rows, "tied_with_best")):
        verdict = "All these runs are tied, so no setting was shown to matter."
    caption = (
        "Orange marks the best and its ties, and the grey band its standard error either way. "
        f"{verdict} {board.left_out(rows)}"
    )
    title, error = f"Test {board.metric.label}", board.std_error(rows[0])
    return against_settings(rows, keys, board.metric.name, title, error, caption)


def _with_truncation_note(view: FolderView, drawn: Sized, block: Block) -> Block:
    """Add to a block's caption how many runs were drawn, if not all were."""
    return replace(block, caption=f"{block.caption} {Leaderboard(view).left_out(drawn)}")


def _leaders(view: FolderView) -> dict[str, FolderView]:
    """The best runs, by label."""
    board = Leaderboard(view)
    return {board.label(row): board.run(row) for row in board.ranked[:_LEADERS]}


def _runs_with_table(view: FolderView, table: str) -> dict[str, FolderView]:
    """The best runs that stored this table, by label."""
    board = Leaderboard(view)
    rows = [row for row in board.complete[:_SEARCHED_RUNS] if board.run(row).has(table)]
    return {board.label(row): board.run(row) for row in rows[:_LEADERS]}


@side_by_side.aggregate("leaderboard")
def metrics(view: FolderView) -> Blocks:
    board = Leaderboard(view)
    runs = _leaders(view) or _runs_with_table(view, "metrics")
    part = "test" if board.ranked else "train"
    scores = {label: run.scores(part=part) for label, run in runs.items()}
    for run in list(runs.values())[:1]:
        scores["baseline"] = run.scores("baseline", part)
    records = [
        {"run": label}
        | {m.label: own.get(name, {}).get("value") for name, m in view.metrics.items()}
        for label, own in scores.items()
    ]
    note = board.left_out(runs)
    yield DataTable("Metrics", f"Every {part} metric. {note}", records)


@side_by_side.aggregate("leaderboard")
def ranking(view: FolderView) -> Blocks:
    runs = _runs_with_table(view, "ranking")
    yield _with_truncation_note(view, runs, ranking_table(runs))


@side_by_side.aggregate("leaderboard")
def paired_differences(view: FolderView) -> Blocks:
    board, leaders = Leaderboard(view), _leaders(view)
    if len(leaders) < 2 or not has_scorable_folds(best := next(iter(leaders.values()))):
        return

    def by_fold(run: FolderView) -> Floats:
        scores = run.records("folds", predictor="model", part="test", metric=board.metric.name)
        return np.array(pluck(scores, "value"), float)

    folds = best.table("predictions").select(["row", "fold"])
    gaps = {
        label: by_fold(run) - by_fold(best)
        for label, run in list(leaders.items())[1:]
        if run.table("predictions").select(["row", "fold"]).equals(folds)
    }
    labels, x = list(gaps), x_axis(f"{board.metric.label} minus the best run's")
    columns = long_form({label: (own, range(1, len(own) + 1)) for label, own in gaps.items()})
    columns["at"] = [at for at, own in enumerate(gaps.values()) for _ in own]
    points = layer(dots(len(columns["x"])), columns, x=x, y=ordinal("at", len(labels)))
    tick = {"type": "tick", "thickness": 2.5, "size": 18, "color": ORANGE, "opacity": 1}
    means = label_layer(tick, labels, {"x": [own.mean() for own in gaps.values()]}, x=x)
    tips = {"series": "", "y": "Fold", "x": "Difference"}
    noise = band("x", 0, board.std_error(board.ranked[0]))
    spec = label_chart(labels, rule("x", 0), points, means, noise, tips=tips)
    caption = (
        "A dot is a fold, and the bar their mean. The grey band is the best run's standard error. "
        "The verdict on ties is the leaderboard's: a tied run's dots can all lie on one side."
    )
    figure = Figure("Paired differences by fold", caption, spec, "full")
    yield _with_truncation_note(view, [best, *gaps], figure)


@side_by_side.aggregate("leaderboard")
def searches(view: FolderView) -> Blocks:
    def problem(run: FolderView) -> list[object]:
        settings = [run.config.get(key) for key in _SAME_PROBLEM]
        criterion = [run.setting(f"selection.{key}") for key in ("criterion", "folds")]
        return [*settings, *criterion, pluck(run.manifest["data"], "sha256")]

    for exhaustive in list(_runs_with_table(view, "subset_sizes").values())[:1]:
        paths = {
            k: run
            for k, run in _runs_with_table(view, "steps").items()
            if problem(run) == problem(exhaustive) and is_greedy(run)
        }
        if paths:
            yield _with_truncation_note(
                view, [exhaustive, *paths], scores_by_size(exhaustive, paths)
            )
    descents, tuned = _runs_with_table(view, "losses"), _runs_with_table(view, "trials")
    yield from (_with_truncation_note(view, descents, figure) for figure in loss_curves(descents))
    if len(tuned) > 1:
        yield _with_truncation_note(view, tuned, trial_history(tuned))


@side_by_side.aggregate("leaderboard")
def predictions(view: FolderView) -> Blocks:
    leaders = _leaders(view)
    if not leaders or not all(run.predicts_numbers() for run in leaders.values()):
        return
    best = next(iter(leaders.values()))
    if view.shows_rows:
        yield from (
            _with_truncation_note(view, leaders, block) for block in _single_rows(leaders, best)
        )
    elif len(best.table("predictions")) >= 2 * SMALLEST_GROUP:
        yield _with_truncation_note(view, leaders, _calibration(leaders, best))


def _single_rows(leaders: dict[str, FolderView], best: FolderView) -> Blocks:
    """Compare the runs' predictions on a sample of the test rows."""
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
    columns["row"] = rows.tolist() * len(predicted)
    x, y = predicted_and_actual(best)
    points = layer(dots(len(rows)), columns, x=x, y=y, color=series_colour(list(predicted)))
    tips = {"series": "", "row": "Row", "x": "Predicted", "y": "Actual"}
    spec = chart(points, diagonal(points), tips=tips, height=320, zoom=True)
    caption = f"Closer to the dashed line is better. Click the legend to see one run alone. {note}"
    yield Figure("Actual against predicted", caption, spec, "full")
    if all(map(is_dated, leaders.values())):
        yield over_time(leaders)
    else:
        by_name = {"Actual": actual} | predicted
        yield from row_order(best, {name: (rows, v) for name, v in by_name.items()}, note)
    records = pa.table({"row": rows, "actual": actual} | predicted).to_pylist()
    yield DataTable("Predictions", f"Each run's prediction for the same rows. {note}", records)


def _calibration(leaders: dict[str, FolderView], best: FolderView) -> Figure:
    """Mean actual against mean predicted values in bins, for a report without individual rows."""
    lines = {}
    for label, run in leaders.items():
        rows, actual, predicted = run.arrays("predictions", "row", "actual", "predicted")
        count = max(1, min(20, len(np.unique(rows)) // SMALLEST_GROUP))
        groups = np.array_split(np.argsort(predicted, kind="stable"), count)
        lines[label] = [predicted[g].mean() for g in groups], [actual[g].mean() for g in groups]
    spec = line_chart(lines, *predicted_and_actual(best), diagonal(layer({}, long_form(lines))))
    caption = "A point is the mean of rows with like predictions. The dashed line is the ideal."
    return Figure("Actual against predicted", caption, spec, "full")
