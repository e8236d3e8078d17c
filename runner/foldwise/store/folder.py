"""Reading and writing the folder of a run, sweep, comparison or exploration."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

from foldwise.core.errors import InputError
from foldwise.core.lazy import pa, pd
from foldwise.core.messages import AggregateFinding, Harm
from foldwise.core.results import Output, State, SummaryLine, Table
from foldwise.core.shell import shell_command
from foldwise.core.wording import suggestion
from foldwise.store.files import refuse_outside_links, write_file
from foldwise.store.migrations import FORMAT, migrations_from
from foldwise.store.states import read_arrays, read_state
from foldwise.store.tables import read_table, to_csv

_FILE_NAME = re.compile(r"(model/)?\w+\.\w+")
_RESTORE = "Restore it from a copy, or run the experiment again."


class Folder:
    """Reads a folder through its manifest, which lists the tables and their columns' kinds.

    Whatever it returns is in the current format, however old the folder is.
    """

    def __init__(self, path: str | Path, manifest: State | None = None) -> None:
        """Open the folder at `path`. While it is still being written, pass its `manifest` in place
        of the file."""
        self.path = Path(path).expanduser()
        if (self.path / "MLmodel").is_file():  # An MLflow model holds a run's manifest and model.
            refuse_outside_links(self.path)
            self.path = self.path / "data" / "run"
        self._is_being_written = manifest is not None
        try:
            if not manifest and (self.path / "manifest.json").exists():
                refuse_outside_links(self.path)
            stored = manifest or json.loads((self.path / "manifest.json").read_bytes())
            version = FORMAT if manifest else int(stored["format"])
            self._migrations = migrations_from(version)
            self._stored_manifest = upgraded = {**stored, "format": version}
            for migration in self._migrations:
                upgraded = migration.manifest(upgraded)
                upgraded = upgraded | {"config": migration.config(upgraded["config"])}
            self.manifest = upgraded
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            raise InputError(
                f"{path} is not a foldwise folder: it has no readable manifest.json."
            ) from None
        if version > FORMAT:
            raise InputError(
                f"{path} has format {version}, and this foldwise reads up to format {FORMAT}. "
                "Upgrade foldwise."
            )
        if not manifest and (lacking := _first_lacking(self.manifest)):
            raise InputError(
                f"{self.path / 'manifest.json'} is damaged: it has no '{lacking}'. {_RESTORE}"
            )

    @property
    def kind(self) -> str:
        """`run`, `sweep`, `comparison`, `exploration` or `monitoring`."""
        return str(self.manifest["kind"])

    @property
    def status(self) -> str:
        return str(self.manifest["status"])

    @property
    def config(self) -> State:
        """The resolved config. For a sweep, the sections that its jobs share."""
        return dict(self.manifest.get("config", {}))

    def upgraded_config(self, config: State) -> State:
        """Upgrade a config that was read from this folder's `config.yaml` or `jobs.json`."""
        for migration in self._migrations:
            config = migration.config(config)
        return config

    def with_old_choices(self, config: State, number: int) -> State:
        """Make the config of job `number` repeat what an older release chose for it."""
        has_run = self.kind == "sweep" and (self.path / str(number) / "manifest.json").exists()
        for migration in self._migrations:
            config = migration.choices(config, (self.run(number) if has_run else self).manifest)
        return config

    @property
    def metric_names(self) -> list[str]:
        """The metrics in its tables. The first is the main one, which also ranks a leaderboard."""
        return list(self.manifest.get("metrics", ()))

    @property
    def table_names(self) -> list[str]:
        # The manifest may come from someone else, so ignore names that could be other paths.
        return [name for name in self.manifest.get("tables", {}) if name.isidentifier()]

    def table(self, name: str) -> pd.DataFrame:
        """Read the table `name` as a DataFrame."""
        return self.arrow(name).to_pandas()

    def arrow(self, name: str, columns: Collection[str] | None = None) -> pa.Table:
        """Read the table `name` without importing pandas. If `columns` is given, keep only
        those."""
        if name not in self.table_names:
            raise InputError(
                f"{self.path} has no table '{name}'. {suggestion(name, self.table_names)}"
            )
        try:
            schema = self.manifest["tables"][name]["columns"]
            # A migration may need columns that the caller does not.
            migrations = [step for step in self._migrations if name in step.changed_tables]
            only = None if migrations else columns
            table = read_table(self.read(f"{name}.csv"), schema, only)
            for migration in migrations:
                table = migration.table(name, table)
        except (ValueError, LookupError) as error:
            raise InputError(f"Cannot read {self.path / name}.csv: {error}") from None
        return table.select([c for c in table.column_names if columns is None or c in columns])

    @cached_property
    def summary_by_key(self) -> dict[str, str]:
        """The text of each summary line that has a key."""
        lines = self.arrow("summary").to_pylist() if "summary" in self.table_names else []
        texts = {line["label"]: line["text"] for line in lines}
        keys = dict(self.manifest.get("messages", {}).get("line_keys", {}))
        for migration in self._migrations:
            keys |= migration.line_keys(texts)
        return {key: texts[label] for label, key in keys.items() if label in texts}

    @cached_property
    def harms(self) -> list[Harm]:
        """The harm of each line of findings.csv."""
        names = self.manifest.get("messages", {}).get("harms", [])
        if "findings" in self.table_names:
            for migration in self._migrations:
                names = migration.harms(self.arrow("findings")["kind"].to_pylist()) or names
        return list(map(Harm, names))

    @cached_property
    def terms(self) -> list[State]:
        """The lines of terms.csv, which say what each term of a tabular run was made from."""
        if "terms" in self.table_names:
            return list(self.arrow("terms").to_pylist())
        return [line for step in self._migrations for line in step.terms(self.manifest, self.arrow)]

    @cached_property
    def checksums(self) -> dict[str, str]:
        """The SHA-256 of each file that has one, by its path within the folder."""
        tables = {f"{n}.csv": self.manifest["tables"][n].get("sha256") for n in self.table_names}
        # As with a table, a name from the manifest must not lead out of the folder.
        files = (self.manifest.get("files") or {}).items()
        return tables | {name: checksum for name, checksum in files if _FILE_NAME.fullmatch(name)}

    def read(self, name: str) -> bytes:
        """Return the content of one file. Raise InputError if it has changed since it was
        written."""
        try:
            content = (self.path / name).read_bytes()
        except OSError as error:
            raise InputError(
                f"Cannot read {self.path / name}: {error.strerror}. {_RESTORE}"
            ) from None
        is_checked = name in self.checksums and not self._is_being_written
        if is_checked and sha256(content).hexdigest() != self.checksums[name]:
            raise InputError(
                f"{self.path / name} is damaged or has been edited: it no longer has the checksum "
                f"in manifest.json. {_RESTORE}"
            )
        return content

    def verify(self) -> None:
        """Refuse the folder if any of its files has changed since it was written."""
        for name in self.checksums:
            self.read(name)

    def run(self, number: int) -> Self:
        """Open one run of a sweep or comparison, by its `number` in the leaderboard's `run`
        column."""
        return type(self)(self.path / str(number))

    def require(self, *kinds: str) -> None:
        """Raise InputError unless the folder is finished and is of one of these `kinds`."""
        if self.kind not in kinds:
            names = {"exploration": "an exploration", "monitoring": "the results of monitor"}
            held = names.get(self.kind, f"a {self.kind}")
            raise InputError(f"{self.path} holds {held}, not a {kinds[0]}.{self._which_run()}")
        if self.status == "running":
            command = shell_command("foldwise", "resume", self.path)
            raise InputError(f"{self.path} is not finished. Run: {command}")
        if self.status == "failed" and self.kind == "run":
            raise InputError(f"The run in {self.path} failed: {self.manifest.get('error')}")

    def _which_run(self) -> str:
        """For a sweep, return a sentence that suggests one of its runs."""
        if self.kind != "sweep" or "leaderboard" not in self.table_names:
            return ""
        top = self.arrow("leaderboard").to_pylist()[0]
        best = "" if top["rank"] is None else " the best,"
        return f" Name one of its runs, such as{best} {self.path / str(top['run'])}."

    def state(self, name: str) -> State:
        """Read one part of the saved model. `name` is `cleaning`, `model` or `reference`."""
        stem = f"model/{name}"
        has_arrays = f"{stem}.npz" in self.checksums or (self.path / f"{stem}.npz").exists()
        try:
            arrays = read_arrays(self.read(f"{stem}.npz")) if has_arrays else {}
        except (ValueError, EOFError, OSError, BadZipFile):
            raise InputError(f"{self.path / stem}.npz is damaged. {_RESTORE}") from None
        try:
            state = read_state(self.read(f"{stem}.json"), arrays)
            for step in self._migrations:
                state = (
                    step.model(state, self.manifest) if name == "model" else step.cleaning(state)
                )
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(f"{self.path / stem}.json is damaged. {_RESTORE}") from None
        return state

    def copy_without_model(self, destination: Path) -> None:
        """Copy the config, tables and manifest to a new folder, in the format that they have."""
        destination.mkdir()
        for name in "config.yaml", *(f"{table}.csv" for table in self.table_names):
            shutil.copyfile(self.path / name, destination / name)
        write_manifest(destination, self._stored_manifest | {"files": {}})


