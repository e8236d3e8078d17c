"""A fitted chain of feature steps, which turns any rows into a matrix of terms."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias, cast

from foldwise.core.arrays import Rows
from foldwise.core.lazy import np
from foldwise.core.messages import Note
from foldwise.tabular.design.base import Term, level_blocks
from foldwise.tabular.design.encoded import CategoricalColumn, EncodedRows
from foldwise.tabular.design.matrices import FactoredMatrix, Matrix
from foldwise.tabular.features.columns import (
    Column,
    Indicators,
    Inputs,
    TermValues,
    input_rows,
    side_by_side,
    write_dense,
)
from foldwise.tabular.features.transform import Transform

_LARGE_CELLS = 4_000_000
"""A matrix with more cells than this (32 MB of floats) is made sparse or encoded in blocks."""


class Derivation(NamedTuple):
    """How a column is computed: a transform, and the lineage of each column that it reads."""

    transform: Transform
    sources: tuple[Lineage, ...]


Lineage: TypeAlias = "str | Derivation"
"""Where a column comes from: the name of an input, or a derivation from other columns."""


@dataclass(frozen=True)
class Arrange(Transform):
    """Keeps only the columns in `kept`, in that order. It creates no column."""

    name = "arrange"

    kept: list[str]


def chain(columns: dict[str, Lineage], transforms: Iterable[Transform]) -> None:
    """Update `columns`, the lineage of each column, in place for each of `transforms` in turn."""
    for transform in transforms:
        if isinstance(transform, Arrange):
            kept = {name: columns[name] for name in transform.kept}
            columns.clear()
            columns.update(kept)
            continue
        sources = tuple(columns[name] for name in transform.sources)
        columns[transform.column] = Derivation(transform, sources)


class Evaluator:
    """Computes columns for one set of rows. `read` returns a named input for those rows."""

    def __init__(self, read: Callable[[str], Column]) -> None:
        self._read = read
        self._factors: dict[int, Column] = {}

    @classmethod
    def of_rows(cls, inputs: Inputs, rows: Rows) -> Evaluator:
        """Make an evaluator for the given `rows` of `inputs`."""
        return cls(lambda name: input_rows(inputs[name], rows))

    def column(self, lineage: Lineage) -> Column:
        """Compute a column, and recursively the columns that it depends on."""
        if isinstance(lineage, str):
            return self._read(lineage)
        return lineage.transform.apply(*self.sources(lineage))

    def block(self, lineage: Lineage) -> TermValues:
        """Compute a finished feature, whose levels have all been encoded as terms."""
        return cast("TermValues", self.column(lineage))

    def sources(self, derivation: Derivation) -> list[Column]:
        """Compute the columns that a derivation's transform reads."""
        if len(derivation.sources) == 1 and not derivation.transform.shares_source:
            return [self.column(derivation.sources[0])]
        # Many products share each factor, so each is computed once.
        for source in derivation.sources:
            if id(source) not in self._factors:
                self._factors[id(source)] = self.column(source)
        return [self._factors[id(source)] for source in derivation.sources]


def _parts(lineage: Lineage) -> Iterator[Lineage]:
    """Iterate over the inputs and derivations in a lineage, dependencies first and itself last."""
    for source in () if isinstance(lineage, str) else lineage.sources:
        yield from _parts(source)
    yield lineage


