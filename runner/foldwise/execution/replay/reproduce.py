"""Running a stored run again, and listing what came out differently."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.own_code import trusting
from foldwise.core.wording import counted
from foldwise.execution.code.stored import changed_code
from foldwise.execution.launch import finish_run
from foldwise.execution.provenance import provenance, versions
from foldwise.execution.replay.stored import changed_data, stored_study
from foldwise.execution.runs import begin_run
from foldwise.execution.study import Study
from foldwise.execution.study_data import StudyData
from foldwise.execution.sweeps import Sweep
from foldwise.store.folder import Folder

log = logging.getLogger(__name__)

# Another processor or library version may change the last digits of a result.
RELATIVE_TOLERANCE = 1e-7
_ABSOLUTE_TOLERANCE = 1e-10
# Columns of sentences are not compared: they name files, which may have moved, and repeat figures
# from other tables. The summary is skipped for the same reason. `reused` is no result.
_PROSE = {"findings": ["message", "fields"], "leaderboard": ["error", "reused"]}


@dataclass(frozen=True)
class Reproduction:
    """The outcome of running a stored run again."""

    differences: list[str]
    """What did not match. The run reproduced if there is nothing here."""
    versions: list[str]
    """Libraries whose version has changed, which is no failure in itself."""
    other_release: str | None = None
    """The version of foldwise that made the run, if another. That may explain differences."""
    changed_code: list[str] = field(default_factory=list)
    """The user's files and definitions that have changed, which is no failure in itself."""


def reproduce(
    path: str | Path, arguments: Sequence[str], trust: bool, frame: pd.DataFrame | None = None
) -> Reproduction:
    original = Folder(path)
    original.require("run", "sweep")
    study = stored_study(original, arguments, trust)
    record = original.manifest.get("code", study.code.record())
    # Part of a run that was resumed after an edit came from the earlier code.
    records = *original.manifest.get("earlier_code", ()), record
    edited = list(dict.fromkeys(file for one in records for file in study.code.changes_since(one)))
    then, now = original.manifest["versions"], versions()
    changed = [f"{n}: {then[n]} then, {v} now" for n, v in now.items() if then.get(n, v) != v]
    changed += study.code.other_versions(record)
    release = then.get("foldwise") if then.get("foldwise") != now["foldwise"] else None
    if edited:  # Said at once, since the edited code may fail.
        log.warning("%s since the run.", changed_code(edited))
    with trusting(trust), study.code.imported():
        return Reproduction(_run_again(original, study, frame), changed, release, edited)


def _run_again(original: Folder, study: Study, frame: pd.DataFrame | None) -> list[str]:
    """Run a stored study in a temporary folder, and list what differs from the original."""
    jobs = [
        replace(job, experiment=replace(e, output=replace(e.output, report=False, reuse=False)))
        for job in study.jobs
        for e in [job.experiment]
    ]
    data, stored = StudyData(jobs, frame), original.manifest["data"]
    if differences := changed_data(stored, data.files()):
        return differences
    manifest = provenance(original.manifest["name"], original.manifest["command"])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if original.kind == "sweep":
            Sweep(data).start(folder, manifest, replay=original)
        else:
            experiment, context = jobs[0].experiment, Context(replay=original.manifest["work"])
            finish_run(
                folder,
                begin_run(folder, experiment, manifest | {"data": stored}),
                data.workspace(0),
                experiment,
                context,
            )
        again = Folder(folder)
        differences += _differences(original, again, "")
        for number in range(len(jobs) if original.kind == "sweep" else 0):
            if (again.path / str(number)).exists():
                differences += _differences(original.run(number), again.run(number), f"{number}/")
    return differences


def _differences(original: Folder, again: Folder, prefix: str) -> Iterator[str]:
    damaged = [name for name in original.checksums if not _is_intact(original, name)]
    yield from (f"{prefix}{name} has been edited or lost since the run" for name in damaged)
    for name in (name for name in original.table_names if name != "summary"):
        file = f"{name}.csv"
        if name not in again.table_names:
            yield f"{prefix}{file} was not written again"
        elif file not in damaged and again.checksums[file] != original.checksums[file]:
            stored = original.manifest["tables"][name]["columns"].keys() - _PROSE.get(name, [])
            then = original.arrow(name, stored).to_pandas()
            yield from (f"{prefix}{file}: {line}" for line in _cells(then, again.table(name)))


def _is_intact(folder: Folder, name: str) -> bool:
    try:
        folder.read(name)
    except InputError:
        return False
    return True


def _cells(then: pd.DataFrame, now: pd.DataFrame) -> Iterator[str]:
    """Describe the differences in the stored columns. Later versions may add other columns."""
    if len(then) != len(now):
        yield f"{counted(len(then), 'row')} then, {len(now):,} now"
        return
    for column in then:
        if column not in now:
            yield f"the column '{column}' is gone"
            continue
        old, new = then[column], now[column]
        same = (old == new) | (old.isna() & new.isna())
        if old.dtype.kind == new.dtype.kind == "f":
            same |= np.isclose(old, new, RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE)
        if (rows := np.flatnonzero(~same)).size:
            yield (
                f"'{column}' differs in {counted(rows.size, 'row')}, first in row {rows[0] + 1}: "
                f"{old.iloc[rows[0]]} then, {new.iloc[rows[0]]} now"
            )
