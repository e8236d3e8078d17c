"""The first screen's answers on how well a run predicts, and on which model it used."""

from __future__ import annotations

from foldwise.core.wording import shown
from foldwise.report.blocks import Answer, Answers, Figure, Section
from foldwise.report.content.gain import GAIN_TOPIC, gain_sentence
from foldwise.report.drawing.charts import confidence_interval, interval_chart
from foldwise.report.drawing.theme import BLUE, GREY
from foldwise.report.glossary import metric_words, model_words
from foldwise.report.view import FolderView, pluck
from foldwise.report.wording import with_error

section = Section("Scores", 10, lambda view: view.folder.kind == "run")


@section.answers("findings", position=0, is_aggregate=True)
def leak(run: FolderView) -> Answers:
    if run.has_finding("leak"):
        yield Answer(
            "Warning",
            f"Do not rely on these scores yet: a feature seems to give “{run.target}” away, so "
            "the model would do worse in real use. The findings say which, and how to leave it "
            "out.",
        )
        yield Answer("Model", f"{model_words(run)}.", is_last=True)


@section.answers(position=40, is_aggregate=True)
def performance(run: FolderView) -> Answers:
    yield Answer("Predictions", _performance(run))


@section.answers(position=50, is_aggregate=True)
def gain(run: FolderView) -> Answers:
    metric = run.metric
    part, heading = ("test", "Test") if metric.name in run.scores() else ("train", "Training")
    scores = run.scores(part=part)
    tiles = {
        f"{heading} {one.label}": shown(scores[one.name]["value"])
        for one in run.headline_metrics
        if one.name in scores
    }
    tiles["Rows"] = shown(run.records("cleaning")[-1]["rows_after"])
    if metric.name not in scores:
        yield Answer("Score", "", tiles=tiles)
    elif part == "train":
        text = (
            f"The {metric_words(metric)} is {shown(scores[metric.name]['value'])}. It is measured "
            "on the training rows, so it flatters the model."
        )
        yield Answer("Score", text, tiles=tiles)
    else:
        both = [scores[metric.name], run.scores("baseline")[metric.name]]
        values, title = pluck(both, "value"), f"Test {metric.label}"
        spans = list(map(confidence_interval, both))
        spec = interval_chart(["Model", "Baseline"], values, spans, title, colours=[BLUE, GREY])
        caption = (
            "A ± is one standard error, and a line a 95% interval. Both scores share their rows, "
            "so the lines can overlap despite a real gain."
        )
        tiles.pop(title)
        first = {
            title: with_error(values[0], both[0]["std_error"]),
            f"Baseline {metric.label}": shown(values[1]),
        }
        figure = Figure("Test score", caption, spec, "full")
        yield Answer(GAIN_TOPIC, gain_sentence(run), tiles=first | tiles, figure=figure)


@section.answers(position=55, is_aggregate=True)
def guessed_positive_class(run: FolderView) -> Answers:
    if run.manifest["target"].get("positive_is_guess"):
        yield Answer("Positive class", f"“{run.classes[-1]}”, which is only a guess.")


@section.answers(position=90, is_aggregate=True)
def model(run: FolderView) -> Answers:
    yield Answer("Model", f"{model_words(run)}.")


def _performance(run: FolderView) -> str:
    """Say what was predicted and how well, using the metric that is easiest to understand."""
    scores = {name: line["value"] for name, line in run.scores().items()}
    if run.metric.name not in scores:
        return f"The model was fitted to “{run.target}” on all rows, so it has no test score."
    sentence = f"The model predicts “{run.target}” on rows that it has not seen"
    if "mae" in scores and not run.classes:
        return f"{sentence}, and is off by {shown(scores['mae'], 3)} on average."
    if "recall" in scores and run.has("decision"):
        # A tuned threshold trades away accuracy on purpose, so quote recall and precision.
        is_tuned = run.setting("decision.costs") or run.setting("decision.metric")
        is_tuned = is_tuned and run.setting("decision.threshold") is None
        where = "At its threshold"
        if is_tuned and len(set(pluck(run.records("folds"), "fold"))) > 1:
            where = "With a threshold chosen anew in each fold,"
        return (
            f"{sentence}. {where} it catches {scores['recall']:.1%} of the rows of class "
            f"“{run.classes[-1]}” (recall), and {scores['precision']:.1%} of the rows that it "
            "flags are true cases (precision)."
        )
    if "accuracy" in scores:
        ours, theirs = scores["accuracy"], run.scores("baseline")["accuracy"]["value"]
        return f"{sentence}, and is right for {ours:.1%} of them, against {theirs:.1%} by guessing."
    return f"{sentence}."
