"""The integrated Brier score, weighted for censoring (Graf and others, 1999)."""

from __future__ import annotations

from dataclasses import dataclass

from foldwise.parts import Floats, Metric, Predictions, np
from foldwise.survival.kaplan_meier import KaplanMeier, reverse_cumsum


def chance_column(horizon: float) -> str:
    """The column of a prediction that holds the chance of the event by this time."""
    return f"p_{horizon:.12g}"


@dataclass(frozen=True)
class IntegratedBrier(Metric):
    name, label, position, is_headline = "integrated_brier", "integrated Brier score", 2, True
    meaning = "the squared error of the chance of the event, averaged over time"
    target_kinds, bounds = ("duration",), (0, 1)

    horizons: tuple[float, ...] = ()

    def influence(self, predictions: Predictions) -> Floats:
        def of_group(rows: slice) -> Floats:
            chances = [predictions.columns[chance_column(h)][rows] for h in self.horizons]
            curve = KaplanMeier(predictions.actual[rows], predictions.row_weights[rows])
            return _row_losses(curve, np.array(self.horizons), chances)

        key = f"Brier {self.horizons}"
        return predictions.shared(key, lambda: np.concatenate([*map(of_group, predictions.groups)]))


def _row_losses(curve: KaplanMeier, horizons: Floats, chances: list[Floats]) -> Floats:
    """Each row's loss, plus its effect through the censoring weights, whose mean is zero.

    A row counts at a horizon if its state then is known. It is divided by the chance of staying
    uncensored until that was seen, which is estimated from these same rows.
    """
    times, is_event, places = curve.times[curve.places], curve.events > 0, curve.places
    later = np.append(curve.at_risk[1:], 0)
    censored = curve.by_time(curve.weights * ~is_event)
    rates = np.divide(censored, censored + later, out=np.zeros(len(later)), where=censored > 0)
    uncensored = np.append(1, np.cumprod(1 - rates))
    of_events, of_others = np.zeros(len(times)), np.zeros(len(times))
    seen_at = np.zeros(len(uncensored))
    """The weighted losses that were seen at each distinct time."""
    for horizon, share, chance in zip(horizons, _shares(horizons), chances, strict=True):
        has_ended = is_event & (times <= horizon)
        of_events += share * has_ended * (1 - chance) ** 2
        if (place := curve.times.searchsorted(horizon)) < len(curve.times):
            losses = share * ((times >= horizon) & ~has_ended) * chance**2 / uncensored[place]
            of_others += losses
            seen_at[place] += curve.weights @ losses
    of_events /= uncensored[places]
    seen_at[:-1] += curve.by_time(curve.weights * of_events)
    # A censoring raises the weight of every loss that is seen after it.
    stakes = np.divide(
        reverse_cumsum(seen_at)[1:], later, out=np.zeros(len(later)), where=later > 0
    )
    expected = np.append(0, np.cumsum(stakes * rates))
    return np.asarray(
        of_events + of_others + ~is_event * stakes[places] - expected[places + ~is_event]
    )


def _shares(horizons: Floats) -> Floats:
    """Each horizon's weight under the trapezoidal rule. They sum to 1."""
    widths = np.convolve(np.diff(horizons), [1, 1]) if len(horizons) > 1 else np.ones(1)
    return np.asarray(widths / widths.sum())
