"""Rows as a model receives them: a matrix of terms, and the level codes of its text columns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.tabular.design.matrices import Matrix

UNSEEN = -2
"""The code of a level that the training rows did not have."""


class CategoricalColumn(NamedTuple):
    """A text column as one code per row. The matrix holds the same column as one-hot terms."""

    feature: str
    levels: list[str]
    """The levels seen in training."""
    shares: Floats
    """Each level's share of the training rows, by weight."""
    positions: Integers
    """The position in the matrix of each level's one-hot term."""
    codes: Integers
    """Each row's index into `levels`, or `UNSEEN`, in the smallest integer type that fits."""


@dataclass(frozen=True)
class EncodedRows:
    """Some rows to fit or to predict. Indexing it selects rows."""

    X: Matrix
    """Rows by terms. For an unseen level, the column's terms hold the levels' training shares."""
    categorical: tuple[CategoricalColumn, ...] = ()
    """The text columns that have a term in `X` for every level."""

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def __getitem__(self, rows: slice | Integers) -> EncodedRows:
        return EncodedRows(self.X[rows], select_rows(self.categorical, rows))

    def with_terms(self, positions: Integers) -> EncodedRows:
        """Keep the terms at `positions`, and the categorical columns that keep all their terms."""
        moved = np.full(self.X.shape[1], -1)
        moved[positions] = np.arange(len(positions))
        columns = (own._replace(positions=moved[own.positions]) for own in self.categorical)
        kept = tuple(column for column in columns if column.positions.min() >= 0)
        return EncodedRows(self.X[:, positions], kept)

    def is_unseen(self) -> np.ndarray:
        """Flag the levels that training did not have, as rows by categorical columns."""
        flags = np.array([column.codes == UNSEEN for column in self.categorical], bool)
        return flags.reshape(len(self.categorical), len(self)).T


def select_rows(
    columns: tuple[CategoricalColumn, ...], rows: slice | Integers
) -> tuple[CategoricalColumn, ...]:
    """The same columns with the codes of `rows` only."""
    return tuple(column._replace(codes=column.codes[rows]) for column in columns)
