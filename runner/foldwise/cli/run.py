"""`run` and `show`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from foldwise.cli import console
from foldwise.cli.arguments import Commands, add_command, add_settings, add_trust, add_verbose

if TYPE_CHECKING:
    from foldwise.execution.study import Study

_EXAMPLES = """examples:
  foldwise {0}                            the embedded diabetes experiment
  foldwise {0} study.yaml split.folds=10  your own file, with one setting changed
  foldwise {0} dataset.path=sales.csv dataset.target=Revenue model=ridge
  foldwise {0} -m diabetes model=ols,ridge features.degree=1,2

'foldwise list' names the bundled experiments and each group's options."""


def register(commands: Commands) -> None:
    for name, handler, purpose in (
        ("run", _run, "Run an experiment or a sweep, and write its folder."),
        ("show", _show, "Print the composed config and the plan. Fit nothing, write nothing."),
    ):
        command = add_command(commands, name, handler, purpose)
        command.usage = "%(prog)s [-m] [EXPERIMENT] [key=value ...]"
        command.epilog = _EXAMPLES.format(name)
        command.formatter_class = argparse.RawDescriptionHelpFormatter
        meaning = "a bundled experiment or a YAML file, then any settings to change"
        add_settings(command, "EXPERIMENT, key=value", meaning)
        command.add_argument(
            "-m", "--multirun", action="store_true", help="sweep over a,b or range(1,9) or glob(*)"
        )
        add_trust(command)
        if name == "run":
            add_verbose(command)
        _add_hydra_flags(command)


def _add_hydra_flags(command: argparse.ArgumentParser) -> None:
    flags = command.add_argument_group("as in Hydra")
    flags.add_argument("--cfg", "-c", choices=["job"], help="print the config, and read no data")
    flags.add_argument("--resolve", action="store_true", help="changes nothing: --cfg resolves")
    flags.add_argument("--config-name", "-cn", metavar="NAME", help="the experiment, by its stem")
    flags.add_argument(
        "--config-dir",
        "--config-path",
        "-cd",
        "-cp",
        type=Path,
        metavar="DIR",
        help="a folder of experiments and groups, whose config.yaml runs by default",
    )


def _study(args: argparse.Namespace) -> Study:
    from foldwise.config.overrides import is_override
    from foldwise.execution.study import compose_study

    words = list(args.words)
    name = next((word for word in words if not is_override(word)), None)
    if (
        name
        and not args.config_name
        and (name == words[0] or name.lower().endswith((".yaml", ".yml")))
    ):
        words.remove(name)
    else:
        name = args.config_name
    config_dir = args.config_dir
    if args.config_name and not config_dir:
        config_dir = Path("conf") if any(Path("conf").glob(f"{Path(name).stem}.y*ml")) else Path()
    config_dir = config_dir and config_dir.expanduser().resolve()
    return compose_study(name, words, args.multirun, config_dir=config_dir, trust=args.trust)


def _run(args: argparse.Namespace) -> int:
    if args.cfg:
        return _show(args)
    study = _study(args)

    from foldwise.cli.summary import print_folder
    from foldwise.execution.launch import launch
    from foldwise.execution.provenance import command_line
    from foldwise.store.folder import Folder

    folder = Folder(launch(study, command_line(args.arguments)))
    with study.code.imported():  # A plugin's section may add an answer.
        return print_folder(folder, args.verbose)


def _show(args: argparse.Namespace) -> int:
    from foldwise.config.documents import merged, nested, to_yaml
    from foldwise.core.own_code import UntrustedError

    try:
        study = _study(args)
    except UntrustedError as refusal:
        print(console.printable(to_yaml(refusal.config)))
        print(
            console.printable(f"This config is not checked or planned. {refusal}"), file=sys.stderr
        )
        return 0
    for note in study.notes:
        print(console.printable(note), file=sys.stderr)
    if args.cfg:
        first = study.jobs[0].experiment
        document = merged(first.document(), nested("output.dir", first.output.dir))
        print(console.printable(to_yaml(document)))
        return 0

    from foldwise.execution.study_data import StudyData

    with study.code.imported():
        data = StudyData(study.jobs)
        first = data.choose_defaults()[0].experiment
        print(console.printable(to_yaml(first.document())), flush=True)
        plan = data.first_plan(with_time=True) | {"Jobs": f"{len(study.jobs):,}"}
    # As comments, so that the whole output is an experiment file.
    console.heading("# Plan of the first job" if study.is_sweep else "# Plan")
    for label, text in plan.items():
        print(console.printable(f"#   {label}: {text}"))
    return 0
