"""The trial loop that every search shares."""

from __future__ import annotations

import time
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import count

from foldwise.config.building import FrozenMap
from foldwise.config.settings import Count, FoldCount, Positive
from foldwise.core.arrays import Arrays, Rows, concatenated, weights_of
from foldwise.core.context import Context
from foldwise.core.errors import FitError, FoldwiseError, InputError
from foldwise.core.folds import Fold, fold_numbers
from foldwise.core.lazy import np, pa
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.core.own_code import OwnCodeError, blaming_own_code
from foldwise.core.pace import at_allowed_pace
from foldwise.core.parallel import in_threads, with_progress
from foldwise.core.results import Output, aggregate_line
from foldwise.core.wording import counted, shown
from foldwise.execution.search.base import Search, Tunable, Tuned
from foldwise.execution.search.space import Space, Value, accepts, read_space, with_values
from foldwise.metrics.base import Metric, Predictions, metric_named, score_table
from foldwise.metrics.functions import function_metrics
from foldwise.targets.base import Target
from foldwise.task import Recipe, Task, finite_prediction

_FIRST_FOLDS = 2
"""How many inner folds a trial is scored on before it may be pruned."""
_PRUNING_MARGIN = 0.15
"""A trial is pruned if its loss on those folds exceeds the best trial's by this share."""


@dataclass(frozen=True)
class Trial:
    """One set of values that a search has tried, with its outcome."""

    values: dict[str, Value]
    status: str
    """`complete`, `pruned` or `failed`."""
    score: float
    """Pooled over the inner folds. NaN unless the trial is complete."""
    loss: float
    """The score, with its sign set so that lower is better."""
    first_loss: float
    """The loss on the first folds, by which later trials are pruned."""
    reason: str
    is_bad_input: bool


Proposals = Generator[dict[str, Value], Trial, None]
"""Yields the values to try, and is sent the resulting `Trial`."""


class Tuning(Search):
    """The base of the searches that run trials. A subclass supplies `proposals`."""

    space: Mapping[str, Value] = FrozenMap({})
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
    """Whether to drop a trial that scores 15% worse than the best on the first two folds."""
    metric: str | None = None
    """What to optimise. By default, the target's main metric."""

    def proposals(self, space: Space, seed: int) -> Proposals:
        """Yield the values to try from `space`, in an order that depends only on `seed`."""
        raise NotImplementedError

    def first_values(self, space: Space, recipe: Recipe) -> dict[str, Value] | None:
        """Values to try before the `proposals`. They need not lie in `space`."""
        return None

    def planned(self, space: Space) -> int | None:
        """The number of trials to run, or None if only `time_limit` ends the search."""
        return self.trials or (None if self.time_limit else 30)

    def check_space(self, experiment: Tunable) -> None:
        if self.metric is not None:
            metric_named(self.metric, "search.metric", also=function_metrics(experiment.metrics))
        self._space(experiment)

    def check_target(self, target: Target) -> None:
        target.metric(self.metric, "search.metric")

    def keys(self, experiment: Tunable) -> Collection[str]:
        return self._space(experiment).keys()

    def variants(self, experiment: Tunable) -> Iterator[tuple[str, Recipe]]:
        for key, dimension in self._space(experiment).items():
            for value in dimension.grid(2):
                yield key, with_values(experiment.recipe, {key: value})

    @property
    def has_time_limit(self) -> bool:
        return self.time_limit is not None

    def fits(self, experiment: Tunable) -> int:
        return (self.planned(self._space(experiment)) or 1) * self.folds

    def tune(self, task: Task[Recipe], experiment: Tunable, rows: Rows, context: Context) -> Tuned:
        recipe, space = experiment.recipe, self._space(experiment)
        metric = task.target.metric(self.metric, "search.metric")
        objective = _Objective(task, recipe, metric, context.inner_folds(rows, self.folds))
        replayed = context.replayed("trials")
        planned = replayed or self.planned(space)
        limit = None if replayed else self.time_limit
        first = self.first_values(space, recipe)
        proposals = _starting_with(first, self.proposals(space, context.seed))
        trials: list[Trial] = []
        best: Trial | None = None
        seconds, has_own_error = 0.0, False
        numbers: Iterable[int] = range(planned) if planned else count()
        if planned and not self.time_limit and not recipe.prints_plan:
            numbers = at_allowed_pace(numbers, "trial", planned, experiment.limits.seconds)
        for number in with_progress(numbers, f"{context.path}trial", planned):
            started = time.perf_counter()
            values = proposals.send(trials[-1]) if trials else next(proposals)
            as_text = repr(values)  # An estimator may tell 1 from 1.0, which are equal.
            trial = next((known for known in trials[-200:] if repr(known.values) == as_text), None)
            if trial is None:
                cutoff = np.inf
                if best and self.prune:
                    cutoff = best.first_loss + _PRUNING_MARGIN * abs(best.first_loss)
                # Another version of Optuna may propose other values for the same trial.
                inner = context.within(f"trial {number}", repr((values, cutoff)))
                try:
                    result = inner.checkpointed(objective.attempt, values, cutoff, inner)
                except OwnCodeError as error:  # Not checkpointed, so that a fix gets another try.
                    has_own_error, result = True, _trial_arrays([], error, started)
                trial = _trial(values, result, metric)
                started = min(started, time.perf_counter() - float(result["seconds"]))
            trials.append(trial)
            if trial.status == "complete" and (best is None or trial.loss < best.loss):
                best = trial
            seconds += time.perf_counter() - started
            if limit and seconds >= limit:
                break
        if self.time_limit:
            context.record("trials", len(trials))
        if best is None:
            kind = InputError if all(trial.is_bad_input for trial in trials) else FitError
            kind = OwnCodeError if has_own_error else kind
            raise kind(f"Every trial of the search failed. The first: {trials[0].reason}")
        output = _search_output(trials, best, space, recipe, metric, best.values is first)
        return Tuned(with_values(recipe, best.values), best.values, output)

    def _space(self, experiment: Tunable) -> Space:
        return _cached_space(self.space, experiment.recipe, experiment.limits)


