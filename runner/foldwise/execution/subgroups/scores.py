"""The scores, calibration and error rates of one subgroup, each with its interval."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from foldwise.core.arrays import Arrays, Flags, Floats, Integers, taken, weights_of
from foldwise.core.lazy import np
from foldwise.metrics.base import Metric, Predictions, score_table
from foldwise.metrics.calibration import CalibrationSlope, MeanResidual
from foldwise.metrics.intervals import Share, estimate
from foldwise.targets.base import Target
from foldwise.task import Evaluation


class Score(NamedTuple):
    """The last columns of a line of subgroups.csv."""

    metric: str
    value: float
    lower: float
    upper: float
    baseline: float = float("nan")


class TestRows(NamedTuple):
    """Some of a run's test predictions."""

    evaluation: Evaluation
    target: Target
    outcomes: Floats
    """The `actual` of every row of the table."""
    at: Integers
    """Their positions in `evaluation`."""

    @property
    def actual(self) -> Floats:
        return self.outcomes[self.evaluation.rows[self.at]]

    @property
    def row_count(self) -> int:
        """How many rows of the table they are for. Repeated splits test a row more than once."""
        return int(np.count_nonzero(np.bincount(self.evaluation.rows[self.at])))

    def predictions(self, is_baseline: bool = False) -> Predictions:
        whole = self.evaluation.baseline if is_baseline else self.evaluation.predictions
        return self._pair(self.actual, taken(whole, self.at), is_baseline)

    def scores(self) -> Iterator[Score]:
        """The target's metrics, then calibration, then any error rates. Some may be NaN."""
        model, sampling = self.predictions(), self.evaluation.sampling(self.at)
        metrics = [m for m in self.target.metrics if m.name not in self._undefined(model)]
        baselines = score_table(metrics, self.predictions(is_baseline=True))[0]
        for metric, baseline in zip(metrics, baselines.tolist(), strict=True):
            yield Score(metric.name, *estimate(metric, model, sampling), baseline)
        if not (self.target.class_values or self.target.predicts_numbers):
            return
        actual, predicted = model.actual, model.columns["predicted"]
        if len(self.target.class_values) == 2:
            given = self.target.estimates(model.columns)[:, 1]
            yield self._score("calibration_gap", MeanResidual(), actual, given)
            yield self._score("calibration_slope", CalibrationSlope(), actual, given)
            yield self._score("positive_rate", Share(), actual)
            yield self._score("flagged_rate", Share(), predicted)
            for name, code in ("false_positive_rate", 0), ("false_negative_rate", 1):
                if (is_of_class := actual == code).any():
                    own = self._replace(at=self.at[is_of_class])
                    yield own._score(name, Share(), (predicted != code)[is_of_class])
        elif self.target.class_values:
            given = self.target.estimates(model.columns).max(axis=1)
            yield self._score("confidence_gap", MeanResidual(), actual == predicted, given)
            yield self._score("error_rate", Share(), actual != predicted)
        elif self.target.predicts_mean:
            yield self._score("mean_residual", MeanResidual(), actual, predicted)
        else:
            yield self._score("share_below", Share(), actual <= predicted)

    def divided(self, is_inside: Flags) -> tuple[TestRows, TestRows]:
        """Those that `is_inside` marks, and the rest."""
        return self._replace(at=self.at[is_inside]), self._replace(at=self.at[~is_inside])

    def losses(self) -> Floats:
        """Each row's loss. With classes, it is adjusted for how unsure the model said it was.

        Rows near the boundary between classes have a large log loss even under a perfect model. So
        each row's expected loss, the entropy of its probabilities, is replaced by the average one.
        """
        model = self.predictions()
        with np.errstate(all="ignore"):
            losses = self.target.loss_metric.influence(model)
        if not self.target.class_values or self.target.loss_metric.name != "log_loss":
            return losses
        given = self.target.estimates(model.columns)
        expected = -(given * np.log(np.maximum(given, 1e-300))).sum(axis=1)
        return np.asarray(losses - expected + expected.mean())

    def unexplained(self) -> Floats:
        """The model's loss as a share of the run's baseline's, and of these rows' own baseline's.

        Either alone misleads. A band of a strong feature has little variation of its own left to
        explain, and a group near the overall mean has little for the run's baseline to miss.
        """
        model, metric = self.predictions(), self.target.loss_metric
        guess = self.target.baseline(model.actual, model.weights, len(self.at))
        baselines = self.predictions(is_baseline=True), self._pair(model.actual, guess)
        with np.errstate(all="ignore"):
            return np.asarray(metric.score(model) / np.array(list(map(metric.score, baselines))))

    def smallest_cell(self) -> int:
        """The fewest rows that any of the scores counts.

        With classes, the rates give away every cell of the subgroup's confusion matrix.
        """
        if not self.target.class_values:
            return self.row_count
        _, first = np.unique(self.evaluation.rows[self.at], return_index=True)
        actual, predicted = self.actual[first], self.predictions().columns["predicted"][first]
        cells = (
            2 * actual + predicted if len(self.target.class_values) == 2 else actual == predicted
        )
        return int(np.unique(cells, return_counts=True)[1].min())

    def _undefined(self, model: Predictions) -> set[str]:
        """The metrics that would give a number here, though they mean nothing for these rows."""
        if len(self.target.class_values) != 2:
            return {"coverage"}  # The catalogue's coverage belongs to all the lists together.
        names = set() if model.columns["predicted"].any() else {"precision"}
        if not model.actual.any():
            names |= {"recall", "f1"}
        return names if np.ptp(model.actual) else names | {"balanced_accuracy", "mcc"}

    def _score(
        self, name: str, metric: Metric, actual: np.ndarray, predicted: Floats | None = None
    ) -> Score:
        pair = self._pair(
            actual.astype(float), {} if predicted is None else {"predicted": predicted}
        )
        return Score(name, *estimate(metric, pair, self.evaluation.sampling(self.at)))

    def _pair(self, actual: Floats, columns: Arrays, is_baseline: bool = False) -> Predictions:
        evaluation = self.evaluation
        units = evaluation.rows if evaluation.clusters is None else evaluation.clusters
        weights = weights_of(evaluation.weights, self.at)
        return Predictions(
            actual,
            columns,
            weights=weights,
            is_baseline=is_baseline,
            units=units[self.at],
            periods=evaluation.periods(self.at),
        )
