"""Recognising a follow-up time and its event by their names, for `init` and for a finding."""

from __future__ import annotations

import re

from foldwise.parts import Cleaned, Dataset, Draft, InputError, Proposer, listed, normalise_name, pd
from foldwise.survival.events import event_labels, read_coding

_DURATION = re.compile(
    r"time|duration|tenure|surv|follow.?up|(?<![a-z])(day|week|month|year)s(?![a-z])|^t$|^week$"
)
_EVENT = re.compile(
    r"status|cens|cnsr|fustat"
    r"|(?<![a-z])(event|died|dead|death|relapsed?|failed|arrest|churn(ed)?)(?![a-z])"
)


def likely_event(data: Cleaned) -> str | None:
    """The column that seems to say whether the target, a follow-up time, ended in an event."""
    frame, dataset = data.frame, data.dataset
    if (target := dataset.target) is None or dataset.outcome_columns:
        return None
    if dataset.exposure or dataset.trials or not _DURATION.search(normalise_name(target)):
        return None
    if frame[target].dtype.kind != "f" or frame[target].min() < 0 or frame[target].nunique() <= 2:
        return None
    named = (name for name in frame if name != target and _EVENT.search(normalise_name(name)))
    fitting = [name for name in named if _is_status(frame[name])]
    # A column such as `marital_status` counts only if its values say what happened.
    return next((n for n in fitting if _is_readable(frame[n]) or _is_plain(n)), None)


def _is_status(column: pd.Series) -> bool:
    """Whether it has two values, or the codes of censoring and of two kinds of event."""
    values = set(column.dropna().unique())
    return len(values) == 2 or values == {0, 1, 2}


def _is_readable(column: pd.Series) -> bool:
    try:
        read_coding(column.dropna(), None)
    except InputError:
        return False
    return True


def _is_plain(name: str) -> bool:
    return re.search(r"^(status|event)$|cens|cnsr", normalise_name(name)) is not None


class Events(Proposer):
    """Writes `dataset.event`, and which of its values is the event where that is not clear."""

    name = "dataset.event"
    position = 25

    def applies_to(self, dataset: Dataset) -> bool:
        return dataset.user is None and dataset.target_kind != "classes"

    def propose(self, draft: Draft) -> None:
        if event := likely_event(draft.data):
            reason = (
                f"CHECK: {draft.dataset.target} looks like a follow-up time, and this says whether "
                "it ended in the event or was censored."
            )
            draft.set("dataset.event", event, reason)
            draft.reread()
        if not (event := draft.dataset.outcome_columns.get("event")):
            return
        column = draft.data.frame[event]
        if draft.dataset.positive is None and (
            not _is_readable(column) or read_coding(column, None).is_guess
        ):
            labels = sorted(event_labels(column).unique())
            # A column that is named for censoring most often marks the censored rows with 1.
            marks_censoring = re.search("censor|cnsr", normalise_name(event))
            reason = f"CHECK: a guess at which of {listed(labels)} means that the event happened."
            draft.set("dataset.positive", labels[0 if marks_censoring else -1], reason)
        if not draft.section("question"):
            draft.set("question", f"What makes the event in {event} come sooner or later?")
