"""What every feature step provides, and the training set that it learns from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from copy import copy
from typing import ClassVar, NamedTuple, Self, cast

from foldwise.config.limits import Limits
from foldwise.config.settings import Columns, Settings
from foldwise.core.arrays import Flags, Floats, Rows, weights_of
from foldwise.core.columns import present
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.registry import Registered
from foldwise.tabular.features.columns import Column, Inputs, Levels, input_rows
from foldwise.tabular.features.encoder import Arrange, Encoder, Evaluator, Lineage, chain
from foldwise.tabular.features.transform import Transform
from foldwise.targets.base import Target


class TrainingSet:
    """The training rows, as the steps so far have left them. Columns are made on demand."""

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
        """The numeric inputs that have gaps in the whole table, with how many."""
        self.transforms: list[Transform] = []
        self._y, self._weights, self._limits = y, weights, limits
        self._lineages: dict[str, Lineage] = {name: name for name in inputs}
        no_numbers = np.empty(0)
        self._empty: dict[str, Column] = {
            name: input_rows(column, rows[:0]) if isinstance(column, Levels) else no_numbers
            for name, column in inputs.items()
        }
        """Each column for no rows, which shows its kind."""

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
        return cast(
            "Floats", Evaluator.of_rows(self.inputs, self.rows).column(self._lineages[name])
        )

    def levels(self, name: str) -> Levels:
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
        self.transforms += transforms
        chain(self._lineages, transforms)
        for made in transforms:
            if isinstance(made, Arrange):
                self._empty = {name: self._empty[name] for name in made.kept}
            else:
                self._empty[made.column] = made.apply(*map(self._empty.get, made.sources))

    def check_term_count(self, count: int, fix: str) -> None:
        """Refuse to expand to so many terms, if that is over the limit."""
        if count > self._limits.terms:
            raise InputError(
                f"The features expand to {count:,} terms, over the limit of "
                f"{self._limits.terms:,}. {fix}, use fewer columns, or raise limits.terms."
            )


class LeaveOneOutSupport(NamedTuple):
    """What leaving out any one row changes in a step's transforms. Nothing else may change."""

    rescales: bool = False
    """Whether numeric columns are shifted and scaled a little otherwise."""
    refit: Flags | bool = False
    """The rows without which more than that changes. Each is given a fit of its own."""


def check_text(key: str, names: Columns, kinds: Mapping[str, str], fix: str) -> None:
    """Refuse a feature that `key` names, unless it holds text."""
    for name in sorted(present(names, kinds)):
        if kinds[name] != "text":
            raise InputError(f"features.{key} names '{name}', which holds {kinds[name]}s. {fix}")


class FeatureStep(Settings, Registered):
    """One link in the chain from columns to terms. Its fields are keys of `features`."""

    packages = ("foldwise.tabular.features.steps",)
    position: ClassVar[float]
    """Its place in the chain."""

    @property
    def named_columns(self) -> Mapping[str, Columns]:
        """The columns that each of its keys names. Such a column is never left out as an id."""
        return {}

    @property
    def level_columns(self) -> Columns:
        """The columns that it needs as levels, even if they hold numbers."""
        return ()

    def claim_text_columns(self, frame: pd.DataFrame, names: list[str]) -> Self:
        """This step, set to take any of these text columns that would otherwise be left out."""
        return self

    def check_columns(self, frame: pd.DataFrame, kinds: Mapping[str, str]) -> None:
        """Raise InputError, before any fit, if it cannot be run on the features, of these kinds."""

    def fit(self, training: TrainingSet) -> Iterable[Transform]:
        """What it learns from the training rows. A step that is turned off gives nothing."""
        raise NotImplementedError

    def for_new_rows(self, training: TrainingSet) -> Iterable[Transform]:
        """Transforms of the inputs that only new rows may need. A saved model starts with them."""
        return ()

    def leave_one_out(self, training: TrainingSet) -> LeaveOneOutSupport | None:
        """Declare that a closed form may stand in for fitting this step without each row."""
        return None

    def summary(self, training: TrainingSet) -> Mapping[str, str]:
        """Labelled facts for the console and the report."""
        return {}
