"""`init`."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from foldwise.cli import console
from foldwise.cli.arguments import Commands, add_command, add_reading_settings
from foldwise.core.errors import InputError
from foldwise.core.shell import shell_command


def register(commands: Commands) -> None:
    purpose = "Write an experiment file for a table, with the cleaning rules that it needs."
    command = add_command(commands, "init", _init, purpose)
    command.add_argument("file", metavar="FILE", help="a table, zip, URL or folder of tables")
    command.add_argument(
        "--target", metavar="COLUMN", help="the column to predict; ratings data needs none"
    )
    command.add_argument(
        "-o", "--output", metavar="YAML", type=Path, help="by default, FILE's name with .yaml"
    )
    add_reading_settings(command)


def _init(args: argparse.Namespace) -> int:
    from dataclasses import replace

    from foldwise.execution.starter.experiment import draft_experiment
    from foldwise.execution.study import compose_data
    from foldwise.store.files import write_file

    for word in args.words:
        if "=" not in word:
            raise InputError(f"To predict that column, write --target {shell_command(word)}.")
        if not word.startswith(("dataset.", "cleaning.", "limits.", "data_dir=")):
            raise InputError(
                f"init takes only dataset and cleaning settings. Put {word} in the file it writes."
            )
    name, config = compose_data(None, [f"dataset.path={args.file}", *args.words])
    dataset = replace(config.dataset, target=config.dataset.target or args.target)
    output = args.output or Path(f"{name}.yaml")
    if output.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"-o {output} must end in .yaml.")
    if os.path.lexists(output):
        raise InputError(f"{output} exists already. Remove it, or name another file with -o.")
    text = draft_experiment(replace(config, dataset=dataset), output.parent)
    output.parent.mkdir(parents=True, exist_ok=True)
    write_file(output, text)
    print(console.printable(text))
    print(console.printable(f"# Saved. Run it with: {shell_command('foldwise', 'run', output)}"))
    return 0
