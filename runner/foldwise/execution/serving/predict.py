"""Predictions for new rows from a stored run, of any task."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, cast

from foldwise.config.building import build
from foldwise.config.limits import Limits
from foldwise.config.overrides import as_document, parse_pairs
from foldwise.core.arrays import Arrays
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.messages import Note, note_column
from foldwise.core.own_code import blaming_own_code, trusting
from foldwise.core.parallel import single_threaded_blas
from foldwise.core.results import State
from foldwise.core.wording import listed, suggestion
from foldwise.data.cleaning.base import Cleaning
from foldwise.data.dataset import Dataset
from foldwise.data.formats.frames import content_hash
from foldwise.data.joins.joining import file_columns
from foldwise.data.joins.moved_files import with_moved_files
from foldwise.data.loading.new_batches import text_parts
from foldwise.data.loading.new_rows import NewRowReader, NewRows
from foldwise.data.sources.files import locate
from foldwise.execution.code.installed import missing_packages
from foldwise.execution.code.stored import code_to_predict, require_target
from foldwise.execution.serving.outcomes import known_outcomes, scores_of
from foldwise.execution.serving.training_rows import TrainingRows
from foldwise.execution.tasks import task_type
from foldwise.store.folder import Folder
from foldwise.targets.base import Target
from foldwise.task import SavedModel

INTERVALS = ("auto", "exact", "conformal")
_MOST_FOOTER_ROWS = 100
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


class Predictor:
    """A run's saved pipeline, or that of a sweep's best run, loaded once for many predictions."""

    def __init__(self, folder: Folder, trust: bool = False, interval: str = "auto") -> None:
        run = predicting_run(folder)
        self._source = {"run": str(run.path)} if run is not folder else {}
        self.run, self.trust, self.code = run, trust, code_to_predict(run, trust)
        with self.own_code():
            self.model = _with_interval(saved_model(run, trust), interval)
            # The stored config is built as it stands, with no interpolation.
            self._cleaning = build(Cleaning, run.config.get("cleaning"), "cleaning")
            self._limits = build(Limits, run.config.get("limits"), "limits")
            self._state = run.state("cleaning")
            self.target = Target.restore(run.manifest["target"])
        # It is read now, since a worker that is sent this predictor may not see the folder.
        stored = run.state("reference") if "model/reference.json" in run.checksums else {}
        state = stored.get("training_rows")
        self._training_rows = TrainingRows(**state) if state else None

    @contextmanager
    def own_code(self) -> Iterator[None]:
        """Import the user's files as they were when the model was loaded."""
        if self.code.definitions:  # A notebook may have redefined them since.
            code_to_predict(self.run, self.trust)
        with trusting(self.trust), self.code.imported():
            yield

    @property
    def target_column(self) -> str:
        return str(self._state["target"])

    @property
    def file_columns(self) -> list[str]:
        """The training file's columns, without the target."""
        return [name for name in self._state["kinds"] if name != self._state["target"]]

    @property
    def raw_columns(self) -> list[str]:
        """Those of the training file's columns that a prediction needs."""
        needed = {raw for name in self.model.columns for raw in self._state["origins"][name]}
        needed = file_columns(needed, self._state)
        return [name for name in self._state["kinds"] if name in needed]

    def predict(
        self, source: Path | pd.DataFrame, level: float = 0.95, arguments: Sequence[str] = ()
    ) -> Predicted:
        """The prediction for each row. `arguments` say how to read a file."""
        check_level(level)
        with self.own_code():
            predictor, reader = self.set_up(arguments)
            new = reader.load(source)
            table, columns, notes = predictor.predict_rows(new, level)
            outcomes, target = predictor.outcomes(new.frame, columns), predictor.target
            scores = {} if outcomes is None else scores_of(target, outcomes, target.metrics)
        if scores and self.trained_rows(source, reader, len(table), self.known_places(new.frame)):
            scores["in_sample"] = True
        table.attrs = scores | self._source
        return Predicted(table, notes)

    def set_up(self, arguments: Sequence[str]) -> tuple[Predictor, NewRowReader]:
        """The predictor and the reader of new rows that these overrides ask for."""
        keys = [f"dataset.{key}" for key in self.target.prediction_keys]
        changes = [word for word in arguments if word.partition("=")[0] in keys]
        reader = self._reader([word for word in arguments if word not in changes])
        return self._changed(changes) if changes else self, reader

    def _changed(self, arguments: Sequence[str]) -> Predictor:
        """A copy whose target has these values of its `prediction_keys`."""
        from foldwise.tabular.saved import SavedTabular

        settings = self.run.config["dataset"] | as_document(parse_pairs(arguments))["dataset"]
        changed, saved = copy(self), cast(SavedTabular, self.model)
        target = changed.target = self.target.for_dataset(build(Dataset, settings, "dataset"))
        changed.model = replace(saved, target=target, model=saved.model.for_target(target))
        return changed

    def predict_rows(self, new: NewRows, level: float) -> tuple[pd.DataFrame, Arrays, list[Note]]:
        """The table for cleaned rows, with the prediction's own columns and the notes."""
        with single_threaded_blas():
            columns, model_notes = self.model.predict(new.frame, level)
        if new.unread:
            is_read = ~np.isin(np.arange(len(new.frame)), new.unread)
            columns = {name: pd.Series(v).where(is_read).to_numpy() for name, v in columns.items()}
            for note in model_notes:
                note.leave_out(new.unread)
        found = (*new.notes, *model_notes, *self._unscored(new.frame))
        notes = [note for note in found if len(note.rows) and not self._is_empty_window(note)]
        added = {**columns, "note": note_column(notes, len(new.frame))}
        if "predicted" in columns:
            added["predicted"] = self.target.decode(columns["predicted"])
        result = pd.DataFrame(added, copy=False)
        result.index = new.original.index
        table = pd.concat([renamed_clashes(new.original, added), result], axis=1)
        return table, columns, notes

    def contributions(
        self, source: Path | pd.DataFrame, arguments: Sequence[str] = ()
    ) -> pd.DataFrame:
        """What each feature adds to each row's prediction."""
        from foldwise.tabular.explain.rows import explained_rows
        from foldwise.tabular.saved import SavedTabular

        if not isinstance(self.model, SavedTabular):
            raise InputError(
                "This run's task does not split a file's predictions by feature. For a run on "
                "users and items, give --user and --item in place of a file."
            )
        with self.own_code(), single_threaded_blas():
            new = self._read(source, arguments)
            return explained_rows(self.model, new.frame, new.unread)

    def _read(self, source: Path | pd.DataFrame, arguments: Sequence[str]) -> NewRows:
        return self._reader(arguments).load(source)

    def _reader(self, arguments: Sequence[str]) -> NewRowReader:
        state, arguments = with_moved_files(self._state, arguments)
        needed, stated = self.model.columns, _reading_settings(arguments)
        return NewRowReader(self._cleaning, state, needed, self._limits, stated)

    def _is_empty_window(self, note: Note) -> bool:
        """Whether `note` only says that a summary of no events was filled, as it was in training.

        A count is missing only if the row has no time, which is worth a note.
        """
        column = str(note.fields.get("column"))
        is_filled = note.kind == "missing_value" and not pd.isna([note.fields.get("value")])[0]
        summaries = self._state.get("joins", {}).get("summaries", ())
        return bool(is_filled) and column in summaries and ".count_" not in column

    def _unscored(self, frame: pd.DataFrame) -> list[Note]:
        """Note the rows that are left out of the scores because their class was never learnt."""
        if not self.target.class_values or (name := self._state["target"]) not in frame:
            return []
        is_unknown = np.isnan(self.target.encode(frame[name])) & frame[name].notna().to_numpy()
        template = "{column}={label} is not one of the trained classes, so the row is not scored"
        labels = frame[name].to_numpy(object)[is_unknown]
        return [Note("unknown_class", is_unknown, template, column=name, label=labels)]

    def known_places(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Those of some cleaned rows by which the training file can be recognised."""
        return self._training_rows.sample(frame) if self._training_rows else pd.DataFrame()

    def trained_rows(
        self, source: Path | pd.DataFrame, reader: NewRowReader, rows: int, places: pd.DataFrame
    ) -> int:
        """How many of the first `rows` of `source` are the run's data, by its `known_places`."""
        if self._has_checksum(source, reader, rows):
            return rows
        return min(self._training_rows.leading(places), rows) if self._training_rows else 0

    def _has_checksum(self, source: Path | pd.DataFrame, reader: NewRowReader, rows: int) -> bool:
        """Whether `source`, which has so many `rows`, has the checksum of the run's own data."""
        trained: State = next(iter(self.run.manifest["data"]), {})
        # The same table at a later cutoff gives new rows.
        if (self.run.config["dataset"].get("outcome") or {}).get("cutoffs"):
            return False
        # Only a table of about the right length is worth reading again.
        if not 0 <= rows - trained.get("rows", rows + 1) <= _MOST_FOOTER_ROWS:
            return False
        if not isinstance(source, Path):
            return bool(content_hash(reader.read(source)[0]) == trained["sha256"])
        file = None if text_parts(source) else locate(source, "FILE", reader.dataset)
        return file is not None and file.sha256() == trained["sha256"]

    def outcomes(self, frame: pd.DataFrame, columns: Arrays) -> pd.DataFrame | None:
        """The rows of `frame` that came with their outcome, with their predicted `columns`."""
        dataset = self.run.config["dataset"]
        return known_outcomes(self.target, self._state["target"], dataset, frame, columns)


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"The level, {level:g}, must be above 0 and below 1, such as 0.9.")


