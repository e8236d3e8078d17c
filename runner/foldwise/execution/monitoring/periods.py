"""The score and the calibration of each period's outcomes, against those of the run's test."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist

from foldwise.core.arrays import Integers
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.results import State
from foldwise.data.structure import periods
from foldwise.data.values.text import as_text, quoted
from foldwise.execution.monitoring.calibration import Calibration, MeanError
from foldwise.execution.serving.outcomes import as_predictions, scores_of
from foldwise.metrics.base import Predictions
from foldwise.metrics.sampling import Sampling
from foldwise.targets.base import Target

ALL = "all"
ALPHA = 0.002
"""The false alarms of each check: of score, mean and slope, on all rows and the latest period."""
FEWEST_OUTCOMES = 30
"""A period with fewer is scored, but not judged."""
_TRIVIAL_SCORE = 0.05
"""A score must be worse than the test's by this share of it."""
_MOST_PERIODS, _ROWS_PER_PERIOD = 24, 100
_FEWEST_BLOCKS = 5


@dataclass(frozen=True)
class OutcomeCheck:
    """Judges outcomes by the target's main metric."""

    target: Target
    test: State
    """The `value`, `lower` and `upper` of the run's test score. Empty if it has no interval."""
    calibration: list[MeanError]
    is_serial: bool
    """Whether the run allowed for errors that are alike when they are close in time."""

    def table(self, outcomes: pd.DataFrame) -> list[State]:
        """A line for each period in order, if there are several, and then one for all the rows."""
        by_period = {}
        if "time" in outcomes and outcomes["time"].count():
            groups = outcomes.groupby(period_labels(outcomes["time"]), observed=True)
            by_period = dict(iter(groups)) if groups.ngroups > 1 else {}
        judged = [name for name, rows in by_period.items() if len(rows) >= FEWEST_OUTCOMES]
        lines = []
        for name, rows in (*by_period.items(), (None, outcomes)):
            decides = name is None or [name] == judged[-1:]
            line = self._line(rows, ALPHA if decides else ALPHA / len(by_period))
            lines.append({"period": name or ALL, **line, "decides": decides})
        return lines

    def _line(self, rows: pd.DataFrame, alpha: float) -> State:
        metric, predictions = self.target.metrics[0], as_predictions(self.target, rows)
        scores = scores_of(self.target, rows, [metric])
        value, lower, upper, clusters = scores[metric.name], math.nan, math.nan, None
        # Of the ways in which the rows may depend on each other, allow for the one that costs most.
        for own in self._clusterings(rows) if math.isfinite(value) else ():
            _, low, high = _sampling(predictions, own).interval(metric, predictions, value)
            if not high - low <= upper - lower and math.isfinite(high - low):
                lower, upper, clusters = low, high, own
        line = {"rows": len(rows), "metric": metric.name, "value": value}
        line |= {"lower": lower, "upper": upper}
        is_judged = len(rows) >= FEWEST_OUTCOMES and bool(self.test) and math.isfinite(lower)
        line["worse"] = self._is_worse(line, alpha) if is_judged else None
        line |= self._calibration(predictions, clusters, alpha, is_judged)
        return line | {"coverage": scores.get("coverage", math.nan)}

    def _clusterings(self, rows: pd.DataFrame) -> list[Integers | None]:
        found: list[Integers | None] = [None]
        if "group" in rows:
            found.append(pd.factorize(rows["group"])[0])
        if self.is_serial and "time" in rows:
            blocks = periods(pd.factorize(rows["time"], sort=True, use_na_sentinel=False)[0])
            found += [blocks] if blocks.max() + 1 >= _FEWEST_BLOCKS else []
        return found

    def _is_worse(self, line: State, alpha: float) -> bool:
        """Whether the score is beyond the test interval, by more than both scores' errors."""
        loss = self.target.metrics[0].loss
        best, value = min(loss(line["lower"]), loss(line["upper"])), loss(line["value"])
        worst, tested = (
            max(map(loss, (self.test["lower"], self.test["upper"]))),
            loss(self.test["value"]),
        )
        # The two 95% intervals are skewed, so each gives the reach of its own side.
        reach = math.hypot(value - best, worst - tested) * _z(alpha) / _z(0.025)
        return bool(value - tested > max(reach, _TRIVIAL_SCORE * abs(tested)))

    def _calibration(
        self, predictions: Predictions, clusters: Integers | None, alpha: float, is_judged: bool
    ) -> State:
        line: State = dict.fromkeys(("mean_predicted", "mean_actual", "slope"), math.nan)
        if (own := Calibration.of(self.target, predictions, [clusters])) is None:
            return line | {"miscalibrated": None}
        line = {"mean_predicted": own.predicted, "mean_actual": own.actual, "slope": own.slope}
        if not is_judged or not self.calibration:
            return line | {"miscalibrated": None}
        # With few clusters, the critical value is as much wider as that of a 95% interval.
        critical = _z(alpha / 2) * _sampling(predictions, clusters).critical_value / _z(0.025)
        return line | {"miscalibrated": bool(own.is_off(self.target, self.calibration, critical))}


def _z(tail: float) -> float:
    return -NormalDist().inv_cdf(tail)


def _sampling(predictions: Predictions, clusters: Integers | None) -> Sampling:
    """The model is fixed, so only the new rows add to the error."""
    return Sampling.of(np.arange(len(predictions.actual)), clusters, math.inf, predictions.weights)


def period_labels(times: pd.Series) -> pd.Categorical:
    """Sort rows into periods, in order: of the calendar for dates, or else of the values."""
    if times.dtype.kind not in "fM":
        times = _parsed(times)
    if times.dtype.kind == "M":
        times = _calendar_periods(times)
    codes, distinct = pd.factorize(times, sort=not pd.api.types.is_string_dtype(times))
    labels = [
        as_text(value).partition("/")[0] if isinstance(value, pd.Period) else as_text(value)
        for value in distinct
    ]
    if len(labels) <= _MOST_PERIODS or isinstance(distinct[0], pd.Period):
        return pd.Categorical.from_codes(codes, labels)
    if times.dtype.kind != "f":
        raise InputError(
            f"The column of periods has {len(labels):,} values such as {quoted(labels[0])}. Write "
            f"dates as 2024-03-31, or name a column with at most {_MOST_PERIODS} periods."
        )
    ranges = np.array_split(np.array(labels), _MOST_PERIODS // 2)
    places = np.repeat(np.arange(len(ranges)), list(map(len, ranges)))
    names = [f"{own[0]} to {own[-1]}" for own in ranges]
    return pd.Categorical.from_codes(np.where(codes < 0, -1, places[codes]), names)


def _calendar_periods(times: pd.Series) -> pd.Series:
    """The shortest periods that are well filled, or else the longest that tell the rows apart."""
    most, found = min(times.count() // _ROWS_PER_PERIOD, _MOST_PERIODS), times.dt.to_period("D")
    for unit in "WMQY":
        if found.nunique() > most and (longer := times.dt.to_period(unit)).nunique() > 1:
            found = longer
    return found


def _parsed(written: pd.Series) -> pd.Series:
    """Read a column that the run did not know as numbers or ISO dates, if it is all such."""
    texts = written.astype("str").str.strip().replace("", None)
    numbers = pd.to_numeric(texts, errors="coerce").astype(float)
    if numbers.count() == texts.count():
        return numbers
    dates = pd.to_datetime(texts, errors="coerce", format="ISO8601", utc=True).dt.tz_localize(None)
    return dates if dates.count() == texts.count() else texts
