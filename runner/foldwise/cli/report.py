"""`report` and `explore`."""

from __future__ import annotations

import argparse

from foldwise import api
from foldwise.cli import console
from foldwise.cli.arguments import Commands, add_command, add_settings, add_trust


def register(commands: Commands) -> None:
    purpose = "Draw report.html again from a folder's tables, and export its charts and tables."
    command = add_command(commands, "report", _report, purpose)
    command.add_argument("folder", metavar="DIR", help="a run, sweep, comparison or exploration")
    command.add_argument(
        "--figures", choices=("svg", "png", "pdf"), help="also write each chart to figures/"
    )
    command.add_argument(
        "--tables", choices=("markdown", "latex"), help="also write each table to tables/"
    )
    command.add_argument(
        "--only",
        nargs="+",
        default=(),
        metavar="WORD",
        help="export only those whose title holds a WORD, such as residuals",
    )
    command.add_argument(
        "--no-rows", action="store_true", help="withhold individual rows, for a report to share"
    )
    command.add_argument("--open", action="store_true", help="then open it in the browser")
    add_trust(command)

    purpose = "Describe a data file in a report. Needs no target or model."
    command = add_command(commands, "explore", _explore, purpose)
    command.add_argument(
        "file", metavar="FILE", help="a data file, folder or URL, or an experiment"
    )
    meaning = "settings of dataset, cleaning, output and limits, such as dataset.target=Price"
    add_settings(command, "key=value", meaning)
    add_trust(command)


def _report(args: argparse.Namespace) -> int:
    run = api.load(args.folder)
    path = run.report(args.figures, args.tables, not args.no_rows, args.only, args.trust)
    print(console.printable(f"Report: {path}"))
    for name in "figures", "tables":
        if getattr(args, name):
            print(console.printable(f"{name.capitalize()}: {run.path / name}"))
    if args.open:
        import webbrowser

        webbrowser.open(path.absolute().as_uri())
    return 0


def _explore(args: argparse.Namespace) -> int:
    from foldwise.cli.summary import print_folder
    from foldwise.execution.explore import explore
    from foldwise.execution.provenance import command_line

    folder = explore(args.file, args.words, command_line(args.arguments), args.trust)
    # The details and the findings are all that an exploration has to say.
    return print_folder(api.load(folder), verbose=True)
