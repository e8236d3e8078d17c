"""Telling copies of a row from rows that are equal by chance."""

from __future__ import annotations

from functools import reduce
from itertools import islice

from foldwise.core.arrays import Integers
from foldwise.core.lazy import np, pd

_BEYOND_INDEPENDENCE = 20
_BEYOND_NEAR_TIES = 3


def tied_pairs(values: Integers) -> int:
    """Count the pairs of rows whose `values` are equal."""
    sizes = np.unique(values, return_counts=True)[1]
    return int(sizes @ (sizes - 1)) // 2


def copied_rows(frame: pd.DataFrame, columns: list[str]) -> Integers | None:
    """Number the sets of rows that are equal in `columns`, with -1 for the other rows.

    Returns None if there are none, or if chance would explain them.
    """
    # A sort is far quicker than grouping, and a few numbers rule copies out of most data.
    floats = (frame[name].to_numpy() for name in columns if frame[name].dtype.kind == "f")
    numbers = [np.where(np.isnan(values), 0, values) for values in islice(floats, 6)]
    if (
        numbers
        and np.diff(np.sort(reduce(lambda blend, more: blend * np.pi + more, numbers))).all()
    ):
        return None
    rows, groups = np.arange(len(frame)), np.zeros(len(frame), np.int64)
    for name in columns:
        codes, values = pd.factorize(frame[name].array.take(rows), use_na_sentinel=False)
        groups = pd.factorize(groups * len(values) + codes)[0] if len(values) < len(rows) else codes
        repeated = np.bincount(groups)[groups] > 1
        rows, groups = rows[repeated], groups[repeated]
        if not rows.size:
            return None
    shares = (frame[name].value_counts(normalize=True, dropna=False).to_numpy() for name in columns)
    chances = [float(share @ share) for share in shares]
    if len(rows) / len(frame) < _BEYOND_INDEPENDENCE * len(frame) * np.prod(chances):
        return None
    if tied_pairs(groups) < _BEYOND_NEAR_TIES * _expected_from_near_ties(frame, columns, chances):
        return None
    copies = np.full(len(frame), -1)
    copies[rows] = groups
    return copies


def _expected_from_near_ties(
    frame: pd.DataFrame, columns: list[str], chances: list[float]
) -> float:
    """Estimate the pairs of rows that are equal by chance, from those that differ in one column.

    Columns that restate or depend on each other make equal rows far likelier than independence
    would. But then many rows also miss by one column, which true copies do not bring about.
    `chances` holds each column's probability of a tie.
    """

    def hashed(position: int) -> Integers:
        hashes = pd.util.hash_pandas_object(frame[columns[position]], index=False).to_numpy()
        return np.asarray(hashes * np.uint64(2 * position + 1))

    whole = reduce(np.add, map(hashed, range(len(columns))))
    equal = tied_pairs(whole)
    return sum(
        (tied_pairs(whole - hashed(position)) - equal) * chance / (1 - chance)
        for position, chance in enumerate(chances)
        if chance < 1
    )
