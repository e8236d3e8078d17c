"""`export`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from foldwise import api
from foldwise.cli import console
from foldwise.cli.arguments import Commands, add_command, add_trust
from foldwise.core.errors import InputError
from foldwise.core.sql.dialects import DIALECTS
from foldwise.core.wording import counted, listed
from foldwise.store.files import write_file


def register(commands: Commands) -> None:
    purpose = "Write a run as one SQL query that predicts for a table named input."
    command = add_command(commands, "export", _export, purpose)
    command.add_argument(
        "folder", metavar="DIR", help="a finished run, or a sweep to use its best run"
    )
    command.add_argument("--sql", choices=DIALECTS, required=True, help="the database's dialect")
    command.add_argument("-o", "--output", metavar="FILE", help="default: standard output")
    command.add_argument(
        "--keep",
        action="append",
        metavar="COLUMN",
        help="a column of input to return too; may be repeated; default: dataset.id, or else the "
        "key of a joined history",
    )
    add_trust(command)


def _export(args: argparse.Namespace) -> int:
    from foldwise.execution.serving.predict import predicting_run
    from foldwise.execution.serving.sql_export import JOINS_NOTICE, export_sql

    given, output = api.load(args.folder), Path(args.output).expanduser() if args.output else None
    # No input and no file of a run ends in .sql, so none can be overwritten.
    if output and output.exists() and not (output.is_file() and output.suffix.lower() == ".sql"):
        raise InputError(f"-o {output} exists, and is not a .sql file. Name another file.")
    if (run := predicting_run(given)) is not given:
        notice = console.printable(f"Using the sweep's best run, {run.path}.")
        print(notice, file=sys.stdout if output else sys.stderr)
    sql, inputs, joined, outputs, agreement = export_sql(given, args.sql, args.keep, args.trust)
    if output is None:
        sys.stdout.write(sql)
        return 0
    output.parent.mkdir(parents=True, exist_ok=True)
    write_file(output, sql)
    print(console.printable(f"Wrote a query for {DIALECTS[args.sql].title} to {output}."))
    console.facts(
        {
            "Reads": f"a table named input, with {listed(inputs) or 'any columns'}",
            **({"Joins": JOINS_NOTICE} if joined else {}),
            "Gives": listed(outputs),
            "Checked": f"in {agreement.engine} on {counted(agreement.rows, 'made-up row')}; the "
            f"largest relative difference from predict is {agreement.difference:.0e}",
        }
    )
    return 0
