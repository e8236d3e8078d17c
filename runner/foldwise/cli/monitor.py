"""`monitor`."""

from __future__ import annotations

import argparse
from pathlib import Path

from foldwise import api
from foldwise.cli.arguments import Commands, add_command, add_reading_settings, add_trust


def register(commands: Commands) -> None:
    purpose = "Compare new rows with those of training, and say whether to retrain."
    command = add_command(commands, "monitor", _monitor, purpose)
    command.epilog = "Exit status: 1 if anything has drifted or the model should be retrained."
    command.add_argument(
        "folder", metavar="DIR", help="a finished run, or a sweep to use its best run"
    )
    command.add_argument("file", metavar="FILE", help="raw rows, with their outcomes where known")
    add_reading_settings(command, "; also jobs=N and launcher=dask")
    command.add_argument(
        "-o", "--output", metavar="FOLDER", help="default: a new one under outputs/monitor/"
    )
    command.add_argument(
        "--time",
        metavar="COLUMN",
        help="the column that gives the periods; default: dataset.time, or else the first date",
    )
    command.add_argument(
        "--tolerance", type=float, help="the least distance that counts as drift; default: 0.1"
    )
    add_trust(command)


def _monitor(args: argparse.Namespace) -> int:
    from foldwise.cli.summary import print_folder
    from foldwise.execution.monitoring.monitor import monitor
    from foldwise.execution.provenance import command_line
    from foldwise.execution.serving.predict import Predictor

    predictor, source = Predictor(api.load(args.folder), args.trust), Path(args.file).expanduser()
    output, command = args.output and Path(args.output).expanduser(), command_line(args.arguments)
    path = monitor(predictor, source, output, args.words, args.time, args.tolerance, command)
    print_folder(found := api.load(path))
    return int(bool(found.manifest["drifted"] or found.manifest["retrain"]))
