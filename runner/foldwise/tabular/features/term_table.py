"""terms.csv, which says what each term was made from, so that no reader has to parse its name."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from foldwise.core.lazy import pa
from foldwise.core.results import Table
from foldwise.tabular.design.base import Term
from foldwise.tabular.features.encoder import Encoder, Lineage
from foldwise.tabular.features.inputs import FeatureColumns

_COARSE_DATE_PARTS = ("year", "quarter", "month", "weekday", "hour")
"""The parts of a date that may be named when rows are withheld. A day could point to one row."""


class _Source(NamedTuple):
    """One input that a term was made from."""

    input: str
    level: str | None
    is_increasing: bool
    has_fixed_name: bool


def term_table(encoder: Encoder, columns: FeatureColumns) -> Table:
    """One line for each term and each input that it was made from."""
    column_of = {name: column for column in columns.kinds for name in columns.input_names(column)}
    dates = [column for column, kind in columns.kinds.items() if kind == "date"]
    coarse = {f"{column}.{part}" for column in dates for part in _COARSE_DATE_PARTS}
    lines = [
        (term.name, source)
        for feature, terms in encoder.terms_by_feature.items()
        for term, sources in zip(terms, _sources(terms, encoder.features[feature]), strict=True)
        for source in sources
    ]
    texts = {
        "term": [name for name, _ in lines],
        "column": [column_of[source.input] for _, source in lines],
        "input": [source.input for _, source in lines],
        "level": [source.level for _, source in lines],
    }
    flags = {
        "is_increasing": [s.is_increasing and s.input in columns.kinds for _, s in lines],
        "quotes_data": [
            not (s.has_fixed_name and s.input in columns.kinds)
            and not (s.input in coarse and (s.has_fixed_name or s.level is not None))
            for _, s in lines
        ],
    }
    return {name: pa.array(cells, "string") for name, cells in texts.items()} | {
        name: pa.array(cells, "bool") for name, cells in flags.items()
    }


def _sources(terms: list[Term], lineage: Lineage) -> Iterator[list[_Source]]:
    """The sources of each of the terms that one column of the feature chain stands for."""
    if isinstance(lineage, str):
        yield [_Source(lineage, None, is_increasing=True, has_fixed_name=True)]
        return
    transform = lineage.transform
    earlier = dict(zip(transform.sources, map(_by_term, lineage.sources), strict=True))
    # Unless it is a product, a term depends on the whole of each source column.
    every = (source for by_term in earlier.values() for own in by_term.values() for source in own)
    whole = list({source.input: source._replace(level=None) for source in every}.values())
    for term in terms:
        factors = dict.fromkeys(term.factors)
        sources = [s for f in factors for s in earlier[f.feature][f.name]] or whole
        keeps_name = [term.name] == transform.sources
        level = term.name.removeprefix(f"{term.feature}=") if term.indicator else None
        yield [
            _Source(
                source.input,
                source.level if level is None else level,
                source.is_increasing and (keeps_name or transform.is_increasing),
                source.has_fixed_name and (keeps_name or transform.has_fixed_names),
            )
            for source in sources
        ]


def _by_term(lineage: Lineage) -> dict[str, list[_Source]]:
    terms = [Term(lineage, lineage)] if isinstance(lineage, str) else lineage.transform.terms
    return dict(zip((term.name for term in terms), _sources(terms, lineage), strict=True))
