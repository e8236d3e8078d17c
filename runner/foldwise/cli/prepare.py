"""`prepare`."""

from __future__ import annotations

import argparse
from pathlib import Path

from foldwise.cli import console
from foldwise.cli.arguments import Commands, add_command, add_settings, add_trust
from foldwise.core.wording import counted


def register(commands: Commands) -> None:
    purpose = "Write an experiment's joined and cleaned table, and fit nothing."
    command = add_command(commands, "prepare", _prepare, purpose)
    command.add_argument("file", metavar="EXPERIMENT", help="a YAML file, or a bundled experiment")
    add_settings(command, "key=value", "settings of dataset, cleaning and limits")
    command.add_argument(
        "-o", "--output", metavar="FILE", type=Path, required=True, help="a .csv or .parquet file"
    )
    add_trust(command)


def _prepare(args: argparse.Namespace) -> int:
    from foldwise.execution.prepare import prepare

    output = args.output.expanduser()
    data = prepare(args.file, args.words, output, args.trust)
    steps = data.output.tables["cleaning"]
    lines = zip(steps["rule"], steps["rows_after"], strict=True)
    for rule, rows in lines:
        print(console.printable(f"{rows:>12,}  {rule}"))
    for finding in data.output.findings:
        print(console.printable(f"- {finding.message}"))
    rows, columns = data.frame.shape
    size = f"{counted(rows, 'row')} of {counted(columns, 'column')}"
    print(console.printable(f"Wrote {size} to {output}."))
    return 0
