"""The first screen's answers on what a feature selection or a search of settings chose."""

from __future__ import annotations

from foldwise.core.wording import counted, listed, shown
from foldwise.report.blocks import Answer, Answers, Section
from foldwise.report.content.selections import chosen_features
from foldwise.report.content.setting_effects import tried_value
from foldwise.report.view import FolderView, pluck
from foldwise.report.wording import shortened

section = Section("Choices", 10, lambda view: view.folder.kind == "run")


@section.answers(position=30, is_aggregate=True)
def selection(run: FolderView) -> Answers:
    if (names := chosen_features(run)) is None:
        return
    text = "The selection chose no feature."
    if names:
        features = listed(map(shortened, names), 12)
        text = f"The selection chose {counted(len(names), 'feature')}: {features}."
    yield Answer("Selection", text)
    if forward := run.folder.summary_by_key.get("forward_search"):
        yield Answer("Forward search", f"It adds one feature at a time, and {forward}.")


@section.answers("trials", "search_space", position=35, is_aggregate=True)
def search(run: FolderView) -> Answers:
    trials, keys = run.records("trials"), pluck(run.records("search_space"), "setting")
    [chosen] = run.records("trials", chosen=True)
    settings = listed(f"{key}={shortened(shown(tried_value(run, chosen, key)))}" for key in keys)
    yield Answer(
        "Search", f"The search chose {settings}, the best of {counted(len(trials), 'trial')}."
    )
