"""Detecting missing-value codes: numbers and dates that stand for a gap, such as -999.

The thresholds here are judgements; no tuning is recorded.
"""

from __future__ import annotations

import re
from collections.abc import Collection

from foldwise.core.arrays import Flags
from foldwise.core.lazy import np
from foldwise.data.values.numbers import FLOAT
from foldwise.data.values.text import as_text

_NINES = re.compile(r"9\.?9[9.]*[5-9]?(?:\.25)?")
"""Codes made mostly of nines, such as 99, 998, 99.9 and 999.25."""
_OTHER_CODES = re.compile(
    r"([678])\1{2,}|77|88|9[78]|3276[78]|65535|214748364[78]|4294967295"
    r"|(1|9\.9\d*|3\.40\d*|1\.797\d*)e\+([2-9]\d|308)"
)
"""Repeated digits, survey codes, and the limits of integer and floating-point types."""
_MANY_VALUES = 10
"""With at least this many distinct ordinary values, their range is trusted as evidence."""
_MOST_CODES = 4
"""The most codes to look for at each end of a column. Surveys often use 97, 98 and 99."""


def mask_missing(column: np.ndarray, missing: Collection[str]) -> np.ndarray:
    """Replace each of the numbers or dates listed in `missing` with a gap."""
    if not missing or not (found := holds_one_of(column, missing)).any():
        return column
    return np.where(found, np.array(None, column.dtype), column)


def holds_one_of(column: np.ndarray, texts: Collection[str]) -> Flags:
    """Mark the rows equal to one of these numbers or dates, allowing for float32 rounding."""
    if column.dtype.kind == "M":
        days = [text for text in texts if re.fullmatch(r"\d{4}-\d\d-\d\d", text)]
        return (
            np.isin(np.datetime_as_string(column, "D"), days)
            if days
            else np.zeros(column.shape, bool)
        )
    numbers = [float(text) for text in texts if FLOAT.fullmatch(text)]
    with np.errstate(over="ignore"):
        single = np.array(numbers, np.float32)
    # A whole number that float32 rounds is another whole number, which may be a real value.
    single = single[np.isfinite(single)]
    single = single[(single % 1 != 0) | (np.abs(single) > 2**53)]
    return np.isin(column, [*numbers, *single.tolist()])


def find_missing_codes(values: np.ndarray, real: Collection[str] = ()) -> list[str]:
    """Return the extreme values that look like missing-value codes, except those listed in
    `real`."""
    if not len(values):
        return []
    ends = np.fmin.reduce(values), np.fmax.reduce(values)
    if values.dtype.kind == "M":
        days = [str(end.astype("datetime64[D]")) for end in ends]
        return [day for day in days if day.startswith(("0001-01-01", "9999-")) and day not in real]
    # The minimum and maximum rule out nearly every column, which avoids the sort below.
    if not any(map(could_be_code, ends)):
        return []
    values = mask_missing(values, real)
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    for low, high in _ends_to_try(distinct):
        codes = [*range(low), *range(len(distinct) - high, len(distinct))]
        others = distinct[low : len(distinct) - high]
        sides = [side for side in (codes[:low], codes[low:]) if side]
        if all(_are_outlying(distinct[side], int(counts[side].sum()), others) for side in sides):
            return [_shortest_text(code) for code in distinct[codes]]
    return []


def extremes(values: np.ndarray) -> np.ndarray:
    """The few of `values` from which `find_missing_codes` gives the same answer as from all."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    positions, most = np.arange(len(distinct)), _MOST_CODES + _MANY_VALUES
    is_kept = np.minimum(positions, positions[::-1]) < most
    return np.repeat(distinct[is_kept], np.minimum(counts[is_kept], 2))


def _ends_to_try(distinct: np.ndarray) -> list[tuple[int, int]]:
    """List the numbers of lowest and of highest values that could be codes, largest total first."""
    low, high = (
        int(np.cumprod([could_be_code(value) for value in end[:_MOST_CODES]]).sum())
        for end in (distinct, distinct[::-1])
    )
    pairs = [
        (a, b) for a in range(low + 1) for b in range(high + 1) if 0 < a + b <= len(distinct) - 2
    ]
    return sorted(pairs, key=sum, reverse=True)


def could_be_code(value: float) -> bool:
    """Whether a number has the form of a missing-value code, such as -1, 999 or 32767."""
    if abs(value) < 9 and value % 1:
        return False
    digits = _shortest_text(abs(value))
    return (value < 0 and digits.isdigit()) or bool(
        _NINES.fullmatch(digits) or _OTHER_CODES.fullmatch(digits)
    )


def _are_outlying(codes: np.ndarray, count: int, others: np.ndarray) -> bool:
    """Whether `codes`, which occur in `count` rows, are too far from the `others` to be real."""
    code = float(codes[np.abs(codes).argmax()])
    low, high = float(others[0]), float(others[-1])
    distance, span = max(low - float(codes[-1]), float(codes[0]) - high), high - low
    is_nines = abs(code) >= 99 and _NINES.fullmatch(_shortest_text(abs(code))) is not None
    is_only_negative = code < 0 <= low and len(codes) == 1
    if count == 1:
        is_blatant = abs(code) >= 999 and (is_nines or abs(code) > 1e19)
        return is_blatant and (is_only_negative or distance > 10 * span)
    # If no other value is negative, a round negative number is a code however wide the range.
    if is_only_negative and (is_nines or (code % 100 == 0 and len(others) >= _MANY_VALUES)):
        return True
    if is_nines:
        return distance > (span if len(others) >= _MANY_VALUES else 5 * span)
    return distance > 5 * span and len(others) >= 5


def _shortest_text(value: float) -> str:
    """Format a number in the fewest digits, even if it was stored as float32."""
    is_single = (
        abs(value) < 3.41e38
        and np.float32(value) == np.float64(value)
        and (value % 1 or abs(value) > 2**53)
    )
    return as_text(float(str(np.float32(value))) if is_single else float(value))
