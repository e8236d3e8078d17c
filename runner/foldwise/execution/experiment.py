"""The typed config of one run."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cached_property, reduce
from pathlib import Path
from typing import Annotated, ClassVar

from foldwise.config.building import dump
from foldwise.config.documents import Document, without
from foldwise.config.limits import Limits
from foldwise.config.settings import Between, Columns, Count, Settings
from foldwise.core.errors import InputError, needless
from foldwise.core.machine import available_cores
from foldwise.core.wording import listed
from foldwise.data.cleaning.base import Cleaning
from foldwise.data.dataset import Dataset
from foldwise.data.sources.urls import redacted
from foldwise.data.splits.base import Split
from foldwise.execution.launchers.base import Launcher
from foldwise.execution.search.base import Search
from foldwise.forecasting.recipe import ForecastRecipe
from foldwise.metrics.base import metric_named
from foldwise.metrics.functions import MetricCall, check_names, function_metrics
from foldwise.ratings.recipe import ClicksRecipe, RatingsRecipe
from foldwise.tabular.recipe import TabularRecipe
from foldwise.task import Model, Recipe

RECIPES: dict[str, type[Recipe]] = {
    kind.task: kind for kind in (TabularRecipe, RatingsRecipe, ClicksRecipe, ForecastRecipe)
}
"""By task name. The model's own is used if it suits the dataset, and else the first that does."""


_INERT_KEYS = {
    "question", "tags", "note", "jobs", "fail_fast", "data_dir", "module_dirs", "launcher",
    "limits", "output.dir", "output.report", "output.report_rows", "output.report_levels",
    "output.reuse", "output.rank_by",
}  # fmt: skip
"""The keys and sections that change none of a finished run's tables."""


def recipe_type(dataset: Dataset, is_set: Callable[[str], object]) -> type[Recipe]:
    """Return the kind of recipe whose own section `is_set`, or else the first that suits."""
    suited = [kind for kind in RECIPES.values() if kind.suits(dataset)]
    return next((k for k in suited if k.asked_for_by and is_set(k.asked_for_by)), suited[0])


class OutputSettings(Settings):
    """Where results go, and what they include."""

    dir: str | None = None
    """A new or empty folder. By default, a new one under `outputs/<experiment>/`."""
    report: bool = True
    """Whether to draw report.html."""
    report_rows: bool = True
    """Whether the report may show individual rows."""
    report_levels: Columns = ()
    """The text columns whose levels a report without rows may name, since they are not people."""
    reuse: bool = True
    """Whether to copy the results of an identical job from a folder beside this one, if there is
    one, instead of fitting it again."""
    by: Columns = ()
    """Columns whose levels or bands each get their own test scores, in subgroups.csv. They need
    not be features. Under `explore`, they are the groups of characteristics.csv."""
    rank_by: str | None = None
    """The test metric that orders a leaderboard. By default, the target's main metric."""


class DataSections(Settings):
    """The part of a config that finds, reads and cleans the data."""

    question: str = ""
    """What the experiment is to answer. It heads the report."""
    tags: tuple[str, ...] = ()
    """Words to find the run by, with `foldwise runs --tag`."""
    note: str = ""
    """Anything to remember about this run. `foldwise runs` shows it."""
    data_dir: str | None = None
    """Where named datasets lie and downloads go: `$FOLDWISE_DATA`, else your cache folder."""
    plugins: tuple[str, ...] = ()
    """Modules to import first, which define parts by subclassing what `foldwise.parts` exports."""
    module_dirs: tuple[str, ...] = ()
    """Where to look for your own modules before the experiment file's folder and the working one.
    A run stores the folders in which it found them."""
    dataset: Dataset = Dataset()
    cleaning: Cleaning = Cleaning()

    @property
    def data_folder(self) -> Path:
        from platformdirs import user_cache_path

        return Path(self.data_dir or os.environ.get("FOLDWISE_DATA") or user_cache_path("foldwise"))

    def check(self, key: str) -> None:
        for tag in self.tags:
            if "," in tag:
                raise InputError(f"A tag cannot hold a comma. For several, write tags=[{tag}].")

    def document(self) -> Document:
        """The config as it is stored: resolved, runnable as it stands, and free of credentials."""
        document: Document = dump(self)
        document["output"]["dir"] = None
        document["data_dir"] = str(self.data_folder.absolute())
        dataset = document["dataset"]
        dataset["this_year"] = self.dataset.present_year
        for holder, key in (dataset, "path"), (dataset, "test_path"), (dataset["source"], "url"):
            if holder and holder[key]:
                holder[key] = redacted(holder[key])
        return document


class DataConfig(DataSections):
    """The config of a command that reads data and fits nothing. It needs no target."""

    output: OutputSettings = OutputSettings()
    limits: Limits = Limits()


class Experiment(DataSections):
    """One run."""

    seed: Annotated[int, Between(0, 2**32 - 1)] = 0
    """The seed of every random choice."""
    jobs: Count | None = None
    """How many cores to use; all of them by default. Results do not depend on it."""
    fail_fast: bool = False
    """Whether a sweep stops at its first failed job."""
    split: Split
    model: Model
    parts: ClassVar[Sequence[type[Settings]]] = tuple(RECIPES.values())
    metrics: tuple[MetricCall, ...] = ()
    """Your own metrics, beside the built-in ones, such as `{_target_: mine.shortfall, better:
    lower}` for a function `f(actual, predicted)`."""
    search: Search
    launcher: Launcher
    output: OutputSettings = OutputSettings()
    limits: Limits = Limits()

    @cached_property
    def recipe(self) -> Recipe:
        """The sections that this experiment's task reads."""
        kind = recipe_type(self.dataset, lambda s: getattr(self, s) != getattr(Experiment, s))
        if not kind.asked_for_by and (own := RECIPES[self.model.task]).suits(self.dataset):
            kind = own
        return kind(**{key.name: getattr(self, key.name) for key in fields(kind)})

    @property
    def cores(self) -> int:
        return self.jobs or available_cores()

    def check(self, key: str) -> None:
        super().check(key)
        if self.dataset.target is None and self.dataset.user is None:
            raise InputError("dataset.target is missing. Set it to the column to predict.")
        task = self.recipe.task
        if self.model.task not in (tasks := (task, *self.recipe.borrows_models_of)):
            suited = sorted(name for name, model in Model.options().items() if model.task in tasks)
            raise InputError(
                f"model={self.model.name} is for {self.model.task} tasks, but this is a {task} "
                "task (dataset.user and dataset.item make a ratings task, or without a target a "
                "clicks task). Choose from: "
                f"{listed(suited, most=30)}."
            )
        for section in self._other_tasks_sections():
            value = getattr(self, section)
            if value != getattr(Experiment, section) and getattr(value, "name", "") != "none":
                raise needless(section, f"does not apply to a {task} task")
        self.recipe.check_setup(self.dataset, self.split)
        self.split.check_dataset(self.dataset)
        self.recipe.check(key)
        check_names(self.metrics)
        if self.output.rank_by is not None:
            metric_named(self.output.rank_by, also=function_metrics(self.metrics))
        self.search.check_space(self)

    def document(self) -> Document:
        unread = self._other_tasks_sections()
        return {key: value for key, value in super().document().items() if key not in unread}

    def result_settings(self) -> Document:
        """The stored config without the keys that change no result."""
        return reduce(without, _INERT_KEYS, self.document())

    def _other_tasks_sections(self) -> list[str]:
        sections = {key.name: None for kind in RECIPES.values() for key in fields(kind)}
        return [section for section in sections if not hasattr(self.recipe, section)]
