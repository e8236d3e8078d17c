"""The fitted result of a feature step: a function from some columns to one."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from foldwise.core.messages import Note
from foldwise.core.registry import Storable
from foldwise.core.results import State
from foldwise.core.sql.dialects import no_sql
from foldwise.tabular.design.base import Term
from foldwise.tabular.features.columns import Column
from foldwise.tabular.sql.terms import SqlColumn


@dataclass(frozen=True)
class Transform(Storable):
    """A fitted function of columns. Its fields are JSON values, so it can be stored and
    compared."""

    packages = ("foldwise.tabular.features.steps",)
    has_fixed_names: ClassVar[bool] = False
    """Whether the names of its terms add nothing from the data to those of its sources, as in
    `log(area)`. Only then are new names shown in a report that withholds individual rows."""
    is_increasing: ClassVar[bool] = False
    """Whether its one term rises with its one source, so that a slope gives the direction."""

    mixes_sources: ClassVar[bool] = False
    """Whether its output blends its sources, so that contributions name the output and not them."""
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
        """The terms that its column contributes to a design, unless a later transform replaces
        it."""
        return [Term(self.column, self.column)]

    @property
    def level_shares(self) -> tuple[list[str], list[float]]:
        """The levels and their training shares, if its terms are one-hot with a reference level."""
        raise NotImplementedError

    def apply(self, *sources: Any) -> Column:
        """Compute the new column without modifying the inputs. NaN in a row means no prediction.

        Args:
            *sources: The values of each column in `self.sources`, for the same rows.
        """
        raise NotImplementedError

    def to_sql(self, *sources: Any) -> SqlColumn:
        """What `apply` computes, in SQL.

        Args:
            *sources: Each column in `self.sources`: a `Sql`, or a list for a block of terms.
        """
        raise no_sql(
            f"The feature step '{self.name}', which makes '{self.column}',",
            "Run again without it.",
        )

    def notes(self, *sources: Any) -> Iterable[Note]:
        """Notes for the user about new rows, such as an unseen level. It takes what `apply`
        takes."""
        return ()
