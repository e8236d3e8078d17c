"""Run all the checks. Those that depend only on the data run once and are shared."""

from __future__ import annotations

from collections.abc import Mapping

from foldwise.core.arrays import Floats
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.core.results import Output
from foldwise.data.cleaned import Cleaned
from foldwise.data.row_findings import row_findings
from foldwise.data.subjects import find_subjects
from foldwise.tabular.checks.class_leaks import class_leaks
from foldwise.tabular.checks.columns import useless_columns
from foldwise.tabular.checks.extrapolation import extrapolation
from foldwise.tabular.checks.leaks import leaks
from foldwise.tabular.checks.twins import twins
from foldwise.tabular.design.base import Design, term_count
from foldwise.tabular.features.columns import Inputs
from foldwise.targets.base import Target
from foldwise.task import Evaluation

_MANY_NEGATIVE = 0.05
"""A smaller share of impossible predictions is no reason to change the model. A judgement."""


class Checks:
    def __init__(
        self,
        *,
        data: Cleaned,
        target: Target,
        actual: Floats,
        inputs: Inputs,
        gaps: dict[str, int],
        reserved: tuple[str, ...],
        time_inputs: tuple[str, ...],
    ) -> None:
        name = str(data.dataset.target)
        # The time counts the rows, and lies beyond its training range, by design.
        self._inputs = {key: column for key, column in inputs.items() if key not in time_inputs}
        self._has_test_file = data.held_out is not None
        self._actual, self._row_numbers = actual, data.frame.index.to_numpy()
        self._target, self._metric = target, target.metrics[0]
        self._subjects = find_subjects(data, reserved)
        dates = {key: key.rpartition(".")[0] for key in inputs if key not in data.frame}
        self._data_findings = [
            *_leaks(inputs, target, actual, name, dates),
            *useless_columns(self._inputs, gaps, list(data.frame.columns), self._row_numbers),
            *row_findings(data),
            *(found for kind in Target.options().values() for found in kind.overlooked(data)),
        ]

    def describe(self, design: Design, evaluation: Evaluation) -> Output:
        """Run the checks for one run. `design` holds the saved model's training rows."""
        findings = [
            *self._data_findings,
            *_too_wide(design),
            *twins(self._subjects, evaluation, self._actual, self._metric, self._has_test_file),
            *extrapolation(self._inputs, evaluation, self._target, self._actual, self._row_numbers),
            *_negative_counts(self._target, self._actual, evaluation),
        ]
        checks = ["features that give the target away", "constant or mostly empty columns"]
        # Under a time split only exact copies would count, so it is not claimed there.
        if evaluation.folds and not evaluation.is_ordered:
            checks.append("test rows repeated in training")
        return Output(findings=findings, checks=checks)


def _leaks(
    inputs: Inputs, target: Target, actual: Floats, name: str, dates: Mapping[str, str]
) -> list[Finding]:
    """Check each column of the outcome. A further column of two values counts as classes."""
    main, *others = np.atleast_2d(actual.T)
    found = (class_leaks if target.class_values else leaks)(inputs, main, name, dates)
    for column, values in zip(target.outcome_columns.values(), others, strict=True):
        is_flag = np.isin(values, (0, 1)).all()
        found += (class_leaks if is_flag else leaks)(inputs, values, column, dates)
    return found


def _negative_counts(target: Target, actual: Floats, evaluation: Evaluation) -> list[Finding]:
    """A finding if the target looks like counts, and many test predictions are below zero."""
    if not (target.is_least_squares and evaluation.folds) or actual.min() < 0:
        return []
    share = float(np.mean(evaluation.predictions["predicted"] < 0))
    if share < _MANY_NEGATIVE or (actual % 1).any():
        return []
    template = (
        "The target looks like counts, but {share:.0%} of the predictions are below zero. A model "
        "of counts never predicts that: use {fix}."
    )
    fix = Fix.setting("model", "glm")
    return [AggregateFinding("negative_counts", template, share=share, fix=fix)]


def _too_wide(design: Design) -> list[Finding]:
    """A finding if `design` has at least as many terms as rows."""
    if term_count(design.terms) < len(design.y):
        return []
    template = (
        "There are {term_count} terms for {rows} training rows, so many models fit them perfectly. "
        "Trust only the test score, and prefer a penalised model, a selection or fewer features."
    )
    return [
        AggregateFinding(
            "more_terms_than_rows",
            template,
            term_count=term_count(design.terms),
            rows=len(design.y),
        )
    ]
