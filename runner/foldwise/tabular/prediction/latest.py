"""The baseline of a forecast: the best of three guesses that need no feature."""

from __future__ import annotations

from foldwise.core.arrays import Floats, Integers, Rows, weights_of
from foldwise.core.lazy import np, pd
from foldwise.data.cleaned import Cleaned
from foldwise.data.values.kinds import column_kinds
from foldwise.targets.base import Target

DESCRIPTION = "guessing the latest value or the average, whichever did better in training"


def has_naive_forecast(target: Target) -> bool:
    """Whether `target` is a plain number, of which the latest value is a fair guess."""
    return target.is_transformable and target.predicts_mean


def series_of(data: Cleaned) -> Integers:
    """Number the series of timed rows, which are those of `dataset.group`.

    Without that key they are the levels of a text column, if each has one row at most of the times
    and never two. Failing that, the table is one series.
    """
    groups, times = data.structure.groups, data.structure.times
    if groups is not None:
        return groups
    assert times is not None
    periods = int(times.max()) + 1
    for name, kind in column_kinds(data.frame).items():
        if kind == "text" and periods < len(times):
            codes, levels = pd.factorize(data.frame[name], use_na_sentinel=False)
            is_full = len(times) <= len(levels) * periods < 2 * len(times)
            if is_full and np.bincount(codes * periods + times).max() == 1:
                return np.asarray(codes)
    return np.zeros(len(times), np.intp)


def naive_forecast(
    actual: Floats,
    weights: Floats | None,
    times: Integers,
    groups: Integers,
    train: Rows,
    rows: Rows,
) -> Floats:
    """Predict `rows`, which come after `train`, by the guess that best predicts the end of `train`.

    The guesses are the overall mean, each group's mean, and each group's latest value.
    """
    count = int(groups.max()) + 1

    def guesses(known: Rows, wanted: Rows) -> Floats:
        overall = np.average(actual[known], weights=weights_of(weights, known))

        def group_means(some: Rows) -> Floats:
            own = np.ones(len(some)) if weights is None else weights[some]
            totals = np.bincount(groups[some], own, count)
            sums = np.bincount(groups[some], own * actual[some], count)
            return np.divide(sums, totals, out=np.full(count, overall), where=totals > 0)

        last = np.full(count, -1)
        np.maximum.at(last, groups[known], times[known])
        latest = known[times[known] == last[groups[known]]]
        by_group = np.stack([np.full(count, overall), group_means(known), group_means(latest)])
        return by_group[:, groups[wanted]]

    is_late = times[train] > np.quantile(times[train], 0.8, method="lower")
    best = 0
    if is_late.any():
        errors = guesses(train[~is_late], train[is_late]) - actual[train[is_late]]
        best = int(np.average(errors**2, 1, weights_of(weights, train[is_late])).argmin())
    return np.asarray(guesses(train, rows)[best])
