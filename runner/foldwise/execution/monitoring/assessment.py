"""What new rows and their outcomes say of a stored model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from foldwise.core.columns import present, resolve
from foldwise.core.errors import InputError
from foldwise.core.lazy import pd
from foldwise.core.parallel import single_threaded_blas
from foldwise.core.results import State
from foldwise.core.shell import shell_command
from foldwise.execution.monitoring.drift import TOLERANCE, Drift, compare
from foldwise.execution.monitoring.periods import OutcomeCheck
from foldwise.execution.monitoring.reference import Reference
from foldwise.execution.serving.batches import Scored, Scoring
from foldwise.execution.serving.predict import Predictor
from foldwise.execution.serving.scoring_job import observed
from foldwise.execution.serving.tally import Observer, Tally
from foldwise.store.folder import Folder

FLAGS = ("worse", "miscalibrated")


@dataclass(frozen=True)
class Assessment:
    predictor: Predictor
    reference: Reference
    tally: Tally
    tolerance: float
    lines: list[Drift]
    test: State
    """The run's test score, with its interval."""
    period_column: str | None
    by_period: list[State]
    trained_rows: int
    """How many rows at the start of the file are the training data. They are left out, unless
    there are no others."""

    @property
    def skipped(self) -> int:
        return self.trained_rows if self.trained_rows < self.tally.rows else 0

    @property
    def drifted(self) -> bool:
        return any(line.drifted for line in self.lines)

    @property
    def retrain(self) -> bool | None:
        """None if the outcomes cannot tell."""
        verdicts = [line[key] for line in self.by_period if line["decides"] for key in FLAGS]
        return any(verdicts) if any(verdict is not None for verdict in verdicts) else None


def assess(
    predictor: Predictor,
    source: Path | pd.DataFrame,
    arguments: Sequence[str] = (),
    time: str | None = None,
    tolerance: float | None = None,
) -> Assessment:
    """Score `source`, and compare it with what the predictor's run stored."""
    run, reference = predictor.run, _reference(predictor.run)
    if not 0 < (tolerance := TOLERANCE if tolerance is None else tolerance) < 1:
        raise InputError(f"The tolerance, {tolerance:g}, must be above 0 and below 1, such as 0.1.")
    scoring = Scoring.of(predictor, arguments)
    predictor, target = scoring.predictor, scoring.predictor.target
    dates = (name for name, kind in scoring.reader.state["kinds"].items() if kind == "date")
    period = time or reference.roles.time or next(dates, None)
    observer = Observer(predictor, reference.roles, period)
    tally, _ = observed(scoring, source, observer, partial(_require_column, time), list)
    trained = predictor.trained_rows(source, scoring.reader, tally.rows, tally.places)
    if 0 < trained < tally.rows:
        observer = replace(observer, skipped=trained)
        tally, _ = observed(scoring, source, observer, partial(_require_column, time), list)
    if not tally.inputs.total:
        raise InputError(
            f"None of the {tally.rows - observer.skipped:,} new rows can be compared with "
            "training: the run's rules would drop them, or they cannot be predicted. "
            "`foldwise predict` gives each row's reason."
        )
    test, by_period = _test_score(run, target.metrics[0].name), []
    with predictor.own_code(), single_threaded_blas():
        lines = compare(reference, target, tally.inputs.rows, tally.predictions.rows, tolerance)
        outcomes = tally.outcomes.rows
        if len(outcomes) and len(outcomes := outcomes[outcomes["is_comparable"]]):
            is_serial = period is not None and period == reference.roles.time
            by_period = OutcomeCheck(target, test, reference.calibration, is_serial).table(outcomes)
    return Assessment(
        predictor, reference, tally, tolerance, lines, test, period, by_period, trained
    )


def _reference(run: Folder) -> Reference:
    if (task := run.manifest["task"]) != "tabular":
        raise InputError(
            f"{run.path} holds a {task} run, and monitor is for models that predict each row of a "
            "table from its columns."
        )
    if (reference := Reference.stored_in(run)) is None:
        raise InputError(
            f"{run.path} is from an earlier release, which did not store what monitor compares new "
            f"rows with. Run it again: {shell_command('foldwise', 'run', run.path / 'config.yaml')}"
        )
    return reference


def _require_column(name: str | None, batch: Scored) -> None:
    if name and not present([name], batch.new.frame.columns):
        resolve([name], map(str, batch.new.original.columns), "--time")


def _test_score(run: Folder, metric: str) -> State:
    wanted = {"predictor": "model", "part": "test", "metric": metric}.items()
    for line in run.arrow("metrics").to_pylist():
        if wanted <= line.items() and line["lower"] is not None:
            return {key: line[key] for key in ("value", "lower", "upper")}
    return {}
