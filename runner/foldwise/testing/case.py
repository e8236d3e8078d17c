"""One part in one experiment: what each check is given."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from foldwise.api import Run, run
from foldwise.config.documents import Document
from foldwise.core.arrays import Arrays, Rows
from foldwise.core.context import Context
from foldwise.core.lazy import np, pd
from foldwise.core.parallel import single_threaded_blas
from foldwise.execution.experiment import Experiment
from foldwise.execution.study import compose_study
from foldwise.execution.study_data import StudyData
from foldwise.execution.workspace import Workspace
from foldwise.task import FittedPipeline, Recipe, Task


class ContractError(AssertionError):
    """A part breaks a promise that foldwise relies on. The message says which, and the fix."""


def require(holds: object, message: str) -> None:
    """Raise ContractError unless something holds."""
    if not holds:
        raise ContractError(message)


def same_columns(first: Mapping[str, Any], second: Mapping[str, Any], rtol: float = 0) -> bool:
    """Whether two sets of named columns are equal. `rtol` allows for rounding in numbers."""

    def same(one: np.ndarray, other: np.ndarray) -> bool:
        if one.dtype.kind != "f":
            return np.array_equal(one, other)
        return one.shape == other.shape and np.allclose(one, other, rtol, rtol, equal_nan=True)

    pairs = ((np.asarray(first[name]), np.asarray(second[name])) for name in first)
    return first.keys() == second.keys() and all(same(*pair) for pair in pairs)


@dataclass(frozen=True)
class Case:
    """A part, the config that uses it, and a table to run that on."""

    part: Any
    """An instance of the part. For a metric or a target, which a run makes itself, the class."""
    frame: pd.DataFrame
    overrides: tuple[str, ...]
    document: Document = field(default_factory=dict)
    """The contents of an experiment file that puts the part to use."""
    _experiments: dict[tuple[str, ...], Experiment] = field(default_factory=dict, init=False)

    def loaded_class(self) -> type:
        """The part's class as a run sees it. A run imports a recently edited module afresh."""
        self.pose()
        kind = self.part if isinstance(self.part, type) else type(self.part)
        return getattr(sys.modules.get(kind.__module__), kind.__qualname__, kind)

    def pose(self, frame: pd.DataFrame | None = None, *overrides: str) -> Problem:
        """Read and clean a table afresh, so that nothing is shared with an earlier fit."""
        frame = (self.frame if frame is None else frame).copy()
        if overrides not in self._experiments:
            with self._experiment_file() as path:
                study = compose_study(str(path), [*self.overrides, *overrides], has_data=True)
                [job] = StudyData(study.jobs, frame).choose_defaults()
            self._experiments[overrides] = job.experiment
        experiment = self._experiments[overrides]
        return Problem(experiment, Workspace(experiment, frame))

    @contextmanager
    def run(self, *overrides: str) -> Iterator[Run]:
        """A finished run, in a temporary folder."""
        with self._experiment_file() as path:
            output = f"output.dir={path.parent / 'run'}", "output.report=false"
            yield run(path, [*self.overrides, *overrides, *output], data=self.frame.copy())

    @contextmanager
    def _experiment_file(self) -> Iterator[Path]:
        with TemporaryDirectory() as folder:
            path = Path(folder, "contract.yaml")
            path.write_text(yaml.safe_dump({"tags": ["contract"], **self.document}), "utf-8")
            yield path


@dataclass(frozen=True)
class Problem:
    """A case's cleaned table, of which every fourth row is held out."""

    experiment: Experiment
    workspace: Workspace

    @property
    def task(self) -> Task[Recipe]:
        return self.workspace.task(self.experiment)

    @property
    def test(self) -> Rows:
        return np.arange(3, len(self.workspace.data.frame), 4)

    @property
    def train(self) -> Rows:
        return np.delete(np.arange(len(self.workspace.data.frame)), self.test)

    def fit(self, jobs: int = 1) -> FittedPipeline:
        """The features, selection and model, fitted to the training rows."""
        with single_threaded_blas():
            return self.task.fit(self.experiment.recipe, self.train, Context(seed=3, jobs=jobs))

    def predictions(self, jobs: int = 1) -> Arrays:
        """What a new fit predicts for the test rows."""
        return self.fit(jobs).predict(self.test)
