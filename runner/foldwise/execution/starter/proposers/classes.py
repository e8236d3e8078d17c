"""Telling class codes from numbers, and writing the settings of a class target."""

from __future__ import annotations

import re

from foldwise.core.columns import normalise_name
from foldwise.core.wording import listed
from foldwise.data.dataset import Dataset
from foldwise.data.draft import Draft, Proposer
from foldwise.data.expressions.syntax import comparison
from foldwise.data.outcomes import find_classes
from foldwise.data.values.kinds import column_kind
from foldwise.data.values.text import as_text
from foldwise.targets.base import TargetRequest
from foldwise.targets.choice import target_kind

_CLASS_NAME = re.compile(r"(.*[\W_])?(class|type|category|code|label|group|cluster|species|id)")
_MOST_CODES = 20
"""A target with more distinct numbers is not taken for codes. This is a judgement."""


class ClassCodes(Proposer):
    """A few whole numbers may be codes. Their name or leading zeros decide, or else the user."""

    name = "dataset.target_kind"
    position = 30

    def applies_to(self, dataset: Dataset) -> bool:
        is_amount = dataset.exposure or dataset.trials
        return dataset.user is None and dataset.target_kind == "auto" and not is_amount

    def propose(self, draft: Draft) -> None:
        target, name = draft.target, str(draft.dataset.target)
        if column_kind(target) != "number" or (target % 1).any():
            return
        if not 2 < target.nunique() <= min(_MOST_CODES, len(target) / 5):
            return
        padded = list(draft.data.target_codes)
        values = listed(padded or map(as_text, sorted(target.unique())))
        if padded or _CLASS_NAME.fullmatch(normalise_name(name)):
            reason = f"CHECK: {values} look like class codes. If they are amounts, use number."
            draft.set("dataset.target_kind", "classes", reason)
            draft.reread()
        else:
            question = f"CHECK: {name} is only ever {values}. If those are codes for classes, use:"
            draft.offer("dataset.target_kind", "classes", question)


class ClassLabels(Proposer):
    """Names the positive class, and drops any class that is too rare to be learnt and tested."""

    name = "classes"
    position = 35
    is_optional = False

    def propose(self, draft: Draft) -> None:
        if not target_kind(TargetRequest(data=draft.data)).has_classes:
            return
        counts = find_classes(draft.data).counts
        lone = [value for value, rows in counts.items() if rows == 1]
        # If most values occur once, the column is no class target, and the run's error says so.
        if lone and len(counts) - len(lone) >= 2 and len(counts) <= len(draft.target) / 2:
            reason = f"CHECK: a class of one row cannot be both learnt and tested: {listed(lone)}."
            name = str(draft.dataset.target)
            if column_kind(draft.target) == "number":
                lone = [int(value) if isinstance(value, str) else value for value in lone]
            draft.add("cleaning.rules", {"drop": comparison(name, "in", lone)}, reason)
        counts, is_guess = find_classes(draft.data)
        if len(counts) > 2:
            draft.note("dataset", f"The target has {len(counts):,} classes: {listed(counts)}.")
        elif draft.dataset.positive is None:
            other, positive = map(str, counts)
            if is_guess:
                # Setting it would silence the run's warning that nobody has chosen it.
                question = f"CHECK: name the class to detect, {positive} or {other}. The guess is:"
                draft.offer("dataset.positive", positive, question)
            else:
                draft.set("dataset.positive", positive, "The class to detect.")
