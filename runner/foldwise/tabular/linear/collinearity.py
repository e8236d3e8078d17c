"""Notes and findings on exactly and nearly collinear terms."""

from __future__ import annotations

from foldwise.core.arrays import Floats
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np
from foldwise.core.messages import AggregateFinding, Finding, Harm
from foldwise.core.wording import listed
from foldwise.tabular.design.base import Design
from foldwise.tabular.linear.coefficients import coefficient_names
from foldwise.tabular.linear.inference import Inference

_HIGH_INFLATION = 100
"""The variance inflation factor that is reported. At 100, a standard error is ten times what it
would be for an uncorrelated term."""
_DROPPED = "They are dropped, and the terms they depend on carry their effect."
_SHARED = (
    "model.aliased=min_norm shares the effects out arbitrarily, so the estimates and p-values of "
    "{affected:coefficient} mean nothing alone."
)


def aliasing(inference: Inference) -> tuple[list[str | None], list[Finding]]:
    """Describe the aliased (linearly dependent) terms: a note per coefficient, and a finding."""
    design, solution = inference.design, inference.solution
    names = coefficient_names(design)
    dependent = np.flatnonzero(~solution.factor.kept) + 1
    involved = solution.dependencies != 0
    involved[dependent] = False
    notes: list[str | None] = [None] * len(names)
    for term in np.flatnonzero(involved.any(axis=1)):
        others = listed((names[other] for other in dependent[involved[term]]), most=3)
        notes[term] = f"cannot be told apart from {others}"
    examples, named = [], []
    for term, column in zip(dependent, involved.T, strict=True):
        sources = [names[source] for source in np.flatnonzero(column)]
        if column[1:].any():
            notes[term] = f"cannot be estimated: it depends on {listed(sources)}"
            examples.append(f"{names[term]} depends on {listed(sources, most=3)}")
            named += [names[term], *sources[:3]] if len(examples) <= 2 else []
        elif inference.absorbed:
            notes[term] = "cannot be estimated: the absorbed effects leave nothing of it"
            examples.append(f"{names[term]} depends on the absorbed effects")
            named.append(names[term])
        else:
            notes[term] = "cannot be estimated: it is constant"
    # Constant columns and a design wider than it is long have findings of their own.
    if not examples or (len(design.terms) >= len(design.y) and not inference.min_norm):
        return notes, []
    outcome = _SHARED if inference.min_norm else _DROPPED
    tied = np.flatnonzero(solution.dependencies[1:].any(axis=1))
    features = list(dict.fromkeys(design.terms[term].feature for term in tied))
    finding = AggregateFinding(
        "aliased",
        "{count:term} cannot be estimated, being collinear with others ({examples}). "
        + outcome
        + " coefficients.csv names them all. To remove the overlap, drop some of: {features}.",
        # Dropping a redundant term changes no prediction.
        harm=Harm.MODERATE if inference.min_norm else Harm.MINOR,
        count=len(examples),
        examples="; ".join(examples[:2]),
        affected=sum(map(bool, notes)),
        features=features,
        terms=list(dict.fromkeys(named + features)),
    )
    return notes, [finding]


def near_collinearity(design: Design, inflation: Floats) -> list[Finding]:
    """Report high variance inflation factors, except of products and levels, which expect them."""
    if any(term.product for term in design.terms):
        return []
    high = {
        term.name: vif
        for term, vif in zip(design.terms, inflation, strict=True)
        if vif > _HIGH_INFLATION and not term.indicator
    }
    if not high:
        return []
    worst = sorted(high, key=lambda name: -high[name])
    finding = AggregateFinding(
        "collinear",
        "Nearly collinear with other terms: {inflations}. Such coefficients are unstable, though "
        "predictions are not harmed. To interpret them, drop some or use {fix}.",
        fix=Fix.setting("model", "ridge"),
        harm=Harm.MINOR,
        inflations=[f"{name} (VIF {high[name]:,.0f})" for name in worst],
        terms=worst,
    )
    return [finding]
