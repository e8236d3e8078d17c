"""`runs`."""

from __future__ import annotations

import argparse
from datetime import date
from pathlib import Path

from foldwise.cli import console
from foldwise.cli.arguments import Commands, add_command
from foldwise.core.errors import InputError


def register(commands: Commands) -> None:
    purpose = "List the stored runs with their date, data, model and score."
    command = add_command(commands, "runs", _runs, purpose)
    command.add_argument(
        "words",
        nargs="*",
        metavar="DIR, key=value",
        help="where to look, by default outputs/, then settings that a run must have",
    )
    command.add_argument("--tag", action="append", default=[], help="only runs with this tag")
    for flag, which in ("--since", "first"), ("--until", "last"):
        command.add_argument(flag, type=day, metavar="YYYY-MM-DD", help=f"the {which} day to list")


def day(text: str) -> date:
    """Parse a date. argparse shows this function's name in its error message."""
    return date.fromisoformat(text)


def _runs(args: argparse.Namespace) -> int:
    from foldwise.config.overrides import is_override
    from foldwise.execution.comparison.run_list import ListedRun, list_runs

    settings = [word for word in args.words if is_override(word) and not Path(word).is_dir()]
    top, *others = [word for word in args.words if word not in settings] or ["outputs"]
    if others:
        raise InputError(f"Name one folder, and write each setting as key=value, not {others[0]}.")
    runs = list_runs(Path(top).expanduser(), args.tag, args.since, args.until, settings)
    if not runs:
        print(console.printable(f"No run under {top} matches."))
        return 0
    rows = [run._asdict() | {"started": f"{run.started:%Y-%m-%d %H:%M}"} for run in runs]
    names = [name for name in ListedRun._fields if any(row[name] not in ("", None) for row in rows)]
    if all(run.status == "complete" for run in runs):
        names.remove("status")
    console.table(names, ([row[name] for name in names] for row in rows))
    return 0
