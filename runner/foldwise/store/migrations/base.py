"""The base class of an upgrade from one folder format to the next."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import ClassVar

from foldwise.core.lazy import pa
from foldwise.core.results import State


class Migration:
    """Each method takes one part of a folder, and returns it as the next format would store it.

    A subclass overrides the methods for the parts that changed. It works on plain data and uses
    none of the classes that read that data, because those go on changing after it is written.
    """

    changed_tables: ClassVar[tuple[str, ...]] = ()
    """The tables that `table` is called for. These are read whole, whichever columns are wanted."""

    def manifest(self, manifest: State) -> State:
        """Upgrade the manifest, apart from its `config`.

        Its `format`, checksums and table schemas describe the stored files, so they must stay.
        """
        return manifest

    def config(self, config: State) -> State:
        """Upgrade a resolved config, so that it keeps its meaning where a default has changed.

        Any section may be absent: a sweep stores the shared sections apart from each job's own.
        """
        return config

    def choices(self, config: State, manifest: State) -> State:
        """Write into a whole config what its run chose by a rule that has since changed."""
        return config

    def table(self, name: str, table: pa.Table) -> pa.Table:
        """Upgrade the table that was read from `<name>.csv`."""
        return table

    def line_keys(self, summary: Mapping[str, str]) -> dict[str, str]:
        """Supply the summary lines' keys by label, if they were not stored. `summary` has texts."""
        return {}

    def harms(self, kinds: list[str]) -> list[str]:
        """Supply the harm of each finding, if it was not stored. `kinds` are the findings'."""
        return []

    def terms(self, manifest: State, read: Callable[[str], pa.Table]) -> list[State]:
        """Supply the lines of terms.csv, if it was not stored. `read` gives an upgraded table."""
        return []

    def cleaning(self, state: State) -> State:
        """Upgrade `model/cleaning.json`, which says how to read and clean new rows."""
        return state

    def model(self, state: State, manifest: State) -> State:
        """Upgrade `model/model.json`. `manifest` is fully upgraded, and names the `task`."""
        return state
