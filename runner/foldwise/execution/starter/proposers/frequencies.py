"""Recognising a table of counts, in which each line stands for many identical rows."""

from __future__ import annotations

import math

from foldwise.data.dataset import Dataset
from foldwise.data.draft import Draft, Proposer
from foldwise.data.row_findings import is_named_like_count
from foldwise.data.values.kinds import column_kind


class Frequencies(Proposer):
    """In such a table the other columns are crossed: at least half of their combinations have a
    line, and none has two."""

    name = "dataset.frequency"
    position = 20

    def applies_to(self, dataset: Dataset) -> bool:
        return dataset.user is None and not dataset.number_columns

    def propose(self, draft: Draft) -> None:
        frame = draft.data.frame.drop(columns=list(draft.data.row_names))
        for name, column in draft.free_columns.items():
            if not is_named_like_count(name) or column_kind(column) != "number":
                continue
            others = frame.drop(columns=name, errors="ignore")
            if (
                ((column >= 0) & (column % 1 == 0)).all()
                and math.prod(others.nunique().tolist()) <= 2 * len(frame)
                and not others.duplicated().any()
            ):
                reason = "CHECK: each line seems to stand for this many identical rows."
                draft.set("dataset.frequency", name, reason)
                draft.reread()
                return
