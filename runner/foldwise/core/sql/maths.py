"""Numeric functions in SQL, written so that no engine raises an error for any finite value."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, reduce

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np, special
from foldwise.core.sql.values import Operand, Sql, indented, total

_LARGEST_EXPONENT = 709.78
_SAFE_EXPONENT = 200.0
"""PostgreSQL raises an error on overflow and underflow. Three factors of this size cause none."""


def least(value: Sql, *others: Operand) -> Sql:
    """The least of some values, none of which may be NULL: the engines differ there."""
    return reduce(lambda one, other: one.call("LEAST(_0, _1)", other), others, value)


def greatest(value: Sql, *others: Operand) -> Sql:
    return reduce(lambda one, other: one.call("GREATEST(_0, _1)", other), others, value)


def clipped(value: Sql, low: float, high: float) -> Sql:
    return least(greatest(value, low), high)


def floor(value: Sql) -> Sql:
    return value.call("FLOOR(_0)", kind="number")


def remainder(value: Sql, divisor: Operand) -> Sql:
    """As in Python, it has the sign of `divisor`."""
    value = value.named()
    return value - floor(value / divisor) * divisor


def ratio(value: Sql, divisor: Sql) -> Sql:
    """NULL where `divisor` is 0."""
    return value / divisor.call("NULLIF(_0, _1)", 0)


def log(value: Sql) -> Sql:
    """NULL where `value` is 0 or less."""
    value = value.named()
    return (value > 0).where(value).call("LN(_0)")


def exp(value: Sql) -> Sql:
    """NULL where the result would be infinite."""
    value = value.named()
    return (value <= _LARGEST_EXPONENT).where(greatest(value, -700.0)).call("EXP(_0)")


def bounded_exp(value: Sql) -> Sql:
    """The exponential, kept within 1e-87 and 1e87 so that it is safe to compute with."""
    return clipped(value, -_SAFE_EXPONENT, _SAFE_EXPONENT).call("EXP(_0)")


def logistic(value: Sql) -> Sql:
    return 1.0 / (1.0 + bounded_exp(-value))


def shares(parts: Sequence[Sql]) -> list[Sql]:
    """Each of some positive `parts`, divided by their sum."""
    parts = [part.named("odds") for part in parts]
    whole = total(parts[0].query, parts).named("all odds")
    return [part / whole for part in parts]


def softmax(values: Sequence[Sql]) -> list[Sql]:
    values = [value.named("score") for value in values]
    top = greatest(*values).named("top score")
    return shares([bounded_exp(value - top) for value in values])


def normal_cdf(value: Sql) -> Sql:
    """The standard normal distribution function, which SQLite and PostgreSQL 15 lack."""
    value = value.named("score")
    size = least(value.call("ABS(_0)"), 9.0).named("size")
    scaled = polynomial((4.0 / (4.0 + size)).named("shrunk"), _tail_polynomial())
    tail = ((-0.5 * size * size).call("EXP(_0)") * scaled).named("tail")
    return (value < 0).where(tail, 1.0 - tail)


@cache
def _tail_polynomial() -> list[float]:
    """The tail beyond z, over `exp(-z² / 2)`, in `4 / (4 + z)`. Up to z = 9 it has 12 digits."""
    fitted = np.polynomial.Chebyshev.interpolate(
        lambda t: special.erfcx((4 / t - 4) / math.sqrt(2)) / 2, 15, (4 / 13, 1)
    )
    return list(fitted.convert(kind=np.polynomial.Polynomial).coef[::-1])


def polynomial(value: Sql, coefficients: Sequence[float]) -> Operand:
    """Horner's rule. `coefficients` start with that of the highest power."""
    first, *others = np.trim_zeros(np.array(coefficients, float), "f").tolist() or [0.0]
    return reduce(lambda so_far, coefficient: so_far * value + coefficient, others, first)  # type: ignore[no-any-return]


def piecewise(value: Sql, knots: Floats, pieces: Floats, slopes: Sequence[float] = (0, 0)) -> Sql:
    """A piecewise polynomial, which continues as a line with `slopes` below and above its knots.

    `pieces` has a column of coefficients for each interval, as in SciPy's `PPoly`.
    """
    value, ends = value.named(), knots.tolist()
    last = float(np.polyval(pieces[:, -1], ends[-1] - ends[-2]))
    branches = [(value < ends[0], polynomial(value - ends[0], [slopes[0], pieces[-1, 0]]))]
    for start, end, piece in zip(ends, ends[1:], pieces.T, strict=False):
        branches.append((value < end, polynomial(value - start, piece)))
    return value.query.case(branches, polynomial(value - ends[-1], [slopes[1], last]))


def interpolated(value: Sql, knots: Floats, heights: Floats) -> Sql:
    """As `numpy.interp`."""
    knots, heights = np.append(knots, knots[-1] + 1), np.append(heights, heights[-1])
    wide = np.flatnonzero(np.diff(knots) > 0)
    pieces = np.array([np.diff(heights)[wide] / np.diff(knots)[wide], heights[wide]])
    return piecewise(value, np.append(knots[wide], knots[-1]), pieces)


def single_precision_total(parts: Sequence[Sql], label: str) -> Sql:
    """Add `parts` in turn and round to single precision after each, as XGBoost does.

    A sum in double precision would differ from its predictions in the sixth digit.
    """
    query = parts[0].query
    if query.dialect.single is not None:
        so_far = total(query, parts[:100]).named(label)
        for start in range(100, len(parts), 99):
            so_far = total(query, [so_far, *parts[start : start + 99]]).named(label)
        return so_far.call("CAST(_0 AS DOUBLE PRECISION)")
    # SQLite has only doubles. Adding and removing 2^29 times a number rounds it to 24 bits.
    rounded = "(total + total * 536870912.0 - total * 536870912.0)"
    size, groups = math.isqrt(len(parts)) + 1, []
    for start in range(0, len(parts), size):
        numbered = enumerate(parts[start : start + size], start)
        cases = "".join(f"\nWHEN {number} THEN {part.text}" for number, part in numbered)
        groups.append(f"\nWHEN done < {start + size} THEN CASE done{indented(cases)}\nEND")
    body = (
        f"\nSELECT 0, 0.0 UNION ALL\nSELECT done + 1, {rounded} + CASE{indented(''.join(groups))}"
        f"\nEND FROM running WHERE done < {len(parts)}"
    )
    text = (
        f"(WITH RECURSIVE running(done, total) AS ({indented(body)}\n) "
        f"SELECT {rounded} FROM running WHERE done = {len(parts)})"
    )
    return query.of(text, parts).named(label)
