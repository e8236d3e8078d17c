"""Every check, with the part that depends on the data alone done once."""

from __future__ import annotations

from runner.core.messages import Finding
from runner.data.cleaned import Cleaned
from runner.tabular.checks.columns import useless_columns
from runner.tabular.checks.extrapolation import extrapolation
from runner.tabular.checks.leaks import leaks
from runner.tabular.checks.twins import likenesses, twins
from runner.tabular.design import Design
from runner.tabular.features import Inputs
from runner.task import Evaluation


class Checks:
    def __init__(
        self, data: Cleaned, inputs: Inputs, gaps: dict[str, int], reserved: tuple[str, ...]
    ) -> None:
        name = str(data.dataset.target)
        self._inputs, self._has_test_file = inputs, data.held_out is not None
        self._target, self._row_numbers = data.frame[name].to_numpy(), data.frame.index.to_numpy()
        self._alike = likenesses(data, inputs, reserved)
        self._on_data = [
            *leaks(inputs, self._target, name),
            *useless_columns(inputs, gaps, list(data.frame.columns), self._row_numbers),
        ]

    def findings(self, design: Design, evaluation: Evaluation) -> list[Finding]:
        """`design` is the saved model's."""
        return [
            *self._on_data,
            *_too_wide(design),
            *twins(self._alike, evaluation, self._target, self._has_test_file),
            *extrapolation(self._inputs, evaluation, self._target, self._row_numbers),
        ]


def _too_wide(design: Design) -> list[Finding]:
    if len(design.terms) < len(design.y):
        return []
    message = (
        f"There are {len(design.terms):,} terms for {len(design.y):,} training rows, so many "
        "models fit them perfectly. Trust only the test score, and prefer a penalised model, a "
        "selection or fewer features."
    )
    return [Finding("more_terms_than_rows", "{text}", text=message)]
