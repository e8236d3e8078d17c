"""What a run's scores say about its model: no gain, a collapse to the baseline, or overfitting."""

from __future__ import annotations

from foldwise.core.lazy import np
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.metrics.base import Metric, Predictions
from foldwise.metrics.sampling import Sampling
from foldwise.metrics.ties import paired_statistic, row_losses
from foldwise.targets.base import Target

_NEGLIGIBLE = 0.01


def no_gain(
    metric: Metric, model: Predictions, baseline: Predictions, sampling: Sampling
) -> list[Finding]:
    """By the test that also decides a leaderboard's ties."""
    losses = (row_losses(metric, predictions) for predictions in (model, baseline))
    if paired_statistic(sampling, *losses) > sampling.critical_value:
        return []
    ours, theirs = metric.score(model), metric.score(baseline)
    is_ahead = metric.loss(theirs) - metric.loss(ours) > 1e-9 * abs(theirs)
    verdict = "not reliably better than" if is_ahead else "no better than"
    template = (
        "The model's test {metric}, {model}, is " + verdict + " the baseline's, {baseline}. Do "
        "not rely on it; try another model (see `foldwise list`) or more data."
    )
    fields = {"metric": metric.label, "model": ours, "baseline": theirs}
    return [AggregateFinding("no_better_than_baseline", template, **fields)]


def follows_baseline(model: Predictions, baseline: Predictions, target: Target) -> bool:
    """Whether the predictions differ from the baseline's by next to nothing but a constant."""
    if (residuals := target.residuals(model.actual, baseline.columns)) is None:
        return False
    least = _NEGLIGIBLE**2 * np.var(residuals)
    differences = (model.columns[name] - baseline.columns[name] for name in target.columns)
    return all(np.var(difference) <= least for difference in differences)


def scores_as_baseline(ours: float, theirs: float) -> bool:
    """The same question of the training scores, which are all that a run without a test has."""
    return abs(ours - theirs) <= _NEGLIGIBLE**2 * abs(theirs)


def collapsed() -> Finding:
    return AggregateFinding(
        "collapsed",
        "The model has collapsed to the baseline: its predictions hardly depend on the features. "
        "Weaken its penalty or its other limits. If they were chosen from the data, it found "
        "nothing in these features.",
    )


def overfit(
    metric: Metric, train: float, test: float, std_error: float, baseline: float
) -> list[Finding]:
    """`std_error` and `baseline` are of the test rows."""
    gap = metric.loss(test) - metric.loss(train)
    if not (gap > 0.5 * abs(train) and gap > max(2 * std_error, 0.1 * abs(baseline))):
        return []
    template = (
        "{metric} is {train} on the training rows but {test} on the test rows, so the model has "
        "learnt noise. Quote the test score; a simpler model or a stronger penalty may improve it."
    )
    return [AggregateFinding("overfit", template, metric=metric.label, train=train, test=test)]
