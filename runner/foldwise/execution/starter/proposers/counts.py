"""Recognising a target of counts or amounts, and its exposure or trials.

The thresholds here are judgements; no tuning is recorded.
"""

from __future__ import annotations

import re

from foldwise.core.arrays import Floats
from foldwise.core.columns import normalise_name
from foldwise.core.lazy import np, pd
from foldwise.data.draft import Draft, Proposer
from foldwise.data.expressions.syntax import comparison
from foldwise.data.outcomes import suited_family
from foldwise.data.values.kinds import column_kind
from foldwise.targets.amount import Amount
from foldwise.targets.base import TargetRequest
from foldwise.targets.choice import target_kind
from foldwise.targets.number import Number

_EXPOSURE = re.compile(
    r"(.*[\W_])?(expo(sure)?|holders|pop(ulation)?|at[\W_]?risk|(p|person|policy)[\W_]?years)"
    r"([\W_].*)?"
)
_TRIALS = re.compile(r"(n(um)?[\W_]?)?(trials|attempts|tries|tested)|n|total")
_MANY_ZEROS = 0.05
"""The share of zeros from which an amount may be better described by the Tweedie family."""


class Counts(Proposer):
    """Whole numbers from 0 or 1 may be counts, and amounts with many zeros may be Tweedie.

    The values cannot prove either, so the family and least squares both go into the sweep. Only an
    exposure or a number of trials settles it.
    """

    name = "model for counts"
    position = 40

    def propose(self, draft: Draft) -> None:
        kind, target = target_kind(TargetRequest(data=draft.data)), draft.target
        if kind is not Number or (family := suited_family(target)) not in ("poisson", "tweedie"):
            return
        numbers = {n: c for n, c in draft.free_columns.items() if column_kind(c) == "number"}
        if family == "poisson" and (trials := _trials(target, numbers)):
            reason = f"CHECK: {target.name} seems to count the successes out of this many trials."
            draft.set("dataset.trials", trials, reason)
            draft.remove("dataset.target_kind")
            return
        is_likely = target.min() <= 1 if family == "poisson" else (target == 0).mean() > _MANY_ZEROS
        exposure = _exposure(target, numbers)
        if exposure and _is_named_like_exposure(exposure) and numbers[exposure].all():
            reason = f"CHECK: {target.name} is modelled as a rate times this."
            draft.set("dataset.exposure", exposure, reason)
            draft.set("model.family", family)
            draft.remove("dataset.target_kind")
        elif is_likely:
            if exposure:
                _offer_exposure(draft, numbers[exposure])
            # Unequal exposures also inflate the variance, so it is judged only without them.
            if family == "poisson" and not exposure and target.var() > 2 * target.mean():
                family = "negative_binomial"
            what = "an amount with many zeros" if family == "tweedie" else "counts"
            reason = f"{target.name} may be {what}, so the sweep compares this with least squares."
            draft.set("model.family", family, reason)
            draft.models = [Amount.default_model, Number.default_model]


def _offer_exposure(draft: Draft, column: pd.Series) -> None:
    name = str(column.name)
    question = f"CHECK: {draft.dataset.target} grows in proportion to {name}. If that is the time "
    draft.offer("dataset.exposure", name, question + "or the number at risk, use:")
    if not column.all():
        rule = {"keep": comparison(name, ">", 0)}
        draft.offer("cleaning.rules", rule, "An exposure must be above 0, so it needs this rule.")


def _trials(counts: pd.Series, numbers: dict[str, pd.Series]) -> str | None:
    """A column that is named like a number of trials, and that the counts never exceed."""
    for name, trials in numbers.items():
        is_named = _TRIALS.fullmatch(normalise_name(name))
        if is_named and ((trials >= counts) & (trials > 0) & (trials % 1 == 0)).all():
            return name
    return None


def _is_named_like_exposure(name: str) -> bool:
    return _EXPOSURE.fullmatch(normalise_name(name)) is not None


def _exposure(target: pd.Series, numbers: dict[str, pd.Series]) -> str | None:
    """The column that the target is most clearly proportional to, if there is one.

    A column named like an exposure only needs a slope that may be 1. Any other must also have one
    that is clearly not 0.
    """
    y, found = target.to_numpy(), []
    for name, column in numbers.items():
        x = column.to_numpy()
        # An exposure may be zero only where the target is zero.
        if not ((x > 0) | ((x == 0) & (y == 0))).all() or len(np.unique(x[x > 0])) < 2:
            continue
        slope, error = _log_slope(y[x > 0], x[x > 0])
        is_named = _is_named_like_exposure(name)
        may_be_one = abs(slope - 1) < max(0.5 if is_named else 0.25, 2 * error)
        if may_be_one and (is_named or slope > 5 * error):
            found.append((not is_named, error, name))
    return min(found)[2] if found else None


def _log_slope(y: Floats, x: Floats) -> tuple[float, float]:
    """The slope of a Poisson regression of `y` on log(`x`), and its robust standard error.

    It takes one Newton step from a slope of 1, so it is accurate near there.
    """
    mean = x * (y.sum() / x.sum())
    centred = np.log(x) - np.average(np.log(x), weights=mean)
    scores, information = (y - mean) * centred, mean @ centred**2
    return float(1 + scores.sum() / information), float(np.sqrt(scores @ scores) / information)
