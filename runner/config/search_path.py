"""Where experiments and group options are found."""

from __future__ import annotations

import logging
from pathlib import Path

from runner.core.errors import InputError
from runner.core.wording import suggestion

log = logging.getLogger(__name__)

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the two folders inside the package, and a checkout beside it.
_ROOT = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent
CONF = _ROOT / "conf"
EXPERIMENTS = _ROOT / "experiments"
SCHEMA = CONF / "experiment.schema.json"

_SUFFIXES = (".yaml", ".yml")


def yaml_files(folder: Path) -> dict[str, Path]:
    """A folder's YAML files by stem."""
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return {path.stem: path for path in paths if path.suffix.lower() in _SUFFIXES}


def find_experiment(name: str, beside: Path | None = None) -> Path:
    """A YAML file by path, or a bundled experiment by name."""
    path = (beside or Path()) / Path(name).expanduser()
    if path.suffix.lower() in _SUFFIXES:
        if not path.is_file():
            raise InputError(f"The experiment file {path} does not exist.")
        return path.absolute()
    known = yaml_files(EXPERIMENTS) | (yaml_files(beside) if beside else {})
    if name in known:
        if own := (not beside and yaml_files(Path()).get(name)):
            log.warning("Using the bundled %s. For your own file, write %s.", name, own)
        return known[name]
    if path.is_file():
        raise InputError(
            f"{name} is not an experiment file (.yaml or .yml). To use it as data, write "
            f"dataset.path={name} dataset.target=COLUMN."
        )
    raise InputError(
        f"There is no bundled experiment '{name}'. {suggestion(name, known)} "
        "A file of your own is named with its .yaml ending."
    )


def search_path(experiment: Path | None) -> list[Path]:
    """The folders that hold groups, with the user's ahead of the bundled one."""
    beside = [experiment.parent, experiment.parent / "conf"] if experiment else []
    folders = [*beside, Path.cwd() / "conf", CONF]
    return list(dict.fromkeys(folder for folder in folders if folder.is_dir()))


def group_options(group: str, folders: list[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for folder in reversed(folders):
        found |= yaml_files(folder / group)
    return dict(sorted(found.items()))
