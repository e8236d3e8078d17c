"""Whether a ratings run's lists beat the popular list by more than chance."""

from __future__ import annotations

from foldwise.core.arrays import Arrays, Integers
from foldwise.core.lazy import np
from foldwise.core.messages import AggregateFinding, Finding, Harm
from foldwise.metrics.base import Metric, Predictions
from foldwise.metrics.sampling import Sampling
from foldwise.metrics.ties import paired_statistic, row_losses


def uncertain_lead(
    metric: Metric, model: Arrays, popular: Arrays, users: Integers, train_size: float
) -> list[Finding]:
    """Report lists that are ahead of the popular list, but not in a paired test over `users`."""
    if not len(users):
        return []
    both = [Predictions(np.ones(len(users)), columns) for columns in (model, popular)]
    ours, theirs = map(metric.score, both)
    if metric.loss(ours) > metric.loss(theirs):  # That has a finding of its own.
        return []
    sampling = Sampling.of(np.arange(len(users)), users, train_size)
    if (
        paired_statistic(sampling, *(row_losses(metric, one) for one in both))
        > sampling.critical_value
    ):
        return []
    template = (
        "The lists score an {metric} of {model}, which is not reliably above the {popular} of "
        "simply listing the most popular items. More ratings per user and item may help."
    )
    fields = {"metric": metric.label, "model": ours, "popular": theirs}
    return [AggregateFinding("ties_with_popular", template, harm=Harm.MINOR, **fields)]
