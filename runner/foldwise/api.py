"""foldwise from Python."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

from foldwise.core.errors import InputError
from foldwise.core.lazy import pa, pd
from foldwise.core.machine import available_cores
from foldwise.store.folder import Folder

if TYPE_CHECKING:
    from foldwise.execution.replay.reproduce import Reproduction
    from foldwise.execution.serving.estimator import RunEstimator
    from foldwise.execution.serving.predict import Predictor
    from foldwise.ratings.serving.recommender import Recommender
    from foldwise.report.output.notebook import InlineReport

Data: TypeAlias = "pd.DataFrame | pa.Table | Mapping[str, object] | Sequence[Mapping[str, object]]"
"""A table in memory. A Polars frame, or anything else that gives an Arrow stream, also works."""

Overrides = Sequence[str] | Mapping[str, object] | None
"""`["model=ridge"]` as on the command line, or `{"model": "ridge"}`."""


class Run(Folder):
    """A run, sweep or comparison. Each table is a DataFrame attribute, such as `run.metrics`."""

    def predict(
        self,
        data: Data | str | os.PathLike[str],
        level: float = 0.95,
        trust: bool = False,
        overrides: Overrides = None,
        interval: str = "auto",
    ) -> pd.DataFrame:
        """The raw rows of a DataFrame, file, dict or list of dicts, with their predictions.

        `overrides` says how to read a file, such as `dataset.sheet=March`. If the rows have the
        target, `attrs` holds the metrics and the intervals' coverage. `interval` may force
        `exact` or `conformal`. A sweep predicts by its best run, whose folder is `attrs["run"]`.
        """
        predictor = self._predictor(trust, interval)
        return predictor.predict(_source(data), level, _arguments(overrides)).table

    def contributions(
        self, data: Data | str | os.PathLike[str], trust: bool = False, overrides: Overrides = None
    ) -> pd.DataFrame:
        """What each feature adds to the prediction of each raw row, as `foldwise explain` gives."""
        return self._predictor(trust, "auto").contributions(_source(data), _arguments(overrides))

    def estimator(self, trust: bool = False) -> RunEstimator:
        """The saved model as a fitted scikit-learn regressor or classifier over raw rows."""
        from foldwise.execution.serving.estimator import as_estimator

        return as_estimator(self._predictor(trust, "auto"))

    def _predictor(self, trust: bool, interval: str) -> Predictor:
        from foldwise.execution.serving.predict import Predictor

        if (trust, interval) not in self._predictors:
            self._predictors[trust, interval] = Predictor(self, trust, interval)
        return self._predictors[trust, interval]

    @cached_property
    def _predictors(self) -> dict[tuple[bool, str], Predictor]:
        return {}

    def recommend(
        self,
        user: object = None,
        n: int = 10,
        min_ratings: int | None = None,
        *,
        liked: Sequence[object] | None = None,
    ) -> pd.DataFrame:
        """The best unseen items for a user, or for someone new who likes the items `liked`."""
        if (user is None) == (liked is None):
            raise InputError("Give either a user or the items that someone has liked.")
        if liked is None:
            return self._recommender.recommend(user, n, min_ratings, available_cores())
        items = [liked] if isinstance(liked, str) else liked
        return self._recommender.recommend_liked(items, n, min_ratings, available_cores())

    def recommend_all(self, n: int = 10, min_ratings: int | None = None) -> pd.DataFrame:
        """Every user's list, among the items with at least `min_ratings` ratings."""
        return self._recommender.recommend_all(n, min_ratings, available_cores())

    def similar(self, item: object, n: int = 10) -> pd.DataFrame:
        """The nearest neighbours of an item, which is named by its id or its title."""
        return self._recommender.similar(item, n)

    def explain(self, user: object, item: object) -> pd.DataFrame:
        """The parts of one predicted rating. Their `contribution`s add up to it."""
        return self._recommender.explain(user, item, available_cores())

    def explain_score(self, user: object, item: object) -> pd.DataFrame:
        """The parts of the score that places an item in a user's list."""
        return self._recommender.explain_score(user, item, available_cores())

    @cached_property
    def _recommender(self) -> Recommender:
        from foldwise.execution.serving.predict import saved_model

        self.require("run")
        if (task := self.manifest["task"]) not in ("ratings", "clicks"):
            raise InputError(
                f"{self.path} holds a {task} run, and this needs a ratings run: one with "
                "dataset.user and dataset.item."
            )
        return cast("Recommender", saved_model(self, trust=False))

    def __getattr__(self, name: str) -> pd.DataFrame:
        if "manifest" in vars(self) and name in self.table_names:
            return self.table(name)
        raise AttributeError(f"There is no table '{name}'. See table_names for those there are.")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.table_names]

    def __repr__(self) -> str:
        return f"<{self.status} {self.kind} at {self.path}: {', '.join(self.table_names)}>"

    def log_to_mlflow(
        self, tracking_uri: str | None = None, experiment: str | None = None, trust: bool = False
    ) -> str:
        """Log the settings, scores, report and model to MLflow, and give its run's id."""
        from foldwise.execution.serving.mlflow_export import log_folder

        return log_folder(self, tracking_uri, experiment, trust)

    def _repr_html_(self) -> str:
        from foldwise.report.output.notebook import summary_html
        from foldwise.report.view import FolderView

        return summary_html(FolderView(self))

    def show(self, height: int = 800, rows: bool = True) -> InlineReport:
        """Draw the report, for a notebook to show in a frame that is `height` pixels high."""
        from foldwise.report.output.notebook import InlineReport

        return InlineReport(self.report(rows=rows), height)

    def report(
        self,
        figures: str | None = None,
        tables: str | None = None,
        rows: bool = True,
        only: Sequence[str] = (),
    ) -> Path:
        """Draw report.html, and give its path.

        `figures` (svg, png or pdf) also fills `figures/`, and `tables` (markdown or latex) fills
        `tables/`. With `rows=False`, individual rows are withheld from all three. `only` keeps the
        exports whose names hold one of its words.
        """
        from foldwise.report.output.exports import redraw

        return redraw(self, figures, tables, rows, [only] if isinstance(only, str) else only)


