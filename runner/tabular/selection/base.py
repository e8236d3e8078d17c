"""What every way of choosing terms provides."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field
from typing import ClassVar

from runner.config.settings import Option
from runner.core.arrays import Integers
from runner.core.context import Context
from runner.core.frozen import frozen
from runner.core.results import Output
from runner.tabular.design import Design
from runner.tabular.models.base import TabularModel


@frozen
class Selected:
    positions: Integers
    """The terms that were kept."""
    output: Output = field(default_factory=Output)
    """How they were found. It is stored for the saved model only."""


class Selection(Option):
    """How the model's terms are chosen, inside each training set."""

    packages = ("runner.tabular.selection",)
    is_search: ClassVar[bool] = False
    """Whether it searches over subsets, which may take long."""

    def plan(
        self, design: Design, model: TabularModel, fits: int, context: Context
    ) -> Mapping[str, str]:
        """Labelled facts on the cost of `fits` searches. Refuses one that is out of reach."""
        return {}

    def parallel_inside(self) -> bool:
        """Whether one search keeps every core or worker busy."""
        return False

    def select(self, design: Design, model: TabularModel, context: Context) -> Selected | None:
        """The terms to fit, or None to take them all without choosing."""
        raise NotImplementedError


class NoSelection(Selection):
    """Fit every term."""

    name = "none"

    def select(self, design: Design, model: TabularModel, context: Context) -> None:
        return None
