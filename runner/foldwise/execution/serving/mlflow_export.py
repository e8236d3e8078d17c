"""A finished run or sweep as an MLflow run, with a model that MLflow can load and serve."""

from __future__ import annotations

import logging
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from foldwise.config.documents import flattened
from foldwise.config.search_path import CONF, EXPERIMENTS, PACKAGE
from foldwise.core.errors import FoldwiseError, InputError
from foldwise.core.lazy import pd
from foldwise.core.parallel import with_progress
from foldwise.core.wording import listed
from foldwise.data.formats.frames import as_frame
from foldwise.data.sources.urls import without_credentials
from foldwise.execution.code.stored import CARRIED_CODE
from foldwise.execution.serving.predict import Predictor
from foldwise.report.content.leaderboard import Leaderboard
from foldwise.report.output.pages import write_report
from foldwise.report.view import FolderView
from foldwise.store.folder import Folder

try:
    from mlflow import MlflowClient, MlflowException, pyfunc
    from mlflow.entities import LoggedModelOutput, Metric, Param, RunTag
    from mlflow.models import ModelSignature
    from mlflow.tracking.context.registry import resolve_tags
    from mlflow.types.schema import AnyType, ColSpec, Schema
    from packaging.requirements import Requirement
except ImportError:
    raise InputError("This needs MLflow. Run: pip install mlflow") from None

log = logging.getLogger(__name__)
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
    # A model that cannot be loaded is refused before anything is sent.
    predictor = Predictor(best.folder, trust)
    if not (folder.path / "report.html").exists():
        write_report(folder)
    with _client(tracking_uri) as client:
        found = client.get_experiment_by_name(experiment or name)
        place = found.experiment_id if found else client.create_experiment(experiment or name)
        started = datetime.fromisoformat(folder.manifest["started"]).astimezone()
        with _new_run(client, place, f"{name} {started:%Y-%m-%d %H:%M}", folder) as run_id:
            _log_settings_and_scores(client, run_id, best)
            for file in "report.html", "leaderboard.csv" if board else "config.yaml":
                client.log_artifact(run_id, str(folder.path / file))
            with _saved_model(predictor) as path:
                model_id = client.create_logged_model(place, "model", run_id).model_id
                client.log_model_artifacts(model_id, str(path))
                client.finalize_logged_model(model_id, "READY")
                client.log_outputs(run_id, [LoggedModelOutput(model_id, step=0)])
            if board:
                _log_jobs(client, place, run_id, board)
    return run_id


def _log_jobs(client: MlflowClient, experiment_id: str, parent_id: str, board: Leaderboard) -> None:
    for row in with_progress(board.complete, "job", len(board.complete)):
        job = board.run(row)
        with _new_run(client, experiment_id, board.label(row), job.folder) as run_id:
            client.set_tag(run_id, "mlflow.parentRunId", parent_id)
            _log_settings_and_scores(client, run_id, job)


@contextmanager
def _client(uri: str | None) -> Iterator[MlflowClient]:
    """Give a client, and turn its errors into messages.

    Unlike `mlflow.start_run`, a client ignores `MLFLOW_RUN_ID` and the caller's active run, and
    does not change the global tracking URI.
    """
    try:
        yield MlflowClient(uri)
    except MlflowException as error:
        reason = " ".join(map(without_credentials, str(error).splitlines()[0].split()))
        raise FoldwiseError(f"MLflow could not log this: {reason}") from None


@contextmanager
def _new_run(client: MlflowClient, experiment_id: str, name: str, folder: Folder) -> Iterator[str]:
    path, command = str(folder.path.absolute()), folder.manifest["command"]
    tags = resolve_tags({"foldwise.folder": path, "foldwise.command": command})
    run_id, status = (
        client.create_run(experiment_id, tags=tags, run_name=name).info.run_id,
        "FAILED",
    )
    try:
        yield run_id
        status = "FINISHED"
    finally:
        client.set_terminated(run_id, status)


