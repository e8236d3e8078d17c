"""Free text as a bag of words: an indicator for each common word."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from foldwise.config.settings import Columns
from foldwise.core.columns import present
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pd, sparse
from foldwise.core.results import aggregate_line
from foldwise.core.sql.dialects import no_sql
from foldwise.core.sql.values import Sql
from foldwise.core.wording import listed
from foldwise.data.identifiers import has_sentences
from foldwise.tabular.design.base import Term
from foldwise.tabular.features.columns import GAP_LEVEL, Levels
from foldwise.tabular.features.steps.base import FeatureStep, TrainingSet, check_text
from foldwise.tabular.features.transform import Transform

_WORD = re.compile(r"[^\W\d_]\w+")
_LEAST_ROWS = 5
"""A word needs at least this many training rows with it, and as many without it."""
_MOST_WORDS = 500
"""The largest vocabulary of one column."""
_ROWS_PER_WORD = 10
"""The vocabulary is also limited to one word for this many training rows."""


class Words(FeatureStep):
    name, position = "words", 24

    words: Columns = ()
    """Text columns to replace by a term for each common word. A column of sentences is added by
    itself."""

    @property
    def named_columns(self) -> Mapping[str, Columns]:
        return {"words": self.words}

    def claim_text_columns(self, frame: pd.DataFrame, names: list[str]) -> Words:
        sentences = (name for name in names if has_sentences(frame[name]))
        return replace(self, words=(*self.words, *sentences))

    def check_columns(self, frame: pd.DataFrame, kinds: Mapping[str, str]) -> None:
        check_text("words", self.words, kinds, "Take it off the list.")

    def fit(self, training: TrainingSet) -> Iterator[WordFlags]:
        names = training.level_columns if self.words else []
        for name in sorted(present(self.words, names), key=names.index):
            codes, texts, *_ = training.levels(name)
            rows: Counter[str] = Counter()
            for code, count in zip(*np.unique(codes, return_counts=True), strict=True):
                rows.update(dict.fromkeys(_words(texts[code]), int(count)))
            # A word in nearly every row says as little as one in nearly none.
            useful = [
                w for w, n in rows.most_common() if _LEAST_ROWS <= n <= len(codes) - _LEAST_ROWS
            ]
            yield WordFlags(name, useful[: min(_MOST_WORDS, len(codes) // _ROWS_PER_WORD)])

    def summary(self, training: TrainingSet) -> Mapping[str, str]:
        return (
            {"Features": aggregate_line(f"the words of {listed(self.words)}")} if self.words else {}
        )


def _words(text: str) -> list[str]:
    return [] if text == GAP_LEVEL else _WORD.findall(text.casefold())


@dataclass(frozen=True)
class WordFlags(Transform):
    name = "word_flags"

    words: list[str]

    @property
    def terms(self) -> list[Term]:
        return [Term(f"{self.column} has '{word}'", self.column) for word in self.words]

    def apply(self, column: Levels) -> sparse.csc_array:
        known = {word: position for position, word in enumerate(self.words)}
        codes, text_of_row = np.unique(column.codes, return_inverse=True)
        found = [sorted({known[w] for w in _words(column.labels[c]) if w in known}) for c in codes]
        positions = np.array([position for own in found for position in own], np.int32)
        entries = np.ones(len(positions)), positions, np.cumsum([0, *map(len, found)])
        return sparse.csr_array(entries, (len(codes), len(known)))[text_of_row].tocsc()

    def to_sql(self, column: Sql) -> list[Sql]:
        fix = Fix.adding("features.drop", [self.column])
        raise no_sql(
            f"Splitting '{self.column}' into words",
            f"Run again with {fix}, and look for the words that matter with `derive` rules and "
            "contains().",
            fix,
        )
