"""The designs of one table under one `features` section, each made once."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

from runner.config.limits import Limits
from runner.config.settings import Columns
from runner.core.arrays import Flags, Floats, Rows
from runner.core.errors import InputError
from runner.core.folds import rows_without
from runner.core.lazy import np, pd
from runner.core.memo import Memo, fingerprint
from runner.core.wording import counted
from runner.data.cleaned import Cleaned
from runner.tabular.design import Deferred, Design, Moments
from runner.tabular.encoding import Encoder, LevelCoder
from runner.tabular.features import FeatureColumns, Features, Levels


class Encoded(NamedTuple):
    encoder: Encoder
    design: Design
    key: Hashable

    @property
    def nbytes(self) -> int:
        return self.design.nbytes


class Designer:
    def __init__(
        self, features: Features, data: Cleaned, reserved: Columns, limits: Limits, memo: Memo
    ) -> None:
        self.features = features
        self.columns = FeatureColumns.choose(features, data, reserved)
        self.inputs = self.columns.read(data.frame)
        self.gaps = {
            name: int(np.count_nonzero(np.isnan(column)))
            for name, column in self.inputs.items()
            if not isinstance(column, Levels)
        }
        self.target: Floats = data.frame[data.dataset.target].to_numpy()
        self._y = _transformed(data.frame[data.dataset.target], features.target_transform)
        weight = data.dataset.weight
        self._weights = None if weight is None else data.frame[weight].to_numpy(np.float64)
        self._frame, self._limits, self._memo = data.frame, limits, memo

    def alone_in_a_level(self) -> Flags:
        """The rows without which a text column would have other terms."""
        alone = np.zeros(len(self.target), bool)
        for column in self.inputs.values():
            if isinstance(column, Levels):
                alone |= np.bincount(column.codes)[column.codes] == 1
        return alone

    def train(self, rows: Rows) -> Encoded:
        """The encoding that these rows teach, and their design."""

        def make() -> Encoded:
            encoder = self.encoder(rows)
            design = self._design(encoder, rows)
            if encoder.is_long(rows):
                design = design.deriving_moments(partial(self._moments_from_whole, encoder, rows))
            return Encoded(encoder, design, key)

        key = self.features, fingerprint(rows)
        return self._memo.get(key, make)

    def test(self, train: Encoded, rows: Rows) -> Design:
        """The design of other rows under a training set's encoding."""
        if np.array_equal(rows, train.design.rows):
            return train.design
        key = train.key, fingerprint(rows)
        return self._memo.get(key, lambda: self._design(train.encoder, rows))

    def pair(self, train_rows: Rows, test_rows: Rows) -> tuple[Design, Design]:
        train = self.train(train_rows)
        return train.design, self.test(train, test_rows)

    def encoder(self, rows: Rows) -> Encoder:
        encoder = Encoder.fit(self.features, self.columns.log1p, self.gaps, self.inputs, rows)
        if encoder.term_count > self._limits.terms:
            levels = {
                n: len(c.levels) for n, c in encoder.coders.items() if isinstance(c, LevelCoder)
            }
            fix = "Lower features.degree, set features.interactions=false"
            if 2 * sum(levels.values()) > encoder.term_count:
                widest = max(levels, key=levels.__getitem__)
                fix = f"Drop '{widest}', which has {levels[widest]:,} levels"
            raise InputError(
                f"The features expand to {encoder.term_count:,} terms, over the limit of "
                f"{self._limits.terms:,}. {fix}, use fewer columns, or raise limits.terms."
            )
        return encoder

    def _moments_from_whole(self, encoder: Encoder, rows: Rows) -> Moments | None:
        """Those of the table, less those of the other rows: two passes for any number of folds.

        This holds only where the table teaches the same encoding as these rows do.
        """
        every = np.arange(len(self.target))
        if 3 * len(rows) < 2 * len(every):
            return None
        # As text, since a fill of NaN would not equal itself.
        if repr(encoder) != self._memo.get(
            (self.features, "all"), lambda: repr(self.encoder(every))
        ):
            return None
        rest = rows_without(every, rows)
        part = self._design(encoder, rest).moments if rest.size else None
        whole = self._memo.get(
            (self.features, "moments"), lambda: self._design(encoder, every).moments
        )
        return whole.without(part) if part else whole

    def _design(self, encoder: Encoder, rows: Rows) -> Design:
        weights = None if self._weights is None else self._weights[rows]
        encode = partial(encoder.matrix, self.inputs)
        X = Deferred(encode) if encoder.is_long(rows) else encode(rows)
        return Design(
            X, self._y[rows], encoder.terms, rows, weights, encoder.features, self.pair, self._frame
        )


def in_target_units(values: Floats, transform: str) -> Floats:
    """Undo `features.target_transform`."""
    with np.errstate(over="ignore"):
        return (
            values if transform == "none" else {"log": np.exp, "log1p": np.expm1}[transform](values)
        )


def on_fitted_scale(values: Floats, transform: str) -> Floats:
    """Apply `features.target_transform`."""
    with np.errstate(divide="ignore"):
        return (
            values if transform == "none" else {"log": np.log, "log1p": np.log1p}[transform](values)
        )


def _transformed(target: pd.Series, transform: str) -> Floats:
    if transform == "none":
        return target.to_numpy()
    floor = 0 if transform == "log" else -1
    if (bad := target[target <= floor]).size:
        other = "log1p" if bad.min() > -1 else "none"
        raise InputError(
            f"features.target_transform={transform} needs '{target.name}' above {floor}, but "
            f"{counted(bad.size, 'value')} are not ({bad.iloc[0]:g} in row {bad.index[0]}). Drop "
            f"those rows with a cleaning rule, or set it to {other}."
        )
    return on_fitted_scale(target.to_numpy(), transform)
