"""What a run's scores say about its model: no gain, a collapse to the baseline, or overfitting."""

from __future__ import annotations

from dataclasses import replace

from foldwise.core.lazy import np
from foldwise.core.messages import AggregateFinding, Finding, Harm
from foldwise.metrics.base import Metric, Predictions
from foldwise.metrics.sampling import Sampling
from foldwise.metrics.ties import paired_statistic, row_losses
from foldwise.targets.base import Target

_NEGLIGIBLE = 0.01
"""A model has collapsed if it departs from the baseline by this share of the residuals' spread."""
_SMALL_STEP = 0.05
"""How far the baseline is moved toward the model, to test whether that direction helps."""
_FEW_UNITS = 6
"""With fewer independent units, even a win in every one is not significant by the sign test."""


def no_gain(
    target: Target,
    model: Predictions,
    baseline: Predictions,
    sampling: Sampling,
    asks_for_estimates: bool = False,
) -> list[Finding]:
    """Report a model that does not beat the baseline in the leaderboard's paired test.

    That test has little power on a small table, so a second one asks only whether the predictions
    follow the target. A model that is ahead and passes it has a real gain of uncertain size.
    """
    metric = target.metrics[0]
    losses = (row_losses(metric, predictions) for predictions in (model, baseline))
    if paired_statistic(sampling, *losses) > sampling.critical_value:
        return []
    ours, theirs = metric.score(model), metric.score(baseline)
    is_ahead = metric.loss(theirs) - metric.loss(ours) > 1e-9 * abs(theirs)
    has_signal = _has_signal(target, model, baseline, sampling)
    fields = {"metric": metric.label, "model": ours, "baseline": theirs}
    if is_ahead and has_signal:
        template = (
            "The model has found a real pattern, but the size of its gain is uncertain: the test "
            "{metric} is {model} against the baseline's {baseline}. More rows would narrow it down."
        )
        return [AggregateFinding("uncertain_gain", template, harm=Harm.MINOR, **fields)]
    verdict = "not reliably better than" if is_ahead else "no better than"
    advice = "Do not rely on it; try another model (see `foldwise list`) or more data."
    if is_ahead and sampling.units is not None and (units := len(sampling.shares)) < _FEW_UNITS:
        advice = (
            f"The test has only {units} independent periods or groups, so even a large gain can "
            "look like chance. Test on more of them before you rely on the model or reject it."
        )
    if has_signal:
        advice = (
            "The features do carry some signal, but this model adds more noise than that. Try a "
            "simpler model or a stronger penalty."
        )
    harm = Harm.SERIOUS
    if asks_for_estimates:
        advice, harm = "It cannot predict single rows, but its estimates stand.", Harm.MINOR
    template = "The model's test {metric}, {model}, is " + verdict + " the baseline's, {baseline}. "
    return [AggregateFinding("no_better_than_baseline", template + advice, harm=harm, **fields)]


def _has_signal(
    target: Target, model: Predictions, baseline: Predictions, sampling: Sampling
) -> bool:
    """Whether moving the baseline a little toward the model reliably lowers its loss.

    This is the forecast encompassing test (Clark and West, 2007). The noise in a model's estimates
    costs the square of the step, so a small step leaves the signal alone.
    """
    if "predicted" not in model.columns:  # A ranked list cannot be moved a little.
        return False
    start, end = (target.estimates(one.columns) for one in (baseline, model))
    step = replace(model, columns=target.prediction(start + _SMALL_STEP * (end - start)))
    losses, moved = (row_losses(target.metrics[0], one) for one in (baseline, step))
    gain = float((losses - moved) @ sampling.weights)
    least = sampling.critical_value * sampling.std_error(losses - moved)
    return gain > max(least, 1e-9 * float(np.abs(losses).mean()))


def follows_baseline(model: Predictions, baseline: Predictions, target: Target) -> bool:
    """Whether the predictions are, up to a constant, almost the same as the baseline's."""
    if (residuals := target.residuals(model.actual, baseline.columns)) is None:
        return False
    # A wild target or two must not make every model's predictions look alike.
    ordered, wild = np.sort(residuals, axis=None), min(len(residuals) // 20, 2)
    least = _NEGLIGIBLE**2 * np.var(ordered[wild : len(ordered) - wild])
    differences = (model.columns[name] - baseline.columns[name] for name in target.columns)
    return all(np.var(difference) <= least for difference in differences)


def scores_as_baseline(ours: float, theirs: float) -> bool:
    """Whether the training scores are almost equal. A first sign of collapse, with no test rows."""
    return abs(ours - theirs) <= _NEGLIGIBLE**2 * abs(theirs)


def collapsed() -> Finding:
    """The finding for a model that ignores its features."""
    return AggregateFinding(
        "collapsed",
        "The model has collapsed to the baseline: its predictions hardly depend on the features. "
        "Weaken its penalty or its other limits. If they were chosen from the data, it found "
        "nothing in these features.",
        harm=Harm.SERIOUS,
    )


def overfit(
    metric: Metric, train: float, test: float, std_error: float, baseline: float
) -> list[Finding]:
    """Report a test score that is far worse than the training score.

    The gap must exceed half the training score, two standard errors of the test score, and a
    tenth of the baseline's test score.
    """
    gap = metric.loss(test) - metric.loss(train)
    if not (gap > 0.5 * abs(train) and gap > max(2 * std_error, 0.1 * abs(baseline))):
        return []
    template = (
        "{metric} is {train} on the training rows but {test} on the test rows, so the model has "
        "learnt noise. Quote the test score; a simpler model or a stronger penalty may improve it."
    )
    return [AggregateFinding("overfit", template, metric=metric.label, train=train, test=test)]
