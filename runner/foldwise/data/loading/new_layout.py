"""Finding the training file's columns in a file of new rows, by name or by position."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from foldwise.config.limits import Limits
from foldwise.core.columns import matching, normalise_name, present
from foldwise.core.errors import InputError
from foldwise.core.results import State
from foldwise.data.dataset import Dataset
from foldwise.data.formats.raw_table import RawTable, ReadRequest


def lacking_from(table: RawTable, needed: Collection[str]) -> list[str]:
    """List the needed columns that are absent from the table, or that match several of its
    columns."""
    return [
        name for name, found in matching(sorted(needed), table.columns).items() if len(found) != 1
    ]


def read_new_file(
    read: Callable[[ReadRequest], RawTable],
    state: State,
    needed: Collection[str],
    limits: Limits,
    stated: State,
    first: Sequence[Dataset] = (),
) -> RawTable:
    """Read a file of new rows, trying its own header first and then the training file's layout.

    Args:
        read: Reads the file with given settings.
        state: What `reading_state` recorded of the training file.
        needed: The raw columns that the model needs.
        limits: The limits on the file's size.
        stated: The `dataset` keys that the user gave for this file.
        first: Settings to try before any others.
    """
    known = tuple(state["kinds"])
    features = tuple(name for name in known if name != state["target"])
    layout = Dataset(**state["layout"], encoding=state["encoding"])
    # A query may have computed its columns, so it comes before a table that has the same names.
    query = None if "table" in stated else layout.query
    own = [
        replace(one, **stated)
        for one in (Dataset(encoding=layout.encoding, query=query), Dataset())
    ]
    alike = [layout]
    if layout.columns or layout.header is False:
        header = layout.header or None
        alike = [replace(layout, header=header, columns=names) for names in (known, features)]
    outcomes: list[RawTable | InputError] = []
    for dataset in dict.fromkeys([*first, *own, *(replace(one, **stated) for one in alike)]):
        try:
            unique, inherited = unique_names(needed, known), state["conventions"]
            table = read(ReadRequest(dataset, limits, features, None, unique, inherited))
        except InputError as error:
            outcomes.append(error)
            continue
        if dataset.columns:
            # Columns are taken by position only if the file has no header, or has the very one
            # that dataset.columns replaced in training.
            trained = [state["headings"].get(name, "") for name in dataset.columns]
            if "columns" in stated or _spelling(table.headings) in ([], _spelling(trained)):
                return table
            continue
        outcomes.append(table := with_training_names(table, state, needed))
        if not lacking_from(table, needed) or (dataset in own and present(known, table.columns)):
            return table
    if isinstance(outcomes[0], InputError):
        raise outcomes[0]
    return outcomes[0]


def unique_names(needed: Collection[str], known: Collection[str]) -> list[str]:
    """List the needed names that must be unique in a new file, because they were in the training
    file."""
    return [name for name in needed if f"{name}_2" not in known]


def _spelling(headings: Iterable[str]) -> list[str]:
    return [normalise_name(heading) for heading in headings if heading]


def with_training_names(table: RawTable, state: State, needed: Collection[str]) -> RawTable:
    """Apply the names from `dataset.columns`, if the table has the headings that they replaced in
    training."""
    given = {
        normalise_name(heading): name for name, heading in state["headings"].items() if heading
    }
    names = [given.get(normalise_name(heading), heading) for heading in table.columns]
    found = {given.get(normalise_name(heading)) for heading in table.columns}
    if not found.issuperset(needed) or len(set(names)) < len(names):
        return table
    renamed = dict(zip(table.columns, names, strict=True))
    return replace(
        table,
        columns={renamed[name]: column for name, column in table.columns.items()},
        value_labels={renamed[name]: labels for name, labels in table.value_labels.items()},
    )
