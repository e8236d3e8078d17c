"""`predict`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from foldwise import api
from foldwise.cli import console
from foldwise.cli.arguments import (
    Commands,
    add_command,
    add_reading_settings,
    add_trust,
)
from foldwise.core.errors import InputError
from foldwise.core.lazy import pd
from foldwise.core.messages import Note, rows_per_kind
from foldwise.core.wording import counted, shown
from foldwise.metrics.base import metric_named

if TYPE_CHECKING:
    from foldwise.store.folder import Folder


def register(commands: Commands) -> None:
    purpose = "Predict for each row of a new file, with an interval and a note."
    command = add_command(commands, "predict", _predict, purpose)
    command.add_argument(
        "folder", metavar="DIR", help="a finished run, or a sweep to use its best run"
    )
    command.add_argument("file", metavar="FILE", help="raw rows, like those that the run read")
    add_reading_settings(command)
    command.add_argument("-o", "--output", metavar="CSV", help="default: standard output")
    command.add_argument(
        "--level", type=float, default=0.95, help="the intervals' coverage; default: 0.95"
    )
    command.add_argument(
        "--interval",
        choices=("auto", "exact", "conformal"),
        default="auto",
        help="the textbook OLS formula, or from the test errors; default: the run chooses",
    )
    add_trust(command)


def _predict(args: argparse.Namespace) -> int:
    from foldwise.execution.serving.predict import Predictor

    run, source, output = opened(args)
    table, notes = Predictor(run, args.trust, args.interval).predict(source, args.level, args.words)
    deliver(table, output)
    if output:
        console.facts(_remarks(table, notes, run.metric_names))
    return 0


def opened(args: argparse.Namespace) -> tuple[Folder, Path, Path | None]:
    """Return the run to predict with, the file of new rows, and the output file if any."""
    from foldwise.execution.serving.predict import predicting_run

    given, source = api.load(args.folder), Path(args.file).expanduser()
    run, output = predicting_run(given), Path(args.output).expanduser() if args.output else None
    if output:
        check_output(output, given, source)
        check_output(output, run)
    if run is not given:
        notice = console.printable(f"Using the sweep's best run, {run.path}.")
        print(notice, file=sys.stdout if output else sys.stderr)
    return run, source, output


def deliver(table: pd.DataFrame, output: Path | None) -> None:
    """Write a table as CSV to a file, or else print it."""
    from foldwise.store.tables import to_csv, write_table

    if output is None:
        sys.stdout.write(to_csv(table).content.decode())
        return
    output.parent.mkdir(parents=True, exist_ok=True)
    write_table(output, table)
    print(console.printable(f"Wrote {counted(len(table), 'row')} to {output}."))


def _remarks(table: pd.DataFrame, notes: list[Note], metric_names: list[str]) -> dict[str, str]:
    remarks = {}
    if counts := rows_per_kind(notes):
        kinds = ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in counts.items())
        remarks["Notes"] = f"on {counted((table['note'] != '').sum(), 'row')}: {kinds}"
    if scores := table.attrs:
        main, *others = (metric_named(name) for name in metric_names if name in scores)
        metrics = [main, *(metric for metric in others if metric.is_headline)]
        text = " and ".join(
            f"{metric.label} {shown(scores[metric.name])}" for metric in metrics[:2]
        )
        text += f" on the {counted(scores['rows'], 'row')} with a target"
        if scores.get("coverage", -1) >= 0:
            text += f"; the intervals hold {scores['coverage']:.1%} of them"
        remarks["Score"] = text
    return remarks


def check_output(output: Path, run: Folder, *inputs: Path) -> None:
    """Refuse an output path that is not a CSV file, or would overwrite an input or the run."""
    if output.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet", ".gz", ".zip", ".json"):
        raise InputError(f"-o writes CSV, so name it {output.with_suffix('.csv')}.")
    if not output.exists():
        return
    if not output.is_file():
        raise InputError(f"-o {output} is not a file. Name a CSV file, or leave out -o to print.")
    kept = [*inputs, *(Path(file["path"]) for file in run.manifest.get("data", ()))]
    kept += [run.path / f"{name}.csv" for name in run.table_names]
    kept += [path for path in run.path.rglob("*") if path.suffix != ".csv"]
    if any(path.exists() and output.samefile(path) for path in kept):
        raise InputError(
            f"-o {output} would overwrite the input or a file of the run. Name another file."
        )
