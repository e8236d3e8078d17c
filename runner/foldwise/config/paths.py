"""Make the paths in a config absolute, while it is still known which file they came from."""

from __future__ import annotations

import os
import re
from pathlib import Path

from foldwise.config.documents import Document, as_list, is_indexed, merged, nested
from foldwise.config.inline import unpacked

PATH_KEYS = (
    "dataset.path",
    "dataset.test_path",
    "data_dir",
    "module_dirs",
    "model.module_dir",
    "output.dir",
)
OUTPUT_KEYS = ("output.dir", "hydra.run.dir", "hydra.sweep.dir")
OTHER_TABLE_KEY = re.compile(r"dataset\.(joins\.\d+\.path|tables\.[^.]+(\.path)?)")
"""The keys that name a dataset's further files."""


def anchored(document: Document, folders: list[Path], section: str = "") -> Document:
    """Make the document's paths absolute.

    Args:
        document: The settings.
        folders: A path is taken from the first of these in which it exists, or else from the first.
        section: The dotted prefix, such as `dataset.`, if the document is only that section.
    """
    for key in (key.removeprefix(section) for key in PATH_KEYS if key.startswith(section)):
        first, _, second = key.partition(".")
        value = document.get(first)
        if second:
            value = value.get(second) if isinstance(value, dict) else None
        if key == "module_dirs" and value:
            paths = [_absolute(str(path), folders) for path in as_list(unpacked(value))]
            document = merged(document, {key: paths})
        elif isinstance(value, str):
            document = merged(document, nested(key, _absolute(value, folders)))
    if section == "dataset.":
        return _with_other_tables(document, folders)
    if not section and isinstance(dataset := document.get("dataset"), dict):
        return document | {"dataset": _with_other_tables(dataset, folders)}
    return document


def _with_other_tables(dataset: Document, folders: list[Path]) -> Document:
    """Make the paths under `dataset.joins` and `dataset.tables` absolute."""

    def absolute(value: object) -> object:
        """`value` is a file's settings, a list of those, or an override's changes to the list."""
        if isinstance(value := unpacked(value), list):
            return [absolute(item) for item in value]
        if is_indexed(value):
            return {index: absolute(item) for index, item in value.items()}
        if isinstance(value, dict) and isinstance(value.get("path"), str):
            return value | {"path": _absolute(value["path"], folders)}
        return value

    if "joins" in dataset:
        dataset = dataset | {"joins": absolute(dataset["joins"])}
    if isinstance(tables := unpacked(dataset.get("tables")), dict):
        # A bare path becomes a mapping, so that an override can add a key such as `sheet` to it.
        files = {name: unpacked(file) for name, file in tables.items()}
        files = {
            name: {"path": one} if isinstance(one, str) else one for name, one in files.items()
        }
        dataset = dataset | {"tables": {name: absolute(file) for name, file in files.items()}}
    return dataset


def is_located(text: str, folders: list[Path]) -> bool:
    """Whether a path exists. URLs and interpolations cannot be checked, and count as existing."""
    return "://" in text or "${" in text or os.path.lexists(_absolute(text, folders))


def _absolute(text: str, folders: list[Path]) -> str:
    if "://" in text or text.startswith("${"):
        return text
    # `~old.csv` is a file, so only a `~` that stands alone is the home folder.
    path = Path(text).expanduser() if Path(text).parts[:1] == ("~",) else Path(text)
    spellings = [path, Path(str(path).replace("\\", "/"))]
    candidates = [os.path.normpath(folder / spelt) for folder in folders for spelt in spellings]
    return next(filter(os.path.lexists, candidates), candidates[0])
