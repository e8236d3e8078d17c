"""Names for the kinds of array that pass between components."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from runner.core.lazy import np

if TYPE_CHECKING:
    from numpy.typing import NDArray

Floats: TypeAlias = "NDArray[np.float64]"
Integers: TypeAlias = "NDArray[np.integer[Any]]"
Flags: TypeAlias = "NDArray[np.bool_]"

Rows: TypeAlias = Integers
"""Positions in the cleaned table, ascending."""

Arrays: TypeAlias = "dict[str, NDArray[Any]]"
"""Named arrays of numbers or fixed-width text: what can be checkpointed without pickle."""


def taken(columns: Arrays, rows: "Integers | Flags") -> Arrays:
    """Some rows of each column."""
    return {name: column[rows] for name, column in columns.items()}


def concatenated(parts: Sequence[Arrays]) -> Arrays:
    """The rows of each part in turn. The parts have the same columns."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
