"""Reference levels: a design has a term for every level, and a table of coefficients omits one."""

from __future__ import annotations

from dataclasses import replace

from runner.core.arrays import Floats, Integers
from runner.core.lazy import np
from runner.tabular.design import Design, level_blocks, redundant_terms
from runner.tabular.subdesigns import with_terms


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
    coefficients = coefficients.copy()
    for positions in level_blocks(design.terms).values():
        [reference] = (p for p in positions.tolist() if design.terms[p].is_reference)
        effect = coefficients[reference + 1].copy()
        coefficients[0] += effect
        coefficients[positions + 1] -= effect
    return coefficients.take(np.append(0, table_positions(design) + 1), axis=0)


def for_every_level(design: Design, values: Floats) -> Floats:
    """Values for the intercept and the terms of `with_reference(design)`, laid out for the design.

    A reference level gets zeros.
    """
    spread = np.zeros((len(design.terms) + 1, *values.shape[1:]))
    spread[np.append(0, table_positions(design) + 1)] = values
    return spread
