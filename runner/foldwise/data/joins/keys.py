"""Matching the keys of two files, however each of them writes its numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from foldwise.core.arrays import Integers
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pa, pc, pd
from foldwise.data.values.text import RawColumn, TextColumn, quoted

_EXAMPLES = 3


@dataclass(frozen=True)
class KeySpelling:
    """How one join reads its keys. 7.0 is always 7."""

    match: str
    """The join's `match`."""
    missing: Sequence[str]
    setting: str
    """The join's place in the config."""

    def read(self, column: RawColumn, file: str) -> TextColumn:
        """Spell each key of `file` in the one way that both files share."""
        if isinstance(column, np.ndarray) and (whole := _whole_numbers(column)):
            cells = TextColumn.of(whole.values, self.missing)
            return TextColumn(cells.values.take(cells.codes), whole.codes)
        cells = TextColumn.of(column, self.missing)
        written = cells.values
        if pc.any(pc.ends_with(written, "0")).as_py() and _holds(written, "."):
            written = pc.replace_substring_regex(written, r"^(-?\d+)\.0+$", r"\1")
        if self.match == "text" or not pc.any(pc.starts_with(written, "0")).as_py():
            return TextColumn(written, cells.codes)
        numbers = pc.replace_substring_regex(written, r"^0+(\d+)$", r"\1")
        if self.match == "auto" and len(numbers.unique()) < len(written.unique()):
            raise self._ambiguous(written, numbers, file)
        return TextColumn(numbers, cells.codes)

    def _ambiguous(self, written: pa.Array, numbers: pa.Array, file: str) -> InputError:
        spellings = pd.Series(written, pd.Index(numbers)).dropna().drop_duplicates()
        first, second, *_ = spellings[spellings.index[spellings.index.duplicated()][0]]
        apart = Fix.setting(f"{self.setting}.match", "text")
        same = Fix.setting(f"{self.setting}.match", "number")
        return InputError(
            f"{file} has the keys {quoted(first)} and {quoted(second)}. If they are different, set "
            f"{apart}. If they are the same, set {same}.",
            apart,
            same,
        )


def _whole_numbers(column: np.ndarray) -> TextColumn | None:
    """The fast path for dates and whole numbers, which Arrow can write. None for other numbers."""
    if column.dtype.kind == "f":
        low, high = column.min(initial=np.inf), column.max(initial=-np.inf)
        # Ids that are numbered in a row need no hashing: each is its own place in that range.
        if 0 <= high - low < len(column) and high < 2**53 and low > -(2**53):
            codes = column.astype(np.int64)
            if (codes == column).all():
                codes -= int(low)
                values = pa.array(np.arange(int(low), int(high) + 1))
                return TextColumn(values.cast(pa.large_string()), codes)
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    values = pa.array(distinct, from_pandas=True)
    try:
        values = values if column.dtype.kind == "M" else values.cast("int64")
    except pa.ArrowInvalid:
        return None
    return TextColumn(values.cast(pa.large_string()), codes)


def _holds(texts: pa.Array, part: str) -> bool:
    return bool(pc.any(pc.match_substring(texts, part)).as_py())


class KeyIndex:
    """The distinct keys of some rows, numbered from 0. A key with a gap matches nothing."""

    def __init__(self, columns: Sequence[TextColumn]) -> None:
        self._values = [column.values.drop_null().unique() for column in columns]
        self._pairs: list[pd.Index] = []
        """For each column after the first, its known combinations with those before it."""
        self.numbers = self.find(columns)
        """The number of each row's key, or -1."""
        self.count = int(self.numbers.max()) + 1

    def find(self, columns: Sequence[TextColumn]) -> Integers:
        """Give each row the number of its key, or -1 if the index lacks it."""
        numbers, *others = (
            pc.index_in(column.values, known).fill_null(-1).to_numpy().astype(np.intp)[column.codes]
            for column, known in zip(columns, self._values, strict=True)
        )
        for depth, own in enumerate(others):
            is_known = (numbers >= 0) & (own >= 0)
            pairs = np.where(is_known, numbers * len(self._values[depth + 1]) + own, -1)
            if depth == len(self._pairs):
                self._pairs.append(pd.Index(pairs[is_known]).unique())
            numbers = self._pairs[depth].get_indexer(pairs)
        return np.asarray(numbers)


def key_examples(columns: Sequence[TextColumn], rows: Integers) -> list[str]:
    """Quote the first few distinct keys of `rows`."""
    parts = [column.values.take(column.codes[rows[:1000]]).to_pylist() for column in columns]
    keys = (
        " + ".join(quoted(part.removesuffix(" 00:00:00.000000")) if part else "(gap)" for part in k)
        for k in zip(*parts, strict=True)
    )
    return list(dict.fromkeys(keys))[:_EXAMPLES]
