"""The numbers that a tabular model is fitted to."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeVar, cast

from foldwise.core.arrays import Flags, Floats, Integers, Rows
from foldwise.core.lazy import np, pd
from foldwise.tabular.design.encoded import CategoricalColumn, EncodedRows
from foldwise.tabular.design.matrices import (
    FactoredMatrix,
    LazyMatrix,
    Matrix,
    StreamedMatrix,
    row_blocks,
)
from foldwise.tabular.linear.moments import Moments, SparseMoments, dense_moments
from foldwise.targets.base import Target
from foldwise.targets.number import Number

T = TypeVar("T")


class Term(NamedTuple):
    """One column of a design."""

    name: str
    feature: str
    """What a selection moves it with: a text column for one of its levels, else the term itself."""
    indicator: bool = False
    product: bool = False
    place: int = 0
    """Its place among its feature's terms in a table of coefficients."""
    is_reference: bool = False
    """Whether such a table leaves it out, and measures the other levels against it."""
    factors: tuple[Term, ...] = ()
    """The terms that it is the product of, each as often as its power."""
    is_group: bool = False
    """Whether it holds the number of each row's group, for a model with effects by group."""
    gaps_of: str = ""
    """The term whose gaps it marks, if it does."""

    @property
    def key(self) -> tuple[str, str]:
        """The same in every fold, even one that has another reference level."""
        return self.name, self.feature


def term_count(terms: Iterable[Term]) -> int:
    """How many slopes a table of coefficients has for these terms."""
    return sum(not term.is_reference for term in terms)


def level_blocks(terms: Sequence[Term]) -> dict[str, Integers]:
    """The positions of each text column that has a term for every level, so that they sum to 1."""
    blocks: dict[str, list[int]] = {t.feature: [] for t in terms if t.is_reference and t.indicator}
    for position, term in enumerate(terms if blocks else ()):
        if term.feature in blocks:
            blocks[term.feature].append(position)
    return {feature: np.array(positions) for feature, positions in blocks.items()}


def redundant_terms(terms: Sequence[Term]) -> Flags:
    """The last level of each text column, which an unpenalised fit with an intercept leaves out."""
    redundant = np.zeros(len(terms), bool)
    redundant[[positions[-1] for positions in level_blocks(terms).values()]] = True
    return redundant


class DesignSource(Protocol):
    """The table and the encoding that a design was made from."""

    @property
    def frame(self) -> pd.DataFrame:
        """The cleaned table, in which a design's `rows` are positions."""

    def split(self, train: Rows, test: Rows) -> tuple[Design, Design]:
        """The designs of an inner fold, with the encoding learnt afresh on its training rows.

        They may lack some levels, so match their terms by `key`.
        """

    def moments(self, rows: Rows) -> Moments | None:
        """The design's moments, if they can be had without a pass over its rows."""


@dataclass(frozen=True)
class Design:
    """Some rows as terms, in their original units, with no intercept column."""

    matrix: Matrix | LazyMatrix
    y: Floats
    """The target on the scale that it is fitted on."""
    terms: tuple[Term, ...]
    rows: Rows
    weights: Floats | None
    features: tuple[str, ...]
    """Every feature in order, even one that has no term on these rows."""
    origin: DesignSource = field(repr=False)
    target: Target = field(default_factory=Number)
    """What `y` encodes."""
    exposure: Floats | None = None
    """What each row's estimate is multiplied by. A model estimates the mean per unit of it."""
    precision: float = field(default=1e-11, kw_only=True)
    """A term is dependent if the earlier terms leave less than this share of its length."""
    read_categorical: Callable[[str], CategoricalColumn] | None = field(
        default=None, kw_only=True, repr=False
    )
    """Returns a text feature's level codes for these rows. It is called only on demand."""
    _cache: dict[Hashable, object] = field(default_factory=dict, init=False, repr=False)

    @property
    def X(self) -> Matrix:
        return self.matrix.whole if isinstance(self.matrix, LazyMatrix) else self.matrix

    @property
    def categorical(self) -> tuple[CategoricalColumn, ...]:
        """The text columns that have a term for every level, as codes and levels."""
        if (read := self.read_categorical) is None:
            return ()
        return self.cached(
            "categorical",
            lambda: tuple(
                read(feature)._replace(positions=positions)
                for feature, positions in level_blocks(self.terms).items()
            ),
        )

    @property
    def encoded(self) -> EncodedRows:
        """`X` together with the categorical columns, as `FittedModel.predict_encoded` takes it."""
        return EncodedRows(self.X, self.categorical)

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.matrix, np.ndarray | StreamedMatrix)

    def blocks(self) -> Iterable[tuple[slice, Matrix]]:
        """`X` in runs of rows, for one pass over it. A long one is never held whole."""
        if isinstance(self.matrix, LazyMatrix):
            return self.matrix.blocks()
        return [(slice(None), self.matrix)]

    def per_row(self, function: Callable[[Matrix], Floats]) -> Floats:
        """`function(X)`, which gives a result for each row, in one such pass."""
        return np.concatenate([function(X) for _, X in self.blocks()])

    def products(self, slopes: Floats) -> Iterable[tuple[slice, Floats]]:
        """`X @ slopes` in runs of rows, for many columns of slopes."""
        if isinstance(self.matrix, FactoredMatrix):
            return self.matrix.products(slopes)
        return ((rows, X @ slopes) for rows, X in row_blocks(self.X))

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def weighted(self, values: Floats) -> Floats:
        """A value per row, times the row's weight."""
        return values if self.weights is None else values * self.weights

    def exposed(self, estimates: Floats) -> Floats:
        """A model's estimates for these rows, each times its row's exposure."""
        return estimates if self.exposure is None else estimates * self.exposure

    @property
    def moments(self) -> Moments:
        return self.cached("moments", lambda: self.origin.moments(self.rows) or moments_of(self))

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        """Keep a factorisation with this design, for every job and trial that fits to it."""
        if key not in self._cache:
            self._cache[key] = make()
        return cast(T, self._cache[key])

    @property
    def nbytes(self) -> int:
        """The matrix, and room for the few terms-by-terms matrices that get cached."""
        matrix = self.matrix
        cells = len(self.y) * len(self.terms) if isinstance(matrix, StreamedMatrix) else matrix.size
        cells *= 2 if self.is_sparse else 1
        return 8 * cells + 32 * len(self.terms) ** 2


def moments_of(design: Design) -> Moments:
    """By a pass over the rows."""
    if design.is_sparse:
        indicators = np.array([term.indicator for term in design.terms], bool)
        return SparseMoments(design.X, indicators, design.y, design.weights)
    return dense_moments((X for _, X in design.blocks()), design.y, design.weights)
