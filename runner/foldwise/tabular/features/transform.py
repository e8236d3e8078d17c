"""What a feature step learns: a function from some columns to one."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from foldwise.core.messages import Note
from foldwise.core.registry import Storable
from foldwise.core.results import State
from foldwise.tabular.design.base import Term
from foldwise.tabular.features.columns import Column


@dataclass(frozen=True)
class Transform(Storable):
    """Its fields are JSON values, so that it can be stored and compared. It learns nothing."""

    packages = ("foldwise.tabular.features.steps",)
    has_fixed_names: ClassVar[bool] = False
    """Whether the names of its terms add nothing from the data to those of its sources, as in
    `log(area)`. Only then are new names shown in a report that withholds individual rows."""
    is_increasing: ClassVar[bool] = False
    """Whether its one term rises with its one source, so that a slope gives the direction."""

    shares_source: ClassVar[bool] = False
    """Whether other transforms read its one source too, so that this is worth computing once."""

    column: str
    """The column that it gives, which replaces any of the same name."""

    @classmethod
    def from_fields(cls, fields: State, trust: bool) -> Self:
        """Rebuild a stored transform. Without `trust`, no code that it names may run."""
        return cls(**fields)

    @property
    def sources(self) -> list[str]:
        """The columns that it takes."""
        return [self.column]

    @property
    def terms(self) -> list[Term]:
        """What its column stands for in a design, if no later transform replaces it."""
        return [Term(self.column, self.column)]

    @property
    def level_shares(self) -> tuple[list[str], list[float]]:
        """The levels and their training shares, if its terms are one-hot with a reference level."""
        raise NotImplementedError

    def apply(self, *sources: Any) -> Column:
        """The new column, row for row. It leaves its sources unchanged. NaN means no prediction."""
        raise NotImplementedError

    def notes(self, *sources: Any) -> Iterable[Note]:
        """What the reader of predictions for these new rows should know."""
        return ()
