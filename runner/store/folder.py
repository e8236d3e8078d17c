"""A run, sweep, comparison or exploration as it lies on disk."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from runner.errors import InputError, suggestion
from runner.lazy import pd
from runner.results import State, Table
from runner.store.files import write_file
from runner.store.states import read_state, write_state
from runner.store.tables import Schema, read_table, write_table

FORMAT = 1


class Folder:
    """Reads a folder through its manifest, which lists the tables and their columns' kinds."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        try:
            self.manifest: dict[str, Any] = json.loads((self.path / "manifest.json").read_bytes())
            version = int(self.manifest["format"])
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(
                f"{path} is not a foldwise folder: it has no readable manifest.json."
            ) from None
        if version > FORMAT:
            raise InputError(
                f"{path} has format {version}, and this foldwise reads up to format {FORMAT}. "
                "Upgrade foldwise."
            )

    @property
    def kind(self) -> str:
        """`run`, `sweep`, `comparison` or `exploration`."""
        return self.manifest["kind"]

    @property
    def status(self) -> str:
        return self.manifest["status"]

    @property
    def config(self) -> dict[str, Any]:
        """The resolved config with its values typed; for a sweep, what its jobs share."""
        return self.manifest.get("config", {})

    @property
    def table_names(self) -> list[str]:
        return list(self.manifest.get("tables", {}))

    def table(self, name: str) -> pd.DataFrame:
        if name not in self.table_names:
            raise InputError(
                f"{self.path} has no table '{name}'. {suggestion(name, self.table_names)}"
            )
        try:
            return read_table(self.path / f"{name}.csv", self.manifest["tables"][name])
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {self.path / name}.csv: {error}") from None

    def state(self, name: str) -> State:
        """A part of the saved model: `cleaning` or `model`."""
        try:
            return read_state(self.path / "model" / f"{name}.json")
        except (OSError, ValueError, KeyError) as error:
            raise InputError(f"{self.path} holds no readable saved model: {error}") from None


def write_tables(folder: Path, tables: Mapping[str, Table]) -> dict[str, Schema]:
    """Write each table, and give the manifest's `tables` entry."""
    return {name: write_table(folder / f"{name}.csv", table) for name, table in tables.items()}


def write_model(folder: Path, states: Mapping[str, State]) -> None:
    (folder / "model").mkdir(exist_ok=True)
    for name, state in states.items():
        write_state(folder / "model" / f"{name}.json", state)


def write_manifest(folder: Path, manifest: Mapping[str, Any]) -> None:
    text = json.dumps({"format": FORMAT, **manifest}, indent=1, ensure_ascii=False)
    write_file(folder / "manifest.json", text + "\n")
