"""Building and caching the designs of one table under one `features` section."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

from foldwise.config.limits import Limits
from foldwise.config.settings import Columns
from foldwise.core.arrays import Floats, Rows, weights_of
from foldwise.core.folds import rows_without
from foldwise.core.lazy import np, pd
from foldwise.core.memo import Memo, fingerprint
from foldwise.core.results import Output
from foldwise.data.cleaned import Cleaned
from foldwise.data.values.kinds import column_kind
from foldwise.tabular.design.base import Design, moments_of
from foldwise.tabular.design.matrices import LazyMatrix, Matrix, StreamedMatrix
from foldwise.tabular.features.columns import Levels
from foldwise.tabular.features.encoder import Encoder
from foldwise.tabular.features.inputs import FeatureColumns
from foldwise.tabular.features.settings import Features
from foldwise.tabular.features.steps.base import LeaveOneOutSupport, TrainingSet
from foldwise.tabular.features.steps.seasons import TrendOrSeason
from foldwise.tabular.features.target_scale import check_domain, on_fitted_scale
from foldwise.tabular.linear.moments import Moments
from foldwise.targets.base import Target

T = TypeVar("T")


class Encoding(NamedTuple):
    """A training set, with the chain of steps fitted to it."""

    training: TrainingSet
    encoder: Encoder
    design: Design
    key: Hashable

    @property
    def nbytes(self) -> int:
        return self.design.nbytes


class DesignBuilder:
    """Reads a table's feature columns once, and then builds the design of any training or test
    set."""

    def __init__(
        self,
        features: Features,
        data: Cleaned,
        target: Target,
        actual: Floats,
        reserved: Columns,
        limits: Limits,
        memo: Memo,
    ) -> None:
        self.columns = FeatureColumns.choose(features, data, reserved)
        # Offer the steps the text columns that have too many distinct values to one-hot encode.
        for step in features.steps if self._unused_text(data) else ():
            if (claimed := step.claim_text_columns(data.frame, self._unused_text(data))) != step:
                features = replace(features, **vars(claimed))
                self.columns = FeatureColumns.choose(features, data, reserved)
        self.features, self.steps, self.frame = features, features.steps, data.frame
        time, is_stated = self.columns.time, vars(features)["terms"] is not None
        if time in self.columns.date_parts and features.date_parts == "auto" and not is_stated:
            self.steps = [TrendOrSeason(time=time), *self.steps]
        for step in self.steps:
            step.check_columns(data.frame, self.columns.kinds)
        check_domain(data.frame[data.dataset.target], features.target_transform)
        self.inputs = self.columns.read(data.frame)
        self.gaps = {
            name: int(count)
            for name, column in self.inputs.items()
            if not isinstance(column, Levels) and (count := np.count_nonzero(np.isnan(column)))
        }
        self._y = on_fitted_scale(actual, features.target_transform)
        self._weights, self._structure = data.weights, data.structure
        self._target, self._exposure = target, target.exposures(data.frame)
        self._data, self._limits, self._memo = data, limits, memo

    def _unused_text(self, data: Cleaned) -> list[str]:
        """The text columns that were left out as identifiers, apart from row names."""
        names = (name for name in self.columns.identifiers if name not in data.row_names)
        return [name for name in names if column_kind(data.frame[name]) == "text"]

    def train(self, rows: Rows) -> Encoding:
        """Fit the feature steps to `rows`, and return them with those rows' design."""

        def make() -> Encoding:
            training = self._fit_steps(rows)
            encoder = training.encoder
            return Encoding(training, encoder, self._design(encoder, rows), key)

        key = self.features, fingerprint(rows)
        return self._memo.get(key, make)

    def test(self, encoding: Encoding, rows: Rows) -> Design:
        """Build the design of `rows` with the steps that `encoding` fitted to a training set."""
        if np.array_equal(rows, encoding.design.rows):
            return encoding.design
        key = encoding.key, fingerprint(rows)
        return self._memo.get(key, lambda: self._design(encoding.encoder, rows))

    def cached(self, name: Hashable, make: Callable[[], T]) -> T:
        """Compute `make()` once for `name`, and share it among the folds and jobs with these
        features."""
        return self._memo.get((self.features, name), make)

    def describe_outcome(self) -> Output:
        """The target's own tables on how the outcome differs with the columns in use."""
        return self._target.describe_by(self._data, list(self.columns.kinds))

    def whole_encoder(self) -> Encoder:
        """The encoder fitted to every row of the table."""
        return self.cached("encoder", lambda: self._fit_steps(self._all_rows).encoder)

    def leave_one_out(self) -> LeaveOneOutSupport | None:
        """How leaving out a row changes the encoding, or None if some step in use cannot say."""
        training = self._training_set(self._all_rows)
        rescales, refit = False, np.zeros(len(self._y), bool)
        for step in self.steps:
            if transforms := list(step.fit(training)):
                if (support := step.leave_one_out(training)) is None:
                    return None
                rescales, refit = rescales or support.rescales, refit | support.refit
                training.add(transforms)
        return LeaveOneOutSupport(rescales, refit)

    def moments_by_subtraction(self, encoder: Encoder, rows: Rows) -> Moments | None:
        """Compute the moments of `rows` as those of the whole table minus those of the other
        rows.

        All the folds together then cost two passes over the table. Returns None if `rows` are
        under two thirds of the table, or if their `encoder` differs from the whole table's.
        """
        every = self._all_rows
        if 3 * len(rows) < 2 * len(every) or encoder != self.whole_encoder():
            return None
        rest = rows_without(every, rows)
        part = moments_of(self._design(encoder, rest)) if rest.size else None
        whole = self._memo.get(
            (self.features, "moments"), lambda: moments_of(self._design(encoder, every))
        )
        return whole.without(part) if part else whole

    @property
    def _all_rows(self) -> Rows:
        return np.arange(len(self._y))

    def _training_set(self, rows: Rows) -> TrainingSet:
        return TrainingSet(
            self.inputs,
            self.gaps,
            self._y,
            self._weights,
            rows,
            self._limits,
            self._target,
            self._exposure,
        )

    def _fit_steps(self, rows: Rows) -> TrainingSet:
        training = self._training_set(rows)
        for step in self.steps:
            training.add(list(step.fit(training)))
        return training

    def _design(self, encoder: Encoder, rows: Rows) -> Design:
        weights = weights_of(self._weights, rows)
        encode, terms = partial(encoder.matrix, self.inputs), encoder.terms
        X: Matrix | LazyMatrix
        if encoder.is_long(rows):
            X = StreamedMatrix(encode, rows, len(terms))
        else:
            X = encoder.compact_matrix(self.inputs, rows)
        origin = _EncodedTable(self, encoder)
        y, features = self._y[rows], tuple(encoder.features)
        exposure = None if self._exposure is None else self._exposure[rows]
        return Design(
            X,
            y,
            terms,
            rows,
            weights,
            features,
            origin,
            self._target,
            exposure,
            time_features=self.columns.time_inputs,
            structure=self._structure.take(rows),
            read_categorical=partial(encoder.categorical, self.inputs, rows),
            read_features=partial(self._features_of, encoder),
        )

    def _features_of(self, encoder: Encoder, column: str) -> list[str]:
        inputs = self.columns.input_names(column) if column in self.columns.kinds else ()
        return [feature for name in inputs for feature in encoder.features_by_input.get(name, ())]


@dataclass(frozen=True)
class _EncodedTable:
    """The `DesignSource` of a builder's designs."""

    builder: DesignBuilder
    encoder: Encoder

    @property
    def frame(self) -> pd.DataFrame:
        return self.builder.frame

    def split(self, train: Rows, test: Rows) -> tuple[Design, Design]:
        encoding = self.builder.train(train)
        return encoding.design, self.builder.test(encoding, test)

    def moments(self, rows: Rows) -> Moments | None:
        is_long = self.encoder.is_long(rows)
        return self.builder.moments_by_subtraction(self.encoder, rows) if is_long else None
