"""Which values of `dataset.event` mean that the event happened, and which mean censoring."""

from __future__ import annotations

import re
from typing import NamedTuple

from foldwise.parts import Fix, InputError, listed, normalise_name, pd

_EVENT_WORDS = {
    "event", "dead", "death", "died", "deceased", "expired", "failed", "failure", "relapse",
    "relapsed", "recurred", "recurrence", "progressed", "progression", "churn", "churned", "left",
    "cancelled", "canceled", "default", "defaulted", "observed", "uncensored",
}  # fmt: skip
_CENSORING_WORDS = {
    "censored", "censor", "censoring", "alive", "living", "survived", "active", "ongoing",
    "retained", "stayed", "lost", "withdrawn", "withdrew", "free", "no", "not", "non", "none",
}  # fmt: skip
_CODES = ({"0": False, "1": True}, {"1": False, "2": True})
"""Whether each code is the event. 1 and 2 are read as R's `Surv` reads them."""
_ANSWERS = {
    "yes": "1",
    "y": "1",
    "true": "1",
    "t": "1",
    "no": "0",
    "n": "0",
    "false": "0",
    "f": "0",
}
_MAY_MARK_CENSORING = re.compile(r"cens|cnsr|alive|living|survived|survivor|active|retained|free")
"""In a column named so, 1 or `yes` may be the event or its absence. Both conventions are in use."""
_MOST_FIXES = 6


class EventCoding(NamedTuple):
    """The labels of an event column, in the form that `event_labels` gives them."""

    events: tuple[str, ...]
    others: tuple[str, ...]
    is_guess: bool = False
    """Whether it rests on the convention that of 1 and 2, the event is 2."""
    has_other_events: bool = False
    """Whether the labels that count as censoring may include other kinds of event."""


def event_labels(column: pd.Series) -> pd.Series:
    """The column as text without differences of case or spacing. Gaps stay gaps."""
    return column.map({value: _label(value) for value in column.dropna().unique()})


def read_coding(column: pd.Series, stated: str | None) -> EventCoding:
    """Read the coding of `column`, in which the user may have `stated` the event's value.

    Raises InputError if the values do not show which is the event.
    """
    labels = sorted(event_labels(column).unique())
    if stated is not None:
        wanted = _answer(_label(stated))
        if not (events := [label for label in labels if _answer(label) == wanted]):
            raise InputError(
                f"dataset.positive={stated} is not a value of '{column.name}'. Choose from: "
                f"{listed(labels)}."
            )
        others = tuple(label for label in labels if label not in events)
        unexplained = {_answer(label) for label in others if _worded(label) is not False}
        return EventCoding(tuple(events), others, False, bool(others[1:] and unexplained - {"0"}))
    if (meanings := _meanings(labels, normalise_name(str(column.name)))) is None:
        raise _question(str(column.name), labels)
    if not (events := [label for label in labels if meanings[label]]):
        raise InputError(
            f"dataset.event: '{column.name}' is {listed(labels)} in every row, so no event was "
            "seen and there is nothing to learn. Name the column that records the events."
        )
    others = tuple(label for label in labels if label not in events)
    return EventCoding(tuple(events), others, labels == ["1", "2"])


def _meanings(labels: list[str], name: str) -> dict[str, bool | None] | None:
    """Whether each label is the event, or None if that is not clear."""
    answers = {label: _answer(label) for label in labels}
    for codes in _CODES:
        if set(answers.values()) <= codes.keys():
            is_clear = not _MAY_MARK_CENSORING.search(name)
            return {label: codes[answers[label]] for label in labels} if is_clear else None
    worded = {label: _worded(label) for label in labels}
    # What is not called censoring is the event, if there is only one such kind.
    rest = [label for label in labels if worded[label] is not False]
    if len(rest) > 1 or (rest == labels and not worded[rest[0]]):
        return None
    return {label: label in rest for label in labels}


def _worded(label: str) -> bool | None:
    """Whether the words of a label say event or censoring. `no relapse` says censoring."""
    words = re.findall(r"[^\W\d_]+", label)
    if not _EVENT_WORDS.isdisjoint(words):
        if _CENSORING_WORDS.isdisjoint(words):
            return True
        return False if words[0] in ("no", "not", "non") or words[-1] == "free" else None
    return None if _CENSORING_WORDS.isdisjoint(words) or label == "not censored" else False


def _question(name: str, labels: list[str]) -> InputError:
    if len(labels) > _MOST_FIXES:
        return InputError(
            f"dataset.event: '{name}' has {len(labels):,} different values, but it should only say "
            "whether the event happened. Name such a column, or make one with a `derive` rule."
        )
    fixes = [Fix.setting("dataset.positive", label) for label in reversed(labels)]
    rest = " Any other value then counts as censored." if labels[2:] else ""
    return InputError(
        f"dataset.event: '{name}' holds {listed(labels)}, and it is not clear which of them means "
        f"that the event happened. Say so with {' or '.join(map(str, fixes))}.{rest}",
        *fixes,
    )


def _label(value: object) -> str:
    return re.sub(r"^(-?\d+)\.0+$", r"\1", normalise_name(str(value)))


def _answer(label: str) -> str:
    return _ANSWERS.get(label, label)
