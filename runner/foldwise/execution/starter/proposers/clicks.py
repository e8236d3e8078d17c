"""Telling the rows that are choices from those that were only shown, or were returned."""

from __future__ import annotations

import re

from foldwise.core.columns import normalise_name
from foldwise.core.lazy import pd
from foldwise.data.dataset import Dataset
from foldwise.data.draft import Draft, Proposer
from foldwise.data.expressions.syntax import comparison
from foldwise.data.loading.checks import time_columns
from foldwise.data.splits.by_position import KFold
from foldwise.data.values.class_labels import affirming_label
from foldwise.data.values.kinds import column_kind

_UNDONE = re.compile(r"return(?!ing)|refund|cancel|skip|dislike|reject|\bun(click|like)|\bnot?\b")
_CHOSEN = re.compile(r"click|bought|buy|purchas|order|conver|watch|play|\blike|accept|chose|label")
_QUANTITY = re.compile(r"quantity|qty")


class Clicks(Proposer):
    """Every row of a table of clicks counts as a choice, so the other rows must be dropped."""

    name = "rules for clicks"
    position = 20

    def applies_to(self, dataset: Dataset) -> bool:
        return dataset.user is not None and dataset.target is None

    def propose(self, draft: Draft) -> None:
        for name, column in draft.free_columns.items():
            words = re.sub(r"[\W_]", " ", normalise_name(name))
            if _QUANTITY.fullmatch(words) and column_kind(column) == "number" and column.min() <= 0:
                reason = f"CHECK: a {name} of 0 or less is taken for a return."
                draft.add("cleaning.rules", {"keep": comparison(name, ">", 0)}, reason)
            elif (yes := _yes(column)) is not None:
                is_undone, condition = _UNDONE.search(words), comparison(name, "==", yes)
                rule = {"drop" if is_undone else "keep": condition}
                if is_undone or _CHOSEN.search(words):
                    reason = f"CHECK: {name} seems to say which rows are the user's choices."
                    draft.add("cleaning.rules", rule, reason)
                else:
                    question = f"CHECK: every row counts as a choice. If {name} says which are:"
                    draft.offer("cleaning.rules", rule, question)


def _yes(column: pd.Series) -> str | int | None:
    """The value that means yes, if the column is one of yes and no."""
    if len(values := column.dropna().unique().tolist()) != 2:
        return None
    if column_kind(column) == "text":
        return affirming_label(*values)
    return 1 if set(values) == {0, 1} else None


class ClickTimes(Proposer):
    """Clicks are tested on the latest ones. Ratings get `split=user_latest` with no setting."""

    name = "time of the clicks"
    position = 60

    def applies_to(self, dataset: Dataset) -> bool:
        is_open = dataset.time is None and dataset.test_path is None
        return dataset.user is not None and dataset.target is None and is_open

    def propose(self, draft: Draft) -> None:
        frame = draft.data.frame
        for name in time_columns(frame):
            if not frame[name].hasnans and frame[name].nunique() >= KFold.folds:
                reason = "The latest rows are tested on, so that nothing is learnt from the future."
                draft.set("dataset.time", name, reason)
