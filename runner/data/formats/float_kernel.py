"""Rows of plain numbers to floats in one pass, in under half the time of a general CSV parser.

The kernel gives up on a block at the first thing that is not a plain number, and Arrow then takes
that block. So it decides only how fast a file is read, never what is read.
"""

from __future__ import annotations

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from runner.core.arrays import Flags, Floats
from runner.core.compiling import kernel

_REACH = 250
"""The largest power of ten handled, which keeps every product clear of overflow and subnormals."""
_EXACT_POWERS = [Fraction(10) ** exponent for exponent in range(-_REACH, _REACH + 1)]
_POWERS = np.array([(float(p), float(p - Fraction(float(p)))) for p in _EXACT_POWERS])
"""Each power of ten as a float and the remainder that it misses by."""
_NEWLINE, _RETURN, _PLUS, _MINUS, _ZERO, _E = b"\n\r+-0e"


@kernel(inline="always")
def _halves(x: float) -> tuple[float, float]:
    """Veltkamp's split into two floats of 26 bits, whose products are exact."""
    spread = x * 134217729.0
    high = spread - (spread - x)
    return high, x - high


@kernel(inline="always")
def _nearest(digits: int, exponent: int) -> float:
    """The float nearest to digits * 10**exponent, or NaN if it is too close to a tie to tell."""
    if digits < 10**15 and -22 <= exponent <= 0:
        # Both are exact, so one division rounds correctly (Clinger, 1990).
        return digits / _POWERS[_REACH - exponent, 0]
    high = float(digits)
    low = float(digits - np.int64(high))
    power, remainder = _POWERS[_REACH + exponent, 0], _POWERS[_REACH + exponent, 1]
    product = high * power
    (a, b), (c, d) = _halves(high), _halves(power)
    # Dekker's exact error of the product, then the small terms: good to about 100 bits.
    rest = (((a * c - product) + a * d + b * c) + b * d) + (high * remainder + low * power)
    margin = product * 2.0**-90
    above = product + (rest + margin)
    return above if above == product + (rest - margin) else np.nan


@kernel
def _eight_digits(data: NDArray[np.uint8], at: np.uint64) -> int:
    """The number that the next eight bytes spell, or -1. All eight are worked on in one word."""
    if at + np.uint64(8) > np.uint64(len(data)):
        return -1
    word = 0
    for place in range(8):
        word |= np.int64(data[at + np.uint64(place)]) << 8 * place  # type: ignore[assignment]
    word ^= 0x3030303030303030
    # A digit is now a byte from 0 to 9, so adding 6 leaves its upper half empty.
    if (word | (word + 0x0606060606060606)) & ~0x0F0F0F0F0F0F0F0F:
        return -1
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF
    return (word * 10_000 + (word >> 32)) & 0xFFFFFFFF


@kernel(error_model="numpy")
def parse_rows(
    data: NDArray[np.uint8], separator: int, point: int, ids: Flags, out: Floats
) -> bool:
    """Fill `out`, which is columns by rows, from text that has that many lines and ends with one.

    An empty field is NaN. A column marked in `ids` must have only digits, with no zero in front.
    """
    width, rows = out.shape
    # Unsigned, so that indexing needs no test for a negative position.
    at, one = np.uint64(0), np.uint64(1)
    for row in range(rows):
        gaps = 0
        for column in range(width):
            start, first = at, data[at]
            at += np.uint64((first == _MINUS) | (first == _PLUS))
            digits, count, exponent = 0, 0, 0
            while np.uint8(data[at] - _ZERO) < 10 and digits < 9 * 10**17:
                digits, count, at = digits * 10 + (data[at] - _ZERO), count + 1, at + one
            if ids[column]:
                if at - start != count or count > 15 or (first == _ZERO and count > 1):
                    return False
            elif data[at] == point:
                at += one
                while digits < 10**9:
                    eight = _eight_digits(data, at)
                    if eight < 0:
                        break
                    digits, exponent, at = digits * 10**8 + eight, exponent - 8, at + np.uint64(8)
                while np.uint8(data[at] - _ZERO) < 10 and digits < 9 * 10**17:
                    digits, exponent, at = digits * 10 + (data[at] - _ZERO), exponent - 1, at + one
                count -= exponent
            if count and data[at] | 32 == _E and not ids[column]:
                sign = data[at + one]
                at += one + np.uint64((sign == _MINUS) | (sign == _PLUS))
                power, begun = 0, at
                while np.uint8(data[at] - _ZERO) < 10 and power < 1000:
                    power, at = power * 10 + (data[at] - _ZERO), at + one
                if at == begun:
                    return False
                exponent += -power if sign == _MINUS else power
            if at == start:
                out[column, row], gaps = np.nan, gaps + 1
            else:
                value = _nearest(digits, exponent) if count and abs(exponent) <= _REACH else np.nan
                if np.isnan(value):
                    return False
                out[column, row] = -value if first == _MINUS else value
            last = column == width - 1
            at += np.uint64(last & (data[at] == _RETURN))
            if data[at] != (_NEWLINE if last else separator):
                return False
            at += one
        if gaps == width:
            return False
    return True
