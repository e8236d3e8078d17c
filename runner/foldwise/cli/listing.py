"""`list` and `schema`."""

from __future__ import annotations

import argparse
from pathlib import Path

from foldwise.cli import console
from foldwise.cli.arguments import Commands, add_command


def register(commands: Commands) -> None:
    purpose = "List the bundled experiments and each group's options."
    command = add_command(commands, "list", _list, purpose)
    command.add_argument(
        "words",
        nargs="*",
        metavar="key=value",
        help="data_dir, for named datasets; plugins, for your parts",
    )

    purpose = "Print the JSON Schema with which an editor checks experiment files."
    add_command(commands, "schema", _schema, purpose)


def _schema(args: argparse.Namespace) -> int:
    from foldwise.config.search_path import SCHEMA

    print(SCHEMA.read_text(encoding="utf-8"), end="")
    return 0


def _list(args: argparse.Namespace) -> int:
    from foldwise.config.building import option_groups
    from foldwise.config.composition import Composition
    from foldwise.config.files import ConfigFiles
    from foldwise.config.limits import Limits
    from foldwise.config.search_path import EXPERIMENTS, yaml_files
    from foldwise.data.sources.obtain import availability
    from foldwise.execution.experiment import Experiment
    from foldwise.execution.study import compose_data

    def described(experiment: str | None, *arguments: str) -> str:
        """The question, and what has to be fetched before the data can be read."""
        _, config = compose_data(experiment, [*arguments, *args.words])
        missing = availability(config.dataset, config.data_folder)
        return f"{config.question} [{missing}]" if missing else config.question

    console.heading("Experiments")
    console.facts({name: described(name) for name in yaml_files(EXPERIMENTS)})
    files = ConfigFiles(None, None, Limits())
    for group in Composition(None, files).defaults:
        lines = {name: _purpose(path) for name, path in files.options(group).items()}
        if base := option_groups(Experiment).get(group):
            for name, option in base.outside_options().items():
                summary = (option.__doc__ or "").strip().partition("\n")[0]
                lines.setdefault(name, f"{summary} [from {option.__module__}]")
        for name in lines if group == "dataset" else ():
            lines[name] += described(None, f"dataset={name}")
        print()
        console.heading(f"{group}=")
        console.facts(lines)
    return 0


def _purpose(path: Path) -> str:
    """An option's description, which is the first comment in its file."""
    from foldwise.core.decoding import decoded

    lines = decoded(path.read_bytes()).splitlines()
    return next((t.lstrip("# ") for t in lines if t.startswith("#") and "@package" not in t), "")
