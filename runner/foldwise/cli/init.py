"""`init`."""

from __future__ import annotations

import argparse
import os
import shlex
from pathlib import Path

from foldwise.cli import console
from foldwise.cli.arguments import Commands, add_command, add_reading_settings
from foldwise.core.errors import InputError


def register(commands: Commands) -> None:
    purpose = "Write an experiment file for a table, with the cleaning rules that it needs."
    command = add_command(commands, "init", _init, purpose)
    command.add_argument("file", metavar="FILE", help="a table, folder, zip or URL")
    command.add_argument(
        "--target", metavar="COLUMN", help="the column to predict; ratings data needs none"
    )
    command.add_argument(
        "-o", "--output", metavar="YAML", type=Path, help="by default, FILE's name with .yaml"
    )
    add_reading_settings(command)


def _init(args: argparse.Namespace) -> int:
    from dataclasses import replace

    from foldwise.data.starter.draft import draft_experiment
    from foldwise.execution.study import compose_data
    from foldwise.store.files import write_file
    from foldwise.targets.choice import default_model_name

    for word in args.words:
        if "=" not in word:
            raise InputError(f"To predict that column, write --target {shlex.quote(word)}.")
        if not word.startswith(("dataset.", "limits.", "data_dir=")):
            raise InputError(f"init takes only dataset settings. Put {word} in the file it writes.")
    name, config = compose_data(None, [f"dataset.path={args.file}", *args.words])
    dataset = replace(config.dataset, target=config.dataset.target or args.target)
    output = args.output or Path(f"{name}.yaml")
    if output.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"-o {output} must end in .yaml.")
    if os.path.lexists(output):
        raise InputError(f"{output} exists already. Remove it, or name another file with -o.")
    text = draft_experiment(
        dataset, config.data_folder, config.limits, output.parent, default_model_name
    )
    output.parent.mkdir(parents=True, exist_ok=True)
    write_file(output, text)
    print(console.printable(text))
    print(console.printable(f"# Saved. Run it with: foldwise run {shlex.quote(str(output))}"))
    return 0
