"""Make the paths in a config absolute, while it is still known which file they came from."""

from __future__ import annotations

import os
from pathlib import Path

from foldwise.config.documents import Document, as_list, merged, nested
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
    return document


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
