"""The first screen: the question and its answer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from foldwise.core.wording import counted, listed, shown
from foldwise.report.blocks import Figure
from foldwise.report.content.drivers import drivers
from foldwise.report.content.leaderboard import Leaderboard, best_run
from foldwise.report.content.selections import chosen_features
from foldwise.report.drawing.charts import confidence_interval, interval_chart
from foldwise.report.drawing.theme import BLUE, GREY, ORANGE
from foldwise.report.glossary import metric_words, model_words
from foldwise.report.view import FolderView, UnknownMetric, pluck
from foldwise.report.wording import percent, shortened, with_error

_LEADERS = 8
"""How many of a sweep's best runs the first screen's chart shows."""


class Answer(NamedTuple):
    """The content of the first screen."""

    sentence: str
    points: Mapping[str, str] = {}
    """Follow-up questions, each with its answer."""
    tiles: Mapping[str, str] = {}
    """The headline figures, by label."""
    figure: Figure | None = None


def answer(view: FolderView) -> Answer:
    """Write the first screen for a run, a sweep or comparison, or an exploration."""
    if (best := best_run(view) or view).has_finding("leak") and best.folder.kind == "run":
        sentence = (
            f"Do not rely on these scores yet: a feature seems to give “{best.target}” away, so "
            "the model would do worse in real use. The findings say which, and how to leave it out."
        )
        return Answer(sentence, {"Model": f"{model_words(best)}."})
    if view.has("leaderboard"):
        return _leaderboard_answer(Leaderboard(view))
    return _run_answer(view) if view.folder.kind == "run" else _data_answer(view)


def _run_answer(run: FolderView) -> Answer:
    metric, sentence = run.metric, f"{_chosen(run)} {_performance(run)}".strip()
    part, heading = ("test", "Test") if metric.name in run.scores() else ("train", "Training")
    scores, points = run.scores(part=part), _points(run)
    tiles = {
        f"{heading} {one.label}": shown(scores[one.name]["value"])
        for one in run.headline_metrics
        if one.name in scores
    }
    tiles["Rows"] = shown(run.records("cleaning")[-1]["rows_after"])
    if part == "train" and not scores:
        return Answer(sentence, points, tiles)
    if part == "train":
        meaning = f"{metric_words(metric)} is on the training rows, so it flatters the model."
        return Answer(sentence, points | {"Score": meaning}, tiles)
    both = [scores[metric.name], run.scores("baseline")[metric.name]]
    values, errors, title = pluck(both, "value"), pluck(both, "std_error"), f"Test {metric.label}"
    spans = list(map(confidence_interval, both))
    spec = interval_chart(["Model", "Baseline"], values, spans, title, colours=[BLUE, GREY])
    caption = (
        "A ± is one standard error, and a line a 95% interval. Both scores share their rows, so "
        "the lines can overlap despite a real gain."
    )
    tiles.pop(title)
    first = {title: with_error(values[0], errors[0]), f"Baseline {metric.label}": shown(values[1])}
    return Answer(sentence, points, first | tiles, Figure("Test score", caption, spec, "full"))


def _chosen(run: FolderView) -> str:
    """A sentence that lists the selected features, or nothing if the run had no selection."""
    if (names := chosen_features(run)) is None:
        return ""
    if not names:
        return "The selection chose no feature."
    features = listed(map(shortened, names), 12)
    return f"The selection chose {counted(len(names), 'feature')}: {features}."


def _performance(run: FolderView) -> str:
    """Say what was predicted and how well, using the metric that is easiest to understand."""
    scores = {name: line["value"] for name, line in run.scores().items()}
    if run.folder.manifest["task"] == "clicks":
        return _lists_sentence(run)
    if run.metric.name not in scores:
        return f"The model was fitted to “{run.target}” on all rows, so it has no test score."
    sentence = f"The model predicts “{run.target}” on rows that it has not seen"
    if "mae" in scores and not run.classes:
        return f"{sentence}, and typically misses by {shown(scores['mae'], 3)}."
    if "recall" in scores and run.has("decision"):
        # A tuned threshold trades away accuracy on purpose, so quote recall and precision.
        return (
            f"{sentence}. At its threshold it catches {scores['recall']:.1%} of "
            f"“{run.classes[-1]}”, and {scores['precision']:.1%} of the rows that it flags are so."
        )
    if "accuracy" in scores:
        ours, theirs = scores["accuracy"], run.scores("baseline")["accuracy"]["value"]
        return f"{sentence}, and is right for {ours:.1%} of them, against {theirs:.1%} by guessing."
    return f"{sentence}."


def _lists_sentence(run: FolderView) -> str:
    """The first sentence of a clicks run's report."""
    sentence = f"The model lists {counted(run.setting('ranking.n'), 'item')} for each user"
    if (precision := run.scores().get("precision", {}).get("value")) is None:
        return f"{sentence}. It has no test score."
    return f"{sentence}, and {percent(precision)} of those are among the user's held-out choices."


