"""Harrell's concordance, with its influence function.

Two rows can be compared if the first to end did so in the event. A row that is censored at the time
of an event outlasts it, and two events at one time are not compared.
"""

from __future__ import annotations

from collections.abc import Sequence

from foldwise.parts import AggregateFinding, Finding, Floats, Integers, Metric, Predictions, np


class Concordance(Metric):
    name, label, position, is_headline = "concordance", "concordance", 1, True
    meaning = "of two rows, how often the one that had the event first was predicted to"
    target_kinds, higher_is_better, bounds, is_share = ("duration",), True, (0, 1), True

    def scores(self, predictions: Predictions) -> Floats:
        return np.array([score for score, _ in _by_group(predictions)])

    def influence(self, predictions: Predictions) -> Floats:
        return _by_group(predictions)[0][1]

    def why_undefined(self, actual: Floats) -> Finding:
        return AggregateFinding(
            "undefined_metric",
            "The concordance is left empty: no scored row outlasted an event. Test on more rows.",
        )


class Discordance(Metric):
    """One minus the concordance, shared out among the rows, for selections and importances."""

    label = "discordance"

    def influence(self, predictions: Predictions) -> Floats:
        [(score, influence)] = _by_group(predictions)
        return np.nan_to_num(1 - score - influence, nan=0.5)


def _by_group(predictions: Predictions) -> list[tuple[float, Floats]]:
    def of_group(rows: slice) -> tuple[float, Floats]:
        predicted = predictions.columns["predicted"][rows]
        predicted = np.zeros(len(predicted)) if predictions.is_baseline else predicted
        own = predictions.actual[rows], predicted, predictions.row_weights[rows]
        return concordance(*own, predictions.by_period(rows))

    return predictions.shared("concordance", lambda: list(map(of_group, predictions.groups)))


def concordance(
    actual: Floats,
    predicted: Floats,
    weights: Floats,
    periods: Sequence[Integers | slice] = (slice(None),),
) -> tuple[float, Floats]:
    """The concordance of `predicted` durations, and each row's influence, whose mean is zero.

    Only the rows at the positions of one of the `periods` are compared with one another.
    """
    credits, compared = np.zeros((2, len(actual)))
    for at in periods:
        credits[at], compared[at] = _pair_counts(actual[at], predicted[at], weights[at])
    if not (pairs := float(weights @ compared)):
        return np.nan, np.full(len(actual), np.nan)
    score = float(weights @ credits) / pairs
    return score, 2 * (credits - score * compared) * (weights.sum() / pairs)


def _pair_counts(actual: Floats, predicted: Floats, weights: Floats) -> Floats:
    """For each row, the weight of its concordant partners, and that of all its partners."""
    distinct, ranks = np.unique(predicted, return_inverse=True)
    turns = 2 * np.unique(actual[:, 0], return_inverse=True)[1] + (actual[:, 1] == 0)
    # Within a turn the predictions fall, so that none of its pairs can count as concordant.
    order = np.argsort(turns * len(distinct) - ranks)
    turns, ranks, weights, is_event = turns[order], ranks[order], weights[order], actual[order, 1]
    compared = _partners(turns, np.zeros_like(ranks), weights, is_event)
    credits = compared / 2 if len(distinct) == 1 else _rising_partners(ranks, weights, is_event)
    if 1 < len(distinct) < len(order):
        by_rank = np.argsort(ranks, kind="stable")
        tied = _partners(turns[by_rank], ranks[by_rank], weights[by_rank], is_event[by_rank])
        credits[by_rank] += tied / 2
    counts = np.empty((2, len(order)))
    counts[:, order] = credits, compared
    return counts


def _partners(turns: Integers, blocks: Integers, weights: Floats, is_event: Floats) -> Floats:
    """The weight of the rows in its block that each row can be compared with.

    The rows are sorted by block, and then by their turn to end.
    """
    (first, end), (block_first, block_end) = (
        _runs(keys) for keys in (blocks * (turns.max() + 1) + turns, blocks)
    )
    rows, events = (np.append(0, own.cumsum()) for own in (weights, weights * is_event))
    return np.asarray(
        is_event * (rows[block_end] - rows[end]) + events[first] - events[block_first]
    )


def _runs(keys: Integers) -> tuple[Integers, Integers]:
    """For each of the sorted `keys`, where the run of those equal to it starts and ends."""
    edges = np.concatenate([[0], np.flatnonzero(np.diff(keys)) + 1, [len(keys)]])
    return edges[:-1].repeat(np.diff(edges)), edges[1:].repeat(np.diff(edges))


def _rising_partners(ranks: Integers, weights: Floats, is_event: Floats) -> Floats:
    """For each row, the weight of its partners in pairs of an event and a later, higher row.

    This is a radix sort from the highest bit. Before each pass, the rows that agree in the higher
    bits form a block in their first order, and the pairs that the next bit decides are counted.
    """
    count, bits = len(ranks), (len(ranks) - 1).bit_length()
    # Ties fall with position. Weightless rows fill the range, so all blocks are of one size.
    rows = count - 1 - np.argsort(ranks[::-1], kind="stable")
    places = np.arange(1 << bits, dtype=np.int32)
    places[rows] = np.arange(count)
    weights, is_event = (np.pad(own[rows], (0, len(places) - count)) for own in (weights, is_event))
    credits = np.zeros(len(places))
    for bit in reversed(range(bits)):
        is_high = (places >> bit & 1).astype(bool)
        low_at, high_at = np.flatnonzero(~is_high), np.flatnonzero(is_high)
        low, high, half = places[low_at], places[high_at], 1 << bit
        # A row's position less its place among its own kind is the count of the others before it.
        own = np.arange(len(low))
        starts = own & -half
        highs, lows = (np.append(0, w.cumsum()) for w in (weights[high], (weights * is_event)[low]))
        credits[low] += is_event[low] * (highs[starts + half] - highs[low_at - own])
        credits[high] += lows[high_at - own] - lows[starts]
        places = np.concatenate([low, high])
    found = np.empty(count)
    found[rows] = credits[:count]
    return found
