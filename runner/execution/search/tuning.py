"""The trial loop that every search shares."""

from __future__ import annotations

import time
from collections.abc import Collection, Generator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any

from runner.config.building import FrozenMap
from runner.config.settings import Count, FoldCount, Positive, Settings
from runner.core.arrays import Arrays, Floats, Rows
from runner.core.context import Context
from runner.core.errors import FitError, FoldwiseError, InputError
from runner.core.folds import Fold
from runner.core.lazy import np, pa
from runner.core.messages import Finding
from runner.core.parallel import in_threads, with_progress
from runner.core.results import Output
from runner.core.wording import counted, shown
from runner.execution.search.base import R, Search, Tuned, predictions_of
from runner.execution.search.space import Space, accepts, read_space, with_values
from runner.task import AnyTask

_FIRST_FOLDS = 2
_HOPELESS = 1.15


@dataclass(frozen=True)
class Trial:
    values: dict[str, Any]
    status: str
    """`complete`, `pruned` or `failed`."""
    errors: Floats
    """The sum of squared errors in each inner fold that it reached."""
    rmse: float
    """Over those folds."""
    reason: str
    is_bad_input: bool = False


Proposals = Generator[dict[str, Any], Trial, None]
"""Yields the values to try, and is sent how they did."""


class Tuning(Search):
    space: Mapping[str, Any] = FrozenMap({})
    """What to tune, laid out like the config: a list, `range(1,9)`, `interval(0,1)` or
    `tag(log, interval(1e-4,10))` per setting. By default, the model's own space."""
    trials: Count | None = None
    """How many settings to try on each training set: 30, or the whole grid, or with a time limit
    as many as it allows."""
    time_limit: Positive | None = None
    """Seconds after which no new trial starts on a training set."""
    folds: FoldCount = 5
    """How many inner folds score a trial."""
    prune: bool = True
    """Whether to drop a trial whose RMSE on the first two folds is 15% above the best trial's."""

    def proposals(self, space: Space, seed: int) -> Proposals:
        raise NotImplementedError

    def planned(self, space: Space) -> int | None:
        """How many trials there are to be, unless only the clock limits them."""
        return self.trials or (None if self.time_limit else 30)

    def check_space(self, recipe: Settings) -> None:
        _space(self, recipe)

    def keys(self, recipe: Settings) -> Collection[str]:
        return _space(self, recipe).keys()

    def fits(self, recipe: Settings) -> int:
        return (self.planned(_space(self, recipe)) or 1) * self.folds

    def tune(self, task: AnyTask, recipe: R, rows: Rows, context: Context) -> Tuned[R]:
        space, folds = _space(self, recipe), context.inner_folds(rows, self.folds)
        replayed = context.replayed("trials")
        planned = replayed or self.planned(space)
        limit = None if replayed else self.time_limit
        proposals = self.proposals(space, context.seed)
        trials: list[Trial] = []
        best: Trial | None = None
        seconds = 0.0
        numbers = range(planned) if planned else count()
        for number in with_progress(numbers, f"{context.place}trial", planned):
            started = time.monotonic()
            values = proposals.send(trials[-1]) if trials else next(proposals)
            trial = next((known for known in trials[-200:] if known.values == values), None)
            if trial is None:
                inner = context.within(f"trial {number}")
                result = inner.once(self._attempt, task, recipe, values, folds, best, inner)
                trial = _trial(values, result, folds)
                started = min(started, time.monotonic() - float(result["seconds"]))
            trials.append(trial)
            if trial.status == "complete" and (best is None or trial.rmse < best.rmse):
                best = trial
            seconds += time.monotonic() - started
            if limit and seconds >= limit:
                break
        if self.time_limit:
            context.record("trials", len(trials))
        if best is None:
            kind = InputError if all(trial.is_bad_input for trial in trials) else FitError
            raise kind(f"Every trial of the search failed. The first: {trials[0].reason}")
        output = _described(trials, best, space, recipe)
        return Tuned(with_values(recipe, best.values), best.values, output)

    def _attempt(
        self,
        task: AnyTask,
        recipe: Settings,
        values: dict[str, Any],
        folds: list[Fold],
        best: Trial | None,
        context: Context,
    ) -> Arrays:
        def squared_error(number: int) -> float:
            fold = folds[number]
            inner = context.within(f"fold {number + 1}").alone()
            fitted = task.fit(with_values(recipe, values), fold.train, inner)
            error = task.target[fold.test] - predictions_of(fitted, fold.test)["predicted"]
            return float(error @ error)

        started, numbers = time.monotonic(), range(len(folds))
        failure: FoldwiseError | None = None
        errors: list[float] = []
        try:
            errors += in_threads(squared_error, numbers[:_FIRST_FOLDS], context.jobs)
            bar = best.errors[:_FIRST_FOLDS].sum() * _HOPELESS**2 if best and self.prune else np.inf
            if sum(errors) <= bar:
                errors += in_threads(squared_error, numbers[_FIRST_FOLDS:], context.jobs)
        except FoldwiseError as error:
            failure = error
        seconds = time.monotonic() - started
        return {
            "errors": np.array(errors),
            "reason": np.array(str(failure or "")),
            "is_bad_input": np.array(isinstance(failure, InputError)),
            "seconds": np.array(seconds),
        }


@cache
def _space(search: Tuning, recipe: Settings) -> Space:
    return read_space(search.space, recipe)


def _trial(values: dict[str, Any], result: Arrays, folds: list[Fold]) -> Trial:
    errors, reason = result["errors"], str(result["reason"])
    if reason:
        return Trial(values, "failed", errors, np.nan, reason, bool(result["is_bad_input"]))
    rmse = np.sqrt(errors.sum() / sum(len(fold.test) for fold in folds[: len(errors)]))
    return Trial(values, "complete" if len(errors) == len(folds) else "pruned", errors, rmse, "")


def _described(trials: list[Trial], best: Trial, space: Space, recipe: Settings) -> Output:
    table: dict[str, Any] = {
        "trial": range(len(trials)),
        "status": [trial.status for trial in trials],
        "rmse": np.array([t.rmse if t.status == "complete" else np.nan for t in trials]),
    }
    for key in space:
        values = [trial.values[key] for trial in trials]
        table[key] = (
            values if all(type(v) in (int, float) for v in values) else list(map(str, values))
        )
    first = next(number for number, trial in enumerate(trials) if trial is best)
    table["chosen"] = [number == first for number in range(len(trials))]
    table["error"] = pa.array([trial.reason or None for trial in trials], "string")
    findings = [
        Finding(
            "search_edge",
            f"The best {key}, {_shown(value)}, is at the edge of its range, so a better value may "
            f"lie beyond. Widen search.space.{key}.",
        )
        for key, value in best.values.items()
        if (past := space[key].beyond(value)) is not None and accepts(recipe, key, past)
    ]
    chosen = ", ".join(f"{key}={_shown(value)}" for key, value in best.values.items())
    failed = sum(trial.status == "failed" for trial in trials)
    tried = counted(len(trials), "trial") + (f" ({failed} failed)" if failed else "")
    summary = f"{chosen}, the best of {tried}; its inner RMSE of {shown(best.rmse)} is optimistic"
    return Output({"trials": table}, findings, {"Search": summary})


def _shown(value: Any) -> str:
    return shown(value) if isinstance(value, float) else str(value)
