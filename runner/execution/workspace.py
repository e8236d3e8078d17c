"""The cleaned data of a run, with all that jobs on the same data can share."""

from __future__ import annotations

import time
from collections.abc import Hashable
from dataclasses import replace

from runner.config.settings import Columns
from runner.core.context import Context
from runner.core.lazy import pd
from runner.core.memo import Memo
from runner.data.load import load_data
from runner.data.profile import profile
from runner.data.splits.base import Folding, all_rows
from runner.execution.experiment import Experiment, task_type
from runner.store.folder import Contents


def data_key(experiment: Experiment) -> Hashable:
    """Jobs with equal keys can share a workspace."""
    e = experiment
    return e.dataset, e.cleaning, e.data_folder, e.limits, e.split.reserved, *_feature_use(e)


class Workspace:
    def __init__(self, experiment: Experiment, frame: pd.DataFrame | None = None) -> None:
        e, started = experiment, time.perf_counter()
        data = load_data(e.dataset, e.cleaning, e.data_folder, e.limits, frame, *_feature_use(e))
        self.contents = Contents.of_tables({**data.output.tables, **profile(data)})
        """The tables that describe the data."""
        self.data = replace(data, raw=None, output=replace(data.output, tables={}))
        self.task = task_type(e.task_name)(self.data, e.limits, e.split.reserved)
        self._foldings = Memo(most=2)
        self.seconds = round(time.perf_counter() - started, 4)

    def folding(self, experiment: Experiment) -> Folding:
        split, seed = experiment.split, experiment.seed
        return self._foldings.get((split, seed), lambda: split.apply(self.data, seed))

    def plan(self, experiment: Experiment) -> dict[str, str]:
        """What the run will cost. Raises InputError if it cannot be run on this data."""
        folding, rows = self.folding(experiment), all_rows(self.data)
        outer = len(folding.folds) + (len(folding.folds) != 1)
        fits = outer * (1 + experiment.search.fits(experiment))
        context = Context(experiment.seed, experiment.cores, folding.inner)
        facts = self.task.plan(experiment, rows, fits, context)
        return {
            "Rows": f"{len(rows):,}",
            "Folds": f"{len(folding.folds):,}",
            "Fits": f"{fits:,}",
            **facts,
        }


def _feature_use(experiment: Experiment) -> tuple[Columns, Columns | None, Columns]:
    """The `unused`, `only` and `codes` of `load_data`."""
    features, split = experiment.features, experiment.split
    times, labels = (split.reserved, ()) if split.is_ordered else ((), split.reserved)
    codes = (*features.categorical, *labels)
    only = None if features.include is None else (*features.include, *times)
    return (*features.drop, *codes), only, codes
