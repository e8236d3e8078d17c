"""Making the paths in a config absolute, while it is known what they are relative to."""

from __future__ import annotations

import os
from pathlib import Path

from runner.config.documents import Document, flattened, merged, nested

PATH_KEYS = ("dataset.path", "dataset.test_path", "data_dir", "output.dir")


def anchored(document: Document, folders: list[Path], section: str = "") -> Document:
    """Resolve each path against the first of `folders` that has it, or else the first of all."""
    for key, value in flattened(document).items():
        if section + key in PATH_KEYS and isinstance(value, str):
            document = merged(document, nested(key, _absolute(value, folders)))
    return document


def _absolute(text: str, folders: list[Path]) -> str:
    if "://" in text or text.startswith("${"):
        return text
    # `~old.csv` is a file, so only a `~` that stands alone is the home folder.
    path = Path(text).expanduser() if Path(text).parts[:1] == ("~",) else Path(text)
    spellings = [path, Path(str(path).replace("\\", "/"))]
    candidates = [os.path.normpath(folder / spelt) for folder in folders for spelt in spellings]
    return next(filter(os.path.lexists, candidates), candidates[0])
