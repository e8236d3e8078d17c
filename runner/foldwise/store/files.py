"""Writing files atomically, and claiming a folder for one run."""

from __future__ import annotations

import os
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from foldwise.core.errors import InputError


def write_file(path: Path, content: bytes | str) -> None:
    """Write a file atomically: it takes the name `path` only once it is complete."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        # Remove any leftover file first, since it may be a link to another file.
        partial.unlink(missing_ok=True)
        with partial.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
        partial.replace(path)
    except BaseException:
        with suppress(OSError):
            partial.unlink()
        raise


def refuse_outside_links(folder: Path) -> None:
    """Raise InputError if a folder holds a special file, or a link that leads outside it.

    The folder may come from someone else, and reading or writing in it must not reach other files.
    """
    pending = [os.fspath(folder)]
    while pending:
        with os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                elif not entry.is_file(follow_symlinks=False) and not _links_inside(entry, folder):
                    raise InputError(
                        f"{entry.path} is a link out of its folder, or no ordinary file. Remove "
                        "it, or replace it with a copy of what it stands for."
                    )


def _links_inside(entry: os.DirEntry[str], folder: Path) -> bool:
    return entry.is_symlink() and Path(os.path.realpath(entry)).is_relative_to(folder.resolve())


def claim_folder(wanted: Path | None, parent: Path, key: str = "output.dir") -> Path:
    """Claim an empty folder for a run, and return it.

    The claim is the exclusive creation of run.log, so two runs that start together cannot share a
    folder.

    Args:
        wanted: The folder that the user named, if any. It must be new or empty.
        parent: Where to make a timestamped folder otherwise.
        key: The setting to name in an error message.
    """
    stamp = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    numbered = (parent / (stamp if number == 1 else f"{stamp}_{number}") for number in count(1))
    for folder in [wanted] if wanted else numbered:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not any(folder.iterdir()):
                (folder / "run.log").touch(exist_ok=False)
                return folder
        except OSError as error:
            if not (isinstance(error, FileExistsError) and folder.is_dir()):
                raise InputError(
                    f"Cannot write to {folder}: {error.strerror}. Set {key} to another folder."
                ) from None
    raise InputError(f"{wanted} already holds files. Set {key} to a new or empty folder.")
