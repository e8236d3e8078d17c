"""The Python interface: running experiments, and using their folders."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

import foldwise.core.own_modules  # noqa: F401  (It notes the time, to spot later edits.)
from foldwise.core.errors import InputError
from foldwise.core.lazy import pa, pd
from foldwise.core.machine import available_cores
from foldwise.store.folder import Folder

if TYPE_CHECKING:
    from foldwise.execution.replay.reproduce import Reproduction
    from foldwise.execution.serving.estimator import RunEstimator
    from foldwise.execution.serving.predict import Predictor
    from foldwise.execution.serving.scoring_job import ScoringSummary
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
        top: int | None = None,
    ) -> pd.DataFrame:
        """Return the rows of `data` with their predictions, intervals and notes.

        If the rows have the target, the result's `attrs` holds the metrics and the intervals'
        coverage. A sweep predicts with its best run, whose folder is `attrs["run"]`. For the
        training data itself, `attrs["in_sample"]` is true.

        Parameters
        ----------
        data
            The raw rows: a DataFrame, a file's path, a dict of one row or of columns, or a
            list of dicts.
        level
            The coverage of the prediction intervals.
        trust
            Whether the stored run may import the code that it names, such as your own modules.
        overrides
            How to read a file, such as `dataset.sheet=March`.
        interval
            `exact` for the OLS formula, `conformal`, or `auto` to let the run choose.
        top
            Return only this many rows, the highest first, each with its `reasons`.
        """
        predictor, source = self._predictor(trust, interval), _source(data)
        if top is None:
            return predictor.predict(source, level, _arguments(overrides)).table
        from foldwise.execution.serving.call_list import call_list

        return call_list(predictor, source, top, level, _arguments(overrides))

    def predict_to(
        self,
        data: Data | str | os.PathLike[str],
        output: str | os.PathLike[str],
        level: float = 0.95,
        *,
        trust: bool = False,
        overrides: Overrides = None,
        interval: str = "auto",
    ) -> ScoringSummary:
        """Write the predictions for any number of rows, as `foldwise predict -o` does.

        The summary has the counts of `rows` and `notes`, any `scores`, and what has `drifted`.

        Parameters
        ----------
        data
            The raw rows: a file, a folder of parts, or a table.
        output
            A CSV or Parquet file, or for a folder of parts a new folder.
        level
            The coverage of the prediction intervals.
        trust
            Whether the stored run may import the code that it names, such as your own modules.
        overrides
            How to read a file, and where to work, such as `launcher=dask`.
        interval
            `exact` for the OLS formula, `conformal`, or `auto` to let the run choose.
        """
        from foldwise.execution.serving.scoring_job import predict_file
        from foldwise.store.outputs import check_output

        predictor, source, path = (
            self._predictor(trust, interval),
            _source(data),
            Path(output).expanduser(),
        )
        inputs = [source] if isinstance(source, Path) else []
        for folder in self, predictor.run:
            check_output(path, folder, *inputs, takes_parquet=True)
        return predict_file(predictor, source, path, _arguments(overrides), level)

    def monitor(
        self,
        data: Data | str | os.PathLike[str],
        output: str | os.PathLike[str] | None = None,
        *,
        time: str | None = None,
        tolerance: float | None = None,
        trust: bool = False,
        overrides: Overrides = None,
    ) -> Run:
        """Compare new rows with those of training, as `foldwise monitor` does.

        The folder that is returned has the tables `drift` and, with outcomes, `period_scores`. Its
        `manifest` says whether anything `drifted`, and whether to `retrain`.

        Parameters
        ----------
        data
            The raw rows, with their outcomes where known: a file, a folder of parts, or a table.
        output
            A new or empty folder. By default, a new one under `outputs/monitor/`.
        time
            The column that gives the periods. By default `dataset.time`, or else the first date.
        tolerance
            The least distance that counts as drift. By default, 0.1.
        trust
            Whether the stored run may import the code that it names, such as your own modules.
        overrides
            How to read a file, and where to work, such as `launcher=dask`.
        """
        from foldwise.execution.monitoring.monitor import monitor
        from foldwise.execution.provenance import command_line

        predictor, source = self._predictor(trust, "auto"), _source(data)
        folder, arguments = Path(output).expanduser() if output else None, _arguments(overrides)
        file = str(source) if isinstance(source, Path) else "FILE"
        command = command_line(["monitor", str(self.path), file, *arguments])
        return Run(monitor(predictor, source, folder, arguments, time, tolerance, command))

    def contributions(
        self, data: Data | str | os.PathLike[str], trust: bool = False, overrides: Overrides = None
    ) -> pd.DataFrame:
        """Return what each feature adds to each row's prediction, as `foldwise explain` does.

        Parameters
        ----------
        data
            The raw rows: a DataFrame, a file's path, a dict of one row or of columns, or a
            list of dicts.
        trust
            Whether the stored run may import the code that it names, such as your own modules.
        overrides
            How to read a file, such as `dataset.sheet=March`.
        """
        return self._predictor(trust, "auto").contributions(_source(data), _arguments(overrides))

    def estimator(self, trust: bool = False) -> RunEstimator:
        """Return the saved model as a fitted scikit-learn estimator that takes raw rows.

        Parameters
        ----------
        trust
            Whether the stored run may import the code that it names, such as your own modules.
        """
        from foldwise.execution.serving.estimator import as_estimator

        return as_estimator(self._predictor(trust, "auto"))

    def to_sql(
        self, dialect: str, keep: str | Sequence[str] | None = None, trust: bool = False
    ) -> str:
        """Return one SELECT that predicts for a table named `input`, as `foldwise export` does.

        Parameters
        ----------
        dialect
            `sqlite`, `duckdb` or `postgres`.
        keep
            Columns of `input` to return beside the predictions. By default, `dataset.id`, or else
            the key of a joined history.
        trust
            Whether the stored run may import the code that it names, such as your own modules.
        """
        from foldwise.execution.serving.sql_export import export_sql

        return export_sql(self, dialect, [keep] if isinstance(keep, str) else keep, trust).sql

    def forecast(
        self,
        data: Data | str | os.PathLike[str] | None = None,
        level: float = 0.95,
        *,
        trust: bool = False,
    ) -> pd.DataFrame:
        """Return the coming periods of each series, with `predicted`, `lower` and `upper`.

        Parameters
        ----------
        data
            A file or a table of newer rows, or of the future of the columns in `forecast.known`.
        level
            The intervals' coverage.
        trust
            Whether the stored run may import the code that it names, such as your own modules.
        """
        from foldwise.execution.serving.forecast import ForecastPredictor

        source = None if data is None else _source(data)
        return ForecastPredictor(self, trust).forecast(source, level)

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
        trust: bool = False,
    ) -> pd.DataFrame:
        """Return the best unseen items for a user, or for someone new who likes some items.

        Parameters
        ----------
        user
            The id of a user in the data. Give either this or `liked`.
        n
            How many items to list.
        min_ratings
            List only the items that have at least this many ratings.
        liked
            The ids or titles of the items that a new user likes.
        trust
            Whether the stored run may import the code that it names, such as your own modules.
        """
        if (user is None) == (liked is None):
            raise InputError("Give either a user or the items that someone has liked.")
        with self._recommender(trust) as model:
            if liked is None:
                return model.recommend(user, n, min_ratings, available_cores())
            items = [liked] if isinstance(liked, str) else liked
            return model.recommend_liked(items, n, min_ratings, available_cores())

    def recommend_all(
        self, n: int = 10, min_ratings: int | None = None, *, trust: bool = False
    ) -> pd.DataFrame:
        """Return the best unseen items for every user.

        Parameters
        ----------
        n
            How many items to list for each user.
        min_ratings
            List only the items that have at least this many ratings.
        trust
            Whether the stored run may import the code that it names, such as your own modules.
        """
        with self._recommender(trust) as model:
            return model.recommend_all(n, min_ratings, available_cores())

    def similar(self, item: object, n: int = 10, *, trust: bool = False) -> pd.DataFrame:
        """Return the nearest neighbours of an item.

        Parameters
        ----------
        item
            The item's id or title.
        n
            How many items to list.
        trust
            Whether the stored run may import the code that it names, such as your own modules.
        """
        with self._recommender(trust) as model:
            return model.similar(item, n)

    def explain(self, user: object, item: object, *, trust: bool = False) -> pd.DataFrame:
        """Return the parts of one predicted rating, whose `contribution`s add up to it.

        Parameters
        ----------
        user
            The user's id.
        item
            The item's id or title.
        trust
            Whether the stored run may import the code that it names, such as your own modules.
        """
        with self._recommender(trust) as model:
            return model.explain(user, item, available_cores())

    def explain_score(self, user: object, item: object, *, trust: bool = False) -> pd.DataFrame:
        """Return the parts of the score that places an item in a user's list.

        Parameters
        ----------
        user
            The user's id.
        item
            The item's id or title.
        trust
            Whether the stored run may import the code that it names, such as your own modules.
        """
        with self._recommender(trust) as model:
            return model.explain_score(user, item, available_cores())

    @contextmanager
    def _recommender(self, trust: bool) -> Iterator[Recommender]:
        from foldwise.execution.code.stored import code_to_predict
        from foldwise.execution.serving.predict import saved_model

        self.require("run")
        if (task := self.manifest["task"]) not in ("ratings", "clicks"):
            raise InputError(
                f"{self.path} holds a {task} run, and this needs a ratings run: one with "
                "dataset.user and dataset.item."
            )
        with code_to_predict(self, trust).imported():
            if trust not in self._recommenders:
                self._recommenders[trust] = cast("Recommender", saved_model(self, trust))
            yield self._recommenders[trust]

    @cached_property
    def _recommenders(self) -> dict[bool, Recommender]:
        return {}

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
        """Log the settings, scores, report and model to MLflow, and return the MLflow run's id.

        Parameters
        ----------
        tracking_uri
            The tracking server or folder. By default, MLflow's own.
        experiment
            The name of the MLflow experiment. By default, the name of this run.
        trust
            Whether the stored run may import the code that it names, such as your own modules.
        """
        from foldwise.execution.serving.mlflow_export import log_folder

        return log_folder(self, tracking_uri, experiment, trust)

    def _repr_html_(self) -> str:
        from foldwise.report.output.notebook import summary_html
        from foldwise.report.view import FolderView

        return summary_html(FolderView(self))

    def show(self, height: int = 800, rows: bool = True, trust: bool = False) -> InlineReport:
        """Draw the report, and return it in a frame that a notebook displays.

        Parameters
        ----------
        height
            The frame's height in pixels.
        rows
            If false, individual rows are withheld, so that the report can be shared.
        trust
            Whether to import the run's `plugins`, which may add sections.
        """
        from foldwise.report.output.notebook import InlineReport

        return InlineReport(self.report(rows=rows, trust=trust), height)

    def report(
        self,
        figures: str | None = None,
        tables: str | None = None,
        rows: bool = True,
        only: Sequence[str] = (),
        trust: bool = False,
    ) -> Path:
        """Draw report.html from the stored tables, and return its path.

        Parameters
        ----------
        figures
            `svg`, `png` or `pdf`, to also write each chart to `figures/`.
        tables
            `markdown` or `latex`, to also write each table to `tables/`.
        rows
            If false, individual rows are withheld, so that the report can be shared.
        only
            Export only the charts and tables whose names contain one of these words.
        trust
            Whether to import the run's `plugins`, which may add sections.
        """
        from foldwise.execution.code.stored import code_to_report
        from foldwise.report.output.exports import redraw

        with code_to_report(self, trust).imported():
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
    """Run an experiment or a sweep, as `foldwise run` does, and return its folder.

    Parameters
    ----------
    experiment
        A YAML file, or the name of a bundled experiment.
    overrides
        Settings to change: `["model=ridge"]` or `{"model": "ridge"}`.
    data
        A table in memory, in place of the dataset's file.
    sweep
        Whether lists of values are swept, as with `-m`.
    config_dir
        A folder of experiments and config groups, as with `--config-dir`.
    trust
        Whether a config from a run's folder may import the code that it names.
    """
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
    """Open a stored folder. Nothing in it is executed.

    Parameters
    ----------
    path
        The folder of a run, sweep, comparison or exploration.
    """
    return Run(Path(path))


def resume(
    path: str | os.PathLike[str],
    overrides: Overrides = None,
    *,
    data: Data | None = None,
    trust: bool = False,
    accept_changes: bool = False,
) -> Run:
    """Finish an interrupted run or sweep, doing only the work that is left.

    Parameters
    ----------
    path
        The folder of the run or sweep.
    overrides
        Only settings that change no result: `dataset.path`, `dataset.test_path`,
        `data_dir`, `module_dirs`, `jobs`, `fail_fast` and `launcher`.
    data
        The table again, if the run was made from one in memory.
    trust
        Whether the stored run may import the code that it names, such as your own modules.
    accept_changes
        Keep the finished work although your own code has changed since the run started.
    """
    from foldwise.execution.replay.resume import resume

    return Run(resume(Path(path), _arguments(overrides), trust, data, accept_changes))


def reproduce(
    path: str | os.PathLike[str],
    overrides: Overrides = None,
    *,
    data: Data | None = None,
    trust: bool = False,
) -> Reproduction:
    """Run a stored run or sweep again, and list what differs.

    Parameters
    ----------
    path
        The folder of the run or sweep.
    overrides
        Only settings that change no result: `dataset.path`, `dataset.test_path`,
        `data_dir`, `module_dirs`, `jobs`, `fail_fast` and `launcher`.
    data
        The table again, if the run was made from one in memory.
    trust
        Whether the stored run may import the code that it names, such as your own modules.
    """
    from foldwise.execution.replay.reproduce import reproduce

    return reproduce(Path(path), _arguments(overrides), trust, data)


def compare(
    runs: Iterable[Run | str | os.PathLike[str]] | str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    rank_by: str | None = None,
    trust: bool = False,
) -> Run:
    """Rank finished runs, draw one report of them, and return the comparison's folder.

    Parameters
    ----------
    runs
        Runs, sweeps or their paths. Any other folder stands for all the runs under it.
    output
        A new or empty folder. By default, a new one under `outputs/compare/`.
    rank_by
        The metric that orders the leaderboard. By default, the main metric.
    trust
        Whether to import the runs' `plugins`. Only a plugin's own kind of target needs that.
    """
    from foldwise.execution.comparison.compare import compare
    from foldwise.execution.provenance import command_line

    runs = [runs] if isinstance(runs, str | os.PathLike) else runs
    paths = [str(one.path if isinstance(one, Run) else os.fspath(one)) for one in runs]
    folder = Path(output) if output else None
    return Run(compare(paths, folder, rank_by, command_line(["compare", *paths]), trust))


def runs(
    folder: str | os.PathLike[str] = "outputs",
    settings: Overrides = None,
    *,
    tags: Sequence[str] = (),
    since: date | str | None = None,
    until: date | str | None = None,
) -> pd.DataFrame:
    """Return a table of the stored runs that pass every filter, oldest first.

    Parameters
    ----------
    folder
        Where to look.
    settings
        Settings that a run must have, such as `{"model": "ridge"}`.
    tags
        Tags that a run must have.
    since, until
        The first and the last day on which a run may have started.
    """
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
        return [f"{key}={_as_override(value, sweep)}" for key, value in values.items()]
    return [overrides] if isinstance(overrides, str) else list(overrides or ())


def _for_instances(model: object) -> dict[str, object]:
    """Turn estimator instances given as `model` into the settings of `model=sklearn`."""
    models = model if isinstance(model, list | tuple) else [model]
    if not (estimators := [one for one in models if hasattr(one, "fit")]):
        return {}
    if models is not model:
        return {"model": "sklearn", "model.estimator": model}
    names = dict.fromkeys("sklearn" if hasattr(one, "fit") else one for one in models)
    return {"model": list(names), "model.estimator": estimators}


def _as_override(value: object, sweep: bool = False) -> str:
    """Format a value as on the command line. In a sweep, an outer list is the values to sweep."""
    if hasattr(value, "fit"):
        from foldwise.tabular.estimators.calls import as_call

        value = as_call(value)
    if isinstance(value, Mapping):
        return (
            "{" + ",".join(f"{_as_override(k)}:{_as_override(v)}" for k, v in value.items()) + "}"
        )
    if isinstance(value, str | os.PathLike):
        return "'" + str(os.fspath(value)).replace("'", "\\'") + "'"
    if isinstance(value, Iterable):
        items = ",".join(map(_as_override, value))
        return items if sweep else f"[{items}]"
    return "null" if value is None else str(value)
