"""Top-N ranking metrics. Each user's list counts once, however many test rows the user has."""

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.core.messages import AggregateFinding, Finding, Harm
from foldwise.metrics.base import Metric, Predictions


class ListMetric(Metric):
    """A metric that sums a gain over each list's hits, and averages that over the lists."""

    target_kinds = ("lists",)
    higher_is_better = True
    bounds = 0, 1

    def __init__(self, n: int = 10) -> None:
        self.n = n

    def gains(self, ranks: Integers, relevant: Integers) -> Floats:
        """The gain of each hit, given its rank and the number of relevant items of its user."""
        raise NotImplementedError

    def scores(self, predictions: Predictions) -> Floats:
        return predictions.mean(self._parts(predictions)) / predictions.mean(_shares(predictions))

    def influence(self, predictions: Predictions) -> Floats:
        parts, shares = self._parts(predictions), _shares(predictions)
        score = parts.sum() / shares.sum()
        return np.asarray(score + (parts - score * shares) / shares.mean())

    def why_undefined(self, actual: Floats) -> Finding:
        return AggregateFinding(
            "undefined_metric",
            "{metric} is undefined, since no test row is a new item that its user chose. Use "
            "another split, or a lower ranking.threshold.",
            harm=Harm.MINOR,
            metric=self.label,
        )

    def _parts(self, predictions: Predictions) -> Floats:
        ranks, relevant = predictions.columns["rank"], predictions.columns["relevant"]
        hits, parts = np.flatnonzero(ranks), np.zeros(len(ranks))
        parts[hits] = self.gains(ranks[hits].astype(int), relevant[hits].astype(int))
        return parts


def _shares(predictions: Predictions) -> Floats:
    """Each row's share of its list, so that the rows of a list count as one."""
    relevant = predictions.columns["relevant"]
    return np.asarray((relevant > 0) / np.maximum(relevant, 1))


class Ndcg(ListMetric):
    name, label, position, is_headline = "ndcg", "nDCG", 1, True
    meaning = "how near the top of each user's list their next choices are, where 1 is perfect"

    def gains(self, ranks: Integers, relevant: Integers) -> Floats:
        possible = np.minimum(relevant, self.n)
        ideal = np.cumsum(1 / np.log2(np.arange(possible.max(initial=0)) + 2))
        return np.asarray(1 / np.log2(ranks + 1) / ideal[possible - 1])


class ListPrecision(ListMetric):
    name, label, position, is_headline = "precision", "Precision", 2, True
    meaning = "the share of a user's list that they went on to choose"

    def gains(self, ranks: Integers, relevant: Integers) -> Floats:
        return np.full(len(ranks), 1 / self.n)


class ListRecall(ListMetric):
    name, label, position, is_headline = "recall", "Recall", 3, True
    meaning = "the share of a user's next choices that their list holds"

    def gains(self, ranks: Integers, relevant: Integers) -> Floats:
        return np.asarray(1 / relevant)


class Coverage(ListMetric):
    name, label, position = "coverage", "Coverage", 4
    meaning = "the share of the items that are in anyone's list"

    def influence(self, predictions: Predictions) -> Floats:
        """Coverage is not an average over users, so it has no standard error."""
        return np.full(len(predictions.actual), np.nan)

    def _parts(self, predictions: Predictions) -> Floats:
        return np.asarray(predictions.columns["coverage"] * _shares(predictions))
