"""`monitor`: writing a folder that compares new rows with those that a run knew."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from foldwise.core.columns import present, resolve
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pa, pd
from foldwise.core.messages import AggregateFinding, Finding, Harm
from foldwise.core.parallel import single_threaded_blas
from foldwise.core.results import Output, State, Table, aggregate_line
from foldwise.core.shell import shell_command
from foldwise.core.wording import counted
from foldwise.execution.monitoring.bins import NumberBins
from foldwise.execution.monitoring.drift import (
    FEWEST_ROWS,
    TOLERANCE,
    Drift,
    compare,
    merged_levels,
)
from foldwise.execution.monitoring.effects import effects
from foldwise.execution.monitoring.periods import OutcomeCheck
from foldwise.execution.monitoring.reference import Reference, predicted_values
from foldwise.execution.provenance import provenance
from foldwise.execution.runs import RunResult, end_run
from foldwise.execution.serving.batches import Scored, Scoring
from foldwise.execution.serving.predict import Predictor
from foldwise.execution.serving.scoring_job import observed
from foldwise.execution.serving.tally import Observer, Tally
from foldwise.store.files import claim_folder
from foldwise.store.folder import Contents, Folder

_FLAGS = ("worse", "miscalibrated")
_CHECKS = ["drift in each column and in the predictions", "the training data, given again"]


def monitor(
    predictor: Predictor,
    source: Path | pd.DataFrame,
    output: Path | None,
    arguments: Sequence[str],
    time: str | None,
    tolerance: float | None,
    command: str,
) -> Path:
    """Compare the rows of `source` with the predictor's run, and return the new folder."""
    run, reference = predictor.run, _reference(predictor.run)
    if not 0 < (tolerance := TOLERANCE if tolerance is None else tolerance) < 1:
        raise InputError(f"The tolerance, {tolerance:g}, must be above 0 and below 1, such as 0.1.")
    if output and output.exists() and not (output.is_dir() and not any(output.iterdir())):
        raise InputError(f"{output} already holds files. Name a new or empty folder.")
    scoring = Scoring.of(predictor, arguments)
    predictor, target = scoring.predictor, scoring.predictor.target
    dates = (name for name, kind in scoring.reader.state["kinds"].items() if kind == "date")
    period = time or reference.roles.time or next(dates, None)
    observer = Observer(predictor, reference.roles, period)
    tally, _ = observed(scoring, source, observer, partial(_require_column, time), list)
    if not tally.inputs.total:
        raise InputError(
            f"None of the {tally.rows:,} rows can be compared with training: the run's rules would "
            "drop them, or they cannot be predicted. `foldwise predict` gives each row's reason."
        )
    with predictor.own_code(), single_threaded_blas():
        inputs, outcomes = tally.inputs.rows, tally.outcomes.rows
        lines = compare(reference, target, inputs, tally.predictions.rows, tolerance)
        moves = effects(predictor, reference, inputs, lines)
        test, by_period = _test_score(run, target.metrics[0].name), []
        if len(outcomes) and len(outcomes := outcomes[outcomes["is_comparable"]]):
            is_serial = period is not None and period == reference.roles.time
            by_period = OutcomeCheck(target, test, reference.residuals, is_serial).table(outcomes)
    verdicts = [line[key] for line in by_period if line["decides"] for key in _FLAGS]
    retrain = any(verdicts) if any(verdict is not None for verdict in verdicts) else None
    in_sample = predictor.was_trained_on(source, scoring.reader, tally.rows)

    tables = {"drift": _drift_table(run, lines, moves), "shares": _shares_table(lines)}
    if by_period:
        periods = {name: [line[name] for line in by_period] for name in by_period[0]}
        tables["period_scores"] = periods | {key: pa.array(periods[key], "bool") for key in _FLAGS}
    findings = list(_findings(tally, lines, retrain, in_sample))
    checks = _CHECKS + ["a worse score or calibration"] * (retrain is not None)
    described = Output(
        {}, findings, _summary(run, source, tally, period if by_period[1:] else None), checks
    )
    metric = target.metrics[0]
    manifest = {
        "kind": "monitoring",
        **provenance(run.manifest["name"], command),
        "config": {
            "question": f"Does {run.manifest['name']} still fit the new rows?",
            "output": {"report_rows": run.config["output"]["report_rows"]},
        },
        "data": [],
        "run": str(run.path),
        "drifted": any(line.drifted for line in lines),
        "retrain": retrain,
        "tolerance": tolerance,
        "test": {"label": metric.label, **test},
        "prediction": _prediction_facts(predictor, reference, tally),
    }
    folder = claim_folder(output, Path("outputs") / "monitor", "-o")
    contents = Contents.of_tables(tables) | Contents.of_messages(described)
    end_run(folder, manifest, RunResult(contents), report=True)
    return folder


