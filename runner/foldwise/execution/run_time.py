"""Estimate the time of a run, and refuse it if that is over `limits.seconds`."""

from __future__ import annotations

from foldwise.core.arrays import Rows
from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.estimates import time_on
from foldwise.core.parallel import single_threaded_blas
from foldwise.core.timing import seconds_of_fits
from foldwise.execution.experiment import Experiment
from foldwise.task import Plan, Recipe, Task

# A pessimistic price for any fit: well above that of model=auto, the slowest built-in model
# on most tables. It only spares small runs from being timed, and never refuses one.
_WORST_SECONDS_PER_FIT, _WORST_SECONDS_PER_VALUE = 4, 1e-4


def could_exceed_limit(experiment: Experiment, plan: Plan, rows: Rows) -> bool:
    """Whether the run is large enough that a slow model might pass `limits.seconds`."""
    per_fit = _WORST_SECONDS_PER_FIT + _WORST_SECONDS_PER_VALUE * len(rows) * plan.values_per_row
    return plan.fits * per_fit > experiment.limits.seconds


def estimate_time(
    task: Task[Recipe], plan: Plan, rows: Rows, context: Context, limit: int, is_shown: bool
) -> str:
    """Time the recipe on samples, and return the run's time in words. Refuses a run too long.

    Args:
        task: The task to fit.
        plan: Its plan for this run.
        rows: The rows to sample from.
        context: The run's seed and inner folds.
        limit: `limits.seconds`.
        is_shown: Whether the user will see the estimate. If not, sampling stops as soon as the run
            is clearly within the limit.
    """

    def fit(train: Rows, test: Rows) -> None:
        # A fold's importances and ranked lists are left out. They work on a capped number of rows
        # or users, so extrapolating them from a small sample would overstate them many times.
        task.fit(plan.timed_recipe, train, context.local()).predict(test)

    cores = plan.cores
    with single_threaded_blas():
        seconds = seconds_of_fits(fit, rows, plan.fits, 0 if is_shown else limit * cores)
    if seconds is None:
        return "unknown, because the model could not be fitted to a sample of the rows"
    if seconds / cores > limit:
        raise InputError(
            f"This run would take {time_on(cores, seconds / cores)}, over the limit of "
            f"{limit:,} seconds. {plan.advice}, or raise limits.seconds."
        )
    return time_on(cores, seconds / cores)
