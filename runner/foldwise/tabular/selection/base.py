"""The base class of feature selections."""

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
    """The result of a selection on one training set."""

    positions: Integers
    """The positions in the design of the terms that were kept."""
    output: Output = field(default_factory=Output)
    """Tables, findings and summary lines on the search. Only the saved model's are stored."""


class Selection(Option):
    """How the model's terms are chosen, inside each training set."""

    packages = ("foldwise.tabular.selection",)
    is_search: ClassVar[bool] = False
    """Whether it searches over subsets, and so may take a long time."""

    def plan(
        self, design: Design, model: TabularModel, fits: int, context: Context
    ) -> Mapping[str, str]:
        """Estimate the cost of selecting, as labelled lines for the run's plan.

        The run will select `fits` times for `model`, on designs like `design`, using the cores
        in `context.jobs`. Raise InputError if that would take too long or need too much memory.
        """
        return {}

    def parallel_inside(self) -> bool:
        """Whether a single search uses every core or worker, so that folds should run one at a
        time."""
        return False

    def select(self, design: Design, model: TabularModel, context: Context) -> Selected | None:
        """Choose the terms that `model` will be fitted to, or return None to keep them all.

        `design` holds the training rows only. `context` gives the seed, the inner folds, and
        `map` for parallel work.
        """
        raise NotImplementedError


class NoSelection(Selection):
    """Fit every term."""

    name = "none"

    def select(self, design: Design, model: TabularModel, context: Context) -> None:
        return None
