"""`forecast`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from foldwise import api
from foldwise.cli import console
from foldwise.cli.arguments import Commands, add_command, add_reading_settings, add_trust
from foldwise.cli.predict import deliver
from foldwise.core.wording import listed
from foldwise.store.outputs import check_output


def register(commands: Commands) -> None:
    purpose = "Forecast the coming periods of each series, with intervals."
    command = add_command(commands, "forecast", _forecast, purpose)
    command.add_argument(
        "folder", metavar="DIR", help="a run with forecast.horizon, or a sweep to use its best run"
    )
    command.add_argument(
        "file", metavar="FILE", nargs="?", help="newer rows, or the future of forecast.known"
    )
    add_reading_settings(command)
    command.add_argument("-o", "--output", metavar="CSV", help="default: standard output")
    command.add_argument(
        "--level", type=float, default=0.95, help="the intervals' coverage; default: 0.95"
    )
    add_trust(command)


def _forecast(args: argparse.Namespace) -> int:
    from foldwise.execution.serving.forecast import ForecastPredictor
    from foldwise.execution.serving.predict import predicting_run
    from foldwise.forecasting.periods import with_written_times

    given = api.load(args.folder)
    source, output = (
        Path(name).expanduser() if name else None for name in (args.file, args.output)
    )
    for folder in (given, predicting_run(given)) if output else ():
        check_output(output or Path(), folder, *filter(None, [source]))
    table = ForecastPredictor(given, args.trust).forecast(source, args.level, args.words)
    deliver(with_written_times(table), output)
    if left_out := table.attrs["left_out"]:
        notice = f"Not forecast, since they have no recent rows: {listed(left_out)}."
        print(console.printable(notice), file=sys.stderr)
    if partial := table.attrs["partial"]:
        notice = f"Not added up, since the file covers only part of the period: {listed(partial)}."
        print(notice, file=sys.stderr)
    return 0
