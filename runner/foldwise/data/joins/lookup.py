"""A lookup: each row gets the columns of the one row of another file that has its key."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from foldwise.core.arrays import Flags, Integers
from foldwise.core.columns import present
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.messages import Finding, Note
from foldwise.core.results import State
from foldwise.core.wording import listed
from foldwise.data.joins.joined_file import JoinedFile
from foldwise.data.joins.keys import KeyIndex, key_examples
from foldwise.data.joins.rows import Matcher, Rows
from foldwise.data.values.text import TextColumn


def look_up(rows: Rows, file: JoinedFile, text: Collection[str]) -> tuple[pd.DataFrame, Flags]:
    """Return the joined columns, and which rows found no match. `text` columns stay text."""
    matcher, parts = Matcher(rows, file), []
    is_taken = np.zeros(matcher.index.count + 1, bool)
    for batch in file.batches(matcher.dated, text):
        keys = matcher.keys(batch)
        numbers, own = matcher.find(keys), KeyIndex(keys).numbers
        is_wanted = numbers >= 0
        if (repeats := (pd.Index(own).duplicated() & (own >= 0)) | is_taken[numbers]).any():
            first = batch.context.place(batch.frame.index[repeats][0])
            raise _repeated(file, keys, np.flatnonzero(repeats), first)
        is_taken[numbers[is_wanted]] = True
        parts.append(batch.frame[is_wanted].set_axis(numbers[is_wanted]))
    is_unmatched, examples = matcher.unmatched()
    found = pd.concat(parts).reindex(matcher.index.numbers)
    found = found.drop(columns=list(present(file.join.file_key or file.join.key, found.columns)))
    if count := int(is_unmatched.sum()):
        template = (
            "{count:row} of {total:,} found no match in {file}, and so have gaps in its columns. "
            "Their keys include {examples}. Correct those keys, or add them to the file."
        )
        fields: State = {"total": len(found), "file": file.name, "examples": examples}
        file.findings.append(Finding("unmatched_rows", template, count=count, **fields))
        template = "{file} has no row for this {key}, so its columns are taken as gaps"
        note = Note("unmatched_key", is_unmatched, template, file=file.name, key=matcher.names)
        rows.ledger.notes.append(note)
    return found, is_unmatched


def _repeated(
    file: JoinedFile, keys: Sequence[TextColumn], repeats: Integers, place: str
) -> InputError:
    return InputError(
        f"{file.setting}: {file.name} has several rows for keys such as "
        f"{listed(key_examples(keys, repeats))} (first on {place}), so the join would multiply "
        "rows. Remove the repeats, or add a column to the join's `key`. If these rows are events, "
        "name their `time` column, to have them summarised."
    )
