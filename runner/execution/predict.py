"""Predictions for new rows from a stored run, of any task."""

from __future__ import annotations

from pathlib import Path

from runner.config.building import build
from runner.config.limits import Limits
from runner.data.cleaning import Cleaning
from runner.data.load import load_new
from runner.errors import InputError
from runner.execution.experiment import task_type
from runner.lazy import pd
from runner.parallel import single_threaded_blas
from runner.store.folder import Folder
from runner.task import SavedModel


def predict(folder: Folder, source: Path | pd.DataFrame, level: float, trust: bool) -> pd.DataFrame:
    """The input's columns, then `predicted`, `lower`, `upper` and `note`, row for row."""
    if not 0 < level < 1:
        raise InputError(f"The level, {level:g}, must be above 0 and below 1, such as 0.9.")
    folder.require("run")
    model = saved_model(folder, trust)
    # The stored config is built as it stands: nothing in it is composed or interpolated.
    cleaning = build(Cleaning, folder.config.get("cleaning"), "cleaning")
    limits = build(Limits, folder.config.get("limits"), "limits")
    new = load_new(source, cleaning, folder.state("cleaning"), model.columns, limits)
    with single_threaded_blas():
        result = model.predict(new.frame, level)
    result.iloc[new.unread] = None
    notes = new.notes + "; " + result["note"].fillna("")
    result["note"] = notes.str.removeprefix("; ").str.removesuffix("; ")
    original = new.original.rename(columns=_moved_aside(new.original, result))
    return pd.concat([original, result.set_axis(original.index)], axis=1)


def saved_model(folder: Folder, trust: bool) -> SavedModel:
    state = folder.state("model")
    try:
        return task_type(folder.manifest["task"]).restore(state, trust)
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
