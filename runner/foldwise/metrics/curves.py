"""How well the probabilities put the rows in order: the areas under two curves."""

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
    """What each threshold would call positive. Each distinct probability is one, highest first."""

    probabilities: Floats
    is_positive: Flags
    weights: Floats | None = None

    @cached_property
    def thresholds(self) -> Floats:
        return self._sorted[self._ends]

    @cached_property
    def hits(self) -> Floats:
        """The weight of the positive rows at or above each threshold."""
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
        """The weight of all the rows at or above each threshold."""
        if self.weights is None:
            return np.asarray(self._ends + 1.0)
        return np.cumsum(self.weights[self._order])[self._ends]

    @cached_property
    def false_alarms(self) -> Floats:
        return self.called - self.hits

    @cached_property
    def places(self) -> Integers:
        """Each row's own threshold."""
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


class CurveMetric(ClassMetric):
    """Of more than two classes, the mean over those that occur of each against the rest."""

    higher_is_better = True

    def area(self, cuts: Cuts) -> float:
        raise NotImplementedError

    def area_influence(self, cuts: Cuts) -> Floats:
        raise NotImplementedError

    def scores(self, predictions: Predictions) -> Floats:
        groups = self._cuts(predictions)
        return np.array([np.mean([self.area(cuts) for cuts in own] or np.nan) for own in groups])

    def influence(self, predictions: Predictions) -> Floats:
        [own] = self._cuts(predictions)
        parts = [self.area_influence(cuts) for cuts in own]
        return np.asarray(np.mean(parts or [np.full(len(predictions.actual), np.nan)], axis=0))

    def _cuts(self, predictions: Predictions) -> list[list[Cuts]]:
        """Per group, those of each judged class that some of its rows have and others lack."""

        # A baseline's shares are lowest where a fold holds many of a class, which is no order.
        alike = np.broadcast_to(0.0, len(predictions.actual))

        def of_group(rows: slice) -> list[Cuts]:
            actual, weights = predictions.actual[rows], weights_of(predictions.weights, rows)
            columns = (
                dict.fromkeys(self.columns, alike)
                if predictions.is_baseline
                else predictions.columns
            )
            return [
                Cuts(columns[self.columns[code]][rows], is_positive, weights)
                for code in self.judged_classes
                if (is_positive := actual == code).any() and not is_positive.all()
            ]

        return predictions.shared("cuts", lambda: list(map(of_group, predictions.groups)))


class Auc(CurveMetric):
    name, label, position, is_headline = "auc", "AUC", 2, True
    meaning = "the chance that a row of the class is given a higher probability than another row"

    def area(self, cuts: Cuts) -> float:
        return float(np.diff(cuts.false_alarms, prepend=0) @ _middles(cuts.hits)) / float(
            cuts.false_alarms[-1]
        )

    def area_influence(self, cuts: Cuts) -> Floats:
        """From DeLong's placements: the share of the other side that a row is in order with."""
        area, total = self.area(cuts), cuts.called[-1]
        positive = (1 - _middles(cuts.false_alarms) - area) * total / cuts.hits[-1]
        negative = (_middles(cuts.hits) - area) * total / cuts.false_alarms[-1]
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
        """A row moves the precision at every threshold from its own down."""
        precision, reach = cuts.hits / cuts.called, np.diff(cuts.hits, prepend=0) / cuts.called
        negative = -np.cumsum((reach * precision)[::-1])[::-1]
        positive = negative + np.cumsum(reach[::-1])[::-1] + precision - self.area(cuts)
        own = np.where(cuts.is_positive, positive[cuts.places], negative[cuts.places])
        return own * float(cuts.called[-1] / cuts.hits[-1])


def _middles(totals: Floats) -> Floats:
    """The share of a running total that lies above each threshold, with ties counting half."""
    return (totals - np.diff(totals, prepend=0) / 2) / float(totals[-1])
