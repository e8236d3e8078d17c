"""Files that appear whole or not at all, in folders that nothing else owns."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from runner.core.errors import InputError


def write_file(path: Path, content: bytes | str) -> None:
    """Write a file that takes the name `path` only once it is complete."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        partial.replace(path)
    except BaseException:
        with suppress(OSError):
            partial.unlink()
        raise


def claim_folder(wanted: Path | None, parent: Path, key: str = "output.dir") -> Path:
    """Take `wanted` if it holds nothing, or without one a new folder under `parent`.

    Creating the log is the claim: of two runs that start at once, only one can do that.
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
