"""Knowing the training rows again, in another format or at the start of a file that has grown."""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from dataclasses import dataclass

from foldwise.core.arrays import Integers
from foldwise.core.binning import spread_sample
from foldwise.core.lazy import np, pd
from foldwise.data.cleaned import Cleaned

_MOST_ROWS = 1_000
"""Enough to tell the same customers' next outcomes from the last, though few have the event."""


@dataclass(frozen=True)
class TrainingRows:
    """Checksums of the cleaned values at some places in the training file."""

    count: int
    """The length of that file."""
    numbers: list[int]
    """The `row` of each place."""
    checksums: dict[str, int]
    """By column."""

    @classmethod
    def of(cls, data: Cleaned, train: Integers, inputs: Iterable[str]) -> TrainingRows:
        dataset = data.dataset
        names = dict.fromkeys([*inputs, dataset.target, dataset.time, dataset.id])
        rows = data.frame.iloc[train[spread_sample(len(train), _MOST_ROWS)]]
        rows = rows[~rows.index.duplicated()].sort_index()
        checksums = {name: _checksum(rows[name]) for name in names if name and name in rows}
        count = max([int(rows.index[-1]), *(file["rows"] for file in data.files[:1])])
        return cls(count, rows.index.tolist(), checksums)

    def sample(self, frame: pd.DataFrame) -> pd.DataFrame:
        """What `leading` needs of a batch of cleaned rows."""
        if not len(frame) or frame.index[0] > self.numbers[-1]:
            return pd.DataFrame()
        return frame.loc[frame.index.intersection(self.numbers)].filter(self.checksums)

    def leading(self, sample: pd.DataFrame) -> int:
        """How many rows at the start of a file are those of training: all of those, or none."""
        shared = [name for name in sample if sample[name].count()]
        is_same = len(sample) == len(self.numbers) and all(
            _checksum(sample[name]) == self.checksums[name] for name in shared
        )
        return self.count if shared and is_same else 0


def _checksum(values: pd.Series) -> int:
    if values.dtype.kind == "f":
        # Another program's export may differ in the last digits.
        mantissas, exponents = np.frexp(values.fillna(np.inf).to_numpy() + 0.0)
        return zlib.crc32(mantissas.astype("<f4").tobytes() + exponents.astype("<i4").tobytes())
    if values.dtype.kind == "M":
        return zlib.crc32(values.to_numpy("<M8[s]").tobytes())
    return zlib.crc32("\0".join(values.astype("str").fillna("")).encode(errors="replace"))
