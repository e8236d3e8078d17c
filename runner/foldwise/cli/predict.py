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
from foldwise.core.lazy import pd
from foldwise.core.shell import shell_command
from foldwise.core.wording import counted, listed, shown
from foldwise.metrics.base import metric_named
from foldwise.store.outputs import check_output

if TYPE_CHECKING:
    from foldwise.execution.serving.scoring_job import ScoringSummary
    from foldwise.store.folder import Folder


def register(commands: Commands) -> None:
    purpose = "Predict for each row of a new file, with an interval and a note."
    command = add_command(commands, "predict", _predict, purpose)
    command.add_argument(
        "folder", metavar="DIR", help="a finished run, or a sweep to use its best run"
    )
    command.add_argument(
        "file", metavar="FILE", help="raw rows, like those that the run read, or a folder of parts"
    )
    add_reading_settings(command, "; also jobs=N and launcher=dask")
    command.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        help="a .csv or .parquet file, or for a folder of parts a folder; default: standard output",
    )
    command.add_argument(
        "--top", type=int, metavar="N", help="only the N highest rows, each with its main reasons"
    )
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
    from foldwise.execution.serving.scoring_job import predict_file

    run, source, output = opened(args, takes_parquet=True)
    predictor = Predictor(run, args.trust, args.interval)
    summary = predict_file(predictor, source, output, args.words, args.level, args.top)
    cautions = _cautions(summary, run, args)
    if output is None:
        for text in cautions.values():
            print(console.printable(text), file=sys.stderr)
        return 0
    among = "" if args.top is None else f", the highest of {summary.rows:,},"
    print(console.printable(f"Wrote {counted(summary.written, 'row')}{among} to {output}."))
    console.facts(_remarks(summary) | cautions)
    return 0


def opened(
    args: argparse.Namespace, takes_parquet: bool = False
) -> tuple[Folder, Path, Path | None]:
    """Return the run to predict with, the file of new rows, and the output file if any."""
    from foldwise.execution.serving.predict import predicting_run

    given, source = api.load(args.folder), Path(args.file).expanduser()
    run, output = predicting_run(given), Path(args.output).expanduser() if args.output else None
    if output:
        check_output(output, given, source, takes_parquet=takes_parquet)
        check_output(output, run, source, takes_parquet=takes_parquet)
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


def _remarks(summary: ScoringSummary) -> dict[str, str]:
    remarks = {}
    if counts := summary.notes:
        kinds = ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in counts.items())
        remarks["Notes"] = f"on {counted(summary.noted, 'row')}: {kinds}"
    if scores := summary.scores:
        names = (name for name in scores if name not in ("rows", "coverage"))
        text = " and ".join(f"{metric_named(name).label} {shown(scores[name])}" for name in names)
        sample = f"a sample of {scores['rows']:,} of " if scores["rows"] < summary.known else ""
        text += f" on {sample}the {counted(summary.known, 'row')} with a target"
        if scores.get("coverage", -1) >= 0:
            text += f"; the intervals hold {scores['coverage']:.1%} of them"
        remarks["Score"] = text
    return remarks


def _cautions(summary: ScoringSummary, run: Folder, args: argparse.Namespace) -> dict[str, str]:
    """What makes the predictions or their score less trustworthy than they look."""
    cautions = {}
    if summary.in_sample:
        is_all = summary.in_sample == summary.rows
        which = "This is" if is_all else f"The first {summary.in_sample:,} rows are"
        cautions["Caution"] = (
            f"{which} the training data, so the predictions and any score are in-sample, and "
            "look better than they will on new rows. The test scores are in "
            f"{run.path / 'metrics.csv'}."
        )
    if drifted := dict(summary.drifted):
        change = drifted.pop("predicted", None)
        moved = [*drifted, *([f"the predictions ({change})"] if change else [])]
        names = listed(moved[:-1], 4) + " and " * (len(moved) > 1) + moved[-1]
        words = args.folder, args.file, *args.words, *["--trust"] * args.trust
        command = shell_command("foldwise", "monitor", *words)
        cautions["Drift"] = f"These rows have drifted from training in {names}. See: {command}"
    return cautions
