"""The default split, where only the data can show that shuffled folds would not be honest."""

from __future__ import annotations

from foldwise.config.settings import Columns
from foldwise.core.columns import present
from foldwise.data.cleaned import Cleaned
from foldwise.data.loading.checks import time_columns
from foldwise.data.splits.base import Split
from foldwise.data.splits.by_column import Grouped, Timed
from foldwise.data.splits.by_position import KFold
from foldwise.data.splits.cutoff import Cutoff
from foldwise.data.splits.per_user import UserLatest
from foldwise.data.subjects import are_rare_levels, find_subjects

_MANY_REPEATS = 0.1
"""If a smaller share of the rows repeat a subject, shuffled folds stay and a finding says so."""


def suited_split(split: Split, data: Cleaned, levels: Columns) -> Split:
    """Replace a `split` that the config left at its default, if `data` calls for another.

    `levels` are the columns that the config treats as levels or groups. New rows are expected to
    share their values, so they are not taken for the ids of subjects.
    """
    dataset, structure = data.dataset, data.structure
    # With few groups or times, the default number of folds is as many as they allow.
    if split == Timed() and structure.times is not None:
        return Timed(folds=max(min(Timed.folds, int(structure.times.max())), 1))
    if split == Grouped() and structure.groups is not None:
        return Grouped(folds=max(min(Grouped.folds, int(structure.groups.max()) + 1), 2))
    if data.held_out is not None or type(split) is not KFold or split != KFold(folds=split.folds):
        return split
    if dataset.user is not None:
        return (_latest_choices(data) if split == KFold() else None) or split
    subjects = find_subjects(data)
    if subjects is None or subjects.repeats < _MANY_REPEATS * len(data.frame):
        return split
    is_declared = isinstance(subjects.group, str) and subjects.group in present(levels, data.frame)
    has_enough = len(data.frame) - subjects.repeats >= 2 * split.folds
    if is_declared or not has_enough or are_rare_levels(subjects, data):
        return split
    return Grouped(find=True, folds=split.folds)


def _latest_choices(data: Cleaned) -> Split | None:
    """A split that tests on the latest clicks or ratings, if they have times."""
    frame, dataset = data.frame, data.dataset
    times = (frame[name] for name in reversed(time_columns(frame)))
    timed = next((t for t in times if not t.hasnans and t.nunique() >= KFold.folds), None)
    if timed is None:
        return None
    if dataset.target is None:
        return Cutoff(column=str(timed.name))
    # People rate in bursts. After a cutoff in MovieLens, a model has the history for only 9% of
    # the ratings, so every model would score as the baseline does.
    has_histories = frame[dataset.user].nunique() < len(frame)
    return UserLatest(column=str(timed.name)) if has_histories else None
