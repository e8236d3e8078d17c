"""Detect test rows that copy a training row, or are of the same subject as one."""

from __future__ import annotations

from dataclasses import replace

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
_NEGLIGIBLE = 0.01
"""How much more than the baseline's a score may worsen without them, as a share. A judgement."""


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
    without, harm = "", Harm.CRITICAL
    if not twinned.all():
        without = " Without them {metric} is {rest}, not {whole}."
        (rest, whole), (usual_rest, usual_whole) = (
            [one.score(metric, actual, kept) for kept in (~twinned, np.ones_like(twinned))]
            for one in (evaluation, replace(evaluation, predictions=evaluation.baseline))
        )
        fields |= {"rest": rest, "whole": whole}
        # The other rows may just be harder to predict, and then the baseline loses as much.
        excess = metric.loss(rest * usual_whole) - metric.loss(whole * usual_rest)
        if twinned.mean() <= 0.5 and excess <= _NEGLIGIBLE * abs(whole * usual_rest):
            harm = Harm.MODERATE
            without += (
                " The gain over the baseline is no smaller, so they do not seem to flatter this "
                "model, though they could a more flexible one."
            )
    template = "{count} of {total} test rows " + f"{what}.{without} {advice}."
    return [AggregateFinding("twins", template, harm=harm, **fields)]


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
