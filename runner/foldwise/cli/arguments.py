"""How a command is declared, and the arguments that several commands take."""

import argparse
from collections.abc import Callable
from typing import TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Handler: TypeAlias = Callable[[argparse.Namespace], int]
"""Runs a command, and returns its exit status."""


def add_command(
    commands: Commands, name: str, handler: Handler, purpose: str
) -> argparse.ArgumentParser:
    command = commands.add_parser(name, description=purpose)
    command.set_defaults(handler=handler)
    return command


def add_settings(command: argparse.ArgumentParser, metavar: str, meaning: str) -> None:
    """Accept any number of `key=value` arguments, with shell completion."""
    words = command.add_argument("words", nargs="*", metavar=metavar, help=meaning)
    words.completer = _completions  # type: ignore[attr-defined]


def _completions(prefix: str, parsed_args: argparse.Namespace, **_: object) -> list[str]:
    from foldwise.cli.completion import completions

    return completions(prefix, bool(parsed_args.words) or "file" in parsed_args)


def add_trust(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--trust", action="store_true", help="import the code that a stored run names"
    )


def add_verbose(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "-v",
        "--verbose",
        action="store_true",
        help="also print the cleaning steps, the fit, the table of scores and minor findings",
    )


def add_reading_settings(command: argparse.ArgumentParser, more: str = "") -> None:
    command.add_argument(
        "words",
        nargs="*",
        metavar="dataset.KEY=VALUE",
        help=f"how to read FILE, if it is unclear{more}",
    )
