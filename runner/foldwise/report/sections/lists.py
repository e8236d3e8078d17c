"""The first screen's answer on a recommender's top-n lists."""

from __future__ import annotations

from foldwise.core.wording import counted, shown
from foldwise.metrics.lists import Ndcg
from foldwise.report.blocks import Answer, Answers, Section
from foldwise.report.glossary import metric_words
from foldwise.report.view import FolderView
from foldwise.report.wording import percent

section = Section("Top lists", 50, lambda view: view.folder.kind == "run")


@section.answers(position=39, is_aggregate=True)
def clicks(run: FolderView) -> Answers:
    if not run.has_clicks:
        return
    text = f"The model lists {counted(run.setting('ranking.n'), 'item')} for each user"
    if (precision := run.scores().get("precision", {}).get("value")) is None:
        yield Answer("Predictions", f"{text}. It has no test score.")
    else:
        hits = f"{percent(precision)} of those are among the user's held-out choices"
        yield Answer("Predictions", f"{text}, and {hits}.")


@section.answers("ranking", position=55, is_aggregate=True)
def against_popular(run: FolderView) -> Answers:
    [ours], [theirs] = (
        run.records("ranking", predictor=name, metric=Ndcg.name) for name in ("model", "popular")
    )
    verdict = "beat"
    if ours["value"] < theirs["value"]:
        verdict = "lose to"
    elif run.has_finding("ties_with_popular"):
        verdict = "do not reliably beat"
    model = run.setting("model.name")
    source = f"They are in the order of the ratings that {model} predicts."
    if run.setting("ranking.by") != "rating":
        ranker = f" ({ours['ranker']})" if ours.get("ranker") else ""
        source = f"A separate ranker{ranker} orders them, so this score is not {model}'s."
    yield Answer(
        "Top lists",
        f"The users' top-{ours['n']} lists {verdict} a list of the most popular items. Their "
        f"{metric_words(Ndcg())} is {shown(ours['value'], 3)} against {shown(theirs['value'], 3)}. "
        f"{source}",
    )
