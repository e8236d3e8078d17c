"""Names for the kinds of array that pass between components."""

from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Floats: TypeAlias = "NDArray[np.float64]"
Integers: TypeAlias = "NDArray[np.integer[Any]]"
Flags: TypeAlias = "NDArray[np.bool_]"

Rows: TypeAlias = Integers
"""Positions in the cleaned table, ascending."""

Arrays: TypeAlias = "dict[str, NDArray[Any]]"
"""Named arrays of numbers or fixed-width text: what can be checkpointed without pickle."""
