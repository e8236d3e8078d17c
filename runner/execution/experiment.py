"""The whole config of one run, typed."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated, Literal

from runner.config.building import dump
from runner.config.documents import Document
from runner.config.limits import Limits
from runner.config.settings import Between, Count, Settings
from runner.core.errors import InputError
from runner.data.cleaning.base import Cleaning
from runner.data.dataset import Dataset
from runner.data.sources.urls import redacted
from runner.data.splits.base import Split
from runner.execution.launchers.base import Launcher
from runner.execution.search.base import Search
from runner.ratings.ranking import Ranking, TopN
from runner.tabular.features import Features
from runner.tabular.selection.base import NoSelection, Selection
from runner.task import AnyTask, Model

Metric = Literal["rmse", "mse", "mae", "r2", "explained_variance", "mape", "mpe"]

_SECTIONS = {"regression": ("features", "selection"), "ratings": ("ranking",)}


class OutputSettings(Settings):
    """Where results go, and what they include."""

    dir: str | None = None
    """A new or empty folder. By default, a new one under `outputs/<experiment>/`."""
    report: bool = True
    """Whether to draw report.html."""
    report_rows: bool = True
    """Whether the report may show individual rows."""
    rank_by: Metric = "rmse"
    """The test metric that orders a leaderboard."""


class Experiment(Settings):
    """One run."""

    question: str = ""
    """What the experiment is to answer. It heads the report."""
    seed: Annotated[int, Between(0, 2**32 - 1)] = 0
    """The seed of every random choice."""
    jobs: Count | None = None
    """How many cores to use; all of them by default. Results do not depend on it."""
    fail_fast: bool = False
    """Whether a sweep stops at its first failed job."""
    data_dir: str | None = None
    """Where named datasets lie and downloads go: `$FOLDWISE_DATA`, else your cache folder."""
    dataset: Dataset = Dataset()
    cleaning: Cleaning = Cleaning()
    features: Features = Features()
    split: Split
    model: Model
    selection: Selection = NoSelection()
    search: Search
    ranking: Ranking = TopN()
    launcher: Launcher
    output: OutputSettings = OutputSettings()
    limits: Limits = Limits()

    @property
    def task_name(self) -> str:
        return "regression" if self.dataset.user is None else "ratings"

    @property
    def cores(self) -> int:
        available = getattr(os, "sched_getaffinity", lambda _: range(os.cpu_count() or 1))
        return self.jobs or len(available(0))

    @property
    def data_folder(self) -> Path:
        from platformdirs import user_cache_path

        return Path(self.data_dir or os.environ.get("FOLDWISE_DATA") or user_cache_path("foldwise"))

    def check(self, key: str) -> None:
        if self.dataset.target is None:
            raise InputError("dataset.target is missing. Set it to the column to predict.")
        if self.model.task != self.task_name:
            suited = [name for name, m in Model.options().items() if m.task == self.task_name]
            raise InputError(
                f"model={self.model.name} is for {self.model.task}, but this is a "
                f"{self.task_name} task (dataset.user and dataset.item make a ratings task). "
                f"Choose from: {', '.join(sorted(suited))}."
            )
        for section in self._foreign_sections():
            value = getattr(self, section)
            if value != getattr(Experiment, section) and getattr(value, "name", "") != "none":
                raise InputError(
                    f"'{section}' does not apply to a {self.task_name} task. Remove it."
                )
        self.search.check_space(self)

    def document(self) -> Document:
        """The config as it is stored: resolved, runnable as it stands, and free of credentials."""
        document = dump(self)
        for section in self._foreign_sections():
            del document[section]
        document["output"]["dir"] = None
        document["data_dir"] = str(self.data_folder.absolute())
        dataset = document["dataset"]
        for holder, key in (dataset, "path"), (dataset, "test_path"), (dataset["source"], "url"):
            if holder and holder[key]:
                holder[key] = redacted(holder[key])
        return document

    def _foreign_sections(self) -> list[str]:
        return [s for task, owned in _SECTIONS.items() if task != self.task_name for s in owned]


def task_type(name: str) -> type[AnyTask]:
    if name == "ratings":
        from runner.ratings.task import RatingsTask

        return RatingsTask
    from runner.tabular.task import RegressionTask

    return RegressionTask
