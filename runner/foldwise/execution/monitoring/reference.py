"""model/reference.json: what a run stores of its rows, for new ones to be compared with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from foldwise.core.arrays import Arrays, Integers, taken, weights_of
from foldwise.core.binning import spread_sample
from foldwise.core.lazy import np, pd
from foldwise.core.memo import Memo, fingerprint
from foldwise.core.results import State
from foldwise.data.cleaned import Cleaned
from foldwise.execution.evaluation import CrossValidation
from foldwise.execution.monitoring.bins import Bins, LevelBins, bin_count, learn_bins, restore_bins
from foldwise.execution.monitoring.calibration import Calibration, MeanError
from foldwise.execution.monitoring.dependence import Clusters, effective_rows, time_blocks
from foldwise.execution.serving.training_rows import TrainingRows
from foldwise.metrics.base import Predictions
from foldwise.store.folder import Folder
from foldwise.tabular.features.columns import GAP_LEVEL, Input, Levels
from foldwise.tabular.features.inputs import FeatureColumns
from foldwise.targets.base import Target
from foldwise.task import Recipe, Task

REFERENCE = "model/reference"
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 10_000, 1_000, 1_000_000
"""A longer or wider table is described from a sample. 10,000 rows give a share to 0.01."""


@dataclass(frozen=True)
class RowRoles:
    """The cleaned columns that say what a row is."""

    group: Sequence[str] = ()
    time: str | None = None
    frequency: str | None = None

    @property
    def columns(self) -> list[str]:
        """Those that a comparison needs."""
        return [*self.group, *filter(None, [self.frequency])]

    def groups(self, frame: pd.DataFrame) -> np.ndarray | None:
        """A label for each row's group that holds across batches, if the rows say."""
        if not self.group or not set(self.group) <= set(frame.columns):
            return None
        keys = frame[list(self.group)]
        labels = np.asarray(pd.util.hash_pandas_object(keys, index=False))
        # A row with no group is a group of its own.
        is_alone = np.asarray(keys.isna().all(axis=1))
        return np.where(is_alone, np.asarray(frame.index, np.uint64), labels)


@dataclass(frozen=True)
class Distribution:
    """How one column, or the prediction, was spread in training."""

    bins: Bins
    shares: list[list[float]]
    """The share of rows in each bin. If there are two such lists, any mixture of them is normal."""
    rows: float
    """How many independent rows they are worth."""
    correlations: list[float]
    """How alike the rows of one group are, and those of one block of time."""
    typical: Sequence[object] = ()
    """For a column, some values that stand for all of its values."""
    moments: list[list[float]] = field(default_factory=list)
    """For a predicted number, the mean and standard deviation that go with each of `shares`."""

    def state(self) -> State:
        return vars(self) | {"bins": vars(self.bins)}

    @classmethod
    def restore(cls, state: State) -> Distribution:
        fields: State = state | {"bins": restore_bins(state["bins"])}
        return cls(**fields)


@dataclass(frozen=True)
class Reference:
    roles: RowRoles
    cluster_sizes: list[float]
    """The rows in a group, and in a block of time."""
    kinds: dict[str, str]
    """How each column is read: as `number` or `text`, or as `gaps` if only those are compared."""
    columns: dict[str, Distribution]
    predicted: Distribution | None
    calibration: list[MeanError]
    """The bias and the tilt of the test predictions, if they have any."""

    @classmethod
    def stored_in(cls, run: Folder) -> Reference | None:
        """None for a run of an earlier release, or of a task that stores none."""
        if f"{REFERENCE}.json" not in run.checksums:
            return None
        state = run.state("reference")
        return cls(
            RowRoles(**state["roles"]),
            state["cluster_sizes"],
            {name: kind for name, kind, _ in state["columns"]},
            {name: Distribution.restore(own) for name, _, own in state["columns"]},
            state["predicted"] and Distribution.restore(state["predicted"]),
            [MeanError(*one) for one in state["calibration"]],
        )


