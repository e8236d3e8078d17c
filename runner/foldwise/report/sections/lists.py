"""The first screen's answer on a recommender's top-n lists."""

from __future__ import annotations

from foldwise.core.wording import counted
from foldwise.report.blocks import Answer, Answers, Section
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
