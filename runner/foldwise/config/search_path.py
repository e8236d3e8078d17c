"""Where experiments and group options are found."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path

from foldwise.core.errors import InputError
from foldwise.core.wording import nearest

log = logging.getLogger(__name__)

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the two folders inside the package, and a checkout at its top level.
_ROOT = PACKAGE if (PACKAGE / "conf").is_dir() else PACKAGE.parents[1]
CONF = _ROOT / "conf"
EXPERIMENTS = _ROOT / "experiments"
SCHEMA = CONF / "experiment.schema.json"

_SUFFIXES = (".yaml", ".yml")


def yaml_files(folder: Path) -> dict[str, Path]:
    """Map the name of each YAML file in a folder, without its suffix, to its path."""
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return {path.stem: path for path in paths if path.suffix.lower() in _SUFFIXES}


def names_experiment(name: str) -> bool:
    """Whether `name` is a YAML file, or a bundled experiment that no path of that name hides."""
    if Path(name).suffix.lower() in _SUFFIXES:
        return True
    return name in yaml_files(EXPERIMENTS) and not Path(name).exists()


def find_experiment(name: str, folders: Sequence[Path] = ()) -> Path:
    """Find an experiment by its path, or by its name in `folders` or among the bundled ones."""
    path = (folders[0] if folders else Path()) / Path(name).expanduser()
    if path.suffix.lower() in _SUFFIXES:
        if not path.is_file():
            raise InputError(f"The experiment file {path} does not exist.")
        return path.resolve() if ".." in path.parts else path.absolute()
    known = group_options("", [*folders, EXPERIMENTS])
    if name in known:
        if own := (not folders and yaml_files(Path()).get(name)):
            log.warning("Using the bundled %s. For your own file, write %s.", name, own)
        return known[name].absolute()
    if path.is_file():
        raise InputError(
            f"{name} is not an experiment file (.yaml or .yml). To use it as data, write "
            f"dataset.path={name} dataset.target=COLUMN."
        )
    close = nearest(name, known)
    guess = f"Did you mean '{close}'?" if close else "`foldwise list` shows the bundled ones."
    raise InputError(
        f"There is no experiment '{name}'. {guess} "
        "A file of your own is named with its .yaml ending."
    )


def find_config(name: str | None, config_dir: Path | None) -> Path | None:
    """Find the experiment to run. As in Hydra, the default is `config.yaml` in `config_dir`."""
    if config_dir is None:
        return find_experiment(name) if name else None
    if not config_dir.is_dir():
        raise InputError(f"--config-dir {config_dir} is not a folder.")
    if name is None:
        return yaml_files(config_dir).get("config")
    is_path = Path(name).suffix.lower() in _SUFFIXES and not (config_dir / name).exists()
    return find_experiment(name, [] if is_path else [config_dir])


def search_path(experiment: Path | None, config_dir: Path | None = None) -> list[Path]:
    """The folders that hold groups, with the user's ahead of the bundled one."""
    beside = [experiment.parent, experiment.parent / "conf"] if experiment else []
    folders = [*([config_dir] if config_dir else []), *beside, Path.cwd() / "conf", CONF]
    return list(dict.fromkeys(folder for folder in folders if folder.is_dir()))


def group_options(group: str, folders: Sequence[Path]) -> dict[str, Path]:
    """Map a group's option names to their files. Earlier `folders` take precedence."""
    found: dict[str, Path] = {}
    for folder in reversed(folders):
        found |= yaml_files(folder / group)
    return dict(sorted(found.items()))
