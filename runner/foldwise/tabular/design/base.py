"""A design: the matrix of terms, categorical columns, target and weights of some rows."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeVar, cast

from foldwise.core.arrays import Flags, Floats, Integers, Rows
from foldwise.core.lazy import np, pd
from foldwise.data.structure import RowStructure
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
    """One column of a design matrix."""

    name: str
    feature: str
    """The feature that it belongs to, which subset searches keep or drop as a whole. For a
    one-hot term this is the text column, and for a plain number it is the term's own name."""
    indicator: bool = False
    """Whether it is the one-hot term of a level."""
    product: bool = False
    """Whether it is a power or an interaction."""
    place: int = 0
    """Its sort position among its feature's terms in the table of coefficients."""
    is_reference: bool = False
    """Whether it is a reference level, which the table of coefficients leaves out."""
    factors: tuple[Term, ...] = ()
    """For a product, the terms that it multiplies, each repeated as often as its power."""
    is_group: bool = False
    """Whether it holds each row's group number, for a model with fixed or random effects."""
    gaps_of: str = ""
    """For a missing-value indicator, the name of the term whose missing values it marks."""
    levels: int = 0
    """For the group number of a text column with many levels, how many there are."""

    @property
    def key(self) -> tuple[str, str]:
        """Identifies the term across folds, even if their reference levels differ."""
        return self.name, self.feature


def term_count(terms: Iterable[Term]) -> int:
    """Count the slopes in a table of coefficients, which leaves out the reference levels."""
    return sum(not term.is_reference for term in terms)


def level_blocks(terms: Sequence[Term]) -> dict[str, Integers]:
    """The term positions of each text column that has a one-hot term for every level."""
    blocks: dict[str, list[int]] = {t.feature: [] for t in terms if t.is_reference and t.indicator}
    for position, term in enumerate(terms if blocks else ()):
        if term.feature in blocks:
            blocks[term.feature].append(position)
    return {feature: np.array(positions) for feature, positions in blocks.items()}


def redundant_terms(terms: Sequence[Term]) -> Flags:
    """Flag the last level of each text column, which is collinear with the others and the
    intercept."""
    redundant = np.zeros(len(terms), bool)
    redundant[[positions[-1] for positions in level_blocks(terms).values()]] = True
    return redundant


class DesignSource(Protocol):
    """The table and the encoding that a design was made from."""

    @property
    def frame(self) -> pd.DataFrame:
        """The cleaned table, in which a design's `rows` are positions."""

    def split(self, train: Rows, test: Rows) -> tuple[Design, Design]:
        """Encode an inner fold: fit the encoding on the rows `train`, and apply it to them and
        `test`.

        The two designs may lack some levels, so match their terms to the outer ones by
        `Term.key`.
        """

    def moments(self, rows: Rows) -> Moments | None:
        """The moments of `rows` if they are available without a pass over those rows, or else
        None."""


@dataclass(frozen=True)
class Design:
    """Some rows of a table, encoded for a model.

    The terms are in their original units, and there is no intercept column. A text column is
    available both as one-hot terms in `X` and as level codes in `categorical`.
    """

    matrix: Matrix | LazyMatrix
    """The rows by terms, which may be computed lazily. Use `X` or `blocks` to read it."""
    y: Floats
    """The target on the scale that it is fitted on."""
    terms: tuple[Term, ...]
    rows: Rows
    """The rows' positions in the cleaned table."""
    weights: Floats | None
    features: tuple[str, ...]
    """Every feature in order, including any that has no term on these rows."""
    origin: DesignSource = field(repr=False)
    target: Target = field(default_factory=Number)
    """The kind of target that `y` encodes."""
    exposure: Floats | None = None
    """Each row's exposure. A model estimates the mean per unit, which is then multiplied by
    this."""
    structure: RowStructure = field(default_factory=RowStructure, kw_only=True, repr=False)
    """The group, time and number of trials of each of these rows."""
    time_features: tuple[str, ...] = field(default=(), kw_only=True)
    """The feature that holds the trend in `dataset.time`, and then those of its seasons."""
    precision: float = field(default=1e-11, kw_only=True)
    """A term counts as collinear if earlier terms leave less than this share of its norm
    unexplained."""
    read_categorical: Callable[[str], CategoricalColumn] | None = field(
        default=None, kw_only=True, repr=False
    )
    """Returns a text feature's level codes for these rows. It is called only on demand."""
    read_features: Callable[[str], Iterable[str]] = field(
        default=lambda column: [column], kw_only=True, repr=False
    )
    """Returns the features that are made from a column of the table."""
    _cache: dict[Hashable, object] = field(default_factory=dict, init=False, repr=False)

    @property
    def X(self) -> Matrix:
        """The whole matrix of rows by terms."""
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

    def made_from(self, columns: Iterable[str]) -> Flags:
        """Flag the terms that are made from any of `columns`, such as their levels or products."""
        features = {feature for column in columns for feature in self.read_features(column)}
        return np.array([term.feature in features for term in self.terms], bool)

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.matrix, np.ndarray | StreamedMatrix)

    def blocks(self) -> Iterable[tuple[slice, Matrix]]:
        """Iterate over `X` in blocks of rows, so that a long matrix is never in memory at once."""
        if isinstance(self.matrix, LazyMatrix):
            return self.matrix.blocks()
        return [(slice(None), self.matrix)]

    def per_row(self, function: Callable[[Matrix], Floats]) -> Floats:
        """Apply `function`, which returns a result for each row, to `X` one block at a time."""
        return np.concatenate([function(X) for _, X in self.blocks()])

    def products(self, slopes: Floats) -> Iterable[tuple[slice, Floats]]:
        """Iterate over `X @ slopes` in blocks of rows, where `slopes` has many columns."""
        if isinstance(self.matrix, FactoredMatrix):
            return self.matrix.products(slopes)
        return ((rows, X @ slopes) for rows, X in row_blocks(self.X))

    @property
    def row_weights(self) -> Floats:
        """The weights, or ones if there are none."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def weighted(self, values: Floats) -> Floats:
        """Multiply one value per row by the row weights."""
        return values if self.weights is None else values * self.weights

    def exposed(self, estimates: Floats) -> Floats:
        """Multiply a model's `estimates` for these rows by their exposures."""
        return estimates if self.exposure is None else estimates * self.exposure

    @property
    def moments(self) -> Moments:
        """The weighted means and cross-products of the terms and the target."""
        return self.cached("moments", lambda: self.origin.moments(self.rows) or moments_of(self))

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        """Compute `make()` once for `key`, and share it among all the jobs and trials on this
        design."""
        if key not in self._cache:
            self._cache[key] = make()
        return cast(T, self._cache[key])

    @property
    def nbytes(self) -> int:
        """Estimate the memory of the matrix, plus the few terms-by-terms matrices that get
        cached."""
        matrix = self.matrix
        cells = len(self.y) * len(self.terms) if isinstance(matrix, StreamedMatrix) else matrix.size
        cells *= 2 if self.is_sparse else 1
        return 8 * cells + 32 * len(self.terms) ** 2


def moments_of(design: Design) -> Moments:
    """Compute a design's moments by a pass over its rows."""
    if design.is_sparse:
        indicators = np.array([term.indicator for term in design.terms], bool)
        return SparseMoments(design.X, indicators, design.y, design.weights)
    return dense_moments((X for _, X in design.blocks()), design.y, design.weights)
