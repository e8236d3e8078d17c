"""Reusing the results of an identical job from a folder beside the one being written.

Each finished job's manifest has a key, which is a hash of all that decides its results. A sweep's
manifest lists the keys of its jobs, so one file per folder has to be read to find a match.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from hashlib import sha256
from importlib import metadata
from pathlib import Path

from foldwise.core.errors import InputError
from foldwise.core.results import State
from foldwise.execution.code.loading import code_record
from foldwise.execution.code.snapshot import code_in_use
from foldwise.execution.experiment import Experiment
from foldwise.execution.provenance import versions
from foldwise.execution.runs import RunResult, fingerprint
from foldwise.execution.workspace import Workspace
from foldwise.store.folder import Contents, Folder

_PACKAGE = Path(__file__).parents[1]


def reuse_key(workspace: Workspace, experiment: Experiment) -> str | None:
    """Hash a job's settings, data, own code and software. None if its inputs cannot be known."""
    inputs: list[object] = [experiment.result_settings(), workspace.data.files, _software()]
    if code_in_use():
        code = code_record(experiment)
        if "definitions" in code:  # A notebook's function can read variables that no hash covers.
            return None
        # An own cleaning rule may read other files, so the rows that it gave are hashed too.
        try:
            inputs += [code, fingerprint(workspace, experiment)] if code else []
        except Exception:  # The job fails in the same way when it is run, and reports it then.
            return None
    return _checksum(inputs)


class EarlierJobs:
    """The finished jobs in the folders beside `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def result(
        self, key: str | None, experiment: Experiment, needs_explanations: bool = True
    ) -> RunResult | None:
        """The results of an intact job with this key, if there is one and reuse is on.

        Args:
            key: From `reuse_key`.
            experiment: The job that is to be run.
            needs_explanations: Whether to pass over a job whose long sweep skipped them.
        """
        if key is None or not experiment.output.reuse or os.environ.get("FOLDWISE_NO_REUSE"):
            return None
        for path in self._paths_by_key.get(key, ()):
            with suppress(InputError, LookupError, TypeError):  # It is unusable, so try the next.
                run = Folder(path)
                if run.manifest["reuse"]["is_explained"] or not needs_explanations:
                    return _stored_result(run, key)
        return None

    @cached_property
    def _paths_by_key(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        with suppress(OSError):
            for folder in sorted(self._folder.absolute().parent.iterdir(), reverse=True):
                with suppress(OSError, ValueError, LookupError, TypeError):
                    for key, path in self._jobs_in(folder):
                        found.setdefault(key, []).append(path)
        return found

    def _jobs_in(self, folder: Path) -> Iterator[tuple[str, Path]]:
        manifest_file = folder / "manifest.json"
        # In a shared place such as /tmp, another user could have left forged results.
        if manifest_file.stat().st_uid != self._folder.stat().st_uid or not manifest_file.is_file():
            return
        manifest = json.loads(manifest_file.read_bytes())
        if manifest["status"] == "complete" and manifest["kind"] == "run":
            yield manifest["reuse"]["key"], folder
        elif manifest["status"] == "complete" and manifest["kind"] == "sweep":
            yield from ((key, folder / str(n)) for n, key in enumerate(manifest["reuse_keys"]))


def made_reusable(result: RunResult, key: str | None, is_explained: bool = True) -> RunResult:
    """Add to a job's manifest entries what a later run needs to find and check them."""
    if key is None or result.error:
        return result
    checksum = _checksum([key, is_explained, result.manifest, result.contents.manifest])
    entries = list(result.manifest)
    record = {"key": key, "is_explained": is_explained, "entries": entries, "checksum": checksum}
    return replace(result, manifest=result.manifest | {"reuse": record})


def _stored_result(run: Folder, key: str) -> RunResult:
    """Read a job's results back. Raises InputError if anything differs from what was written."""
    run.require("run")
    manifest, record = run.manifest, run.manifest["reuse"]
    if "earlier_code" in manifest:
        raise InputError(f"{run.path} was resumed after its code had changed.")
    files = {name: run.read(name) for name in run.checksums}
    contents = Contents(files, manifest["tables"], manifest["messages"])
    stored = RunResult(contents, {entry: manifest[entry] for entry in record["entries"]})
    result = made_reusable(stored, key, record["is_explained"])
    if result.manifest["reuse"] != record:
        raise InputError(f"The manifest of {run.path} has been edited.")
    source: State = {"reused_from": str(run.path)}
    return replace(result, manifest=result.manifest | source, log=f"Reused from {run.path}")


@cache
def _software() -> list[object]:
    """The versions of Python and every dependency, and a hash of foldwise's own source.

    The source is hashed because a checkout changes between releases while its version does not.
    """
    libraries = dict(versions())
    with suppress(metadata.PackageNotFoundError):
        for requirement in metadata.requires("foldwise") or ():
            if "extra ==" not in requirement:
                name = re.split(r"[^\w.-]", requirement)[0]
                with suppress(metadata.PackageNotFoundError):  # It may be for another platform.
                    libraries[name] = libraries.get(name) or metadata.version(name)
    source = sha256(b"".join(path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py"))))
    return [libraries, source.hexdigest()]


def _checksum(value: object) -> str:
    return sha256(json.dumps(value).encode()).hexdigest()
