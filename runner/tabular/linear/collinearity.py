"""Words for terms that repeat one another."""

from __future__ import annotations

from runner.core.arrays import Floats
from runner.core.lazy import np
from runner.core.messages import Finding
from runner.core.wording import counted, listed
from runner.tabular.design import Design
from runner.tabular.linear.coefficients import coefficient_names
from runner.tabular.linear.inference import Inference

_HIGH_INFLATION = 100


def aliasing(inference: Inference) -> tuple[list[str | None], list[Finding]]:
    """A note per coefficient, and a finding if some terms cannot be estimated."""
    design, solution = inference.design, inference.solution
    names = coefficient_names(design)
    dependent = np.flatnonzero(~solution.factor.kept) + 1
    involved = solution.dependencies != 0
    involved[dependent] = False
    notes: list[str | None] = [None] * len(names)
    for at in np.flatnonzero(involved.any(axis=1)):
        others = listed((names[other] for other in dependent[involved[at]]), most=3)
        notes[at] = f"cannot be told apart from {others}"
    examples = []
    for at, column in zip(dependent, involved.T, strict=True):
        sources = [names[source] for source in np.flatnonzero(column)]
        if column[1:].any():
            notes[at] = f"cannot be estimated: it depends on {listed(sources)}"
            examples.append(f"{names[at]} depends on {listed(sources, most=3)}")
        else:
            notes[at] = "cannot be estimated: it is constant"
    # Constant columns and a design wider than it is long have findings of their own.
    if not examples or (len(design.terms) >= len(design.y) and not inference.min_norm):
        return notes, []
    outcome = "They are dropped, and the terms they depend on carry their effect."
    if inference.min_norm:
        outcome = (
            "model.aliased=min_norm shares the effects out arbitrarily, so the estimates and "
            f"p-values of {counted(sum(map(bool, notes)), 'coefficient')} mean nothing alone."
        )
    tied = np.flatnonzero(solution.dependencies[1:].any(axis=1))
    features = dict.fromkeys(design.terms[at].feature for at in tied)
    message = (
        f"{counted(len(examples), 'term')} cannot be estimated, being collinear with others "
        f"({'; '.join(examples[:2])}). {outcome} coefficients.csv names them all. To remove the "
        f"overlap, drop some of: {listed(features)}."
    )
    return notes, [Finding("aliased", "{text}", text=message)]


def near_collinearity(design: Design, inflation: Floats) -> list[Finding]:
    """Only plain numeric terms count: powers and levels are correlated by construction."""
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
    message = (
        f"Nearly collinear with other terms: {listed(f'{n} (VIF {high[n]:,.0f})' for n in worst)}. "
        "Such coefficients are unstable, though predictions are not harmed. To interpret them, "
        "drop some or use model=ridge."
    )
    return [Finding("collinear", "{text}", text=message)]
