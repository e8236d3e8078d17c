"""Reading `features.terms`, such as `sex*log(area)`. The text is parsed, and never run."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import NamedTuple, TypeAlias

from foldwise.core.columns import matching
from foldwise.core.errors import InputError

_NAME = r"`[^`]+`|[^`:*^(),\s][^`:*^(),]*"
_FACTOR = re.compile(
    rf"\s*(?:(?P<function>log|spline)\(\s*)?(?P<column>{_NAME})"
    r"(?(function)\s*(?:,\s*(?P<df>[1-9]\d?)\s*)?\))"
    r"\s*(?:\^\s*(?P<power>[1-9]\d?)\s*)?(?P<operator>[:*]|\Z)"
)
_SPLINE_TERMS = 4
"""A spline's default degrees of freedom."""
_MOST_CROSSED = 8
"""The most factors in `a*b*...`, which expands to 2^n - 1 terms."""


class Factor(NamedTuple):
    """A column, or a function of one."""

    column: str
    function: str | None = None
    df: int = _SPLINE_TERMS
    """How many terms a spline has."""

    @property
    def name(self) -> str:
        df = "" if self.df == _SPLINE_TERMS else f", {self.df}"
        return f"{self.function}({self.column}{df})" if self.function else self.column


Monomial: TypeAlias = tuple[Factor, ...]
"""Factors that are multiplied, with each repeated as often as its power."""


def parse_terms(texts: Iterable[str]) -> list[Monomial]:
    """The monomials that some entries of `features.terms` stand for, in order."""
    return [monomial for text in texts for monomial in _expanded(text)]


def columns_in(texts: Iterable[str]) -> tuple[str, ...]:
    """The columns that some entries of `features.terms` use."""
    return tuple(dict.fromkeys(factor.column for own in parse_terms(texts) for factor in own))


def with_real_names(monomials: list[Monomial], columns: Iterable[str]) -> list[Monomial]:
    """Match column names to the table's spelling, and drop duplicates such as `b:a` after `a:b`."""
    found = matching({factor.column for own in monomials for factor in own}, columns)
    distinct: dict[tuple[str, ...], Monomial] = {}
    for monomial in monomials:
        real = tuple(f._replace(column=next(iter(found[f.column]), f.column)) for f in monomial)
        distinct.setdefault(tuple(sorted(factor.name for factor in real)), real)
    return list(distinct.values())


def powers(monomial: Monomial) -> dict[str, int]:
    """The power of each factor, by name."""
    return dict(Counter(factor.name for factor in monomial))


def _expanded(text: str) -> Iterator[Monomial]:
    """Parse one entry into its monomials. `a*b` expands to `a`, `b` and `a:b`."""
    crossed: list[Monomial] = [()]
    position, operator = 0, ":"
    while operator:
        match = _FACTOR.match(text, position)
        if match is None or (match["df"] and match["function"] != "spline"):
            raise InputError(
                f"features.terms: cannot read '{text}'. Write a, a^2, a:b, a*b, log(a), spline(a) "
                "or, in quotes, 'spline(a, 6)'. Put a name that holds such signs in backticks."
            )
        column = match["column"].strip().strip("`")
        factor = Factor(column, match["function"], int(match["df"] or _SPLINE_TERMS))
        crossed[-1] += (factor,) * int(match["power"] or 1)
        position, operator = match.end(), match["operator"]
        if operator == "*":
            crossed.append(())
    if len(crossed) > _MOST_CROSSED:
        raise InputError(
            f"features.terms: '{text}' crosses more than {_MOST_CROSSED} columns. List the "
            "interactions that you need with ':'."
        )
    for size in range(1, len(crossed) + 1):
        yield from (sum(chosen, ()) for chosen in combinations(crossed, size))
