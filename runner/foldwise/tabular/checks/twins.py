"""Detect test rows that copy a training row, or are of the same subject as one."""

from __future__ import annotations

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np
from foldwise.core.messages import AggregateFinding, Finding, Harm
from foldwise.core.results import State
from foldwise.data.subjects import Subjects
from foldwise.metrics.base import Metric
from foldwise.task import Evaluation

_LEAST_SHARE = 0.01
"""The smallest share of such test rows that is reported."""


def twins(
    subjects: Subjects | None,
    evaluation: Evaluation,
    actual: Floats,
    metric: Metric,
    has_test_file: bool,
) -> list[Finding]:
    """A finding if many test rows have a row of their subject in their training set."""
    # To predict a known subject's future from its past is what a time split is for.
    if (
        subjects is None
        or not evaluation.folds
        or (evaluation.is_ordered and not subjects.are_copies)
    ):
        return []
    twinned = _seen_in_training(subjects.numbers, evaluation)
    if twinned.mean() < _LEAST_SHARE:
        return []
    count, total = (len(np.unique(rows)) for rows in (evaluation.rows[twinned], evaluation.rows))
    fields: State = {"count": count, "total": total, "column": None, "metric": metric.label}
    if subjects.are_copies:
        what = "are copies of training rows"
        advice = "If they were entered twice by mistake, drop them with {fix}"
    elif isinstance(subjects.group, str):
        what = "share their '{column}' with a training row"
        advice = "To score new ones, set {fix}"
        fields["column"] = subjects.group
    else:
        what = "match a training row in {columns}, and seem to be of the same subject"
        advice = "To score new subjects, set {fix}"
        fields["columns"] = list(subjects.group)
    if has_test_file:
        advice = "Remove them from one of the two files"
    elif subjects.are_copies:
        fields["fix"] = Fix.adding("cleaning.rules", ["drop_duplicates"])
    else:
        fields["fix"] = Fix.setting("dataset.group", subjects.group) + Fix.setting("split", "group")
    without = ""
    if not twinned.all():
        without = " Without them {metric} is {rest}, not {whole}."
        for name, kept in ("rest", ~twinned), ("whole", np.ones_like(twinned)):
            fields[name] = evaluation.score(metric, actual, kept)
    template = "{count} of {total} test rows " + f"{what}.{without} {advice}."
    return [AggregateFinding("twins", template, harm=Harm.CRITICAL, **fields)]


def _seen_in_training(groups: Integers, evaluation: Evaluation) -> Flags:
    """For each test prediction, whether its fold's training set has a row of the same group."""
    flags, pool, in_pool = [], None, groups
    for fold in evaluation.folds:
        if fold.pool is not pool:  # Most splits have one pool, so it is counted once.
            pool, in_pool = fold.pool, np.bincount(groups[fold.pool] + 1)
        tested, position, times = np.unique(
            groups[fold.test], return_inverse=True, return_counts=True
        )
        flags.append(((in_pool[tested + 1] > times) & (tested >= 0))[position])
    return np.concatenate(flags)
