"""`mlflow`."""

from __future__ import annotations

import argparse
import os

from foldwise import api
from foldwise.cli.arguments import Commands, add_command, add_trust


def register(commands: Commands) -> None:
    purpose = "Log a run or sweep to MLflow, with its settings, scores, report and model."
    command = add_command(commands, "mlflow", _mlflow, purpose)
    command.add_argument("folder", metavar="DIR", help="the folder of a finished run or sweep")
    command.add_argument(
        "--tracking-uri", metavar="URI", help="default: $MLFLOW_TRACKING_URI, else MLflow's own"
    )
    command.add_argument("--experiment", metavar="NAME", help="default: the run's experiment")
    add_trust(command)


def _mlflow(args: argparse.Namespace) -> int:
    # The command is to contact the tracking server and nothing else.
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    run_id = api.load(args.folder).log_to_mlflow(args.tracking_uri, args.experiment, args.trust)
    print(f"MLflow run: {run_id}\nModel: runs:/{run_id}/model")
    return 0
