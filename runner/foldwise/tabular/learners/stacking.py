"""Fit the members of `model=auto` on inner folds, and weight them by out-of-fold error."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.core.parallel import in_threads
from foldwise.core.results import Output, aggregate_line
from foldwise.core.wording import listed, shown
from foldwise.tabular.design.base import Design
from foldwise.tabular.estimators.ensemble import Ensemble, Member, sharpened, within_band
from foldwise.tabular.learners import portfolio
from foldwise.tabular.learners.additive import AdditiveFit, around_levels
from foldwise.tabular.learners.base import Learner, LearnerResult, Problem, ResponseScale
from foldwise.tabular.learners.boosting import BoostedTrees
from foldwise.tabular.learners.portfolio import Candidate, Start
from foldwise.tabular.learners.weighting import Weighting

_Problems = Mapping[Start, Problem]


class _Fitted(NamedTuple):
    name: str
    scale: ResponseScale
    learner: Learner
    """What was learnt beyond the problem's base."""
    problem: Problem
    held_out: Floats
    """Its estimates for the inner folds' test rows."""

    @classmethod
    def of(cls, name: str, problem: Problem, result: LearnerResult) -> _Fitted:
        scale = problem.scale.balanced(problem, result.held_out)
        name = name if scale.log_range is None else f"{name}, log scale"
        return cls(name, scale, result.learner, problem, scale.estimates(result.held_out))


def stacked(design: Design, effort: str, context: Context) -> Ensemble:
    """Fit the members that `effort` calls for to `design`, and return their weighted ensemble."""
    plain = Problem.with_folds(design, context, portfolio.FOLDS[effort])
    additive, problems = _additive_members(plain, effort, context)
    trees = _fit_all("member", portfolio.tree_members(plain, effort), problems, context)
    [gains] = (
        fit.learner.gains(design.terms) for fit in trees if type(fit.learner) is BoostedTrees
    )
    kernels = _fit_all("kernel", portfolio.kernel_members(plain, gains, effort), problems, context)
    return _ensemble([*trees, *kernels, *additive], design, plain)


def _additive_members(
    plain: Problem, effort: str, context: Context
) -> tuple[list[_Fitted], _Problems]:
    """Fit the additive members, and pose the problems that the other members start from."""
    curves, linear = portfolio.additive_members(effort)
    scales = [plain, *filter(None, [plain.on_log_scale()])]
    wanted = [*((curves, own) for own in scales), (linear, plain)]
    *curved, straight = in_threads(lambda own: own[0].fit_if_quick(own[1]), wanted, context.jobs)
    problems = {}
    for on_log_scale, problem, fit in zip((False, True), scales, curved, strict=False):
        problems[Start(on_log_scale)] = levels = around_levels(problem, fit)
        problems[Start(on_log_scale, from_curves=True)] = fit.remainder() if fit else levels
    named: list[tuple[str, AdditiveFit | None]] = [("curves", fit) for fit in curved]
    named.append(("linear", straight))
    return [_Fitted.of(name, fit.problem, fit.result()) for name, fit in named if fit], problems


def _fit_all(
    label: str, candidates: list[Candidate], problems: _Problems, context: Context
) -> list[_Fitted]:
    fits = []
    jobs = 1 if context.cluster else max(context.jobs // max(len(candidates), 1), 1)
    results = context.map(label, _learn, (problems, jobs), candidates)
    for candidate, result in zip(candidates, results, strict=True):
        state = {name: value if value.ndim else value.item() for name, value in result.items()}
        margins = state.pop("held_out")
        learnt = LearnerResult(Learner.restore(state), margins)
        fits.append(_Fitted.of(candidate.name, _problem(problems, candidate), learnt))
    return fits


def _learn(shared: tuple[_Problems, int], candidate: Candidate) -> Arrays:
    """Fit one member, and return it as flat arrays that can be checkpointed or sent by a worker."""
    problems, jobs = shared
    learner, held_out = candidate.method.learn(_problem(problems, candidate), jobs)
    return {name: np.asarray(v) for name, v in learner.state().items()} | {"held_out": held_out}


def _problem(problems: _Problems, candidate: Candidate) -> Problem:
    """The candidate's problem. A target that is not skewed has no log scale."""
    return problems.get(candidate.start) or problems[candidate.start._replace(on_log_scale=False)]


def _ensemble(fits: list[_Fitted], design: Design, plain: Problem) -> Ensemble:
    weighting, first = Weighting(design, plain.tested), fits[0].held_out
    bands = [None, *(weighting.band(fit.held_out, first) for fit in fits[1:])]
    held_out = [within_band(f.held_out, first, band) for f, band in zip(fits, bands, strict=True)]
    shares = weighting.shares(held_out, plain.seed)
    blend = np.sum([share * own for share, own in zip(shares, held_out, strict=True)], axis=0)
    power, metric = weighting.power(blend), weighting.metric
    scores = [weighting.score(fit.held_out) for fit in fits]
    table = {"member": [fit.name for fit in fits], metric.name: scores, "weight": shares}
    order = np.argsort(-shares, kind="stable")
    parts = (f"{fits[i].name} {shown(scores[i])} ({shares[i]:.0%})" for i in order)
    summary = f"inner {metric.label} and weight: {listed(parts, most=len(fits))}"
    members = [
        Member(float(share), fit.scale, fit.problem.with_base(fit.learner), band)
        for share, fit, band in zip(shares, fits, bands, strict=True)
        # The bands are measured from the first member, so it stays even without weight.
        if share or (fit is fits[0] and any(bands))
    ]
    description = Output({"members": table}, summary={"Members": aggregate_line(summary)})
    inner_estimates = design.rows[plain.tested], sharpened(blend, power)
    return Ensemble(members, power, description, inner_estimates)
