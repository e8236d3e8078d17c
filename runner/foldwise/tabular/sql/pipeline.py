"""A stored tabular pipeline as SQL, from the cleaned columns to the prediction."""

from __future__ import annotations

from collections.abc import Mapping

from foldwise.core.sql.maths import exp, least
from foldwise.core.sql.values import Query, Sql
from foldwise.data.sql.values import date_part
from foldwise.tabular.design.base import level_blocks
from foldwise.tabular.features.encoder import Lineage
from foldwise.tabular.saved import SavedTabular
from foldwise.tabular.sql.terms import Indicator, SqlColumn, SqlRows, as_terms
from foldwise.tabular.sql.unseen import averaged


def prediction(saved: SavedTabular, query: Query, columns: Mapping[str, Sql]) -> dict[str, Sql]:
    """The prediction's columns, as `SavedTabular.predict` gives them but without intervals."""
    query.begin("features")
    rows, target = _encoded(saved, query, columns), saved.target
    if (exposure := target.sql_exposure(columns)) is not None:
        (exposure >= 0).required()
    is_usable = query.usable() if query.requirements else None
    if rows.levels and not saved.model.is_linear:
        estimates = averaged(rows, saved.model.to_sql)
    else:
        query.begin("model")
        estimates = saved.model.to_sql(rows)

    def in_target_units(estimate: Sql) -> Sql:
        estimate = estimate if saved.ceiling is None else least(estimate, saved.ceiling)
        estimate = (estimate if exposure is None else estimate * exposure) + saved.log_shift
        if saved.target_transform == "none":
            return estimate
        return exp(estimate) - (1.0 if saved.target_transform == "log1p" else 0.0)

    query.begin("prediction")
    estimates = saved.rule.sql_calibrated([in_target_units(own) for own in estimates])
    outputs = target.sql_prediction(estimates, saved.rule.threshold)
    if is_usable is None:
        return outputs
    return {name: is_usable.where(value) for name, value in outputs.items()}


def _encoded(saved: SavedTabular, query: Query, columns: Mapping[str, Sql]) -> SqlRows:
    sources, inputs = saved.sources, {}
    for name, kind in sources.kinds.items():
        if kind != "date":
            inputs[name] = columns[name]
            continue
        for part, label in zip(sources.date_parts[name], sources.input_names(name), strict=True):
            inputs[label] = date_part(columns[name], part).named(label)
    done: dict[int, SqlColumn] = {}

    def computed(lineage: Lineage) -> SqlColumn:
        if isinstance(lineage, str):
            return inputs[lineage]
        if id(lineage) not in done:
            done[id(lineage)] = lineage.transform.to_sql(*map(computed, lineage.sources))
        return done[id(lineage)]

    encoder = saved.encoder
    terms = [term for made in encoder.features.values() for term in as_terms(computed(made))]
    terms = [terms[position] for position in saved.positions]
    blocks = level_blocks([encoder.terms[position] for position in saved.positions])
    levels = {
        int(own[0]): first.column
        for own in blocks.values()
        if isinstance(first := terms[own[0]], Indicator) and len(own) == len(first.column.levels)
    }
    return SqlRows(query, terms, levels)
