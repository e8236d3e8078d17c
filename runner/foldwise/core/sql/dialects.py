"""What differs between the engines. SQLGlot quotes names and text, and translates functions."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.wording import suggestion

_UNQUOTABLE = re.compile(r"([\x00-\x1f\\\x7f-\xa0\u2028\u2029\u3000])")
"""Characters that are invisible, or that an editor or a server's settings could change."""


def no_sql(part: str, instead: str, *fixes: Fix) -> InputError:
    """The error for a `part` that SQL cannot express. `instead` is a sentence of advice."""
    return InputError(f"{part} cannot be written as SQL. {instead}", *fixes)


@dataclass(frozen=True, eq=False)
class Dialect:
    name: str
    """What SQLGlot and `--sql` call it."""
    title: str
    requires: str
    """What the query needs of the engine, for its heading."""
    most_columns: int
    fence: str
    """Ends a subquery, so that the planner computes its columns once and does not inline them."""
    double: str
    """Follows a literal to make it a double, where its neighbours would not."""
    single: str | None
    """The same for single precision, if the engine has it."""
    functions: Mapping[str, str]
    """Templates for what SQLGlot would not translate with the same meaning. Dates are seconds
    since 1970. A `read_` function gives NULL, or else an error, for what it cannot read."""

    @staticmethod
    def named(name: str) -> Dialect:
        if name not in DIALECTS:
            raise InputError(f"There is no SQL dialect '{name}'. {suggestion(name, DIALECTS)}")
        return DIALECTS[name]

    def template(self, function: str) -> str:
        """A format string for one of `functions`, or for a call that is written as in PostgreSQL
        with the arguments `_0`, `_1` and so on."""
        return self.functions.get(function) or _translated(function, self.name)

    def membership(self, value: str, items: Sequence[str]) -> str:
        """The test that `value`, which needs no brackets, is one of `items`."""
        # DuckDB turns a longer list into a join, which is slow and loses the order of the rows.
        size = 4 if self.name == "duckdb" else max(len(items), 1)
        lists = [", ".join(items[start : start + size]) for start in range(0, len(items), size)]
        tests = [f"{value} IN ({own})" for own in lists or ["NULL"]]
        return tests[0] if len(tests) == 1 else f"({' OR '.join(tests)})"

    def identifier(self, name: str) -> str:
        from sqlglot import exp

        return exp.to_identifier(name, quoted=True).sql(self.name)

    def string(self, text: str) -> str:
        from sqlglot import exp

        if "\0" in text:
            raise no_sql(f"The text {text!r}", "Remove its NUL character from the data.")
        parts = [
            self.template("CHR(_0)").format(ord(part))
            if at % 2
            else exp.Literal.string(part).sql(self.name)
            for at, part in enumerate(_UNQUOTABLE.split(text))
            if part or not text
        ]
        return parts[0] if len(parts) == 1 else f"({' || '.join(parts)})"

    def number(self, value: float, suffix: str = "") -> str:
        """A literal that is read back as exactly `value`. `suffix` is `double` or `single`."""
        text = repr(float(value))
        if "e" in text:
            return text + suffix.removeprefix("e0")
        # DuckDB reads a long decimal to within a rounding error, unless it has an exponent.
        is_long = len(text) > 15 and bool(self.double) and not suffix.startswith("e0")
        return text + "e0" * is_long + suffix


@cache
def _translated(call: str, dialect: str) -> str:
    from sqlglot import transpile

    return re.sub(r"\b_(\d)\b", r"{\1}", transpile(call, read="postgres", write=dialect)[0])


_SQLITE = Dialect(
    "sqlite",
    "SQLite",
    "SQLite 3.35 or later, with its math functions",
    most_columns=2000,
    fence="LIMIT -1 OFFSET 0",
    double="",
    single=None,
    functions={
        "LEAST(_0, _1)": "MIN({0}, {1})",
        "GREATEST(_0, _1)": "MAX({0}, {1})",
        # A cast alone would read any text as 0. The comparison converts only text that is a number.
        "read_number": "CASE WHEN CAST({0} AS REAL) = {0} THEN CAST({0} AS REAL) END",
        "read_digits": "CASE WHEN CAST({0} AS REAL) = {0} THEN CAST({0} AS REAL) END",
        # Cutting the text short keeps the local clock of a time that has an offset.
        "read_date": "(STRFTIME('%s', SUBSTRING({0}, 1, 19)) + CASE SUBSTRING({0}, 20, 1) "
        "WHEN '.' THEN CAST(SUBSTRING({0}, 20) AS REAL) ELSE 0.0 END)",
        "is_text": "(TYPEOF({0}) = 'text')",
        "has_digit": "({0} GLOB '*[0-9]*')",
        **{
            part: f"CAST(STRFTIME('{code}', FLOOR({{0}}), 'unixepoch') AS REAL)"
            for part, code in (("year", "%Y"), ("month", "%m"), ("day", "%d"))
        },
    },
)
_DUCKDB = Dialect(
    "duckdb",
    "DuckDB",
    "DuckDB",
    most_columns=100_000,
    fence="",
    double="e0",
    single="::REAL",
    functions={
        # Its trimming of several characters is slow, and most text has none of them at its ends.
        "TRIM(_0, _1)": "CASE WHEN {0} < '!' OR RIGHT({0}, 1) < '!' OR STRLEN({0}) > LENGTH({0}) "
        "THEN TRIM({0}, {1}) ELSE {0} END",
        "read_number": "TRY_CAST({0} AS DOUBLE)",
        "read_digits": "TRY_CAST({0} AS DOUBLE)",
        "read_date": "EPOCH(TRY_CAST(REGEXP_EXTRACT({0}, '^.{{10}}(.[0-9:.]+)?') AS TIMESTAMP))",
        "is_text": "(TYPEOF({0}) = 'VARCHAR')",
        "has_digit": "REGEXP_MATCHES(CAST({0} AS TEXT), '[0-9]')",
        **{
            part: f"CAST({part.upper()}(EPOCH_MS(CAST(FLOOR({{0}}) AS BIGINT) * 1000)) AS DOUBLE)"
            for part in ("year", "month", "day")
        },
    },
)
_POSTGRES = Dialect(
    "postgres",
    "PostgreSQL",
    "PostgreSQL 12 or later. Run SET jit = off first: compiling takes longer than it saves",
    most_columns=1600,
    fence="OFFSET 0",
    double="::FLOAT8",
    single="::REAL",
    functions={
        "read_number": "CAST({0} AS DOUBLE PRECISION)",
        "read_digits": "CASE WHEN {0} ~ '^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)"
        "([eE][+-]?[0-9][0-9]?)?$' THEN CAST({0} AS DOUBLE PRECISION) END",
        "read_date": "DATE_PART('epoch', "
        "CAST(REGEXP_REPLACE({0}, '^(.{{10}}(.[0-9:.]+)?).*$', '\\1') AS TIMESTAMP))",
        "is_text": "(CAST(PG_TYPEOF({0}) AS TEXT) ~ '^(text|.*char.*)$')",
        "has_digit": "(CAST({0} AS TEXT) ~ '^.*[0-9].*$')",
        **{
            part: f"CAST(DATE_PART('{part}', "
            "TIMESTAMP '1970-01-01' + FLOOR({0}) * INTERVAL '1 second') AS DOUBLE PRECISION)"
            for part in ("year", "month", "day")
        },
    },
)
DIALECTS = {dialect.name: dialect for dialect in (_SQLITE, _DUCKDB, _POSTGRES)}
