"""The first screen: the question and its answer."""

from __future__ import annotations

from typing import NamedTuple

from runner.core.wording import counted, shown
from runner.report.blocks import Figure
from runner.report.board import Board
from runner.report.charts import interval_chart, two_errors
from runner.report.privacy import shown_findings
from runner.report.source import Record, Source, pluck
from runner.report.vega import BLUE, GREY, ORANGE
from runner.report.wording import METRIC_NAMES, percent, with_error

_BASELINES = {"regression": "the training mean", "ratings": "user and item offsets alone"}


class Answer(NamedTuple):
    sentence: str
    tiles: dict[str, str]
    """The few figures to remember, by label."""
    figure: Figure | None = None


def answer(source: Source) -> Answer:
    if source.has("leaderboard"):
        return _of_board(Board(source))
    return _of_run(source) if source.folder.kind == "run" else _of_data(source)


def findings(source: Source) -> list[Record]:
    """A leaderboard's own, then those of its first run, since a leak there taints them all."""
    found = [one | {"run": None} for one in shown_findings(source)]
    if source.has("leaderboard"):
        for row in Board(source).complete[:1]:
            found += [one | {"run": row["run"]} for one in shown_findings(source.run(row["run"]))]
    return found


def _of_run(run: Source) -> Answer:
    model, baseline = run.scores(), run.scores("baseline")
    subject, rows = f"The {_procedure(run)}", shown(run.records("cleaning")[-1]["rows_after"])
    if "rmse" not in model:
        train = run.scores(part="train")
        tiles = {
            f"Training {METRIC_NAMES[m]}": shown(train[m]["value"])
            for m in ("rmse", "r2")
            if m in train
        }
        sentence = f"{subject} was fitted to “{run.target}” on all rows, so it has no test score."
        return Answer(sentence, tiles | {"Rows": rows})
    ours, theirs = model["rmse"], baseline["rmse"]
    score = with_error(ours["value"], ours["std_error"])
    sentence = (
        f"{subject} predicts “{run.target}” on unseen rows with an RMSE of {score}, "
        f"{_against_baseline(run)}."
    )
    tiles = {"Test RMSE": score, "Baseline RMSE": shown(theirs["value"])}
    tiles |= {
        f"Test {METRIC_NAMES[m]}": shown(model[m]["value"]) for m in ("r2", "mae") if m in model
    }
    spec = interval_chart(
        ["Model", "Baseline"],
        [ours["value"], theirs["value"]],
        [two_errors(line["value"], line["std_error"]) for line in (ours, theirs)],
        "Test RMSE",
        colours=[BLUE, GREY],
    )
    reading = (
        "Lower is better. A ± is one standard error, and the lines span two. Both scores share "
        "their rows, so the lines can overlap despite a real gain."
    )
    return Answer(sentence, tiles | {"Rows": rows}, Figure("Test score", reading, spec, "full"))


def _procedure(run: Source) -> str:
    selection, search = run.setting("selection.name"), run.setting("search.name")
    steps = [f"{selection} selection"] * (selection not in (None, "none"))
    steps += [f"{search} search"] * (search not in (None, "none"))
    return f"{run.setting('model.name')} model" + f", with {' and '.join(steps)}," * bool(steps)


def _against_baseline(run: Source) -> str:
    ours, theirs = (run.scores(name)["rmse"]["value"] for name in ("model", "baseline"))
    baseline = f"the baseline's {shown(theirs)} ({_BASELINES[run.manifest['task']]})"
    if abs(ours - theirs) <= 1e-9 * theirs:
        return f"the same as {baseline}"
    if ours > theirs:
        return f"worse than {baseline}"
    if run.records("findings", kind="no_better_than_baseline"):
        return f"not reliably better than {baseline}"
    return f"{percent(1 - ours / theirs)} below {baseline}"


def _of_board(board: Board) -> Answer:
    runs, failed = len(board.rows), sum(row["status"] != "complete" for row in board.rows)
    tiles = {"Runs": shown(runs)} | ({"Not completed": shown(failed)} if failed else {})
    if not board.ranked:
        return Answer(f"None of these {runs:,} runs has a test {board.metric_name} to rank.", tiles)
    best, *others = board.ranked
    tied = sum(bool(row["tied_with_best"]) for row in others)
    leaders = board.ranked[:8]
    errors = [board.run(row).scores()[board.metric]["std_error"] for row in leaders]
    values = list(map(board.score, leaders))
    score = with_error(values[0], errors[0])
    scope = "Among the largest group of comparable runs, the" if "group" in best else "The"
    baseline = board.run(best).scores("baseline")[board.metric]["value"]
    sentence = (
        f"{scope} best is {board.description(best)}, with a test {board.metric_name} of {score} "
        f"against the baseline's {shown(baseline)}."
    )
    if tied:
        sentence += f" The test cannot tell it from {counted(tied, 'other')}."
    elif others:
        sentence += " It is reliably ahead of the rest."
    colours = [ORANGE if row["tied_with_best"] else BLUE for row in leaders]
    spans = list(map(two_errors, values, errors))
    labels, title = list(map(board.label, leaders)), f"Test {board.metric_name}"
    reading = (
        "Lines span two standard errors either way. Orange marks the best and its ties, by a "
        "paired test that can separate runs whose lines overlap."
    )
    spec = interval_chart(labels, values, spans, title, colours=colours)
    tiles = {f"Best test {board.metric_name}": score, "Baseline": shown(baseline)} | tiles
    figure = Figure("The leaders", reading, spec, "full")
    return Answer(sentence, tiles | {"Tied with the best": shown(tied)}, figure)


def _of_data(source: Source) -> Answer:
    columns = list(source.cleaned_columns().values())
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
