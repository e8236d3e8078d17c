"""The first screen: the question and its answer."""

from __future__ import annotations

from typing import NamedTuple

from runner.core.wording import counted, shown
from runner.report.blocks import Figure
from runner.report.charts import interval_chart, two_errors
from runner.report.leaderboard import Leaderboard
from runner.report.privacy import shown_findings
from runner.report.theme import BLUE, GREY, ORANGE
from runner.report.view import FolderView, Record, UnknownMetric, pluck
from runner.report.wording import percent, with_error


class Answer(NamedTuple):
    sentence: str
    tiles: dict[str, str]
    """The few figures to remember, by label."""
    figure: Figure | None = None


def answer(view: FolderView) -> Answer:
    """What the first screen says of a folder."""
    if view.has("leaderboard"):
        return _of_board(Leaderboard(view))
    return _of_run(view) if view.folder.kind == "run" else _of_data(view)


def findings(view: FolderView) -> list[Record]:
    """A leaderboard's own, then those of its first run, since a leak there taints them all."""
    found = [one | {"run": None} for one in shown_findings(view)]
    if view.has("leaderboard"):
        for row in Leaderboard(view).complete[:1]:
            found += [one | {"run": row["run"]} for one in shown_findings(view.run(row["run"]))]
    return found


def _of_run(run: FolderView) -> Answer:
    metric, subject = run.metric, f"The {_procedure(run)}"
    part = "test" if metric.name in run.scores() else "train"
    scores, heading = run.scores(part=part), "Test" if part == "test" else "Training"
    tiles = {
        f"{heading} {one.label}": shown(scores[one.name]["value"])
        for one in run.headline_metrics
        if one.name in scores
    }
    tiles["Rows"] = shown(run.records("cleaning")[-1]["rows_after"])
    if part == "train":
        sentence = f"{subject} was fitted to “{run.target}” on all rows, so it has no test score."
        return Answer(sentence, tiles)
    both = [scores[metric.name], run.scores("baseline")[metric.name]]
    ours, theirs = values = pluck(both, "value")
    title, score = f"Test {metric.label}", with_error(ours, both[0]["std_error"])
    sentence = (
        f"{subject} predicts “{run.target}” on unseen rows with a test {metric.label} of {score}, "
        f"{_verdict(run, ours, theirs)} the baseline's {shown(theirs)} ({_baseline(run)})."
    )
    spans = list(map(two_errors, values, pluck(both, "std_error")))
    spec = interval_chart(["Model", "Baseline"], values, spans, title, colours=[BLUE, GREY])
    caption = (
        "A ± is one standard error, and the lines span two. Both scores share their rows, so the "
        "lines can overlap despite a real gain."
    )
    tiles = {title: "", f"Baseline {metric.label}": shown(theirs)} | tiles | {title: score}
    return Answer(sentence, tiles, Figure("Test score", caption, spec, "full"))


def _procedure(run: FolderView) -> str:
    chosen = {group: run.setting(f"{group}.name") for group in ("selection", "search")}
    steps = [f"{name} {group}" for group, name in chosen.items() if name not in (None, "none")]
    model = f"{run.setting('model.name')} model"
    return f"{model}, with {' and '.join(steps)}," if steps else model


def _baseline(run: FolderView) -> str:
    if run.setting("dataset.user"):
        return "user and item offsets alone"
    return "the training mean" if run.predicts_numbers() else "a guess without any features"


def _verdict(run: FolderView, ours: float, theirs: float) -> str:
    if isinstance(run.metric, UnknownMetric):
        return "against"
    if abs(ours - theirs) <= 1e-9 * abs(theirs):
        return "the same as"
    if run.metric.loss(ours) > run.metric.loss(theirs):
        return "worse than"
    if run.records("findings", kind="no_better_than_baseline"):
        return "not reliably better than"
    return "better than" if ours > theirs else f"{percent(1 - ours / theirs)} below"


def _of_board(board: Leaderboard) -> Answer:
    runs, failed = len(board.rows), sum(row["status"] != "complete" for row in board.rows)
    tiles = {"Runs": shown(runs)} | ({"Not completed": shown(failed)} if failed else {})
    if not board.ranked:
        return Answer(
            f"None of these {runs:,} runs has a test {board.metric.label} to rank.", tiles
        )
    best, *others = board.ranked
    tied = sum(bool(row["tied_with_best"]) for row in others)
    leaders = board.ranked[:8]
    errors = [board.run(row).scores()[board.metric.name]["std_error"] for row in leaders]
    values = list(map(board.score, leaders))
    score = with_error(values[0], errors[0])
    among = "Among the largest group of comparable runs, the" if "group" in best else "The"
    baseline = board.run(best).scores("baseline")[board.metric.name]["value"]
    sentence = (
        f"{among} best is {board.description(best)}, with a test {board.metric.label} of {score} "
        f"against the baseline's {shown(baseline)}."
    )
    if tied:
        sentence += f" The test cannot tell it from {counted(tied, 'other')}."
    elif others:
        sentence += " It is reliably ahead of the rest."
    colours = [ORANGE if row["tied_with_best"] else BLUE for row in leaders]
    spans = list(map(two_errors, values, errors))
    labels, title = list(map(board.label, leaders)), f"Test {board.metric.label}"
    caption = (
        "Lines span two standard errors either way. Orange marks the best and its ties, by a "
        "paired test that can separate runs whose lines overlap."
    )
    spec = interval_chart(labels, values, spans, title, colours=colours)
    tiles = {f"Best test {board.metric.label}": score, "Baseline": shown(baseline)} | tiles
    figure = Figure("The leaders", caption, spec, "full")
    return Answer(sentence, tiles | {"Tied with the best": shown(tied)}, figure)


def _of_data(view: FolderView) -> Answer:
    columns = list(view.cleaned_columns().values())
    rows, width, kinds = columns[0]["rows"], columns[0]["table_columns"], pluck(columns, "kind")
    gappy = sum(column["gaps"] > 0 for column in columns)
    among = f"Of the first {len(columns):,}" if width > len(columns) else "Of these"
    sentence = (
        f"The data has {counted(rows, 'row')} and {counted(width, 'column')}. "
        f"{among}, {gappy or 'none'} {'has' if gappy < 2 else 'have'} gaps."
    )
    names = {"number": "Numeric columns", "text": "Text columns", "date": "Date columns"}
    tiles = {label: shown(kinds.count(kind)) for kind, label in names.items() if kind in kinds}
    empty = percent(sum(pluck(columns, "gaps")) / (rows * len(columns)))
    return Answer(sentence, {"Rows": shown(rows), **tiles, "Empty cells": empty})
