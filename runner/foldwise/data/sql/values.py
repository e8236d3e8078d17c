"""Reading a database's cells as text, numbers and dates, and taking dates apart.

Text with no digit is a gap among numbers or dates. A row with any other text that SQL cannot read
gets no prediction, since `predict` reads more notations and might find a value there.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from foldwise.core.lazy import np, pd
from foldwise.core.sql.maths import floor, remainder
from foldwise.core.sql.values import Sql
from foldwise.data.values.numbers import FLOAT
from foldwise.data.values.text import GAPS

DAY = 86_400.0
_PADDING = " \t\r\n\N{NO-BREAK SPACE}"
_ISO = "%Y-%m-%d %H:%M:%S"
_WIDTHS = {"%Y": 4, "%m": 2, "%d": 2, "%H": 2, "%M": 2, "%S": 2}


def as_text(cell: Sql, missing: Iterable[str] = (), mark: str = ".") -> Sql:
    """Text without its padding, and NULL for a gap. A number is written with the decimal `mark`."""
    text = cell.call("CAST(_0 AS TEXT)", kind="text")
    if mark != ".":
        written = text.call("REPLACE(_0, _1, _2)", ".", mark)
        text = cell.call("is_text", kind="condition").where(text, written)
    return text.call("TRIM(_0, _1)", _PADDING).without([*GAPS, *missing])


def as_number(cell: Sql) -> Sql:
    """A column that should hold numbers. NaN and infinity are gaps."""
    number = cell.call("read_number", kind="number")
    if cell.query.dialect.name != "postgres":  # Its cast raises an error for any other text.
        _is_read(cell, number).named(f"{min(cell.inputs)} is read").required()
    number = number.named(f"{min(cell.inputs)} as read")
    return (number.call("ABS(_0)") < 1e308).where(number)


def parsed_number(
    text: Sql, mark: str = ".", units: Mapping[str, float] = {}, currencies: Collection[str] = ()
) -> Sql:
    """Read text such as `$1,200.50`, `10,000+`, `(12)` or `7%`. `units` are multipliers."""
    text, group = text.named(), "," if mark == "." else "."
    factors = {"%": 0.01} | dict(units)
    sizes = [*range(4), *np.geomspace(5, 1e6, 30).round().astype(int).tolist()]
    text.suggest([*map(str, sizes), f"1{group}234{mark}5", f"-0{mark}25"], are_usual=True)
    text.suggest([f"12{unit}" for unit in factors] + [f"{sign}12" for sign in currencies])
    bare = text
    for sign in sorted(set(currencies) - factors.keys(), key=len, reverse=True):
        bare = bare.call("REPLACE(_0, _1, _2)", sign, "")
    bare = bare.call("REPLACE(_0, _1, _2)", "(", "-").call("RTRIM(_0, _1)", "+)").named()
    # A currency that the rule gives a worth may stand on either side.
    found = [
        (contains(bare, unit) if unit in currencies else ends_with(bare, unit), unit)
        for unit in sorted(factors, key=len, reverse=True)
    ]
    factor = text.query.case([(test, float(factors[unit])) for test, unit in found], 1.0)
    stripped = [(test, bare.call("REPLACE(_0, _1, _2)", unit, "")) for test, unit in found]
    digits = text.query.case(stripped, bare).call("TRIM(_0)").named()
    is_grouped = digits.like(f"%{group}___") | digits.like(f"%{group}___{mark}%")
    digits = is_grouped.where(digits.call("REPLACE(_0, _1, _2)", group, ""), digits)
    if mark == ",":
        digits = digits.call("REPLACE(_0, _1, _2)", ",", ".")
    number = (digits.named().call("read_digits", kind="number") * factor).named()
    _is_read(text, number).required()
    return number


def as_date(cell: Sql, patterns: Sequence[str] = ()) -> Sql:
    """Read a date, or text in ISO order or in one of some strptime `patterns` of fixed width."""
    text = (cell if cell.kind == "text" else cell.call("CAST(_0 AS TEXT)", kind="text")).named()
    dates = pd.date_range("2015-01-01", "2027-01-01", 41).floor("s")
    text.suggest(dates.strftime(patterns[0] if patterns else _ISO), are_usual=True)
    branches = [
        (text.like(re.sub("%.", lambda field: "_" * _WIDTHS[field[0]], pattern)), pattern)
        for pattern in patterns
    ]
    reordered = [(fits & _has_digit(text), _in_iso_order(text, own)) for fits, own in branches]
    iso = text.query.case([*reordered, (text.like("____-__-__%"), text)])
    date = iso.named().call("read_date", kind="date").named()
    _is_read(text, date).required()
    return date


def is_fixed_width(pattern: str) -> bool:
    return {"%Y"} <= set(re.findall("%.?", pattern)) <= _WIDTHS.keys()


def _in_iso_order(text: Sql, pattern: str) -> Sql:
    places, start = {}, 1
    for token in re.findall("%.|.", pattern):
        places[token] = start
        start += _WIDTHS.get(token, 1)

    def part(token: str) -> Sql | str:
        if token not in _WIDTHS:
            return token
        if token not in places:
            return "01" if token in ("%m", "%d") else "00"
        return text.call("SUBSTRING(_0, _1, _2)", places[token], _WIDTHS[token])

    parts = [text.query.value(part(token)) for token in re.findall("%.|.", _ISO)]
    return text.query.of(f"({' || '.join(own.text for own in parts)})", parts, "text")


def _is_read(cell: Sql, value: Sql) -> Sql:
    """Whether reading `cell` as `value` lost nothing."""
    # DuckDB would compute both sides of an OR for every row.
    return value.is_gap().where(~_has_digit(cell), Sql(cell.query, "TRUE", "condition"))


def _has_digit(cell: Sql) -> Sql:
    return cell.call("has_digit", kind="condition")


def without_codes(value: Sql, codes: Iterable[str]) -> Sql:
    """Make gaps of those numbers or dates that `codes` name."""
    if value.kind == "date":
        days = [seconds(code) / DAY for code in codes if re.fullmatch(r"\d{4}-\d\d-\d\d", code)]
        return floor(value.named() / DAY).is_in(days).where(None, value.named()) if days else value
    value.suggest(numbers := finite_numbers(codes))
    return value.without(numbers)


def finite_numbers(texts: Iterable[str]) -> list[float]:
    return [float(text) for text in texts if FLOAT.fullmatch(text) and np.isfinite(float(text))]


def seconds(date: str | np.datetime64) -> float:
    """A date as SQL holds it here."""
    return float((np.array(date, "M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s"))


def date_part(date: Sql, part: str) -> Sql:
    """`year`, `month`, `day`, `hour`, `weekday` from 1 for Monday, or the `elapsed` days."""
    date = date.named()
    match part:
        case "elapsed":
            return date / DAY
        case "hour":
            return remainder(floor(date / 3600.0), 24.0)
        case "weekday":
            return remainder(floor(date / DAY) + 3.0, 7.0) + 1.0
    return date.call(part, kind="number")


def contains(text: Sql, part: str) -> Sql:
    return text.call("STRPOS(_0, _1)", part, kind="number") > 0


def starts_with(text: Sql, part: str) -> Sql:
    return text.call("SUBSTRING(_0, _1, _2)", 1, len(part)).equals(part)


def ends_with(text: Sql, part: str) -> Sql:
    text = text.named()
    start = text.call("LENGTH(_0)", kind="number") - (len(part) - 1)
    return text.call("SUBSTRING(_0, _1)", start).equals(part)