def _reference(run: Folder) -> Reference:
    if run.manifest["task"] != "tabular":
        raise InputError(
            f"{run.path} holds a {run.manifest['task']} run, and monitor is for models that predict "
            "each row of a table from its columns."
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


def _drift_table(run: Folder, lines: list[Drift], moves: dict[str, float]) -> Table:
    """The prediction comes first, then the columns that drifted by their effect, then the rest."""

    def place(line: Drift) -> tuple[bool, bool, float]:
        size = abs(moves.get(line.column, 0)) if line.drifted else line.distance
        return not line.is_prediction, not line.drifted, -size

    lines = sorted(lines, key=place)
    table: State = {"column": [line.label for line in lines]}
    for name in "distance", "drifted", "verdict", "change":
        table[name] = [getattr(line, name) for line in lines]
    stored = run.arrow("importances").to_pylist() if "importances" in run.table_names else []
    importances = {line["feature"]: line["importance"] for line in stored}
    for name, values in ("effect", moves), ("importance", importances):
        own = [None if line.is_prediction else values.get(line.column) for line in lines]
        table[name] = pa.array(own, "float64", from_pandas=True)
    return table


def _shares_table(lines: list[Drift]) -> Table:
    rows = []
    for line in lines:
        if isinstance(line.bins, NumberBins):
            labels, training, new = line.bins.labels, line.training.tolist(), line.new.tolist()
            edges = [*line.bins.edges, math.nan, math.nan]
        else:
            old, now = merged_levels(line.bins, line.training), merged_levels(line.bins, line.new)
            labels, training, new = list(old), list(old.values()), list(now.values())
            edges = [math.nan] * len(old)
        rows += [(line.label, *one) for one in zip(labels, edges, training, new, strict=True)]
    names = "column", "bin", "upper", "training", "new"
    return {name: [row[at] for row in rows] for at, name in enumerate(names)}


def _prediction_facts(predictor: Predictor, reference: Reference, tally: Tally) -> State:
    """How many classes there are, and any mean prediction in training and now."""
    labels, trained = predictor.target.labels, reference.predicted
    facts: State = {"classes": len(labels)}
    if trained and trained.moments:
        columns = {name: own.to_numpy(float) for name, own in tally.predictions.rows.items()}
        new = np.asarray(predicted_values(predictor.target, columns))
        facts |= {"training": trained.moments[0][0], "new": float(new.mean())}
    return facts


def _findings(
    tally: Tally, lines: list[Drift], retrain: bool | None, in_sample: bool
) -> Iterator[Finding]:
    if in_sample:
        template = "These are the training rows, so any score is in-sample. Give it newer rows."
        yield AggregateFinding("in_sample", template, harm=Harm.CRITICAL)
    if drifted := [line.column for line in lines if line.drifted and not line.is_prediction]:
        template = (
            "Check that the file still measures and writes {columns} as the training file did. A "
            "fault in the data needs repair, and retraining would hide it."
        )
        yield AggregateFinding("drifted_columns", template, columns=drifted)
    elif retrain or any(line.drifted for line in lines):
        template = (
            "No single column has drifted, so what has changed is how the columns relate to one "
            "another or to the outcome, or else a few extreme values. Check those first."
        )
        yield AggregateFinding("hidden_change", template)
    if tally.inputs.total < FEWEST_ROWS:
        template = "With fewer than {least} rows, nothing is called drift. Gather more."
        yield AggregateFinding("too_few_rows", template, least=FEWEST_ROWS)
    if left_out := tally.rows - tally.inputs.total:
        template = (
            "{count:row} of {total:,} would be dropped by the run's rules or cannot be predicted, "
            "and so are not compared. `foldwise predict` gives each one's reason."
        )
        harm = Harm.MODERATE if 10 * left_out > tally.rows else Harm.MINOR
        yield AggregateFinding(
            "rows_left_out", template, harm=harm, count=left_out, total=tally.rows
        )


def _summary(
    run: Folder, source: Path | pd.DataFrame, tally: Tally, period: str | None
) -> dict[str, str]:
    def sampled(sample: int, total: int) -> str:
        return f", of which a sample of {sample:,} was used" if sample < total else ""

    compared, known = tally.inputs.total, tally.outcomes.total
    name = source if isinstance(source, Path) else "a DataFrame"
    summary = {
        "Model": str(run.path),
        "New rows": f"{tally.rows:,} from {name}{sampled(len(tally.inputs.rows), compared)}",
        "Outcomes": f"known for {counted(known, 'row')}{sampled(len(tally.outcomes.rows), known)}"
        + (f", by period of {period}" if period else ""),
    }
    return {label: aggregate_line(text) for label, text in summary.items()}
