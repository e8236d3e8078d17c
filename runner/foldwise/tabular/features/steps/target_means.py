"""Target encoding: each level of a text column becomes its shrunken mean of the target."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from foldwise.config.settings import Columns, Count
from foldwise.core.arrays import Floats, Integers, Rows
from foldwise.core.columns import present
from foldwise.core.lazy import np, pd
from foldwise.core.messages import Note
from foldwise.core.results import State, aggregate_line
from foldwise.core.sql.values import Sql
from foldwise.core.wording import listed
from foldwise.data.identifiers import has_repeating_levels
from foldwise.tabular.design.base import Term
from foldwise.tabular.features.columns import Levels
from foldwise.tabular.features.steps.base import FeatureStep, TrainingSet, check_text
from foldwise.tabular.features.transform import Transform
from foldwise.tabular.sql.terms import SqlColumn, SqlLevels

_FOLDS = 10
"""The folds for cross-fitting, which keeps a row's own target out of its encoding."""


class TargetEncode(FeatureStep):
    name, position = "target_means", 26

    target_encode: Columns = ()
    """Text columns to replace by the target's shrunken mean in each level, cross-fitted. A column
    whose values repeat too seldom for a term each is added by itself."""
    most_levels: Count | None = None
    """A text column with more levels than this is target-encoded too. By default there is no
    limit, except 100 for `gradient_boosting`, `gam` and `auto`. These three fit a random effect for
    each level of such a column in place of its target mean."""

    @property
    def named_columns(self) -> Mapping[str, Columns]:
        return {"target_encode": self.target_encode}

    def claim_text_columns(self, frame: pd.DataFrame, names: list[str]) -> TargetEncode:
        repeating = [name for name in names if has_repeating_levels(frame[name])]
        return replace(self, target_encode=(*self.target_encode, *repeating))

    def check_columns(self, frame: pd.DataFrame, kinds: Mapping[str, str]) -> None:
        fix = "If they are codes, name it in features.categorical too."
        check_text("target_encode", self.target_encode, kinds, fix)

    def fit(self, training: TrainingSet) -> Iterator[TargetMean]:
        for name in encoded_columns(training, self.target_encode, self.most_levels):
            codes, labels, *_ = training.levels(name)
            outputs, y, weights = _responses(training)
            seen, codes = np.unique(codes, return_inverse=True)
            folds = np.random.RandomState(0).permutation(len(codes)) % _FOLDS
            own = np.empty(y.shape)
            for fold in np.unique(folds):
                others = folds != fold
                means = _shrunken_means(codes[others], y[others], weights[others], len(seen))
                own[~others] = means[codes[~others]]
            means = _shrunken_means(codes, y, weights, len(seen))
            levels = [labels[code] for code in seen]
            yield TargetMean(name, outputs, levels, means.tolist(), (training.rows, own))

    def summary(self, training: TrainingSet) -> Mapping[str, str]:
        names = [t.column for t in training.transforms if isinstance(t, TargetMean)]
        return {"Features": aggregate_line(f"target means of {listed(names)}")} if names else {}


def encoded_columns(training: TrainingSet, named: Columns, most_levels: int | None) -> list[str]:
    """The text columns that are `named`, or have more than `most_levels` levels."""
    asked = present(named, training.level_columns)
    return [
        name
        for name in training.level_columns
        if name in asked or (most_levels and len(training.levels(name).labels) > most_levels + 1)
    ]


def _responses(training: TrainingSet) -> tuple[list[str], Floats, Floats]:
    """The names of the outputs if there are several, the responses (rows, outputs), and weights."""
    y, weights, target = training.y, training.weights, training.target
    weights = np.ones(len(y)) if weights is None else weights
    if (exposure := training.exposure) is not None:
        y, weights = y / exposure, weights * exposure
    if labels := target.output_labels:
        shares = np.ascontiguousarray(target.response_matrix(y)[:, 1:], float)
        return labels[1:], shares, weights / weights.mean()
    return [], target.main_column(y)[:, None], weights / weights.mean()


def _shrunken_means(codes: Integers, y: Floats, weights: Floats, count: int) -> Floats:
    """Each level's mean, shrunk as a random effect would be. The last row is the overall mean."""
    totals, overall = np.bincount(codes, weights, count)[:, None], np.average(y, 0, weights)
    centred = y - overall
    sums = np.column_stack([np.bincount(codes, weights * column, count) for column in centred.T])
    levels, total = np.count_nonzero(totals), totals.sum()
    # The variances within and between levels, by the analysis of variance.
    explained = (sums**2 / np.where(totals > 0, totals, 1)).sum(axis=0)
    within = np.maximum(weights @ centred**2 - explained, 0) / max(len(y) - levels, 1)
    between = np.maximum(explained - (levels - 1) * within, 0) / max(
        total - (totals**2).sum() / total, 1
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        effects = np.nan_to_num(sums * between / (totals * between + within), posinf=0, neginf=0)
    return np.asarray(overall + np.vstack([effects, np.zeros(y.shape[1])]))


@dataclass(frozen=True)
class TargetMean(Transform):
    name = "target_mean"

    outputs: list[str]
    """The classes whose shares it gives, if there are more than two."""
    levels: list[str]
    means: list[list[float]]
    """The means of each level, then the overall means, which an unseen level gets."""
    cross_fitted: tuple[Rows, Floats] | None = field(default=None, compare=False, repr=False)
    """The training rows and their out-of-fold means, so that no row sees its own target."""

    @property
    def terms(self) -> list[Term]:
        names = [f"{self.column} (share of {output})" for output in self.outputs]
        return [Term(name, self.column) for name in names or [self.column]]

    def apply(self, column: Levels) -> Floats:
        values = np.array(self.means)[self._positions(column)]
        if self.cross_fitted is not None and column.rows is not None:
            rows, own = self.cross_fitted
            places = rows.searchsorted(column.rows).clip(max=len(rows) - 1)
            is_training = rows[places] == column.rows
            values[is_training] = own[places[is_training]]
        return np.asarray(values if self.outputs else values[:, 0])

    def to_sql(self, column: Sql) -> SqlColumn:
        levels = SqlLevels.of(column, self.levels, self.column)
        means = [
            levels.lookup(dict(enumerate(own)), overall).named(f"{self.column} mean")
            for *own, overall in zip(*self.means, strict=True)
        ]
        return means if self.outputs else means[0]

    def notes(self, column: Levels) -> Iterator[Note]:
        unseen = self._positions(column) < 0
        template = "{column}={level} was not seen in training, so it gets the overall mean"
        level = np.array(column.labels, object)[column.codes[unseen]]
        yield Note("unseen_level", unseen, template, column=self.column, level=level)

    def state(self) -> State:
        return super().state() | {"cross_fitted": None}

    def _positions(self, column: Levels) -> Integers:
        return np.asarray(pd.Index(self.levels).get_indexer(column.labels)[column.codes])
