"""`recommend`, `similar`, and the part of `explain` for users and items."""

from __future__ import annotations

import argparse
from pathlib import Path

from foldwise import api
from foldwise.cli import console
from foldwise.cli.arguments import Commands, Handler, add_command, add_trust
from foldwise.cli.predict import deliver
from foldwise.core.errors import InputError
from foldwise.core.lazy import pd
from foldwise.core.wording import counted, listed
from foldwise.store.outputs import check_output

_SHOWN_PARTS = 10


def register(commands: Commands) -> None:
    recommend = _command(commands, "recommend", _recommend, "List the best items for a user.")
    whom = recommend.add_mutually_exclusive_group(required=True)
    whom.add_argument("--user", help="a user's id")
    whom.add_argument(
        "--liked",
        nargs="+",
        action="extend",
        metavar="ITEM",
        help="the ids or titles of what someone who is not in the data likes",
    )
    whom.add_argument("--all", action="store_true", help="every user; needs -o")
    recommend.add_argument(
        "--min-ratings", type=int, metavar="N", help="list only items with so many ratings"
    )
    similar = _command(commands, "similar", _similar, "List the nearest neighbours of an item.")
    similar.add_argument("--item", required=True, help="an item's id or title")
    for command in recommend, similar:
        command.add_argument("-n", type=int, default=10, help="how many items; default: 10")


def _command(
    commands: Commands, name: str, handler: Handler, purpose: str
) -> argparse.ArgumentParser:
    command = add_command(commands, name, handler, purpose)
    command.add_argument("folder", metavar="DIR", help="the folder of a run on users and items")
    command.add_argument("-o", "--output", metavar="CSV", help="also write the table here")
    add_trust(command)
    return command


def _recommend(args: argparse.Namespace) -> int:
    if args.all and not args.output:
        raise InputError("--all makes a list for every user. Name a file for them with -o.")
    run = _opened(args)
    if args.all:
        return _write(run.recommend_all(args.n, args.min_ratings, trust=args.trust), args.output)
    table = run.recommend(args.user, args.n, args.min_ratings, liked=args.liked, trust=args.trust)
    whom = (
        f"someone who likes {listed(table.attrs['liked'])}" if args.liked else f"user {args.user}"
    )
    _show(f"Recommended for {whom}", table)
    return _write(table, args.output)


def _similar(args: argparse.Namespace) -> int:
    table = _opened(args).similar(args.item, args.n, trust=args.trust)
    _show(f"Similar to {table.attrs['item']}", table)
    return _write(table, args.output)


def explain_pair(args: argparse.Namespace) -> int:
    """`explain` for a user and an item."""
    run = _opened(args)
    table = (run.explain_score if args.score else run.explain)(
        args.user, args.item, trust=args.trust
    )
    pair = f"user {args.user} and {table.attrs['item']}"
    if "predicted" in table.attrs:
        _show(f"Predicted for {pair}: {table.attrs['predicted']:.4f}", table)
    if "score" in table.attrs or table.attrs["has_ranker"]:
        parts = (
            table
            if "score" in table.attrs
            else run.explain_score(args.user, args.item, trust=args.trust)
        )
        _show(f"List score for {pair}: {parts.attrs['score']:.4f}", parts[:_SHOWN_PARTS])
        if len(rest := parts["contribution"][_SHOWN_PARTS:]):
            print(f"  {counted(len(rest), 'further part')}: {rest.sum():+.4f} in all")
    return _write(table, args.output)


def _opened(args: argparse.Namespace) -> api.Run:
    run = api.load(args.folder)
    if args.output:
        check_output(Path(args.output).expanduser(), run)
    return run


def _show(heading: str, table: pd.DataFrame) -> None:
    console.heading(heading)
    if len(table):
        filled = table.dropna(axis="columns", how="all")
        console.table(list(filled), (list(row.values()) for row in filled.to_dict("records")))


def _write(table: pd.DataFrame, output: str | None) -> int:
    if output:
        deliver(table, Path(output).expanduser())
    return 0
