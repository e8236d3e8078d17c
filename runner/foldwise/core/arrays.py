"""Type aliases for the arrays that components exchange, and helpers for dictionaries of arrays."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from foldwise.core.lazy import np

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
    """Select `rows` from each of the `columns`."""
    return {name: column[rows] for name, column in columns.items()}


def concatenated(parts: Sequence[Arrays]) -> Arrays:
    """Stack the `parts`, which have the same columns, one below another."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def labelled(label: str, arrays: Arrays) -> Arrays:
    """Prefix each key with `label`, so that several sets of arrays can share one dictionary."""
    return {f"{label}/{name}": values for name, values in arrays.items()}


def with_label(label: str, arrays: Arrays) -> Arrays:
    """Select the keys that `labelled` prefixed with `label`, and strip the prefix."""
    prefix = f"{label}/"
    return {name.removeprefix(prefix): v for name, v in arrays.items() if name.startswith(prefix)}


def weights_of(weights: "Floats | None", rows: "Integers | Flags | slice") -> "Floats | None":
    """Select the `weights` of some `rows`, or return None if the data is unweighted."""
    return None if weights is None else weights[rows]


def mean_of_others(values: Floats, weights: "Floats | None") -> Floats:
    """For each row, the weighted mean of all the other rows' values."""
    weights = np.ones(len(values)) if weights is None else weights
    weighted = weights * values
    return np.asarray((weighted.sum() - weighted) / (weights.sum() - weights))
