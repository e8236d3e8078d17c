"""`recommend`, `similar` and `explain`."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from runner import api
from runner.cli import console
from runner.cli.predict import check_output
from runner.core.lazy import pd
from runner.core.wording import counted

if TYPE_CHECKING:
    from runner.cli.main import Commands


def register(commands: Commands) -> None:
    for name, handler, purpose in (
        ("recommend", _recommend, "List the items that a user would rate highest."),
        ("similar", _similar, "List the nearest neighbours of an item."),
        ("explain", _explain, "Show what one predicted rating is the sum of."),
    ):
        command = commands.add_parser(name, help=purpose, description=purpose)
        command.add_argument("folder", metavar="DIR", help="the folder of a finished ratings run")
        if name != "similar":
            command.add_argument("--user", required=True, help="a user's id")
        if name != "recommend":
            command.add_argument("--item", required=True, help="an item's id or title")
        if name != "explain":
            command.add_argument("-n", type=int, default=10, help="how many items; default: 10")
        if name == "recommend":
            command.add_argument(
                "--min-ratings",
                type=int,
                metavar="N",
                help="list only items with so many ratings; default: 20, or fewer in small data",
            )
        command.add_argument("-o", "--output", metavar="CSV", help="also write the table here")
        command.set_defaults(handler=handler)


def _recommend(args: argparse.Namespace) -> int:
    table = _opened(args).recommend(args.user, args.n, args.min_ratings)
    return _show(f"Recommended for user {args.user}", table, args.output)


def _similar(args: argparse.Namespace) -> int:
    table = _opened(args).similar(args.item, args.n)
    return _show(f"Similar to {table.attrs['item']}", table, args.output)


def _explain(args: argparse.Namespace) -> int:
    table = _opened(args).explain(args.user, args.item)
    item, predicted = table.attrs["item"], table.attrs["predicted"]
    return _show(f"Predicted for user {args.user} and {item}: {predicted:.4f}", table, args.output)


def _opened(args: argparse.Namespace) -> api.Run:
    run = api.load(args.folder)
    if args.output:
        check_output(Path(args.output).expanduser(), run)
    return run


def _show(heading: str, table: pd.DataFrame, output: str | None) -> int:
    from runner.store.tables import write_table

    console.heading(heading)
    if len(table):
        filled = table.dropna(axis="columns", how="all")
        console.table(list(filled), (list(row.values()) for row in filled.to_dict("records")))
    if output:
        path = Path(output).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        write_table(path, table)
        print(console.printable(f"Wrote {counted(len(table), 'row')} to {path}."))
    return 0
