"""What every way of choosing terms provides."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from foldwise.config.settings import Option
from foldwise.core.arrays import Integers
from foldwise.core.context import Context
from foldwise.core.results import Output
from foldwise.tabular.design.base import Design
from foldwise.tabular.models.base import TabularModel


@dataclass(frozen=True)
class Selected:
    positions: Integers
    """The terms that were kept."""
    output: Output = field(default_factory=Output)
    """How they were found. It is stored for the saved model only."""


class Selection(Option):
    """How the model's terms are chosen, inside each training set."""

    packages = ("foldwise.tabular.selection",)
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