def _first_lacking(manifest: State) -> str | None:
    """Return the first required key that the manifest lacks or has with the wrong type, if any."""
    keys: dict[str, type] = {"kind": str, "status": str, "name": str, "started": str}
    keys |= {"command": str, "versions": dict, "config": dict}
    if manifest.get("kind") in ("run", "sweep"):
        keys["data"] = list
    if manifest.get("status") == "complete":
        keys |= {"tables": dict, "messages": dict}
        if manifest.get("kind") == "run":
            keys |= {
                "task": str,
                "target": dict,
                "metrics": list,
                "work": dict,
                "words": dict,
                "train_rows": float,
            }
    return next(
        (key for key, kind in keys.items() if not isinstance(manifest.get(key), kind)), None
    )


@dataclass(frozen=True)
class Contents:
    """Files in memory that are ready to be written. They may have been made on a Dask worker."""

    files: dict[str, bytes] = field(default_factory=dict)
    tables: dict[str, State] = field(default_factory=dict)
    """The manifest's entry for each table."""
    messages: State = field(default_factory=dict)
    """The manifest's entry on the findings and the summary: their keys, and what is aggregate."""

    @classmethod
    def of_tables(cls, tables: Mapping[str, Table]) -> Contents:
        """Format each of these tables as a CSV file."""
        contents = cls()
        for name, table in tables.items():
            content, schema = to_csv(table)
            contents.files[f"{name}.csv"] = content
            contents.tables[name] = {"columns": schema, "sha256": sha256(content).hexdigest()}
        return contents

    @classmethod
    def of_messages(cls, output: Output) -> Contents:
        """Format the findings and the summary, the two tables that every folder has."""
        tables = {
            "findings": {
                "kind": [finding.kind for finding in output.findings],
                "message": [finding.message for finding in output.findings],
                "fields": [json.dumps(f.fields, ensure_ascii=False) for f in output.findings],
                "fixes": [
                    json.dumps([fix.overrides for fix in finding.fixes], ensure_ascii=False)
                    for finding in output.findings
                ],
            },
            "summary": {"label": list(output.summary), "text": list(output.summary.values())},
        }
        # The type is stated, since a column may be empty.
        contents = cls.of_tables(
            {
                name: {c: pa.array(t, "string") for c, t in own.items()}
                for name, own in tables.items()
            }
        )
        lines = {label: SummaryLine.of(text) for label, text in output.summary.items()}
        withheld = {f.kind for f in output.findings if not isinstance(f, AggregateFinding)}
        messages = {
            "aggregate_findings": sorted({f.kind for f in output.findings} - withheld),
            "aggregate_lines": [label for label, line in lines.items() if line.is_aggregate],
            "checks": list(dict.fromkeys(output.checks)),
            "harms": [finding.harm.value for finding in output.findings],
            "line_keys": {label: line.key for label, line in lines.items() if line.key},
        }
        return replace(contents, messages=messages)

    @property
    def manifest(self) -> State:
        """The manifest's entries for these files: the tables, and the checksums of the other
        files."""
        others = {
            name: content for name, content in self.files.items() if not name.endswith(".csv")
        }
        checksums = {name: sha256(content).hexdigest() for name, content in others.items()}
        entries = {"tables": self.tables, "files": checksums}
        return entries | {"messages": self.messages} if self.messages else entries

    def __or__(self, other: Contents) -> Contents:
        return Contents(
            self.files | other.files, self.tables | other.tables, self.messages | other.messages
        )

    def write(self, folder: Path) -> None:
        for name, content in self.files.items():
            if "/" in name:
                (folder / name).parent.mkdir(exist_ok=True)
            write_file(folder / name, content)


def write_manifest(folder: Path, manifest: State) -> None:
    # One line per key. json's `indent` uses its Python encoder, which slows a sweep of tiny jobs.
    entries = {"format": FORMAT, **manifest}.items()
    lines = (f' "{key}": {json.dumps(value, ensure_ascii=False)}' for key, value in entries)
    write_file(folder / "manifest.json", "{\n" + ",\n".join(lines) + "\n}\n")
