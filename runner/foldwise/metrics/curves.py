"""The areas under the ROC curve and the precision-recall curve."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from foldwise.core.arrays import Flags, Floats, Integers, weights_of
from foldwise.core.lazy import np
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.metrics.base import Predictions
from foldwise.metrics.probabilities import ClassMetric


@dataclass(frozen=True)
class Cuts:
    """The counts of true and false positives at each distinct probability, highest first."""

    probabilities: Floats
    is_positive: Flags
    weights: Floats | None = None

    @cached_property
    def thresholds(self) -> Floats:
        return self._sorted[self._ends]

    @cached_property
    def hits(self) -> Floats:
        """The true positives: the weight of the positive rows at or above each threshold."""
        if self.weights is not None:
            return np.cumsum((self.is_positive * self.weights)[self._order])[self._ends]
        # Sorting values is several times quicker than finding their order.
        positives = np.sort(-self.probabilities.compress(self.is_positive))
        firsts = np.searchsorted(-self.thresholds, positives)
        return np.cumsum(np.bincount(firsts, minlength=len(self._ends))).astype(np.float64)

    @property
    def rows(self) -> Integers:
        """How many rows are at or above each threshold."""
        return self._ends + 1

    @cached_property
    def called(self) -> Floats:
        """The predicted positives: the weight of all the rows at or above each threshold."""
        if self.weights is None:
            return np.asarray(self._ends + 1.0)
        return np.cumsum(self.weights[self._order])[self._ends]

    @cached_property
    def false_alarms(self) -> Floats:
        return self.called - self.hits

    @cached_property
    def places(self) -> Integers:
        """The index in `thresholds` of each row's probability."""
        places = np.empty(len(self._order), np.intp)
        places[self._order] = np.repeat(np.arange(len(self._ends)), np.diff(self._ends, prepend=-1))
        return places

    @cached_property
    def _order(self) -> Integers:
        return np.argsort(-self.probabilities)

    @cached_property
    def _sorted(self) -> Floats:
        return -np.sort(-self.probabilities)

    @cached_property
    def _ends(self) -> Integers:
        return np.flatnonzero(np.append(self._sorted[1:] != self._sorted[:-1], True))


_Curves = list[tuple["Integers | slice", Cuts]]
"""One class's curve in each period, with the positions of that period's rows."""


class CurveMetric(ClassMetric):
    """An area under a curve. With more than two classes it is macro-averaged, one against the
    rest."""

    higher_is_better = is_share = True

    def area(self, cuts: Cuts) -> float:
        raise NotImplementedError

    def area_influence(self, cuts: Cuts) -> Floats:
        raise NotImplementedError

    def scores(self, predictions: Predictions) -> Floats:
        groups = self._curves(predictions)
        return np.array([np.mean(list(map(self._mean_area, own)) or np.nan) for own in groups])

    def influence(self, predictions: Predictions) -> Floats:
        [own] = self._curves(predictions)
        parts = [self._mean_influence(curves, predictions.row_weights) for curves in own]
        return np.asarray(np.mean(parts or [np.full(len(predictions.actual), np.nan)], axis=0))

    def _mean_area(self, curves: _Curves) -> float:
        """Both areas are means over the positive rows, so those weigh each period."""
        positives = np.array([cuts.hits[-1] for _, cuts in curves])
        return float(positives / positives.sum() @ [self.area(cuts) for _, cuts in curves])

    def _mean_influence(self, curves: _Curves, weights: Floats) -> Floats:
        mean, influence = self._mean_area(curves), np.zeros(len(weights))
        for at, cuts in curves:
            within = self.area_influence(cuts) * (cuts.hits[-1] / cuts.called[-1])
            influence[at] = within + cuts.is_positive * (self.area(cuts) - mean)
        return influence * float(weights.sum() / sum(cuts.hits[-1] for _, cuts in curves))

    def _curves(self, predictions: Predictions) -> list[list[_Curves]]:
        """For each group, the curves of each scored class that has positive and negative rows."""
        # A baseline's probabilities differ only between folds, which is no real ranking, so its
        # rows are treated as tied.
        alike = np.broadcast_to(0.0, len(predictions.actual))

        def of_class(rows: slice, code: int) -> _Curves:
            column = alike if predictions.is_baseline else predictions.columns[self.columns[code]]
            is_positive = predictions.actual[rows] == code
            weights = weights_of(predictions.weights, rows)

            def within(parts: list[Integers | slice]) -> _Curves:
                return [
                    (at, Cuts(column[rows][at], own, weights_of(weights, at)))
                    for at in parts
                    if (own := is_positive[at]).any() and not own.all()
                ]

            return within(predictions.by_period(rows)) or within([slice(None)])

        def of_group(rows: slice) -> list[_Curves]:
            return [curves for code in self.judged_classes if (curves := of_class(rows, code))]

        return predictions.shared("cuts", lambda: list(map(of_group, predictions.groups)))


class Auc(CurveMetric):
    name, label, position, is_headline = "auc", "AUC", 2, True
    meaning = "the chance that a row of the class is given a higher probability than another row"

    def area(self, cuts: Cuts) -> float:
        return float(np.diff(cuts.false_alarms, prepend=0) @ _mid_rank_shares(cuts.hits)) / float(
            cuts.false_alarms[-1]
        )

    def area_influence(self, cuts: Cuts) -> Floats:
        """DeLong's placement values: the share of the other class that a row is ranked correctly
        against."""
        area, total = self.area(cuts), cuts.called[-1]
        positive = (1 - _mid_rank_shares(cuts.false_alarms) - area) * total / cuts.hits[-1]
        negative = (_mid_rank_shares(cuts.hits) - area) * total / cuts.false_alarms[-1]
        return np.asarray(np.where(cuts.is_positive, positive[cuts.places], negative[cuts.places]))

    def why_undefined(self, actual: Floats) -> Finding:
        return AggregateFinding(
            "undefined_metric",
            "auc and average_precision are left empty: the scored rows are all of one class. Test "
            "on more rows.",
        )


class AveragePrecision(CurveMetric):
    name, label, position = "average_precision", "average precision", 3
    meaning = "the precision at each row of the class in turn, from the likeliest down, averaged"

    def area(self, cuts: Cuts) -> float:
        return float(np.diff(cuts.hits, prepend=0) @ (cuts.hits / cuts.called) / cuts.hits[-1])

    def area_influence(self, cuts: Cuts) -> Floats:
        """Each row affects the precision at its own threshold and at all lower ones."""
        precision, reach = cuts.hits / cuts.called, np.diff(cuts.hits, prepend=0) / cuts.called
        negative = -np.cumsum((reach * precision)[::-1])[::-1]
        positive = negative + np.cumsum(reach[::-1])[::-1] + precision - self.area(cuts)
        own = np.where(cuts.is_positive, positive[cuts.places], negative[cuts.places])
        return own * float(cuts.called[-1] / cuts.hits[-1])


def _mid_rank_shares(totals: Floats) -> Floats:
    """The share of a cumulative count that is above each threshold, with ties counting half."""
    return (totals - np.diff(totals, prepend=0) / 2) / float(totals[-1])
