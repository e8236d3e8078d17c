"""What a row is: which rows belong together, when each was observed, and how many trials it has."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from foldwise.config.settings import Columns
from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.wording import counted
from foldwise.data.dataset import Dataset


@dataclass(frozen=True)
class RowStructure:
    """The one description of the rows that splits, standard errors and findings all read.

    Each array has a value per row, and is None if the dataset does not declare it. There is none
    for `dataset.frequency`, because the cleaned table already holds every row that it stands for.
    """

    group_columns: Columns = ()
    """The columns of `dataset.group`."""
    groups: Integers | None = None
    """Each row's group, numbered from 0 in the whole table. Some rows may lack some numbers."""
    time_column: str | None = None
    """The column of `dataset.time`."""
    times: Integers | None = None
    """The rank of each row's time among the distinct times of the whole table, from 0."""
    trials: Floats | None = None
    """Each row's number of trials. The target is then the share of them that succeeded."""
    is_weighted: bool = False
    """Whether `dataset.weight` is set. The weights of a design also hold any trials."""

    @classmethod
    def of(
        cls, frame: pd.DataFrame, dataset: Dataset, instants: Mapping[str, pd.Series]
    ) -> RowStructure:
        """Describe the cleaned `frame`. `instants` holds the UTC version of any zoned times."""
        columns, time = dataset.group_columns, dataset.time
        times = None if time is None else instants.get(time, frame[time])
        return cls(
            columns,
            group_numbers(frame, columns) if columns else None,
            time,
            None if times is None else ranks(times, "dataset.time", as_time=True)[0],
            None if dataset.trials is None else frame[dataset.trials].to_numpy(float),
            dataset.weight is not None,
        )

    def take(self, rows: Integers | Flags) -> RowStructure:
        """The description of some of the rows. Groups and times keep their numbers."""
        return replace(
            self,
            groups=None if self.groups is None else self.groups[rows],
            times=None if self.times is None else self.times[rows],
            trials=None if self.trials is None else self.trials[rows],
        )

    @property
    def group_label(self) -> str:
        """The group's columns as they are written in a sentence, such as "store and item"."""
        *others, last = self.group_columns or [""]
        if len(others) > 3:
            others, last = others[:2], f"{len(others) - 1} more columns"
        return f"{', '.join(others)} and {last}" if others else last


def group_numbers(frame: pd.DataFrame, columns: Columns) -> Integers:
    """Number the sets of rows that are equal in `columns`, in sorted order.

    A row with a gap in all of them is known to belong with no other, so it is a group of its own.
    """
    numbers = frame.groupby(list(columns), dropna=False, observed=True).ngroup().to_numpy(copy=True)
    if (is_alone := frame[list(columns)].isna().all(axis=1).to_numpy()).any():
        numbers[is_alone] = numbers.max() + np.arange(is_alone.sum())
    return np.asarray(numbers)


def ranks(values: pd.Series, key: str, as_time: bool = False) -> tuple[Integers, pd.Index]:
    """Rank each of `values`, which the setting `key` names, and return the distinct ones too."""
    check_sortable(values, key, as_time)
    codes, distinct = pd.factorize(values, sort=True)
    return codes, distinct


def check_sortable(values: pd.Series, key: str, as_time: bool) -> None:
    """Raise InputError, naming the setting `key`, for a gap or, with `as_time`, for text."""
    if (gaps := values.index[values.isna()]).size:
        raise InputError(
            f"{key} '{values.name}' has {counted(gaps.size, 'gap')}, first in row {gaps[0]}. "
            "Fill or drop them with a cleaning rule."
        )
    if as_time and values.dtype.kind not in "iufM":
        raise InputError(
            f"{key} '{values.name}' holds text such as '{values.iloc[0]}', which has no order "
            "in time. Make it a date or a number with a cleaning rule."
        )


def periods(times: Integers) -> Integers:
    """Join T consecutive `times` into about √T blocks, between which errors hardly correlate."""
    return times // math.isqrt(int(times.max()) + 1)
