"""Estimate the time of a run, and refuse it if that is over `limits.seconds`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from foldwise.core.arrays import Rows
from foldwise.core.binning import spread_sample
from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.estimates import time_on
from foldwise.core.folds import Fold
from foldwise.core.lazy import np
from foldwise.core.parallel import single_threaded_blas
from foldwise.core.timing import seconds_of_fits
from foldwise.execution.experiment import Experiment
from foldwise.task import Plan, Recipe, Task

# A pessimistic price for any fit: well above that of model=auto, the slowest built-in model
# on most tables. It only spares small runs from being timed, and never refuses one.
# A slower model is stopped by `at_allowed_pace` once the run has started.
_WORST_SECONDS_PER_FIT, _WORST_SECONDS_PER_VALUE = 4, 1e-4


def could_exceed_limit(experiment: Experiment, plan: Plan, rows: Rows) -> bool:
    """Whether the run is large enough that a slow model might pass `limits.seconds`."""
    per_fit = _WORST_SECONDS_PER_FIT + _WORST_SECONDS_PER_VALUE * len(rows) * plan.values_per_row
    return plan.fits * per_fit > experiment.limits.seconds


def estimate_time(
    task: Task[Recipe],
    plan: Plan,
    rows: Rows,
    folds: Sequence[Fold],
    context: Context,
    limit: int,
    is_shown: bool,
) -> str:
    """Time the recipe on samples, and return the run's time in words. Refuses a run too long.

    Args:
        task: The task to fit.
        plan: Its plan for this run.
        rows: The rows to sample from.
        folds: The run's outer folds.
        context: The run's seed and inner folds.
        limit: `limits.seconds`.
        is_shown: Whether the user will see the estimate. If not, sampling stops as soon as the run
            is clearly within the limit.
    """

    def fit(train: Rows, test: Rows) -> Callable[[], object]:
        fitted = task.fit(plan.timed_recipe, train, context.local())
        fitted.predict(test)

        def importances_and_lists() -> object:
            others = np.delete(rows, np.searchsorted(rows, train))
            return fitted.fold_diagnostics(others[spread_sample(len(others), len(folds[0].test))])

        return importances_and_lists

    cores, tested = plan.cores, min(len(folds), plan.fits)
    with single_threaded_blas():
        seconds = seconds_of_fits(fit, rows, plan.fits, 0 if is_shown else limit * cores, tested)
    if seconds is None:
        return "unknown, because the model could not be fitted to a sample of the rows"
    if seconds / cores > limit:
        raise InputError(
            f"This run would take {time_on(cores, seconds / cores)}, over the limit of "
            f"{limit:,} seconds. {plan.advice}, or raise limits.seconds."
        )
    return time_on(cores, seconds / cores)
