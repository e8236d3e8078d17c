"""A censored duration: how long each row was followed, and whether that ended in the event."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from foldwise.parts import (
    AggregateFinding,
    Arrays,
    Cleaned,
    Dataset,
    Finding,
    Fix,
    Floats,
    InputError,
    Integers,
    Metric,
    Objective,
    OutcomeKey,
    Output,
    Positive,
    Settings,
    Target,
    TargetRequest,
    aggregate_line,
    counted,
    needless,
    nothing_to_learn,
    np,
    pd,
    shown,
)
from foldwise.survival.brier import IntegratedBrier, chance_column
from foldwise.survival.concordance import Discordance
from foldwise.survival.events import event_labels, read_coding
from foldwise.survival.groups import curve_tables, round_times
from foldwise.survival.hazard import CoxObjective, curve_estimates, curve_times
from foldwise.survival.kaplan_meier import KaplanMeier
from foldwise.survival.likelihood import RiskSets
from foldwise.survival.proposer import likely_event

_FOLLOWED = 0.9
"""The default horizons end before this quantile of the durations. Later, so few rows are at risk
that a handful of them would decide the Brier score."""
_MOST_HORIZONS = 10
"""The most horizons that are chosen by default."""


class EventSettings(Settings):
    event: str | None = None
    """A column that says whether the target, a duration, ended in the event or was censored. If its
    values do not show which is the event, `positive` names it."""
    horizons: tuple[Positive, ...] = ()
    """With `event`, the times by which its chance is predicted and scored. By default, up to ten
    round times within the follow-up."""

    def check(self, key: str) -> None:
        if self.horizons and self.event is None:
            raise InputError(f"{key}.horizons needs {key}.event, the column of the events.")


class EventKey(OutcomeKey):
    name, settings, default_model = "event", EventSettings, "cox"


@dataclass(frozen=True)
class Duration(Target):
    """`actual` holds the time and a flag for the event. An estimate is a row of `columns`."""

    name = "duration"
    description = "a censored duration"
    main_metric = "concordance"
    default_model = "cox"
    has_objective = True
    prediction_keys = ("horizons",)

    event: str
    events: tuple[str, ...]
    others: tuple[str, ...]
    """The labels of the column `event` that mean the event, and those that mean censoring."""
    limit: float
    """`predicted` is the mean time without the event up to this time: the restricted mean."""
    horizons: tuple[float, ...]
    longest: float
    """The longest follow-up, beyond which nothing can be predicted."""
    coding_is_guess: bool = False
    has_other_events: bool = False

    def __post_init__(self) -> None:
        for name in "events", "others", "horizons":  # JSON gives lists.
            object.__setattr__(self, name, tuple(getattr(self, name)))

    @classmethod
    def claims(cls, request: TargetRequest) -> bool:
        return "event" in request.data.dataset.outcome_columns

    @classmethod
    def from_data(cls, request: TargetRequest) -> Target:
        dataset, times = request.data.dataset, _durations(request)
        event = dataset.outcome_columns["event"]
        events, others, *doubts = read_coding(request.data.frame[event], dataset.positive)
        followed = float(np.quantile(times[times > 0], _FOLLOWED, method="inverted_cdf"))
        usual = round_times(followed, _MOST_HORIZONS)[1:].tolist()
        target = cls(event, events, others, usual[-1], usual, float(times.max()), *doubts)
        return target.for_dataset(dataset)

    def for_dataset(self, dataset: Dataset) -> Target:
        horizons = tuple(sorted(set(vars(dataset)["horizons"]))) or self.horizons
        if horizons[-1] > self.longest:
            raise InputError(
                f"dataset.horizons has {horizons[-1]:g}, but no row was followed for longer than "
                f"{self.longest:g}. Give times within that, in the units of '{dataset.target}'."
            )
        return replace(self, horizons=horizons)

    @classmethod
    def overlooked(cls, data: Cleaned) -> list[Finding]:
        if (event := likely_event(data)) is None:
            return []
        template = (
            "'{target}' and '{column}' look like a censored follow-up time and its event. A row "
            "without the event only shows that the true time is longer, so this model's effects "
            "and predictions are biased. For a survival model, use {fix}."
        )
        fix = Fix.setting("dataset.event", event) + Fix.setting("model", cls.default_model)
        target = data.dataset.target
        return [AggregateFinding("censored", template, target=target, column=event, fix=fix)]

    # The observed outcome

    @property
    def outcome_columns(self) -> Mapping[str, str]:
        return {"event": self.event}

    def read_actual(self, frame: pd.DataFrame, name: str) -> Floats:
        flags = dict.fromkeys(self.events, 1.0) | dict.fromkeys(self.others, 0.0)
        times, is_event = self.encode(frame[name]), event_labels(frame[self.event]).map(flags)
        return np.column_stack([np.where(times >= 0, times, np.nan), is_event.to_numpy(float)])

    def response_matrix(self, actual: Floats) -> Floats:
        """The event and the cumulative hazard, which White and Royston (2009) impute from."""
        return np.column_stack([KaplanMeier(actual).cumulative_hazard(actual[:, 0]), actual[:, 1]])

    def main_column(self, actual: Floats) -> Floats:
        """Expected less observed events. Unlike the time, this is not lowered by censoring."""
        return np.asarray(self.response_matrix(actual) @ [1, -1])

    def strata(self, actual: Floats) -> Integers:
        return actual[:, 1].astype(np.intp)

    def check_training_set(self, actual: Floats) -> None:
        if not actual[:, 1].any():
            raise nothing_to_learn(len(actual), "censored")

    def objective(self, actual: Floats, weights: Floats) -> Objective:
        return CoxObjective(RiskSets(actual, weights), self.limit, self.horizons)

    @property
    def likelihood_measure(self) -> str:
        return f"partial likelihood of {self.event} in {self.events}"

    # Predictions and scores

    @property
    def columns(self) -> tuple[str, ...]:
        return ("predicted", "risk_score", *map(chance_column, self.horizons))

    def prediction(self, estimates: Floats) -> Arrays:
        return dict(zip(self.columns, estimates.T, strict=True))

    def estimates(self, prediction: Arrays) -> Floats:
        return np.column_stack([prediction[name] for name in self.columns])

    def priorities(self, prediction: Arrays) -> Floats:
        """The rows whose event is expected soonest come first."""
        return -prediction["predicted"]

    def baseline(
        self, train_actual: Floats, train_weights: Floats | None, row_count: int
    ) -> Arrays:
        times = curve_times(self.limit, self.horizons)
        survival = KaplanMeier(train_actual, train_weights).survival(times)
        estimates = curve_estimates(survival[None], np.zeros(1), self.limit)
        return self.prediction(estimates.repeat(row_count, axis=0))

    def configured(self, metric: Metric) -> Metric:
        is_brier = isinstance(metric, IntegratedBrier)
        return replace(metric, horizons=self.horizons) if is_brier else metric  # type: ignore[type-var]

    @property
    def loss_metric(self) -> Metric:
        return Discordance()

    # Words and tables

    @property
    def baseline_description(self) -> str:
        return "giving every row the same Kaplan-Meier curve"

    @property
    def words(self) -> dict[str, str]:
        return {"link": "log", "scale": "log hazard", "ratio": "hazard"}

    def describe(self, actual: Floats) -> Output:
        count = int(actual[:, 1].sum())
        events = (
            f"{counted(count, 'row')} in which {self.event} is {' or '.join(self.events)}, and "
            f"{len(actual) - count:,} censored"
        )
        predicted = (
            f"predicted is the mean time without the event up to {shown(self.limit)}, and "
            f"{chance_column(self.horizons[-1])} the chance of it by {shown(self.horizons[-1])}"
        )
        summary = {"Events": aggregate_line(events), "Prediction": aggregate_line(predicted)}
        return Output(findings=self._doubts(), summary=summary)

    def describe_by(self, data: Cleaned, columns: list[str]) -> Output:
        actual = self.read_actual(data.frame, str(data.dataset.target))
        return Output(curve_tables(data, actual, columns))

    def _doubts(self) -> list[Finding]:
        findings: list[Finding] = []
        if self.coding_is_guess:
            template = (
                "'{column}' is coded 1 and 2, and 2 was taken to be the event, as it is in R. "
                "Confirm that with {confirm}. If 1 is the event, use {change}."
            )
            confirm, change = (Fix.setting("dataset.positive", code) for code in (2, 1))
            findings.append(
                AggregateFinding(
                    "guessed_event", template, column=self.event, confirm=confirm, change=change
                )
            )
        if self.has_other_events:
            template = (
                "The other values of '{column}' all count as censored. If one of them is an event "
                "that rules this one out, the hazard ratios hold for this cause, but the predicted "
                "chances and the curves overstate how often it happens."
            )
            findings.append(AggregateFinding("competing_events", template, column=self.event))
        return findings


def _durations(request: TargetRequest) -> Floats:
    """The target column. Raises InputError if it, or a setting, does not suit a duration."""
    dataset, column = request.data.dataset, request.column
    unsuited = {
        "dataset.exposure": dataset.exposure,
        "dataset.trials": dataset.trials,
        "dataset.target_kind": dataset.target_kind == "classes",
        "model.family": request.family != "auto",
    }
    for key in filter(unsuited.get, unsuited):
        raise needless(key, "does not apply to a duration")
    if column.dtype.kind != "f":
        raise InputError(
            f"With dataset.event, '{column.name}' must hold durations, but it holds "
            f"'{column.iloc[0]}'. Name the follow-up time as dataset.target."
        )
    if (negative := column[column < 0]).size or not column.any():
        row, value = next(iter((negative if negative.size else column).items()))
        raise InputError(
            f"With dataset.event, '{column.name}' must hold durations, but it is {value:g} in row "
            f"{row}. Correct it, or leave such rows out with a `keep` rule."
        )
    return np.asarray(column)
