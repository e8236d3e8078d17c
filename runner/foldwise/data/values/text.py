"""Dictionary-encoded text columns, in which each distinct value is processed only once."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeAlias

from foldwise.core.arrays import Flags, Integers
from foldwise.core.lazy import np, pa, pc, pd

Texts: TypeAlias = "pa.Array | pa.ChunkedArray"

RawColumn: TypeAlias = "Texts | np.ndarray"
"""Arrow text, or a NumPy array of floats or datetimes if the file format gives the type."""

GAPS = ("", "NaN", "nan", "#N/A")
"""The texts that mean a missing value in any column."""

_WORDS = ("NA", "N/A", "N.A.", "NaN", "Null", "None", "Nil", "Missing", "NaT", "<NA>", "\\N")
_ERRORS = ("#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#NV")
_SIGNS = ("?", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "..")
NUMBER_GAPS = frozenset(
    [*GAPS, *_WORDS, *map(str.lower, _WORDS), *map(str.upper, _WORDS), *_ERRORS, *_SIGNS]
)
"""The texts that mean a missing value among numbers or dates. In a text column they are levels."""


UNCALCULATED = "(formula with no stored value)"
"""The placeholder for a workbook cell whose formula has no stored result."""


_SAMPLE = 100
"""How many distinct values a quick test of a column looks at."""
_WHOLE = r"-?\d+(\.0+)?"


def trimmed(texts: Texts) -> Texts:
    """Strip whitespace and NUL padding from both ends of each text."""
    return pc.utf8_trim(texts, " \t\r\n\0\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}")


def with_gaps(texts: Texts, gaps: Iterable[str]) -> Texts:
    """Replace each text that is in `gaps` with null."""
    words, null = _in_arrow(frozenset(gaps), texts.type)
    return pc.if_else(pc.is_in(texts, words), null, texts)


@lru_cache(maxsize=16)
def _in_arrow(gaps: frozenset[str], text_type: pa.DataType) -> tuple[pa.Array, pa.Scalar]:
    """Convert `gaps` to Arrow. It is cached, since converting is slower than searching a short
    column."""
    return pa.array(gaps, text_type), pa.scalar(None, text_type)


def text_array(texts: Texts) -> pd.arrays.ArrowStringArray:
    """Wrap Arrow text as a pandas string array, without pandas' slow lookup of the dtype by
    name."""
    return pd.arrays.ArrowStringArray(texts, dtype=pd.StringDtype("pyarrow", np.nan))


def to_flags(mask: pa.BooleanArray) -> Flags:
    """Convert an Arrow mask to NumPy, with null as false."""
    return np.asarray(mask.fill_null(False) if mask.null_count else mask)


def blank(column: RawColumn) -> Flags:
    """Mark the empty cells of a raw column."""
    if isinstance(column, np.ndarray):
        return np.asarray(np.isnan(column))
    return ~to_flags(pc.not_equal(trimmed(column), ""))


def as_text(value: object) -> str:
    """Format a value as a CSV file would hold it, so that 7 and 7.0 are both `7`."""
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating) and value.is_integer() and abs(float(value)) < 1e18:
        return str(int(value))
    return "" if pd.isna(value) is True else str(value).removesuffix(" 00:00:00")


def quoted(value: object, most: int = 40) -> str:
    """Quote a value for a message, truncating it to `most` characters."""
    text = as_text(value)
    return repr(text if len(text) <= most else text[:most] + "...")


@dataclass(frozen=True)
class TextColumn:
    """A column of text, dictionary-encoded."""

    values: pa.Array
    """The distinct texts after trimming, with null for a gap. Trimming can make two of them
    equal."""
    codes: Integers
    """Each row's position in `values`."""
    name: str = ""
    """The column's name, under which its style is stored for new rows. If empty, none is stored."""

    @classmethod
    def of(
        cls, column: RawColumn | pd.Series, missing: Iterable[str] = (), name: str = ""
    ) -> TextColumn:
        """Encode Arrow text, a Series or a NumPy array. The texts in `missing` become gaps."""
        name = name or getattr(column, "name", None) or ""
        if isinstance(column, pa.Array | pa.ChunkedArray):
            encoded = pc.dictionary_encode(column, null_encoding="encode")
            if isinstance(encoded, pa.ChunkedArray):
                encoded = encoded.combine_chunks()
            values, codes = encoded.dictionary, encoded.indices.to_numpy()
        elif isinstance(column.dtype, pd.StringDtype):
            return cls.of(pa.array(column, pa.large_string()), missing, name)
        else:
            codes, distinct = pd.factorize(column, use_na_sentinel=False)
            values = pa.array(map(as_text, distinct.tolist()), pa.large_string())
        values = trimmed(values)
        if not pc.all(pc.string_is_ascii(values), min_count=0).as_py():
            spaced = pc.replace_substring(values, "\N{NO-BREAK SPACE}", " ").to_pylist()
            composed = [text and unicodedata.normalize("NFC", text) for text in spaced]
            values = pa.array(composed, values.type)
        return cls(with_gaps(values, [*GAPS, *missing]), codes, name)

    @cached_property
    def filled(self) -> pa.Array:
        """`values`, with null also for the texts that mean a gap among numbers or dates."""
        return with_gaps(self.values, NUMBER_GAPS)

    @cached_property
    def is_filled(self) -> Flags:
        """Mark the entries of `filled` that are not null."""
        return to_flags(self.filled.is_valid())

    def text(self) -> pd.arrays.ArrowStringArray:
        """Each row's text."""
        return text_array(self.values.take(self.codes))

    def labels(self) -> pd.Categorical:
        """Return the column as categorical ids, sorted as text. Among numeric ids `7.0` is `7`, and
        `NA` is a gap."""
        codes, labels = pd.factorize(text_array(self._as_ids), sort=True)
        return pd.Categorical.from_codes(codes.astype(np.int32)[self.codes], labels, validate=False)

    @property
    def _as_ids(self) -> pa.Array:
        if self.sample and not re.fullmatch(_WHOLE, self.sample[0]):
            return self.values
        numeric = pc.all(pc.match_substring_regex(self.filled, f"^{_WHOLE}$")).as_py()
        return pc.replace_substring_regex(self.filled, r"\.0+$", "") if numeric else self.values

    def mostly(self, pattern: re.Pattern[str], whole: bool = False) -> bool:
        """Whether at least a third of a sample matches `pattern`: a cheap test before parsing.

        The pattern must match the start of a text, or with `whole` all of it.
        """
        test = pattern.fullmatch if whole else pattern.match
        share = sum(map(bool, map(test, self.sample))) / max(len(self.sample), 1)
        if share >= 1 / 3 or (share == 0 and len(self.values) <= _SAMPLE):
            return share > 0
        # Stray words may be most of the distinct values, and yet few of the rows.
        rows = self.filled.take(self.codes[:: len(self.codes) // 30 + 1]).drop_null().to_pylist()
        return 3 * sum(map(bool, map(test, rows))) >= len(rows) > 0

    @cached_property
    def sample(self) -> list[str]:
        """The first distinct values that are not gaps."""
        return list(self.filled.drop_null()[:_SAMPLE].to_pylist())

    def share_of_rows(self, values: Flags) -> float:
        """Return the share of non-missing rows whose value is marked in `values`."""
        counts = np.bincount(self.codes, minlength=len(self.values))
        return float(counts[values & self.is_filled].sum() / max(counts[self.is_filled].sum(), 1))

    def nearly_all(self, values: Flags) -> bool:
        """Whether the marked `values` cover all but a few distinct values, or at least 80% of the
        rows."""
        good, strays = int((self.is_filled & values).sum()), int((self.is_filled & ~values).sum())
        if strays < good and strays <= max(3, good // 4):
            return True
        return good > 3 and self.share_of_rows(values) >= 0.8


def as_labels(column: pd.Series) -> pd.Categorical:
    """Convert a column of ids to categorical labels, unless it is categorical already."""
    is_read = isinstance(column.dtype, pd.CategoricalDtype)
    return column.array if is_read else TextColumn.of(column).labels()
