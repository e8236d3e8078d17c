"""Averaging a model over the known levels, for a row whose level training did not see.

This is `prediction/unseen.py` in SQL. Such a row is repeated once for each combination of levels
that is tried, and the copies' estimates are averaged. Any other row has one copy.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

from foldwise.core.lazy import np
from foldwise.core.sql.maths import floor, least, remainder
from foldwise.core.sql.values import Query, Sql, product
from foldwise.tabular.design.encoded import UNSEEN
from foldwise.tabular.prediction.unseen import MOST_COMBINATIONS, sampled_quantiles
from foldwise.tabular.sql.terms import Indicator, SqlLevels, SqlRows


def averaged(rows: SqlRows, estimate: Callable[[SqlRows], list[Sql]]) -> list[Sql]:
    """The estimates of `rows`, averaged over the known levels where a level is unseen."""
    query, columns = rows.query, list(rows.levels.values())
    shares = [
        [
            term.unseen
            for term in rows.terms[at : at + len(own.levels)]
            if isinstance(term, Indicator)
        ]
        for at, own in rows.levels.items()
    ]
    combinations = math.prod(map(len, shares))

    # Of the unseen columns before each one: their combinations, and their number.
    query.begin("unseen")
    is_unseen = [column.codes.equals(UNSEEN) for column in columns]
    pairs = zip(is_unseen, shares, strict=True)
    sizes = [test.where(float(len(own)), 1.0).named("choices") for test, own in pairs]
    times = operator.mul if combinations < 1e300 else lambda a, b: least(a * b, 1e9)
    strides = _running(sizes, times, "combinations")
    ranks = _running(
        [test.where(1, 0).named("is unseen") for test in is_unseen], operator.add, "unseen columns"
    )
    count = strides.pop()
    query.order = query.of("ROW_NUMBER() OVER ()", []).named("row")

    is_sampled = combinations > MOST_COMBINATIONS
    fields = _draws(query, min(combinations, MOST_COMBINATIONS), len(columns) * is_sampled)
    # The first test lets the engine hash the join, so that most rows never meet the draws.
    on = f"draws.needed = CASE WHEN {count.text} > 1 THEN 1 END AND draws.draw < {count.text}"
    query.begin("copies", join=query.of(f"LEFT JOIN draws ON {on}", [count]))
    draw, *quantiles = (
        query.of(f"CAST(draws.{name} AS DOUBLE PRECISION)", []).named(name) for name in fields
    )

    query.begin("tried")
    terms: dict[int, Sql] = {}
    levels, weights = {}, []
    for number, (at, column) in enumerate(rows.levels.items()):
        own = shares[number]
        code = remainder(floor(draw / strides[number - 1]) if number else draw, float(len(own)))
        if is_sampled:
            drawn = enumerate(quantiles[1 : number + 1], 1)
            quantile = query.case(drawn, quantiles[0], ranks[number - 1]).named("quantile")
            ends = enumerate(np.cumsum(own)[:-1].tolist())
            sampled = query.case([(quantile <= end, c) for c, end in ends], len(own) - 1)
            code = (count > MOST_COMBINATIONS).where(sampled, code)
        [named] = column.codes.reads or [None]
        code = is_unseen[number].where(code.call("CAST(_0 AS INTEGER)"), column.codes)
        tried = SqlLevels(code.named(f"{named.name if named else ''} tried"), column.levels)
        levels[at] = tried
        terms |= {at + code: tried.indicator(code) for code in range(len(own))}
        is_weighted = (
            is_unseen[number] & (count <= MOST_COMBINATIONS) if is_sampled else is_unseen[number]
        )
        weights.append(is_weighted.where(tried.lookup(dict(enumerate(own)), None), 1.0))
    weight = product(query, weights).named("weight")

    query.begin("model")
    estimates = estimate(SqlRows(query, rows.with_terms(terms).terms, levels))
    weighted = [(weight * own).named("weighted") for own in estimates]
    query.begin("averaged", is_grouped=True)
    whole = weight.call("SUM(_0)")
    return [(own.call("SUM(_0)") / whole).named("estimate") for own in weighted]


def _running(values: list[Sql], join: Callable[[Sql, Sql], Sql], label: str) -> list[Sql]:
    """The first value, then that joined with the second, and so on."""
    found = [values[0]]
    for value in values[1:]:
        # Every sixth is read by name, which keeps both the lines and the chain of CTEs short.
        found.append(join(found[-1] if len(found) % 6 else found[-1].named(label), value))
    return [own.named(label) for own in found]


def _draws(query: Query, count: int, columns: int) -> list[str]:
    """Add the table that numbers a row's copies, and holds the quantiles of any sampled levels."""
    fields = ["draw", *(f"quantile_{number + 1}" for number in range(columns))]
    table = zip(range(count), *(own.tolist() for own in sampled_quantiles(columns)), strict=True)
    cells = [f"(1, {', '.join(map(repr, row))})" for row in table]
    width = max(8 // len(fields), 1)
    lines = (", ".join(cells[start : start + width]) for start in range(0, count, width))
    query.tables[f"draws(needed, {', '.join(fields)})"] = "VALUES\n" + ",\n".join(lines)
    return fields
