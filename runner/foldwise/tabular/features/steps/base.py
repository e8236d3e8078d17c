"""The base class of feature steps, and the training set that they are fitted on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from copy import copy
from typing import ClassVar, NamedTuple, Self, cast

from foldwise.config.limits import Limits
from foldwise.config.settings import Columns, Settings
from foldwise.core.arrays import Flags, Floats, Rows, weights_of
from foldwise.core.columns import present
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pd
from foldwise.core.registry import Registered
from foldwise.tabular.features.columns import Column, Inputs, Levels, input_rows
from foldwise.tabular.features.encoder import Arrange, Encoder, Evaluator, Lineage, chain
from foldwise.tabular.features.transform import Transform
from foldwise.targets.base import Target


class TrainingSet:
    """The training rows after the steps fitted so far. Columns are computed on demand."""

    def __init__(
        self,
        inputs: Inputs,
        gaps: Mapping[str, int],
        y: Floats,
        weights: Floats | None,
        rows: Rows,
        limits: Limits,
        target: Target,
        exposure: Floats | None,
    ) -> None:
        self.inputs, self.rows, self.target, self._exposure = inputs, rows, target, exposure
        self.gaps = gaps
        """The number of gaps in the whole table, for each numeric input that has any."""
        self.transforms: list[Transform] = []
        self._y, self._weights, self._limits = y, weights, limits
        self._lineages: dict[str, Lineage] = {name: name for name in inputs}
        no_numbers = np.empty(0)
        self._empty: dict[str, Column] = {
            name: input_rows(column, rows[:0]) if isinstance(column, Levels) else no_numbers
            for name, column in inputs.items()
        }
        """Each column with zero rows, which is enough to tell its kind."""

    @property
    def y(self) -> Floats:
        """The target of the training rows, on the scale that it is fitted on."""
        return self._y[self.rows]

    @property
    def weights(self) -> Floats | None:
        return weights_of(self._weights, self.rows)

    @property
    def exposure(self) -> Floats | None:
        return None if self._exposure is None else self._exposure[self.rows]

    @property
    def number_columns(self) -> list[str]:
        return [n for n, c in self._empty.items() if isinstance(c, np.ndarray) and c.ndim == 1]

    @property
    def level_columns(self) -> list[str]:
        return [name for name, column in self._empty.items() if isinstance(column, Levels)]

    @property
    def encoder(self) -> Encoder:
        return Encoder(dict(self._lineages))

    def numbers(self, name: str) -> Floats:
        """The training values of the numeric column `name`."""
        return cast(
            "Floats", Evaluator.of_rows(self.inputs, self.rows).column(self._lineages[name])
        )

    def levels(self, name: str) -> Levels:
        """The training values of the text column `name`."""
        return cast(Levels, Evaluator.of_rows(self.inputs, self.rows).column(self._lineages[name]))

    def copy(self) -> TrainingSet:
        """A copy to which transforms can be added without changing this one."""
        other = copy(self)
        other.transforms, other._lineages = list(self.transforms), dict(self._lineages)
        other._empty = dict(self._empty)
        return other

    def is_input(self, name: str) -> bool:
        """Whether an input is as it was read, so that no step has replaced or removed it."""
        return self._lineages.get(name) == name

    def add(self, transforms: list[Transform]) -> None:
        """Append fitted `transforms` to the chain."""
        self.transforms += transforms
        chain(self._lineages, transforms)
        for made in transforms:
            if isinstance(made, Arrange):
                self._empty = {name: self._empty[name] for name in made.kept}
            else:
                self._empty[made.column] = made.apply(*map(self._empty.get, made.sources))

    @property
    def most_terms(self) -> int:
        return self._limits.terms

    def check_term_count(self, count: int, advice: str, *fixes: Fix) -> None:
        """Raise InputError if `count` terms exceed `limits.terms`. `advice` names any `fixes`."""
        if count > self._limits.terms:
            raise InputError(
                f"The features expand to {count:,} terms, over the limit of "
                f"{self._limits.terms:,}. {advice}, use fewer columns, or raise limits.terms.",
                *fixes,
            )


class LeaveOneOutSupport(NamedTuple):
    """How a step's fit changes when one row is left out. It promises that nothing else changes."""

    rescales: bool = False
    """Whether the centres and scales of numeric columns change."""
    refit: Flags | bool = False
    """The rows whose removal changes more than that. Each of them is refitted explicitly."""


def check_text(key: str, names: Columns, kinds: Mapping[str, str], fix: str) -> None:
    """Raise InputError if a feature that `features.<key>` names does not hold text."""
    for name in sorted(present(names, kinds)):
        if kinds[name] != "text":
            raise InputError(f"features.{key} names '{name}', which holds {kinds[name]}s. {fix}")


class FeatureStep(Settings, Registered):
    """One step in the chain from columns to terms. Its fields become keys of `features`."""

    packages = ("foldwise.tabular.features.steps",)
    position: ClassVar[float]
    """Steps run in rising order of this. Gaps are filled at 10, and text is one-hot encoded at
    40."""

    @property
    def named_columns(self) -> Mapping[str, Columns]:
        """The columns that each of its keys names. Such a column is never left out as an id."""
        return {}

    @property
    def level_columns(self) -> Columns:
        """The columns that it needs as levels, even if they hold numbers."""
        return ()

    def claim_text_columns(self, frame: pd.DataFrame, names: list[str]) -> Self:
        """A copy of this step that also handles any of these columns that it can use.

        Args:
            frame: The cleaned table.
            names: Text columns that have too many distinct values to one-hot encode.
        """
        return self

    def check_columns(self, frame: pd.DataFrame, kinds: Mapping[str, str]) -> None:
        """Raise InputError, before any fit, if the step cannot be run on these features.

        Args:
            frame: The cleaned table.
            kinds: The kind of each feature column: `number`, `text` or `date`.
        """

    def fit(self, training: TrainingSet) -> Iterable[Transform]:
        """Fit on `training`, and return the transforms. A step that is turned off returns none."""
        raise NotImplementedError

    def for_new_rows(self, training: TrainingSet) -> Iterable[Transform]:
        """Transforms that only new rows need, fitted on `training`. A saved model applies them
        first."""
        return ()

    def leave_one_out(self, training: TrainingSet) -> LeaveOneOutSupport | None:
        """How leaving one row out of `training` changes the fit. None rules out the closed form."""
        return None

    def summary(self, training: TrainingSet) -> Mapping[str, str]:
        """Summary lines for the console and the report, by label, given the fitted `training`."""
        return {}
