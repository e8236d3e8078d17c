"""The base class of an upgrade from one folder format to the next."""

from __future__ import annotations

from foldwise.core.lazy import pa
from foldwise.core.results import State


class Migration:
    """Each method takes one part of a folder, and returns it as the next format would store it.

    A subclass overrides the methods for the parts that changed. It works on plain data and uses
    none of the classes that read that data, because those go on changing after it is written.
    """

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

    def table(self, name: str, table: pa.Table) -> pa.Table:
        """Upgrade the table that was read from `<name>.csv`."""
        return table

    def cleaning(self, state: State) -> State:
        """Upgrade `model/cleaning.json`, which says how to read and clean new rows."""
        return state

    def model(self, state: State, manifest: State) -> State:
        """Upgrade `model/model.json`. `manifest` is fully upgraded, and names the `task`."""
        return state
