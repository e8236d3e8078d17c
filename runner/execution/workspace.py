"""The cleaned data of a run, with all that jobs on the same data can share."""

from __future__ import annotations

import time
from collections.abc import Hashable
from dataclasses import replace

from runner.core.context import Context
from runner.core.errors import InputError
from runner.core.lazy import pd
from runner.core.memo import Memo
from runner.data.load import load_data
from runner.data.profile import profile
from runner.data.splits.base import Folding, all_rows
from runner.execution.experiment import Experiment
from runner.store.folder import Contents
from runner.task import ColumnUse


def data_key(experiment: Experiment) -> Hashable:
    """Jobs with equal keys can share a workspace."""
    e = experiment
    return e.dataset, e.cleaning, e.data_folder, e.limits, e.split.reserved, _column_use(e)


class Workspace:
    def __init__(self, experiment: Experiment, frame: pd.DataFrame | None = None) -> None:
        e, started = experiment, time.perf_counter()
        only, unused, codes = _column_use(e)
        data = load_data(e.dataset, e.cleaning, e.data_folder, e.limits, frame, unused, only, codes)
        self.contents = Contents.of_tables({**data.output.tables, **profile(data)})
        """The tables that describe the data."""
        data = replace(data, raw=None, output=replace(data.output, tables={}))
        self.task = e.recipe.task_type()(data, e.limits, e.split.reserved)
        self.data = replace(data, files=[*data.files, *self.task.extra_files])
        self._foldings = Memo(most=2)
        self.seconds = round(time.perf_counter() - started, 4)

    def folding(self, experiment: Experiment) -> Folding:
        split, seed = experiment.split, experiment.seed
        return self._foldings.get((split, seed), lambda: split.apply(self.data, seed))

    def plan(self, experiment: Experiment) -> dict[str, str]:
        """What the run will cost. Raises InputError if it cannot be run on this data."""
        target, model = self.task.target, experiment.model
        if target.name not in model.target_kinds:
            raise InputError(
                f"model={model.name} cannot predict '{self.data.dataset.target}', which is of the "
                f"kind {target.name}. Choose another model from `foldwise list`."
            )
        target.metric(experiment.output.rank_by, "output.rank_by")
        experiment.search.check_target(target)
        folding, rows = self.folding(experiment), all_rows(self.data)
        outer = len(folding.folds) + (len(folding.folds) != 1)
        fits = outer * (1 + experiment.search.fits(experiment))
        context = Context(experiment.seed, experiment.cores, folding.inner)
        facts = self.task.plan(experiment.recipe, rows, fits, context)
        return {
            "Rows": f"{len(rows):,}",
            "Folds": f"{len(folding.folds):,}",
            "Fits": f"{fits:,}",
            **facts,
        }


def _column_use(experiment: Experiment) -> ColumnUse:
    """What the recipe needs of the columns, together with what the split needs."""
    use, split = experiment.recipe.column_use, experiment.split
    times, labels = (split.reserved, ()) if split.is_ordered else ((), split.reserved)
    codes = (*use.codes, *labels)
    return ColumnUse(
        None if use.only is None else (*use.only, *times), (*use.unused, *codes), codes
    )
