"""`resume`, `reproduce` and `compare`."""

from __future__ import annotations

import argparse

from foldwise import api
from foldwise.cli import console
from foldwise.cli.arguments import Commands, add_command, add_trust, add_verbose
from foldwise.cli.summary import print_folder


def register(commands: Commands) -> None:
    for name, handler, purpose in (
        ("resume", _resume, "Finish an interrupted run or sweep, doing only what is left."),
        ("reproduce", _reproduce, "Run a run or sweep again, and check its data and numbers."),
    ):
        command = add_command(commands, name, handler, purpose)
        command.add_argument("folder", metavar="DIR", help="the folder of the run or sweep")
        command.add_argument(
            "words",
            nargs="*",
            metavar="key=value",
            help="dataset.path or data_dir for data that has moved; module_dirs; jobs; launcher",
        )
        add_trust(command)
        if name == "resume":
            add_verbose(command)
            command.add_argument(
                "--accept-changes",
                action="store_true",
                help="keep the finished work although your own code has changed",
            )

    purpose = "Rank finished runs, and draw one report of them."
    command = add_command(commands, "compare", _compare, purpose)
    command.add_argument(
        "words", nargs="+", metavar="DIR", help="runs, sweeps, or folders that hold them"
    )
    command.add_argument("-o", "--output", metavar="DIR", help="default: under outputs/compare/")
    command.add_argument("--rank-by", metavar="METRIC", help="default: the main metric")
    add_trust(command)
    add_verbose(command)


def _resume(args: argparse.Namespace) -> int:
    run = api.resume(args.folder, args.words, trust=args.trust, accept_changes=args.accept_changes)
    return print_folder(run, args.verbose)


def _reproduce(args: argparse.Namespace) -> int:
    from foldwise.execution.replay.reproduce import RELATIVE_TOLERANCE

    result = api.reproduce(args.folder, args.words, trust=args.trust)
    for title, lines in ("Other versions", result.versions), ("Differences", result.differences):
        if lines:
            console.heading(title)
        for line in lines:
            console.paragraph(line, "  - ")
    if result.differences:
        print("Not reproduced.")
        if result.other_release:
            console.paragraph(
                f"foldwise {result.other_release} made this run, so the differences may come from "
                "a changed release. The changelog lists each changed result.",
                lead="",
            )
        return 1
    print(f"Reproduced: the same data, and every table equal to a relative {RELATIVE_TOLERANCE:g}.")
    return 0


def _compare(args: argparse.Namespace) -> int:
    return print_folder(
        api.compare(args.words, args.output, args.rank_by, args.trust), args.verbose
    )