def _log_settings_and_scores(client: MlflowClient, run_id: str, run: FolderView) -> None:
    settings = {key.removesuffix(".name"): value for key, value in flattened(run.config).items()}
    tags = ", ".join(settings.pop("tags", ()))
    note = "\n\n".join(filter(None, (settings.pop(key, "") for key in ("question", "note"))))
    metrics = {}
    for (predictor, part), prefix in _METRIC_PREFIXES.items():
        for metric, line in run.scores(predictor, part).items():
            metrics[prefix + metric] = line["value"]
            if not prefix and line["std_error"] is not None:
                metrics[f"{metric}_std_error"] = line["std_error"]
    milliseconds = int(time.time() * 1000)
    client.log_batch(
        run_id,
        [Metric(key, value, milliseconds, step=0) for key, value in metrics.items()],
        [Param(key, str(value)) for key, value in settings.items()],
        [RunTag("foldwise.tags", tags), RunTag("mlflow.note.content", note)],
    )


def _signature(predictor: Predictor) -> ModelSignature:
    """Name the model's input and output columns.

    The inputs may have any type. foldwise reads `78`, `78.0` and `"78"` alike, and MLflow would
    refuse all but the one type that a signature declared.
    """
    needed = predictor.raw_columns
    inputs = [ColSpec(AnyType(), name, required=name in needed) for name in predictor.file_columns]
    names = *predictor.target.columns, *(("lower", "upper") * predictor.target.has_intervals)
    outputs = [ColSpec(AnyType(), name) for name in (*names, "note")]
    return ModelSignature(Schema(inputs) if inputs else None, Schema(outputs))


@contextmanager
def _saved_model(predictor: Predictor) -> Iterator[Path]:
    """Write an MLflow model to a temporary folder, without the tables, which hold rows of data.

    The model carries a copy of foldwise. A requirement would be met by whichever package had that
    name on the index where the model is served. For the same reason it carries the user's modules,
    and does not require a package that was installed from a path.
    """
    run, code = predictor.run, predictor.code
    local = [name for name in code.packages if _is_from_path(name)]
    pins = [f"{name}=={version}" for name, version in code.packages.items() if name not in local]
    joined = [join["path"] for join in run.config["dataset"].get("joins") or ()]
    if lacking := [*code.definitions, *local, *joined]:
        log.warning("The model does not carry %s, so its server needs that.", listed(lacking))
    with TemporaryDirectory() as scratch:
        copy, package, model = (Path(scratch, name) for name in ("run", "foldwise", "model"))
        shutil.copytree(run.path / "model", copy / "model")
        shutil.copy(run.path / "manifest.json", copy)
        if predictor.trust:
            (copy / _TRUSTED).touch()
        for module in code.modules.values():
            if module.source is not None:
                path = copy / CARRIED_CODE / Path(module.path).relative_to(module.root)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(module.source)
        caches = shutil.ignore_patterns("__pycache__")
        for source, name in (PACKAGE, ""), (CONF, CONF.name), (EXPERIMENTS, EXPERIMENTS.name):
            shutil.copytree(source, package / name, ignore=caches, dirs_exist_ok=True)
        pyfunc.save_model(
            str(model),
            loader_module="foldwise",
            data_path=str(copy),
            code_paths=[str(package)],
            signature=_signature(predictor),
            pip_requirements=list(dict.fromkeys([*_requirements(), *pins])),
        )
        yield model


def _is_from_path(package: str) -> bool:
    """An installer records this file for anything that it did not find by name (PEP 610)."""
    return metadata.distribution(package).read_text("direct_url.json") is not None


def _requirements() -> list[str]:
    """The libraries that foldwise depends on, pinned to the versions that are installed."""
    pins = []
    for needed in map(Requirement, metadata.requires("foldwise") or ()):
        if needed.marker is None or needed.marker.evaluate({"extra": "mlflow"}):
            try:
                pins.append(f"{needed.name}=={metadata.version(needed.name)}")
            except metadata.PackageNotFoundError:  # Such as xgboost, where xgboost-cpu stands in.
                pins.append(f"{needed.name}{needed.specifier}")
    return pins


class ServedModel:
    """The model as MLflow calls it. `path` is the folder that `_saved_model` copied."""

    def __init__(self, path: str) -> None:
        self._predictor = Predictor(Folder(path), Path(path, _TRUSTED).exists())

    def predict(self, rows: object) -> pd.DataFrame:
        """The columns that `foldwise predict` adds to raw rows."""
        frame = as_frame(rows)
        return self._predictor.predict(frame).table.iloc[:, frame.shape[1] :]