def predicting_run(folder: Folder) -> Folder:
    """Return the run that predicts for a folder: the run itself, or a sweep's best run."""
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
    from foldwise.tabular.intervals.stored import NO_EXACT_INTERVAL
    from foldwise.tabular.saved import SavedTabular

    if kind not in INTERVALS:
        raise InputError(f"There is no interval '{kind}'. {suggestion(kind, INTERVALS)}")
    if kind != "auto" and isinstance(model, SavedTabular) and model.intervals:
        return replace(model, intervals=model.intervals.using(kind))
    if kind == "exact":
        raise InputError(NO_EXACT_INTERVAL)
    return model


def _reading_settings(arguments: Sequence[str]) -> dict[str, object]:
    """Parse the `dataset.*` overrides that say how to read the new file."""
    pairs = parse_pairs(arguments)
    for key, _ in pairs:
        if key not in _READING:
            raise InputError(
                f"{key} does not say how to read a file. Set only: {', '.join(_READING)}."
            )
    typed = as_document(pairs).get("dataset", {})
    dataset = build(Dataset, typed, "dataset")
    return {key: getattr(dataset, key) for key in typed}


def saved_model(folder: Folder, trust: bool) -> SavedModel:
    """Load the fitted pipeline that a run stored."""
    state = folder.state("model")
    require_target(folder)
    try:
        with blaming_own_code():
            task = task_type(folder.manifest["task"])
            return task.restore(state, Target.restore(folder.manifest["target"]), trust)
    except (LookupError, TypeError, ValueError) as error:
        if packages := missing_packages(folder.manifest.get("code", {}).get("packages", {})):
            raise InputError(
                f"The saved model in {folder.path} was made with {listed(packages)}. Install that."
            ) from None
        raise InputError(
            f"The saved model in {folder.path} is damaged ({error!r}). Run the experiment again."
        ) from None


def renamed_clashes(original: pd.DataFrame, added: Collection[str]) -> pd.DataFrame:
    """Add `_input` to the names of input columns that clash with the result's columns."""
    names = {name: name for name in added if name in original.columns}
    for name in names:
        while names[name] in original.columns:
            names[name] += "_input"
    return original.rename(columns=names) if names else original