def reference_state(
    data: Cleaned, task: Task[Recipe], result: CrossValidation, encoding: State, memo: Memo
) -> State:
    """Describe the saved model's rows. `encoding` is that part of a tabular model's state."""
    dataset, evaluation, target = data.dataset, result.evaluation, task.target
    roles = RowRoles(dataset.group_columns, dataset.time, dataset.frequency)
    # New rows are always later, so of a date or a time only the gaps can be compared.
    kinds = {
        name: kind if kind == "text" or (kind == "number" and name != roles.time) else "gaps"
        for name, kind in encoding["columns"]
    }
    most = min(max(_MOST_CELLS // (len(kinds) + 1), _FEWEST_ROWS), _MOST_ROWS)
    rows = evaluation.train[spread_sample(len(evaluation.train), most)]

    everywhere = Clusters(data.structure.groups, time_blocks(data.structure.times))
    clusters = everywhere.take(rows)

    def columns() -> list[tuple[str, str, State]]:
        frame = data.frame[list(kinds)].iloc[rows]
        values = ((name, kind, column_values(frame, name, kind)) for name, kind in kinds.items())
        return [(name, kind, describe_column(own, clusters).state()) for name, kind, own in values]

    def training_rows() -> State:
        return vars(TrainingRows.of(data, evaluation.train, kinds))

    key = tuple(kinds.items()), fingerprint(rows)
    samples = [(predicted_values(target, result.fitted.predict(rows)), clusters)]
    calibration: list[MeanError] = []
    if evaluation.folds:
        at = evaluation.sample(_MOST_ROWS)
        tested, own = taken(evaluation.predictions, at), everywhere.take(evaluation.rows[at])
        samples.append((predicted_values(target, tested), own))
        actual, weights = task.actual[evaluation.rows[at]], weights_of(evaluation.weights, at)
        predictions = Predictions(actual, tested, weights=weights)
        if found := Calibration.of(target, predictions, own):
            calibration = [found.bias, found.tilt]
    # With no test rows, a model that memorises has no predictions that are like new ones.
    is_known = evaluation.folds or not result.tuned.recipe.model.memorises
    return {
        "roles": vars(roles),
        "cluster_sizes": everywhere.take(evaluation.train).sizes,
        "columns": memo.get(key, columns),
        "training_rows": memo.get((key, dataset.target, dataset.time, dataset.id), training_rows),
        "predicted": describe_predictions(samples).state() if is_known else None,
        "calibration": calibration,
    }


def describe_column(values: Input, clusters: Clusters) -> Distribution:
    bins = learn_bins(values)
    placed = bins.of(values)
    shares = [_shares(bins, placed)]
    if isinstance(bins, LevelBins) and isinstance(values, Levels):
        # Good and Turing: new levels will be as common as those that just one row or group had.
        units = np.arange(len(placed)) if clusters.groups is None else clusters.groups
        pairs = np.unique(values.codes.astype(np.int64) * len(placed) + units)
        is_lone = np.bincount(pairs // len(placed), minlength=len(values.labels)) == 1
        is_lone[-1] = False
        shares.append(_shares(bins, np.where(is_lone[values.codes], bins.new, placed)))
    correlations = clusters.correlations(placed, bins.is_ordered)
    rows = effective_rows(len(placed), clusters.sizes, correlations)
    return Distribution(bins, shares, rows, correlations, bins.typical(values))


def describe_predictions(samples: Sequence[tuple[Input, Clusters]]) -> Distribution:
    """Describe the saved model's predictions for its own rows, and any test predictions.

    Neither is always like those for new rows. A forest's own are too extreme, and the test
    predictions come from other fits, which matters if the model gives few distinct values.
    """
    first, clusters = samples[0]
    bins = learn_bins(first)
    placed = [(bins.of(values), own) for values, own in samples]
    correlations = clusters.correlations(placed[0][0], bins.is_ordered)
    rows = min(effective_rows(len(at), own.sizes, correlations) for at, own in placed)
    numbers = [values for values, _ in samples if not isinstance(values, Levels)]
    moments = [[float(values.mean()), float(values.std())] for values in numbers]
    return Distribution(
        bins, [_shares(bins, at) for at, _ in placed], rows, correlations, (), moments
    )


def _shares(bins: Bins, placed: Integers) -> list[float]:
    return list((np.bincount(placed, minlength=bin_count(bins)) / len(placed)).tolist())


def column_values(frame: pd.DataFrame, name: str, kind: str) -> Input:
    """A cleaned column as the model reads it."""
    if kind == "gaps":
        return np.where(frame[name].isna(), np.nan, 0.0)
    return FeatureColumns({name: kind}, {}, []).read(frame[[name]])[name]


def predicted_values(target: Target, prediction: Arrays) -> Input:
    """The predicted number, the probability of the positive class, or one of many classes."""
    if len(target.labels) > 2:
        return Levels(prediction["predicted"].astype(np.intp), [*target.labels, GAP_LEVEL])
    return prediction[target.columns[-1] if target.labels else "predicted"]