@dataclass(frozen=True)
class Encoder:
    """The feature steps as fitted to one training set. Encoding new rows never changes it."""

    features: dict[str, Lineage]

    @classmethod
    def of(cls, inputs: Iterable[str], transforms: Iterable[Transform]) -> Encoder:
        """Build the encoder that applies the fitted `transforms`, in order, to the named
        `inputs`."""
        features: dict[str, Lineage] = {name: name for name in inputs}
        chain(features, transforms)
        return cls(features)

    def only(self, features: Collection[str]) -> Encoder:
        """Restrict the encoder to `features`, so that it needs only their inputs."""
        return Encoder({name: made for name, made in self.features.items() if name in features})

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        return tuple(term for terms in self.terms_by_feature.values() for term in terms)

    @cached_property
    def features_by_input(self) -> dict[str, list[str]]:
        """For each input, the features that are computed from it."""
        found: dict[str, list[str]] = {}
        for feature, lineage in self.features.items():
            for name in {part: None for part in _parts(lineage) if isinstance(part, str)}:
                found.setdefault(name, []).append(feature)
        return found

    @cached_property
    def mixed_features(self) -> list[str]:
        """The features that come from a blend of inputs, such as a principal component."""
        return [
            feature
            for feature, lineage in self.features.items()
            if any(not isinstance(p, str) and p.transform.mixes_sources for p in _parts(lineage))
        ]

    def inputs_of(self, terms: Iterable[Term]) -> set[str]:
        """The inputs that `terms` are computed from."""
        features = {term.feature for term in terms}
        return {name for name, own in self.features_by_input.items() if features.intersection(own)}

    @cached_property
    def derivations(self) -> list[Derivation]:
        """Every derivation once, sorted so that each follows those that it depends on."""
        parts = (part for lineage in self.features.values() for part in _parts(lineage))
        return list({id(part): part for part in parts if not isinstance(part, str)}.values())

    def notes(self, inputs: Inputs, rows: Rows, kind: type[Transform] = Transform) -> list[Note]:
        """Collect the notes on `rows`, such as unseen levels, from the transforms of class
        `kind`."""
        evaluator = Evaluator.of_rows(inputs, rows)
        chosen = (made for made in self.derivations if isinstance(made.transform, kind))
        return [note for made in chosen for note in made.transform.notes(*evaluator.sources(made))]

    def is_long(self, rows: Rows) -> bool:
        """Whether the matrix of `rows` is dense and large enough to be encoded in blocks."""
        return self._is_large(rows) and not self._is_mostly_zero

    def matrix(self, inputs: Inputs, rows: Rows) -> Matrix:
        """Encode the given `rows` of `inputs` as a matrix of rows by terms."""
        X = self.compact_matrix(inputs, rows)
        return X.whole if isinstance(X, FactoredMatrix) else X

    def compact_matrix(self, inputs: Inputs, rows: Rows) -> Matrix | FactoredMatrix:
        """Like `matrix`, except that a sparse matrix with unseen levels stays in factored form."""
        evaluator = Evaluator.of_rows(inputs, rows)
        if self._is_large(rows) and self._is_mostly_zero:
            return side_by_side([evaluator.block(made) for made in self.features.values()])
        X = np.empty((len(rows), len(self.terms)), order="F")
        for feature, made in self.features.items():
            out = X[:, self.spans[feature]]
            if isinstance(made, str):
                # With `clip`, NumPy gathers straight into the matrix instead of through a buffer.
                np.asarray(inputs[made]).take(rows, out=out[:, 0], mode="clip")
            else:
                write_dense(evaluator.block(made), out)
        return X

    def encode(self, inputs: Inputs, rows: Rows) -> EncodedRows:
        """The matrix of `rows`, together with their categorical columns."""
        columns = (self.categorical(inputs, rows, name) for name in self._categorical_features)
        return EncodedRows(self.matrix(inputs, rows), tuple(columns))

    def categorical(self, inputs: Inputs, rows: Rows, feature: str) -> CategoricalColumn:
        """One text feature of `rows` as level codes, without building its one-hot terms."""
        derivation, span = cast("Derivation", self.features[feature]), self.spans[feature]
        levels, shares = derivation.transform.level_shares
        block = cast("Indicators", Evaluator.of_rows(inputs, rows).block(derivation))
        codes = block.positions.astype(np.min_scalar_type(-len(levels)))
        positions = np.arange(span.start, span.stop)
        return CategoricalColumn(feature, levels, np.array(shares), positions, codes)

    def with_changes(
        self, inputs: Inputs, rows: Rows, changes: Inputs
    ) -> Iterator[tuple[str, TermValues]]:
        """Encode again the features of `rows` that depend on the inputs replaced by `changes`."""
        evaluator = Evaluator(
            lambda name: changes[name] if name in changes else input_rows(inputs[name], rows)
        )
        for feature in {one: None for name in changes for one in self.features_by_input[name]}:
            yield feature, evaluator.block(self.features[feature])

    @cached_property
    def terms_by_feature(self) -> dict[str, list[Term]]:
        return {
            feature: [Term(made, made)] if isinstance(made, str) else made.transform.terms
            for feature, made in self.features.items()
        }

    @cached_property
    def _categorical_features(self) -> list[str]:
        return list(level_blocks(self.terms))

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Each feature's columns in the matrix."""
        ends = np.cumsum([len(terms) for terms in self.terms_by_feature.values()]).tolist()
        return dict(zip(self.features, map(slice, [0, *ends], ends), strict=True))

    @property
    def _is_mostly_zero(self) -> bool:
        return len(self.terms) > 4 * len(self.features)

    def _is_large(self, rows: Rows) -> bool:
        return len(rows) * len(self.terms) > _LARGE_CELLS
