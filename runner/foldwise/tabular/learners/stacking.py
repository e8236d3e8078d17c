"""Fit the members of `model=auto` on inner folds, and weight them by out-of-fold error."""

from __future__ import annotations

from typing import NamedTuple

from foldwise.core.arrays import Arrays, Floats, weights_of
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.core.results import Output, aggregate_line
from foldwise.core.wording import listed, shown
from foldwise.metrics.base import Predictions
from foldwise.tabular.design.base import Design
from foldwise.tabular.estimators.ensemble import Ensemble, Member, sharpened
from foldwise.tabular.learners.base import Learner, Problem, ResponseScale
from foldwise.tabular.learners.boosting import BoostedTrees, Boosting
from foldwise.tabular.learners.portfolio import FOLDS, Candidate, first_members, later_members
from foldwise.tabular.learners.symmetric import SymmetricBoosting

_PICKS = 40
"""The rounds of greedy ensemble selection. Each weight is a multiple of one over this."""
_POWERS = (1, 0.9, 0.95, 1.05, 1.1, 1.15, 1.2, 1.3)
"""The powers tried for calibrating class probabilities. 1 comes first, so that it wins ties."""
_Problems = tuple[Problem, Problem | None]
"""The problem on the target's own scale, and on a log scale if the target is skewed."""


class _Fitted(NamedTuple):
    name: str
    scale: ResponseScale
    learner: Learner
    held_out: Floats
    """Its estimates for the inner folds' test rows."""


def stacked(design: Design, effort: str, context: Context) -> Ensemble:
    """Fit the members that `effort` calls for to `design`, and return their weighted ensemble."""
    plain = Problem.with_folds(design, context, FOLDS[effort])
    problems = plain, plain.on_log_scale()
    is_skewed = problems[1] is not None
    fits = _fit_all("member", first_members(plain, effort, is_skewed), problems, context)
    boosters = [fit.learner for fit in fits if isinstance(fit.learner, BoostedTrees)]
    gains = [booster.gains(len(design.terms)) for booster in boosters]
    relevance = np.sum([own / (own.sum() or 1) for own in gains], axis=0)
    fits += _fit_all("later member", later_members(relevance, effort, is_skewed), problems, context)

    rows, target = plain.tested, design.target
    metric, exposure = target.metrics[0], 1 if design.exposure is None else design.exposure[rows]
    actual, weights = design.y[rows], weights_of(design.weights, rows)

    def score(estimates: Floats) -> float:
        return metric.score(
            Predictions(actual, target.prediction(estimates * exposure), weights=weights)
        )

    # Greedy selection with replacement seldom overfits the weights.
    picks, total = np.zeros(len(fits)), np.zeros_like(fits[0].held_out)
    for number in range(1, _PICKS + 1):
        losses = [metric.loss(score((total + fit.held_out) / number)) for fit in fits]
        best = int(np.nanargmin(losses))
        picks[best] += 1
        total += fits[best].held_out
    shares, blend = picks / _PICKS, total / _PICKS
    powers = _POWERS if blend.ndim == 2 else _POWERS[:1]
    power = min(powers, key=lambda power: metric.loss(score(sharpened(blend, power))))
    scores = [score(fit.held_out) for fit in fits]
    table = {"member": [fit.name for fit in fits], metric.name: scores, "weight": shares}
    order = np.argsort(-shares, kind="stable")
    parts = (f"{fits[i].name} {shown(scores[i])} ({shares[i]:.0%})" for i in order)
    summary = f"inner {metric.label} and weight: {listed(parts, most=len(fits))}"
    members = [Member(float(s), f.scale, f.learner) for s, f in zip(shares, fits, strict=True) if s]
    description = Output({"members": table}, summary={"Members": aggregate_line(summary)})
    return Ensemble(members, power, description, (design.rows[rows], sharpened(blend, power)))


def _fit_all(
    label: str, candidates: list[Candidate], problems: _Problems, context: Context
) -> list[_Fitted]:
    fits = []
    boosters = sum(isinstance(one.method, Boosting | SymmetricBoosting) for one in candidates)
    # The boosters take longest, so they share any cores that there are to spare.
    jobs = 1 if context.cluster else max(context.jobs // max(boosters, 1), 1)
    results = context.map(label, _learn, (problems, jobs), candidates)
    for candidate, result in zip(candidates, results, strict=True):
        state = {name: value if value.ndim else value.item() for name, value in result.items()}
        problem, margins = _problem(problems, candidate), state.pop("held_out")
        scale = problem.scale.balanced(problem, margins)
        name = f"{candidate.name}, log scale" if candidate.on_log_scale else candidate.name
        fits.append(_Fitted(name, scale, Learner.restore(state), scale.estimates(margins)))
    return fits


def _learn(shared: tuple[_Problems, int], candidate: Candidate) -> Arrays:
    """Fit one member, and return it as flat arrays that can be checkpointed or sent by a worker."""
    problems, jobs = shared
    learner, held_out = candidate.method.learn(_problem(problems, candidate), jobs)
    return {name: np.asarray(v) for name, v in learner.state().items()} | {"held_out": held_out}


def _problem(problems: _Problems, candidate: Candidate) -> Problem:
    return (candidate.on_log_scale and problems[1]) or problems[0]
