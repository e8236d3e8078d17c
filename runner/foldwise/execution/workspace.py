"""The cleaned data of a run, with the tasks and folds that jobs on the same data share."""

from __future__ import annotations

import time
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.lazy import pd
from foldwise.core.memo import Memo
from foldwise.core.wording import listed
from foldwise.data.joins.gap import with_outcome_gap
from foldwise.data.load import load_data
from foldwise.data.profile import profile
from foldwise.data.splits.base import Folding, all_rows
from foldwise.execution.experiment import Experiment
from foldwise.execution.run_time import could_exceed_limit, estimate_time
from foldwise.execution.subgroups.tables import Subgroups
from foldwise.execution.tasks import task_type
from foldwise.metrics.functions import function_metrics
from foldwise.store.folder import Contents
from foldwise.targets.base import Target
from foldwise.task import ColumnUse, Model, Recipe, Task


def data_key(experiment: Experiment) -> Hashable:
    """The settings that decide the cleaned data. Jobs with equal keys share a workspace."""
    e = experiment
    return (
        e.dataset,
        e.cleaning,
        e.data_folder,
        e.limits,
        e.split.data_key(e.dataset),
        _column_use(e),
        e.recipe.data_key,
    )


class Workspace:
    """One data set, read and cleaned. `frame`, if given, replaces the dataset's file."""

    def __init__(self, experiment: Experiment, frame: pd.DataFrame | None = None) -> None:
        e, started = experiment, time.perf_counter()
        use = _column_use(e)._asdict()
        data = load_data(e.dataset, e.cleaning, e.data_folder, e.limits, frame, **use)
        data = e.split.described(data)
        self.contents = Contents.of_tables({**data.output.tables, **profile(data)})
        """The tables that describe the data."""
        data = e.recipe.prepared(data)
        self.data = replace(data, raw=None, output=replace(data.output, tables={}))
        self.subgroups = Subgroups(self.data)
        self.references = Memo(most=2)
        """Descriptions of the training rows, for monitoring."""
        self._tasks: dict[Target, Task[Recipe]] = {}
        self._foldings, self._targets, self._times = Memo(most=2), Memo(most=2), Memo()
        # Settings that do not suit the target fail their own job alone, when it is planned.
        with suppress(InputError):
            if extra := self.task(e).extra_files:  # A copy would forget the data's `searches`.
                self.data = replace(self.data, files=[*data.files, *extra])
        self.seconds = round(time.perf_counter() - started, 4)

    def task(self, experiment: Experiment) -> Task[Recipe]:
        """Return the job's task. Jobs share one if their models treat the target the same way."""
        e = experiment
        target = self._targets.get(e.recipe, lambda: e.recipe.target_of(self.data))
        target = replace(target, own_metrics=e.metrics)
        if target not in self._tasks:
            self._tasks[target] = task_type(e.recipe.task)(
                self.data, target, e.limits, e.split.reserved_in(self.data.dataset)
            )
        return self._tasks[target]

    def folding(self, experiment: Experiment) -> Folding:
        """Return the job's folds, which are cached for other jobs with the same split."""
        split, seed, task = experiment.split, experiment.seed, self.task(experiment)

        def make() -> Folding:
            data = replace(self.data, strata=task.target.strata(task.actual))
            found = experiment.recipe.folding(split, data, seed)
            found = with_outcome_gap(found, data, seed)
            clusters = experiment.recipe.clusters_of(self.data)
            return found if clusters is None else replace(found, clusters=clusters)

        return self._foldings.get((split, seed, task.target), make)

    def plan(self, experiment: Experiment, with_time: bool = False) -> dict[str, str]:
        """Return the run's size as labelled lines. Raises InputError if it cannot be run.

        Estimating the time means fitting samples. That is done only if `with_time` asks for it,
        or if the run is large enough that it might pass `limits.seconds`.
        """
        task, model = self.task(experiment), experiment.model
        target = task.target
        if not model.can_predict(target):
            tasks = experiment.recipe.task, *experiment.recipe.borrows_models_of
            options = [pair for pair in Model.options().items() if pair[1].task in tasks]
            suited = sorted(name for name, other in options if other.can_predict(target))
            raise InputError(
                f"model={model.name} cannot predict '{self.data.dataset.target}', which is "
                f"{target.description}. Choose from: {listed(suited, most=30)}."
            )
        for metric in function_metrics(experiment.metrics, target.class_values):
            metric.check(target.columns, has_weights=task.weights is not None)
        target.metric(experiment.output.rank_by, "output.rank_by")
        experiment.search.check_target(target)
        for key, recipe in experiment.search.variants(experiment):
            if recipe.target_of(self.data) != replace(target, own_metrics=()):
                raise InputError(
                    f"search.space.{key} cannot be tuned, since it changes what is predicted and "
                    "how that is scored. Set one value, or sweep over it with -m."
                )
        folding, rows = self.folding(experiment), all_rows(self.data)
        self.subgroups.named_columns(experiment, bool(folding.folds))
        outer = len(folding.folds) + (not folding.is_holdout)
        fits = outer * (1 + experiment.search.fits(experiment))
        context = Context(experiment.seed, experiment.cores, folding.inner)
        plan = task.plan(experiment.recipe, rows, fits, context)
        facts = dict(plan.facts)
        is_shown = with_time and "Estimated time" not in facts
        if is_shown or could_exceed_limit(experiment, plan, rows):
            limit = experiment.limits.seconds
            folds = folding.folds
            estimate = partial(estimate_time, task, plan, rows, folds, context, limit, is_shown)
            # A run is planned before its folder is made, and again when it starts.
            timed = self._times.get((experiment.recipe, plan.fits, plan.cores, is_shown), estimate)
            if is_shown:
                facts["Estimated time"] = timed
        return {
            "Rows": f"{len(rows):,}",
            "Folds": f"{len(folding.folds):,}",
            "Fits": f"{fits:,}",
            **facts,
        }


def _column_use(experiment: Experiment) -> ColumnUse:
    """Combine the columns that the recipe reads with those that define the split."""
    use, split = experiment.recipe.column_use, experiment.split
    dataset, own = experiment.dataset, split.reserved_in(experiment.dataset)
    times, labels = (own, ()) if split.is_ordered else ((), own)
    times += (dataset.time,) if dataset.time else ()
    codes = (*use.codes, *labels, *([dataset.group] if isinstance(dataset.group, str) else []))
    only = None if use.only is None else (*use.only, *times)
    return use._replace(only=only, unused=(*use.unused, *codes), codes=codes)
