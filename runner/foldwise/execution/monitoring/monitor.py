"""`monitor`: writing a folder that compares new rows with those that a run knew."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pa, pd
from foldwise.core.messages import AggregateFinding, Finding, Harm
from foldwise.core.parallel import single_threaded_blas
from foldwise.core.results import Output, State, Table, aggregate_line
from foldwise.core.wording import counted
from foldwise.execution.monitoring.assessment import FLAGS, Assessment, assess
from foldwise.execution.monitoring.bins import NumberBins
from foldwise.execution.monitoring.drift import (
    FEWEST_ROWS,
    Drift,
    merged_levels,
)
from foldwise.execution.monitoring.effects import effects
from foldwise.execution.monitoring.reference import predicted_values
from foldwise.execution.provenance import provenance
from foldwise.execution.runs import RunResult, end_run
from foldwise.execution.serving.predict import Predictor
from foldwise.store.files import claim_folder
from foldwise.store.folder import Contents, Folder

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
    if output and output.exists() and not (output.is_dir() and not any(output.iterdir())):
        raise InputError(f"{output} already holds files. Name a new or empty folder.")
    found, run = assess(predictor, source, arguments, time, tolerance), predictor.run
    with predictor.own_code(), single_threaded_blas():
        moves = effects(found.predictor, found.reference, found.tally.inputs.rows, found.lines)
    tables = {"drift": _drift_table(run, found.lines, moves), "shares": _shares_table(found.lines)}
    if lines := found.by_period:
        periods = {name: [line[name] for line in lines] for name in lines[0]}
        tables["period_scores"] = periods | {key: pa.array(periods[key], "bool") for key in FLAGS}
    checks = _CHECKS + ["a worse score or calibration"] * (found.retrain is not None)
    described = Output({}, list(_findings(found)), _summary(found, source), checks)
    manifest = {
        "kind": "monitoring",
        **provenance(run.manifest["name"], command),
        "config": {
            "question": f"Does the model of {run.manifest['name']} still fit the new rows?",
            "output": {"report_rows": run.config["output"]["report_rows"]},
        },
        "data": [],
        "run": str(run.path),
        "drifted": found.drifted,
        "retrain": found.retrain,
        "unscored": found.tally.unscored,
        "tolerance": found.tolerance,
        "test": {"label": found.predictor.target.metrics[0].label, **found.test},
        "prediction": _prediction_facts(found),
    }
    folder = claim_folder(output, Path("outputs") / "monitor", "-o")
    contents = Contents.of_tables(tables) | Contents.of_messages(described)
    end_run(folder, manifest, RunResult(contents), report=True)
    return folder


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


def _prediction_facts(found: Assessment) -> State:
    """How many classes there are, and any mean prediction in training and now."""
    target, trained, tally = found.predictor.target, found.reference.predicted, found.tally
    facts: State = {"classes": len(target.labels)}
    if trained and trained.moments:
        columns = {name: own.to_numpy(float) for name, own in tally.predictions.rows.items()}
        new = np.asarray(predicted_values(target, columns))
        facts |= {"training": trained.moments[0][0], "new": float(new.mean())}
    return facts


def _findings(found: Assessment) -> Iterator[Finding]:
    tally, lines = found.tally, found.lines
    if found.trained_rows == tally.rows:
        template = "These are the training rows, so any score is in-sample. Give it newer rows."
        yield AggregateFinding("in_sample", template, harm=Harm.CRITICAL)
    elif found.skipped:
        template = "The first {count:,} rows are the training data, so they are left out."
        yield AggregateFinding("training_rows_left_out", template, count=found.skipped)
    if drifted := [line.column for line in lines if line.drifted and not line.is_prediction]:
        template = (
            "Check that the file still measures and writes {columns} as the training file did. A "
            "fault in the data needs repair, and retraining would hide it."
        )
        yield AggregateFinding("drifted_columns", template, columns=drifted)
    elif found.drifted and (dates := _dates(found)):
        template = (
            "No column has drifted, but the model also reads the time in {columns}, which is not "
            "compared. Check whether its trend or seasons have moved the predictions."
        )
        yield AggregateFinding("moved_by_time", template, columns=dates)
    elif found.retrain or found.drifted:
        template = (
            "No single column has drifted, so what has changed is how the columns relate to one "
            "another or to the outcome, or else a few extreme values. Check those first."
        )
        yield AggregateFinding("hidden_change", template)
    if tally.inputs.total < FEWEST_ROWS:
        template = "With fewer than {least} rows, nothing is called drift. Gather more."
        yield AggregateFinding("too_few_rows", template, least=FEWEST_ROWS)
    if tally.unscored:
        template = (
            "{count:row} with a value of {column} cannot be scored. Check that the outcome is "
            "written as it was in training. `foldwise predict` gives each row's reason."
        )
        harm = Harm.CRITICAL if tally.unscored > tally.outcomes.total else Harm.MINOR
        column = found.predictor.target_column
        yield AggregateFinding(
            "unscored_outcomes", template, harm=harm, count=tally.unscored, column=column
        )
    total = tally.rows - found.skipped
    if left_out := total - tally.inputs.total:
        template = (
            "{count:row} of {total:,} would be dropped by the run's rules or cannot be predicted, "
            "and so are not compared. `foldwise predict` gives each one's reason."
        )
        harm = Harm.MODERATE if 10 * left_out > total else Harm.MINOR
        yield AggregateFinding("rows_left_out", template, harm=harm, count=left_out, total=total)


def _dates(found: Assessment) -> list[str]:
    """The model's columns of times, of which only the gaps are compared."""
    kinds = found.reference.kinds
    return [name for name in found.predictor.model.columns if kinds.get(name) == "gaps"]


def _summary(found: Assessment, source: Path | pd.DataFrame) -> dict[str, str]:
    def sampled(sample: int, total: int) -> str:
        return f", of which a sample of {sample:,} was used" if sample < total else ""

    tally, period = found.tally, found.period_column if found.by_period[1:] else None
    compared, known = tally.inputs.total, tally.outcomes.total
    name = source if isinstance(source, Path) else "a DataFrame"
    summary = {
        "Model": str(found.predictor.run.path),
        "New rows": f"{tally.rows - found.skipped:,} from {name}"
        + sampled(len(tally.inputs.rows), compared),
        "Outcomes": f"known for {counted(known, 'row')}{sampled(len(tally.outcomes.rows), known)}"
        + (f", by period of {period}" if period else ""),
    }
    return {label: aggregate_line(text) for label, text in summary.items()}
