"""A finished run or sweep as an MLflow run, with a model that MLflow can load and serve."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from foldwise.config.documents import flattened
from foldwise.core.errors import FoldwiseError, InputError
from foldwise.core.lazy import pd
from foldwise.core.parallel import with_progress
from foldwise.data.formats.frames import as_frame
from foldwise.data.sources.urls import without_credentials
from foldwise.execution.serving.predict import Predictor
from foldwise.report.content.leaderboard import Leaderboard
from foldwise.report.output.pages import write_report
from foldwise.report.view import FolderView
from foldwise.store.folder import Folder
from foldwise.version import __version__

try:
    import mlflow
except ImportError:
    raise InputError("This needs MLflow. Run: pip install 'foldwise[mlflow]'") from None

_TRUSTED = "trusted"
"""An empty file beside a logged model, if its code was trusted when it was logged."""
_METRIC_PREFIXES = {
    ("model", "test"): "",
    ("model", "train"): "train_",
    ("baseline", "test"): "baseline_",
}


def log_folder(
    folder: Folder, tracking_uri: str | None, experiment: str | None, trust: bool
) -> str:
    """Log a folder, and give the MLflow run's id. A sweep's jobs become runs nested in it."""
    folder.require("run", "sweep")
    view, name = FolderView(folder), str(folder.manifest["name"])
    board = Leaderboard(view) if folder.kind == "sweep" else None
    if board and not board.ranked:
        raise InputError(f"{folder.path} has no run with a test score, so it has no best model.")
    best = board.run(board.ranked[0]) if board else view
    Predictor(best.folder, trust)  # One that cannot be loaded is refused before anything is sent.
    if not (folder.path / "report.html").exists():
        write_report(folder)
    with _tracking(tracking_uri):
        found = mlflow.get_experiment_by_name(experiment or name)
        place = found.experiment_id if found else mlflow.create_experiment(experiment or name)
        started = datetime.fromisoformat(folder.manifest["started"]).astimezone()
        with _start_run(place, f"{name} {started:%Y-%m-%d %H:%M}", folder) as run:
            _log_settings_and_scores(best)
            for file in "report.html", "leaderboard.csv" if board else "config.yaml":
                mlflow.log_artifact(str(folder.path / file))
            _log_model(best.folder, trust)
            if board:
                _log_jobs(place, board)
    return str(run.info.run_id)


def _log_jobs(experiment_id: str, board: Leaderboard) -> None:
    for row in with_progress(board.complete, "job", len(board.complete)):
        job = board.run(row)
        with _start_run(experiment_id, board.label(row), job.folder):
            _log_settings_and_scores(job)


@contextmanager
def _tracking(uri: str | None) -> Iterator[None]:
    """Set MLflow's global tracking URI for a block, and then restore the caller's."""
    previous = mlflow.get_tracking_uri()
    try:
        mlflow.set_tracking_uri(uri or previous)
        yield
    except mlflow.MlflowException as error:
        reason = " ".join(map(without_credentials, str(error).splitlines()[0].split()))
        raise FoldwiseError(f"MLflow could not log this: {reason}") from None
    finally:
        mlflow.set_tracking_uri(previous)


def _start_run(experiment_id: str, name: str, folder: Folder) -> mlflow.ActiveRun:
    path, command = str(folder.path.absolute()), folder.manifest["command"]
    tags = {"foldwise.folder": path, "foldwise.command": command}
    return mlflow.start_run(experiment_id=experiment_id, run_name=name, nested=True, tags=tags)


def _log_settings_and_scores(run: FolderView) -> None:
    settings = {key.removesuffix(".name"): value for key, value in flattened(run.config).items()}
    tags = ", ".join(settings.pop("tags", ()))
    note = "\n\n".join(filter(None, (settings.pop(key, "") for key in ("question", "note"))))
    mlflow.set_tags({"foldwise.tags": tags, "mlflow.note.content": note})
    mlflow.log_params(settings)
    metrics = {}
    for (predictor, part), prefix in _METRIC_PREFIXES.items():
        for metric, line in run.scores(predictor, part).items():
            metrics[prefix + metric] = line["value"]
            if not prefix and line["std_error"] is not None:
                metrics[f"{metric}_std_error"] = line["std_error"]
    mlflow.log_metrics(metrics)


def _log_model(run: Folder, trust: bool) -> None:
    """Only the manifest and the saved model are sent, since the tables hold rows of the data."""
    with TemporaryDirectory() as scratch:
        copy = Path(scratch, "run")
        shutil.copytree(run.path / "model", copy / "model")
        shutil.copy(run.path / "manifest.json", copy)
        if trust:
            (copy / _TRUSTED).touch()
        mlflow.pyfunc.log_model(
            name="model",
            loader_module="foldwise",
            data_path=str(copy),
            pip_requirements=[f"foldwise[mlflow]=={__version__}"],
        )


class ServedModel:
    """The model as MLflow calls it. `path` is the folder that `_log_model` sent."""

    def __init__(self, path: str) -> None:
        self._predictor = Predictor(Folder(path), Path(path, _TRUSTED).exists())

    def predict(self, rows: object) -> pd.DataFrame:
        """The columns that `foldwise predict` adds to raw rows."""
        frame = as_frame(rows)
        return self._predictor.predict(frame).table.iloc[:, frame.shape[1] :]
