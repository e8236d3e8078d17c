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
    """The terms that a table of coefficients lists, in its order."""
    terms = design.terms
    starts: dict[str, int] = {}
    features = [starts.setdefault(term.feature, position) for position, term in enumerate(terms)]
    order = np.lexsort([[term.place for term in terms], features])
    return np.array([position for position in order if not terms[position].is_reference], np.intp)


def unpenalised_positions(design: Design, intercept: bool) -> Integers:
    """The terms that least squares tries, in order: all but one level of each text column.

    With an intercept any level would do, so names play no part. Without one the level that is left
    out has an effect of zero, so it is the reference.
    """
    return np.flatnonzero(~redundant_terms(design.terms)) if intercept else table_positions(design)


def with_reference(design: Design) -> Design:
    """The design as a table of coefficients has it, for inference on the terms."""
    if not any(term.is_reference for term in design.terms):
        return design
    return design.cached("with reference", lambda: with_terms(design, table_positions(design)))


def with_basis(design: Design, positions: Integers) -> Design:
    """The design of some independent terms, none of which is then left out as a reference."""
    basis = with_terms(design, positions)
    return replace(basis, terms=tuple(term._replace(is_reference=False) for term in basis.terms))


def against_reference(design: Design, coefficients: Floats) -> Floats:
    """The same linear predictor, as the intercept and slopes of `with_reference(design)`."""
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
    # From the highest order down, and a column at a time, so that what is zeroed stays zero.
    for position, family in sorted(references, key=lambda found: (-len(found[1][0]), found[1][1])):
        effect = coefficients[position].copy()
        coefficients[position_of[family[0]]] += effect
        coefficients[siblings[family]] -= effect
    return coefficients.take(np.append(0, table_positions(design) + 1), axis=0)


def _names(factors: Iterable[Term]) -> tuple[str, ...]:
    return tuple(sorted(factor.name for factor in factors))


def naming_references(table: Table, terms: Sequence[Term], levels: Mapping[str, str]) -> Table:
    """A table of coefficients with what each is measured against, given each column's reference."""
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
    """Values for the intercept and the terms of `with_reference(design)`, laid out for the design.

    A reference level gets zeros.
    """
    spread = np.zeros((len(design.terms) + 1, *values.shape[1:]))
    spread[np.append(0, table_positions(design) + 1)] = values
    return spread