def _points(run: FolderView) -> dict[str, str]:
    """The follow-up questions and answers for one run."""
    points = {
        "Is the gain real?": _gain(run) if run.metric.name in run.scores() else "",
        "Positive class": _guessed_positive(run),
        "What drives it?": drivers(run),
        "Model": f"{model_words(run)}.",
    }
    return {label: text for label, text in points.items() if text}


def _guessed_positive(run: FolderView) -> str:
    """Say that the positive class is only a guess, or nothing if it is known."""
    is_guess = run.folder.manifest.get("target", {}).get("positive_is_guess")
    return f"“{run.classes[-1]}”, which is only a guess." if is_guess else ""


def _gain(run: FolderView) -> str:
    """Say whether the model beats the baseline by more than chance."""
    metric = run.metric
    model, baseline = (run.scores(predictor)[metric.name] for predictor in ("model", "baseline"))
    ours, theirs = model["value"], baseline["value"]
    if isinstance(metric, UnknownMetric):
        verdict, relation = "This installation cannot tell.", "against"
    elif abs(ours - theirs) <= 1e-9 * abs(theirs):
        verdict, relation = "There is none.", "the same as"
    elif metric.loss(ours) > metric.loss(theirs):
        verdict, relation = "There is none.", "worse than"
    elif run.has_finding("no_better_than_baseline"):
        verdict, relation = "It could be chance.", "not reliably better than"
    else:
        verdict = "Yes, it is too large to be chance."
        relation = "above" if ours > theirs else f"{percent(1 - ours / theirs)} below"
    return (
        f"{verdict} The test {metric_words(metric)} is {with_error(ours, model['std_error'])}, "
        f"{relation} the baseline's {shown(theirs)} from {run.words['baseline']}."
    )


def _leaderboard_answer(board: Leaderboard) -> Answer:
    runs, failed, metric = len(board.rows), len(board.rows) - len(board.complete), board.metric
    tiles = {"Runs": shown(runs)} | ({"Not completed": shown(failed)} if failed else {})
    if not board.ranked:
        sentence = f"None of these {runs:,} runs has a test {metric_words(metric)} to rank."
        return Answer(sentence, tiles=tiles)
    best, *others = board.ranked
    tied = sum(bool(row["tied_with_best"]) for row in others)
    among = "Among the largest group of comparable runs, the" if "group" in best else "The"
    sentence = f"{among} best is {board.description(best)}."
    if tied:
        sentence += f" The test cannot tell it from {counted(tied, 'other')}."
    elif others:
        sentence += " It is reliably ahead of the rest."
    run, leaders, title = board.run(best), board.ranked[:_LEADERS], f"Test {metric.label}"
    values = list(map(board.score, leaders))
    colours = [ORANGE if row["tied_with_best"] else BLUE for row in leaders]
    labels = list(map(board.label, leaders))
    spans = [confidence_interval(board.test_score(row)) for row in leaders]
    spec = interval_chart(labels, values, spans, title, colours=colours)
    caption = (
        "Lines are 95% intervals. Orange marks the best and its ties, by a "
        f"paired test that can separate runs whose lines overlap. {board.left_out(leaders)}"
    )
    first = {
        f"Best test {metric.label}": with_error(values[0], board.std_error(best)),
        "Baseline": shown(run.scores("baseline")[metric.name]["value"]),
    }
    points = {"Its model": (own := _points(run)).pop("Model")}
    points |= {"How good is it?": f"{_chosen(run)} {_performance(run)}".strip()} | own
    if metric.name != run.metric.name:
        points["Ranked by"] = f"{metric_words(metric)}."
    tiles = first | tiles | {"Tied with the best": shown(tied)}
    return Answer(sentence, points, tiles, Figure("The leaders", caption, spec, "full"))


def _data_answer(view: FolderView) -> Answer:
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
    return Answer(sentence, tiles={"Rows": shown(rows), **tiles, "Empty cells": empty})
