"""Looking up the index of a user or an item from a typed id or title."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from foldwise.core.arrays import Integers
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.wording import listed, nearest
from foldwise.data.values.text import as_text


@dataclass(frozen=True)
class IdIndex:
    """The ids of the users or of the items. Any unknown id maps to the index `len(ids)`."""

    ids: list[str]
    titles: list[str] = field(default_factory=list)

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.ids, dtype="str")

    def indices(self, ids: pd.Series) -> Integers:
        """The index of each id."""
        found = self._index.get_indexer(ids)
        # A spreadsheet may have turned 7 into 7.0.
        whole = ids[found < 0].str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
        found[found < 0] = self._index.get_indexer(whole)
        return np.where(found < 0, len(self.ids), found)

    def index(self, typed: object) -> int:
        """The index of one id, given as text or as a number."""
        return int(self.indices(pd.Series([as_text(typed).strip()], dtype="str"))[0])

    def ids_at(self, indices: Integers) -> pd.api.extensions.ExtensionArray:
        """The ids at these indices, with a missing value for -1 and for the unknown index."""
        return _texts_at(self.ids, indices)

    def titles_at(self, indices: Integers) -> pd.api.extensions.ExtensionArray:
        """The titles at these indices, with a missing value where there is none."""
        return _texts_at([title or None for title in self.titles], indices)

    def shown(self, index: int) -> str:
        """An item's title, or else its id."""
        return (self.titles and self.titles[index]) or f"item {self.ids[index]}"

    def quoted(self, index: int) -> str:
        """The same for use in a sentence, where a title such as `Matrix, The` needs quotes."""
        has_title = self.titles and self.titles[index]
        return f"“{self.titles[index]}”" if has_title else self.shown(index)

    def find_item(self, typed: object) -> int:
        """Find an item by its id, its title with or without the year, or words of its title.

        Raises InputError if no item matches, or if several do.
        """
        if (index := self.index(typed)) < len(self.ids):
            return index
        text = as_text(typed).strip()
        wanted = _words(text)
        having = [at for at, title in enumerate(self.titles) if wanted and wanted <= _words(title)]
        matches = (
            [at for at in having if self.titles[at].casefold() == text.casefold()]
            or [at for at in having if _words(self.titles[at]) == wanted]
            or [at for at in having if _words(self.titles[at].partition(" (")[0]) == wanted]
            or having
        )
        if len(matches) == 1:
            return matches[0]
        if matches:
            choices = listed(f"{self.titles[at]} [{self.ids[at]}]" for at in matches)
            raise InputError(f"'{text}' could be any of these items: {choices}. Give its id.")
        near = nearest(text, filter(None, self.titles))
        hint = f"Did you mean '{near}'?" if near else f"Give an id, such as {self.ids[0]}."
        raise InputError(f"There is no item '{text}' in the data. {hint}")


def _texts_at(texts: Sequence[str | None], indices: Integers) -> pd.api.extensions.ExtensionArray:
    known = np.where(indices < len(texts), indices, -1)
    return pd.array(texts, dtype="str").take(known, allow_fill=True)


def _words(title: str) -> set[str]:
    """The set of a title's words. Order is ignored, as catalogues write "Matrix, The"."""
    return set(re.findall(r"\w+", title.casefold()))
