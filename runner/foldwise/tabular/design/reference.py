"""Reference levels: a design has a term for every level, and a table of coefficients omits one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np, pa
from foldwise.core.results import Table
from foldwise.tabular.design.base import Design, Term, redundant_terms
from foldwise.tabular.design.subdesigns import with_terms


def table_positions(design: Design) -> Integers:
    """The positions of the terms that the table of coefficients lists, in the table's order."""
    terms = design.terms
    starts: dict[str, int] = {}
    features = [starts.setdefault(term.feature, position) for position, term in enumerate(terms)]
    order = np.lexsort([[term.place for term in terms], features])
    return np.array([position for position in order if not terms[position].is_reference], np.intp)


def unpenalised_positions(design: Design, intercept: bool) -> Integers:
    """The positions of the terms that least squares fits: all but one level of each text column.

    With an `intercept`, any level can be left out, so the choice ignores the levels' names.
    Without one, the level that is left out has an effect of zero, so it must be the reference
    level.
    """
    return np.flatnonzero(~redundant_terms(design.terms)) if intercept else table_positions(design)


def with_reference(design: Design) -> Design:
    """Drop the reference levels and order the terms as the table of coefficients does, for
    inference."""
    if not any(term.is_reference for term in design.terms):
        return design
    return design.cached("with reference", lambda: with_terms(design, table_positions(design)))


def with_basis(design: Design, positions: Integers) -> Design:
    """Keep the linearly independent terms at `positions`, and mark none of them as a reference
    level."""
    basis = with_terms(design, positions)
    return replace(basis, terms=tuple(term._replace(is_reference=False) for term in basis.terms))


def against_reference(design: Design, coefficients: Floats) -> Floats:
    """Convert `coefficients` with a slope for every level to reference (treatment) coding.

    The result is the intercept and slopes of `with_reference(design)`, and predicts the same.
    """
    if not any(term.is_reference for term in design.terms):
        return coefficients
    coefficients = coefficients.copy()
    factors = [(), *(term.factors or (term,) for term in design.terms)]
    position_of = {_names(own): position for position, own in enumerate(factors)}
    # The terms that differ only in the level of one text column sum to the term without it.
    siblings: dict[tuple[tuple[str, ...], str], list[int]] = {}
    references = []
    for position, own in enumerate(factors):
        for factor in own:
            family = _names(other for other in own if other != factor), factor.feature
            siblings.setdefault(family, []).append(position)
            references += [(position, family)] if factor.is_reference else []
    # Go from the highest order down, a column at a time, so that zeroed references stay zero.
    for position, family in sorted(references, key=lambda found: (-len(found[1][0]), found[1][1])):
        effect = coefficients[position].copy()
        coefficients[position_of[family[0]]] += effect
        coefficients[siblings[family]] -= effect
    return coefficients.take(np.append(0, table_positions(design) + 1), axis=0)


def _names(factors: Iterable[Term]) -> tuple[str, ...]:
    return tuple(sorted(factor.name for factor in factors))


def naming_references(table: Table, terms: Sequence[Term], levels: Mapping[str, str]) -> Table:
    """Add a `reference` column to a table of coefficients. `levels` maps columns to reference
    levels."""
    uses = [
        (term, factor)
        for term in terms
        for factor in term.factors or (term,)
        if factor.feature in levels and not (term.is_reference or term.is_group)
    ]
    # An interaction may list every level of a column, and then it has no reference.
    complete = {
        (t.feature, f.feature) for t, f in uses if f.name == f"{f.feature}={levels[f.feature]}"
    }
    against: dict[str, list[str]] = {}
    for term, factor in uses:
        if (term.feature, factor.feature) not in complete:
            against.setdefault(term.name, []).append(levels[factor.feature])
    if not against:
        return table
    column = [", ".join(against.get(name, ())) or None for name in table["term"]]
    return {**table, "reference": pa.array(column, "string")}


def for_every_level(design: Design, values: Floats) -> Floats:
    """Expand `values` for the intercept and the terms of `with_reference(design)` to all the
    terms.

    The reference levels get zeros.
    """
    spread = np.zeros((len(design.terms) + 1, *values.shape[1:]))
    spread[np.append(0, table_positions(design) + 1)] = values
    return spread