def run(
    experiment: str | os.PathLike[str] | None = None,
    overrides: Overrides = None,
    *,
    data: Data | None = None,
    sweep: bool = False,
    config_dir: str | os.PathLike[str] | None = None,
    trust: bool = False,
) -> Run:
    """Run an experiment, as `foldwise run` does. `sweep` is `-m`, and `data` replaces the file."""
    from foldwise.execution.launch import launch
    from foldwise.execution.provenance import command_line
    from foldwise.execution.study import compose_study

    name, arguments = os.fspath(experiment) if experiment else None, _arguments(overrides, sweep)
    folder = Path(config_dir).expanduser().resolve() if config_dir else None
    study = compose_study(name, arguments, sweep, data is not None, folder, trust)
    flags = [*(["-m"] if sweep else []), *(["--config-dir", str(folder)] if folder else [])]
    command = command_line(["run", *flags, *([name] if name else []), *arguments])
    return Run(launch(study, command, data))


def load(path: str | os.PathLike[str]) -> Run:
    """Open a stored folder. Nothing in it is executed."""
    return Run(Path(path))


def resume(
    path: str | os.PathLike[str],
    overrides: Overrides = None,
    *,
    data: Data | None = None,
    trust: bool = False,
) -> Run:
    """Finish an interrupted run or sweep."""
    from foldwise.execution.replay.resume import resume

    return Run(resume(Path(path), _arguments(overrides), trust, data))


def reproduce(
    path: str | os.PathLike[str],
    overrides: Overrides = None,
    *,
    data: Data | None = None,
    trust: bool = False,
) -> Reproduction:
    """Run a stored run or sweep again, and list what differs."""
    from foldwise.execution.replay.reproduce import reproduce

    return reproduce(Path(path), _arguments(overrides), trust, data)


def compare(
    runs: Iterable[Run | str | os.PathLike[str]] | str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    rank_by: str | None = None,
) -> Run:
    """Rank finished runs, and draw their report. A folder stands for all the runs under it."""
    from foldwise.execution.comparison.compare import compare
    from foldwise.execution.provenance import command_line

    runs = [runs] if isinstance(runs, str | os.PathLike) else runs
    paths = [str(one.path if isinstance(one, Run) else os.fspath(one)) for one in runs]
    folder = Path(output) if output else None
    return Run(compare(paths, folder, rank_by, command_line(["compare", *paths])))


def runs(
    folder: str | os.PathLike[str] = "outputs",
    settings: Overrides = None,
    *,
    tags: Sequence[str] = (),
    since: date | str | None = None,
    until: date | str | None = None,
) -> pd.DataFrame:
    """The stored runs that have these settings and tags and began on these days, oldest first."""
    from foldwise.execution.comparison.run_list import ListedRun, list_runs

    first, last = (None if day is None else pd.Timestamp(day).date() for day in (since, until))
    tags = [tags] if isinstance(tags, str) else tags
    found = list_runs(Path(folder).expanduser(), tags, first, last, _arguments(settings))
    return pd.DataFrame(found, columns=ListedRun._fields)


def _source(data: Data | str | os.PathLike[str]) -> Path | pd.DataFrame:
    from foldwise.data.formats.frames import as_frame

    return Path(data) if isinstance(data, str | os.PathLike) else as_frame(data)


def _arguments(overrides: Overrides, sweep: bool = False) -> list[str]:
    if isinstance(overrides, Mapping):
        values = {**overrides, **_for_instances(overrides.get("model"))}
        return [f"{key}={_spelt(value, sweep)}" for key, value in values.items()]
    return [overrides] if isinstance(overrides, str) else list(overrides or ())


def _for_instances(model: object) -> dict[str, object]:
    """The settings that stand for estimators given as the model, alone or in a list to sweep."""
    models = model if isinstance(model, list | tuple) else [model]
    if not (estimators := [one for one in models if hasattr(one, "fit")]):
        return {}
    if models is not model:
        return {"model": "sklearn", "model.estimator": model}
    names = dict.fromkeys("sklearn" if hasattr(one, "fit") else one for one in models)
    return {"model": list(names), "model.estimator": estimators}


def _spelt(value: object, sweep: bool = False) -> str:
    """A Python value as it would be typed. In a sweep, an outer list is the values to sweep."""
    if hasattr(value, "fit"):
        from foldwise.tabular.estimators.calls import as_call

        value = as_call(value)
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{_spelt(k)}:{_spelt(v)}" for k, v in value.items()) + "}"
    if isinstance(value, str | os.PathLike):
        return "'" + str(os.fspath(value)).replace("'", "\\'") + "'"
    if isinstance(value, Iterable):
        items = ",".join(map(_spelt, value))
        return items if sweep else f"[{items}]"
    return "null" if value is None else str(value)