_cached_space = cache(read_space)


def _starting_with(first: dict[str, Value] | None, proposals: Proposals) -> Proposals:
    if first is not None:
        yield first
    yield from proposals


@dataclass(frozen=True)
class _Objective:
    """Scores settings on the inner folds of one training set."""

    task: Task[Recipe]
    recipe: Recipe
    metric: Metric
    folds: list[Fold]

    def attempt(self, values: dict[str, Value], cutoff: float, context: Context) -> Arrays:
        """Run one trial. It is pruned if its loss on the first folds is above `cutoff`."""

        def predict(number: int) -> Arrays:
            fold, inner = self.folds[number], context.within(f"fold {number + 1}").local()
            fitted = self.task.fit(with_values(self.recipe, values), fold.train, inner)
            return finite_prediction(fitted, fold.test)

        started, numbers = time.perf_counter(), range(len(self.folds))
        failure: FoldwiseError | None = None
        scores = []
        try:
            with blaming_own_code():
                predictions = list(in_threads(predict, numbers[:_FIRST_FOLDS], context.jobs))
                scores.append(self._pooled_score(predictions))
                if len(numbers) <= _FIRST_FOLDS or self.metric.loss(scores[0]) <= cutoff:
                    predictions += in_threads(predict, numbers[_FIRST_FOLDS:], context.jobs)
                    scores.append(self._pooled_score(predictions))
        except OwnCodeError:
            raise
        except FoldwiseError as error:
            failure = error
        return _trial_arrays(scores, failure, started)

    def _pooled_score(self, predictions: list[Arrays]) -> float:
        folds = self.folds[: len(predictions)]
        rows = np.concatenate([fold.test for fold in folds])
        periods = None if self.task.structure.times is None else fold_numbers(folds)
        actual, weights = self.task.actual[rows], weights_of(self.task.weights, rows)
        pooled = Predictions(actual, concatenated(predictions), weights=weights, periods=periods)
        if np.isnan(score := score_table([self.metric], pooled).item()):
            raise InputError(
                f"search.metric={self.metric.name} is undefined on these rows. Name another metric."
            )
        return float(score)


def _trial_arrays(scores: list[float], failure: FoldwiseError | None, started: float) -> Arrays:
    """The outcome of a trial as arrays, which a checkpoint can hold."""
    return {
        "scores": np.array(scores),
        "reason": np.array(str(failure or "")),
        "is_bad_input": np.array(isinstance(failure, InputError)),
        "seconds": np.array(time.perf_counter() - started),
    }


def _trial(values: dict[str, Value], result: Arrays, metric: Metric) -> Trial:
    scores, reason = result["scores"].tolist(), str(result["reason"])
    status = "failed" if reason else "complete" if len(scores) == 2 else "pruned"
    first, whole = [*scores, np.nan, np.nan][:2]
    losses = metric.loss(whole), metric.loss(first)
    return Trial(values, status, whole, *losses, reason, bool(result["is_bad_input"]))


def _search_output(
    trials: list[Trial], best: Trial, space: Space, recipe: Recipe, metric: Metric, is_own: bool
) -> Output:
    table: dict[str, object] = {
        "trial": range(len(trials)),
        "status": [trial.status for trial in trials],
        metric.name: np.array([trial.score for trial in trials]),
    }
    for key, dimension in space.items():
        values = [trial.values[key] for trial in trials]
        # The model's own value may be `auto`, which has no place in a column of numbers.
        numbers = [value if type(value) in (int, float) else None for value in values]
        is_numeric = dimension.is_numeric and set(numbers) != {None}
        table[key] = pa.array(numbers) if is_numeric else list(map(str, values))
    first = next(number for number, trial in enumerate(trials) if trial is best)
    table["chosen"] = [number == first for number in range(len(trials))]
    table["error"] = pa.array([trial.reason or None for trial in trials], "string")
    findings: list[Finding] = [
        AggregateFinding(
            "search_edge",
            "The best {key}, {value}, is at the edge of its range, so a better value may lie "
            "beyond. Widen search.space.{key}.",
            key=key,
            value=value,
        )
        for key, value in best.values.items()
        if not is_own and (past := space[key].beyond(value)) is not None
        if accepts(recipe, key, past)
    ]
    chosen = ", ".join(f"{key}={_as_typed(value)}" for key, value in best.values.items())
    failed = sum(trial.status == "failed" for trial in trials)
    tried = counted(len(trials), "trial") + (f" ({failed} failed)" if failed else "")
    score = f"its inner {metric.label} of {shown(best.score)} is optimistic"
    summary = f"{chosen}, the best of {tried}; {score}"
    ranges = {"setting": list(space), "range": list(map(str, space.values()))}
    return Output(
        {"trials": table, "search_space": ranges}, findings, {"Search": aggregate_line(summary)}
    )


def _as_typed(value: Value) -> str:
    return shown(value) if isinstance(value, float) else str(value)
