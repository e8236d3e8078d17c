"""Predictions for new rows from a stored run, of any task."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from runner.config.building import build
from runner.config.limits import Limits
from runner.config.overrides import as_document, parse_pairs
from runner.core.errors import InputError
from runner.core.lazy import pd
from runner.core.messages import Note, note_column
from runner.core.parallel import single_threaded_blas
from runner.core.wording import suggestion
from runner.data.cleaning.base import Cleaning
from runner.data.columns import present
from runner.data.dataset import Dataset
from runner.data.load import load_new
from runner.execution.experiment import RECIPES
from runner.metrics.base import Predictions, score_table
from runner.store.folder import Folder
from runner.targets.base import Target
from runner.task import SavedModel

INTERVALS = ("auto", "exact", "conformal")
_READING = tuple(
    f"dataset.{key}"
    for key in (
        "member", "sheet", "encoding", "separator", "skip", "header", "columns", "subheader",
        "decimal", "day_first", "missing", "not_missing", "table", "query",
    )
)  # fmt: skip


class Predicted(NamedTuple):
    table: pd.DataFrame
    """The input's columns, the prediction's, then `note`. `attrs` holds any scores."""
    notes: list[Note]


def predict(
    folder: Folder,
    source: Path | pd.DataFrame,
    level: float,
    trust: bool,
    arguments: Sequence[str],
    interval: str = "auto",
) -> Predicted:
    """A stored run's prediction for each row of a file or a DataFrame."""
    if not 0 < level < 1:
        raise InputError(f"The level, {level:g}, must be above 0 and below 1, such as 0.9.")
    is_sweep, folder = folder.kind == "sweep", predicting_run(folder)
    model = _with_interval(saved_model(folder, trust), interval)
    # The stored config is built as it stands: nothing in it is composed or interpolated.
    cleaning = build(Cleaning, folder.config.get("cleaning"), "cleaning")
    limits = build(Limits, folder.config.get("limits"), "limits")
    state = folder.state("cleaning")
    new = load_new(source, cleaning, state, model.columns, limits, _stated(arguments))
    with single_threaded_blas():
        columns, model_notes = model.predict(new.frame, level)
    result = pd.DataFrame(columns)
    result.iloc[new.unread] = None
    for note in model_notes:
        note.leave_out(new.unread)
    notes = [*new.notes, *model_notes]
    result["note"] = note_column(notes, len(result))
    original = new.original.rename(columns=_moved_aside(new.original, result))
    target = Target.restore(folder.manifest["target"])
    decoded = result.assign(predicted=target.decode(result["predicted"].to_numpy()))
    table = pd.concat([original, decoded.set_axis(original.index)], axis=1)
    if state["target"] in new.frame and set(target.columns) <= set(result):
        result["actual"] = target.encode(new.frame[state["target"]])
        for name in present(filter(None, [folder.config["dataset"]["weight"]]), new.frame.columns):
            result["weight"] = new.frame[name].where(new.frame[name] > 0).to_numpy()
        table.attrs = _scores(target, result)
    if is_sweep:
        table.attrs["run"] = str(folder.path)
    return Predicted(table, notes)


def predicting_run(folder: Folder) -> Folder:
    """A run itself, or the best run of a sweep."""
    if folder.kind == "sweep":
        folder.require("sweep")
        best = folder.arrow("leaderboard").to_pylist()[0]
        if best["rank"] is None:
            raise InputError(
                f"No run of {folder.path} has a test score, so none is the best. Name one run's "
                f"folder, such as {folder.path / str(best['run'])}."
            )
        folder = folder.run(best["run"])
    folder.require("run")
    return folder


def _with_interval(model: SavedModel, kind: str) -> SavedModel:
    from runner.tabular.intervals.stored import NO_EXACT_INTERVAL
    from runner.tabular.saved import SavedTabular

    if kind not in INTERVALS:
        raise InputError(f"There is no interval '{kind}'. {suggestion(kind, INTERVALS)}")
    if kind != "auto" and isinstance(model, SavedTabular) and model.intervals:
        return replace(model, intervals=model.intervals.using(kind))
    if kind == "exact":
        raise InputError(NO_EXACT_INTERVAL)
    return model


def _stated(arguments: Sequence[str]) -> dict[str, object]:
    """How the user says that the new file is to be read."""
    pairs = parse_pairs(arguments)
    for key, _ in pairs:
        if key not in _READING:
            raise InputError(
                f"{key} does not say how to read a file. Set only: {', '.join(_READING)}."
            )
    typed = as_document(pairs).get("dataset", {})
    dataset = build(Dataset, typed, "dataset")
    return {key: getattr(dataset, key) for key in typed}


def _scores(target: Target, result: pd.DataFrame) -> dict[str, float]:
    """The metrics and any intervals' `coverage`, over the `rows` that came with a target."""
    known = result.dropna(subset=result.columns.intersection(["actual", "predicted", "weight"]))
    if known.empty:
        return {}
    columns = {name: known[name].to_numpy() for name in target.columns}
    weights = known["weight"].to_numpy() if "weight" in known else None
    predictions = Predictions(known["actual"].to_numpy(), columns, weights=weights)
    [values] = score_table(target.metrics, predictions).tolist()
    scores = {"rows": len(known)} | {m.name: v for m, v in zip(target.metrics, values, strict=True)}
    if target.has_intervals:
        bounded = known.dropna(subset="lower")
        scores["coverage"] = float(
            bounded["actual"].between(bounded["lower"], bounded["upper"]).mean()
        )
    return scores


def saved_model(folder: Folder, trust: bool) -> SavedModel:
    """The pipeline that a run stored."""
    state = folder.state("model")
    try:
        task = RECIPES[folder.manifest["task"]].task_type()
        return task.restore(state, Target.restore(folder.manifest["target"]), trust)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"The saved model in {folder.path} is damaged ({error!r}). Run the experiment again."
        ) from None


def _moved_aside(original: pd.DataFrame, result: pd.DataFrame) -> dict[str, str]:
    """New names for the input's columns that are named like a result."""
    names = {}
    for name in result.columns.intersection(original.columns):
        names[name] = name
        while names[name] in original.columns:
            names[name] += "_input"
    return names
