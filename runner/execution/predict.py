"""Predictions for new rows from a stored run, of any task."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from runner.config.building import build
from runner.config.layers import override_layer
from runner.config.limits import Limits
from runner.config.overrides import parse_pairs
from runner.core.errors import InputError
from runner.core.lazy import pd
from runner.core.messages import note_column
from runner.core.parallel import single_threaded_blas
from runner.data.cleaning.base import Cleaning
from runner.data.dataset import Dataset
from runner.data.load import load_new
from runner.execution.experiment import task_type
from runner.execution.metrics import METRICS, scores
from runner.store.folder import Folder
from runner.task import SavedModel

_READING = tuple(
    f"dataset.{key}"
    for key in (
        "member", "sheet", "encoding", "separator", "skip", "header", "columns", "subheader",
        "decimal", "day_first", "missing",
    )
)  # fmt: skip


def predict(
    folder: Folder, source: Path | pd.DataFrame, level: float, trust: bool, arguments: Sequence[str]
) -> pd.DataFrame:
    """The input's columns, then `predicted`, `lower`, `upper` and `note`, row for row."""
    if not 0 < level < 1:
        raise InputError(f"The level, {level:g}, must be above 0 and below 1, such as 0.9.")
    folder.require("run")
    model = saved_model(folder, trust)
    # The stored config is built as it stands: nothing in it is composed or interpolated.
    cleaning = build(Cleaning, folder.config.get("cleaning"), "cleaning")
    limits = build(Limits, folder.config.get("limits"), "limits")
    state = folder.state("cleaning")
    new = load_new(source, cleaning, state, model.columns, limits, _stated(arguments))
    with single_threaded_blas():
        result = model.predict(new.frame, level)
    result.iloc[new.unread] = None
    notes = (
        note_column(new.notes, len(result)).set_axis(result.index)
        + "; "
        + result["note"].fillna("")
    )
    result["note"] = notes.str.removeprefix("; ").str.removesuffix("; ")
    original = new.original.rename(columns=_moved_aside(new.original, result))
    table = pd.concat([original, result.set_axis(original.index)], axis=1)
    table.attrs = _scores(new.frame.get(state["target"]), result)
    return table


def _stated(arguments: Sequence[str]) -> dict[str, Any]:
    """How the user says that the new file is to be read."""
    pairs = parse_pairs(arguments)
    for key, _ in pairs:
        if key not in _READING:
            raise InputError(
                f"{key} does not say how to read a file. Set only: {', '.join(_READING)}."
            )
    typed = override_layer(pairs, ()).settings.get("dataset", {})
    dataset = build(Dataset, typed, "dataset")
    return {key: getattr(dataset, key) for key in typed}


def _scores(actual: pd.Series | None, result: pd.DataFrame) -> dict[str, float]:
    """The metrics and the intervals' `coverage`, over the `rows` that came with a target."""
    if actual is None or actual.dtype.kind != "f":
        return {}
    known = result.assign(actual=actual).dropna(subset=["actual", "predicted"])
    if known.empty:
        return {}
    [values] = scores(known["actual"].to_numpy(), known["predicted"].to_numpy()).tolist()
    bounded = known.dropna(subset="lower")
    coverage = float(bounded["actual"].between(bounded["lower"], bounded["upper"]).mean())
    return {"rows": len(known), **dict(zip(METRICS, values, strict=True)), "coverage": coverage}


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
