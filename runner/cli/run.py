"""`run` and `show`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from runner.cli import console

if TYPE_CHECKING:
    from runner.cli.main import Commands
    from runner.execution.study import Study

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
        command = commands.add_parser(
            name,
            help=purpose,
            description=purpose,
            usage="%(prog)s [-m] [EXPERIMENT] [key=value ...]",
            epilog=_EXAMPLES.format(name),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        words = command.add_argument(
            "words",
            nargs="*",
            metavar="EXPERIMENT, key=value",
            help="a bundled experiment or a YAML file, then any settings to change",
        )
        words.completer = complete_settings  # type: ignore[attr-defined]
        command.add_argument(
            "-m", "--multirun", action="store_true", help="sweep over a,b or range(1,9) or glob(*)"
        )
        command.add_argument(
            "--trust", action="store_true", help="let a stored run's config import its estimator"
        )
        _add_hydra_flags(command)
        command.set_defaults(handler=handler)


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


def complete_settings(prefix: str, parsed_args: argparse.Namespace, **_: object) -> list[str]:
    from runner.cli.completion import completions

    return completions(prefix, bool(parsed_args.words) or "file" in parsed_args)


def _study(args: argparse.Namespace) -> Study:
    from runner.config.overrides import is_override
    from runner.execution.study import compose_study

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

    from runner.cli.summary import print_folder
    from runner.execution.launch import launch
    from runner.execution.provenance import command_line
    from runner.store.folder import Folder

    return print_folder(Folder(launch(study, command_line(args.arguments))))


def _show(args: argparse.Namespace) -> int:
    study = _study(args)

    from runner.config.documents import to_yaml

    for note in study.notes:
        print(console.printable(note), file=sys.stderr)
    sweep = None
    if not args.cfg:
        from runner.execution.sweeps import Sweep

        sweep = Sweep(study.jobs)
    first = (sweep.choose_default_models() if sweep else study.jobs)[0].experiment
    document = first.document()
    if args.cfg:
        document["output"]["dir"] = first.output.dir
    print(console.printable(to_yaml(document)), flush=True)
    if sweep is None:
        return 0
    plan = sweep.first_plan() | {"Jobs": f"{len(study.jobs):,}"}
    # As comments, so that the whole output is an experiment file.
    console.heading("# Plan of the first job" if study.is_sweep else "# Plan")
    for label, text in plan.items():
        print(console.printable(f"#   {label}: {text}"))
    return 0
