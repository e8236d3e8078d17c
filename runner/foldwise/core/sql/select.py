"""Laying out a query's columns as a chain of CTEs under one SELECT."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from foldwise.core.errors import InputError
from foldwise.core.sql.values import Column, Query, Sql, indented


def select(query: Query, outputs: Mapping[str, Sql]) -> str:
    """The SELECT that gives `outputs` by name. Columns that they do not need are left out."""
    order = [] if query.order is None else [query.order]
    joins = [step.join for step in query.steps if step.join is not None]
    needed = _needed([*outputs.values(), *order, *joins])
    layers: dict[tuple[int, int], list[Column]] = {}
    for column in filter(needed.__contains__, query.columns.values()):
        layers.setdefault((query.steps.index(column.step), column.layer), []).append(column)

    # From the last layer back, so that each knows which columns the later ones read.
    wanted = {column for value in (*outputs.values(), *order) for column in value.reads}
    names = ["input", *(_name(layers[key][0]) for key in sorted(layers))]
    ctes, is_aggregated = [], False
    for number, key in reversed(list(enumerate(sorted(layers)))):
        own = layers[key]
        wanted -= set(own)
        carried = [f'"{c.name}"' for c in query.columns.values() if c in wanted]
        # DuckDB would inline all the earlier layers into an aggregate, in exponential time.
        form = "AS MATERIALIZED" if is_aggregated and not query.dialect.fence else "AS"
        ctes.append(f"{names[number + 1]} {form} ({_layer(query, own, carried, names[number])}\n)")
        is_aggregated = own[0].step.is_grouped
        join = [] if (clause := own[0].step.join) is None else [clause]
        wanted |= {read for value in (*(c.value for c in own), *join) for read in value.reads}

    ctes += [f"{name} AS (\n  {indented(rows)}\n)" for name, rows in query.tables.items()]
    opening = "WITH " + ",\n".join(reversed(ctes)) + "\n" if ctes else ""
    quoted = query.dialect.identifier
    items = ",\n  ".join(f"{indented(v.text)} AS {quoted(name)}" for name, v in outputs.items())
    ending = "".join(f"\nORDER BY {names[-1]}.{value.text}" for value in order)
    return f"{opening}SELECT\n  {items}\nFROM {names[-1]}{ending}\n"


def _needed(values: Iterable[Sql]) -> set[Column]:
    needed: set[Column] = set()
    pending = [column for value in values for column in value.reads]
    while pending:
        if (column := pending.pop()) not in needed:
            needed.add(column)
            pending += column.value.reads
    return needed


def _name(column: Column) -> str:
    return column.step.name if column.layer == 1 else f"{column.step.name}_{column.layer}"


def _layer(query: Query, columns: list[Column], carried: list[str], source: str) -> str:
    """The body of a CTE that adds `columns` to those that it carries on from `source`."""
    dialect, step = query.dialect, columns[0].step
    if (count := len(columns) + len(carried)) > dialect.most_columns:
        raise InputError(
            f"This model needs {count:,} columns at once, and {dialect.title} allows "
            f"{dialect.most_columns:,}. Use --sql duckdb, or a model with fewer features."
        )
    rows = [", ".join(carried[start : start + 5]) for start in range(0, len(carried), 5)]
    items = [*rows, *(f'{column.value.text} AS "{column.name}"' for column in columns)]
    clauses = ["SELECT" + indented("\n" + ",\n".join(items)), f"FROM {source}"]
    if step.join is not None:
        clauses.append(step.join.text)
    if step.is_grouped:
        clauses.append("GROUP BY " + indented(",\n".join(rows)))
    elif dialect.fence:
        clauses.append(dialect.fence)
    return indented("\n" + "\n".join(clauses))
