"""The table of coefficients when some features have gaps.

Filling a gap with one value is good for prediction, but it moves part of a column's effect onto
the columns that it correlates with. So the tables of a model with tests come from other fits, to
multiple imputations.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import islice

from foldwise.core.arrays import Floats
from foldwise.core.context import Context
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np
from foldwise.core.messages import AggregateFinding
from foldwise.core.results import Output, aggregate_line
from foldwise.core.wording import counted
from foldwise.tabular.design.base import Design
from foldwise.tabular.features.designs import DesignBuilder, Encoding
from foldwise.tabular.features.steps.impute import FillGaps
from foldwise.tabular.inference.estimates import Estimates
from foldwise.tabular.inference.imputation import Gaps, TooFewRowsError, completed_designs
from foldwise.tabular.inference.notes import has_tests, without_tests
from foldwise.tabular.inference.pooling import pooled
from foldwise.tabular.models.base import FittedModel, TabularModel

_MOST_IMPUTATIONS, _FEWEST_IMPUTATIONS = 10, 3
_IMPUTED_CELLS = 4_000_000
"""A large design gets as many imputations as have this many cells in all. Fewer imputations lower
the degrees of freedom, so the tests still hold."""


def filled_gaps(builder: DesignBuilder, encoding: Encoding, design: Design) -> list[Gaps]:
    """Find the terms of `design` that rest on filled values, and the rows in which they do."""
    inputs: dict[str, list[str]] = {}
    for made in encoding.training.transforms:
        if isinstance(made, FillGaps):
            for feature in encoding.encoder.features_by_input.get(made.column, ()):
                inputs.setdefault(feature, []).append(made.column)
    terms: dict[tuple[str, ...], list[int]] = {}
    for position, term in enumerate(design.terms):
        if term.feature in inputs and not term.gaps_of:
            terms.setdefault(tuple(inputs[term.feature]), []).append(position)
    found = []
    for names, positions in terms.items():
        is_gap = np.any([np.isnan(np.asarray(builder.inputs[name])) for name in names], axis=0)
        found.append(Gaps(np.array(positions), np.flatnonzero(is_gap[design.rows])))
    return [gaps for gaps in found if len(gaps.rows)]


def described_by_imputation(
    model: TabularModel, fitted: FittedModel, design: Design, gaps: list[Gaps], context: Context
) -> tuple[Output, Estimates | None]:
    """Describe `model` by fits to imputations of `gaps`. `fitted` is its fit to `design`."""
    cells = len(design.y) * (len(design.features) + 1)
    count = int(np.clip(_IMPUTED_CELLS // cells, _FEWEST_IMPUTATIONS, _MOST_IMPUTATIONS))
    draws = []
    try:
        for completed in islice(completed_designs(design, gaps, context.seed), count):
            refitted = fitted if fitted.refits_to_describe else model.fit(completed, context)
            estimates = refitted.estimates(completed)
            draws.append(estimates.values if estimates else _listed(refitted, completed, context))
    except TooFewRowsError:
        return _without_imputation(fitted.describe(design, context), design, gaps), None
    described, means = refitted.describe(completed, context), np.mean(draws, axis=0)
    deviations, lines = draws - means, len(described.tables["coefficients"]["term"])
    with np.errstate(divide="ignore", invalid="ignore"):
        described = pooled(described, design, means[-lines:], deviations[:, -lines:])
    is_incomplete = np.zeros(len(design.y), bool)
    for own in gaps:
        is_incomplete[own.rows] = True
    line = (
        f"the coefficients are pooled over {count} imputations of the gaps in "
        f"{counted(int(is_incomplete.sum()), 'row')}. Predictions use the filled values"
    )
    described |= Output(summary={"Imputation": aggregate_line(line, "imputation")})
    return described, estimates and replace(estimates, values=means, deviations=deviations)


def with_filling_noted(described: Output, design: Design, gaps: list[Gaps]) -> Output:
    """Warn that the tests in `described` treat the filled values in `gaps` as observed."""
    finding = AggregateFinding(
        "filled_gaps",
        "The coefficients and p-values treat the filled gaps of {terms} as real values, which can "
        "make a correlated column look like a cause. To allow for them, use {fix}.",
        fix=Fix.setting("features.impute", "multiple"),
        terms=_features(design, gaps),
    )
    return described | Output(findings=[finding] if has_tests(described) else [])


def _listed(fitted: FittedModel, design: Design, context: Context) -> Floats:
    return np.asarray(fitted.describe(design, context).tables["coefficients"]["estimate"])


def _without_imputation(described: Output, design: Design, gaps: list[Gaps]) -> Output:
    finding = AggregateFinding(
        "too_many_gaps",
        "Too few rows have a value of {terms} to impute the gaps, so the coefficients may be "
        "biased and have no p-values. Add that column to features.drop, or use fewer terms.",
        terms=_features(design, [max(gaps, key=lambda own: len(own.rows))]),
    )
    return without_tests(described, "since the gaps could not be imputed", finding)


def _features(design: Design, gaps: list[Gaps]) -> list[str]:
    return list(dict.fromkeys(design.terms[at].feature for own in gaps for at in own.terms))
