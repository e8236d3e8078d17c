"""`explain`: for the rows of a file, or for a user and an item."""

from __future__ import annotations

import argparse

from foldwise.cli import console
from foldwise.cli.arguments import (
    Commands,
    add_command,
    add_reading_settings,
    add_trust,
)
from foldwise.cli.predict import deliver, opened
from foldwise.cli.ratings import explain_pair
from foldwise.core.errors import InputError


def register(commands: Commands) -> None:
    purpose = "Show what each row's prediction, or one predicted rating, is the sum of."
    command = add_command(commands, "explain", _explain, purpose)
    command.add_argument("folder", metavar="DIR", help="the folder of a finished run")
    command.add_argument("file", nargs="?", metavar="FILE", help="raw rows, as for predict")
    add_reading_settings(command)
    command.add_argument("-o", "--output", metavar="CSV", help="write the table here")
    add_trust(command)
    pair = command.add_argument_group("for a run on users and items, in place of FILE")
    pair.add_argument("--user", help="a user's id")
    pair.add_argument("--item", help="an item's id or title")
    pair.add_argument(
        "--score", action="store_true", help="only the score that orders the list, also for -o"
    )


def _explain(args: argparse.Namespace) -> int:
    from foldwise.execution.serving.predict import Predictor

    given = tuple(value is not None for value in (args.file, args.user, args.item))
    if given == (False, True, True):
        return explain_pair(args)
    if given != (True, False, False):
        raise InputError(
            "Name a FILE of rows to explain, or for a run on users and items both --user and "
            "--item."
        )
    run, source, output = opened(args)
    table = Predictor(run, args.trust).contributions(source, args.words)
    deliver(table, output)
    if output:
        console.paragraph(f"A row's contributions add up to {table.attrs['scale']}.")
    return 0
