"""The cleaned rows that an experiment works on."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.lazy import pd
from foldwise.core.results import Output, State
from foldwise.data.dataset import Dataset
from foldwise.data.structure import RowStructure
from foldwise.data.time_column import find_time_column


@dataclass(frozen=True)
class Cleaned:
    """A dataset after reading and cleaning."""

    frame: pd.DataFrame
    """Rows in file order, indexed by `row`. Columns are finite float64, `str` or datetimes, and a
    gap is NaN or NaT. `user` and `item` are categorical, with sorted `str` categories that all
    occur. The target has no gaps. Under `dataset.frequency` these are the expanded rows."""
    dataset: Dataset
    """The dataset's settings, with its column names spelt as in `frame`."""
    held_out: Flags | None = None
    """Which rows came from `dataset.test_path`. They follow the others, and their `row` starts
    again from 1."""
    files: list[State] = field(default_factory=list)
    """For the manifest: each file's `path`, `sha256`, `rows` and how it was read."""
    output: Output = field(default_factory=Output)
    """The ledger, the dropped rows, and the findings on reading and cleaning."""
    state: State = field(default_factory=dict)
    """What is needed to read and clean new rows in the same way."""
    raw: pd.DataFrame | None = None
    """The main file's rows before any rule, indexed by `row`. It shares memory with `frame`."""
    row_names: tuple[str, ...] = ()
    """Columns that a program added to label the rows, such as a saved pandas index."""
    grades: dict[str, list[str]] = field(default_factory=dict)
    """The levels of each column that came as an ordered categorical, the lowest first."""
    target_codes: dict[str, str] = field(default_factory=dict)
    """The code of each of the target's value labels, or spellings such as `01`, in code order."""
    target_type: str = ""
    """The type of the target's values in a typed source, such as `boolean` or `string`."""
    instants: dict[str, pd.Series] = field(default_factory=dict)
    """The UTC version of each column of times that have a zone. `frame` holds their local time."""
    strata: Integers | None = None
    """Each row's class, for stratified splits."""
    searches: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)
    """What slow searches of these rows found, so that the split and the checks need only one."""

    @cached_property
    def time_column(self) -> str | None:
        """The column of times that the rows are sorted by, if there is one."""
        return find_time_column(self.frame, self.dataset.target)

    @cached_property
    def structure(self) -> RowStructure:
        """Each row's group, time and number of trials, as far as the dataset declares them."""
        return RowStructure.of(self.frame, self.dataset, self.instants)

    @property
    def weights(self) -> Floats | None:
        """The `dataset.weight` column times any `dataset.trials`, scaled to a mean of 1."""
        if not (names := [name for name in (self.dataset.weight, self.dataset.trials) if name]):
            return None
        weights: Floats = self.frame[names].to_numpy(float).prod(axis=1)
        return weights / float(weights.mean())
