"""The config sections of a forecast task."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from functools import partial

from foldwise.core.columns import present, resolve
from foldwise.core.errors import InputError, needless
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pd
from foldwise.core.results import Output, aggregate_line
from foldwise.core.wording import counted
from foldwise.data.cleaned import Cleaned
from foldwise.data.dataset import NUMBER_ROLES, Dataset
from foldwise.data.splits.base import Folding, Split, all_rows
from foldwise.data.splits.by_column import Timed
from foldwise.data.values.kinds import column_kind
from foldwise.forecasting.backtest import backtest_folds, error_clusters
from foldwise.forecasting.observations import Layout, Observations
from foldwise.forecasting.partial_periods import partial_periods, period_names, usual_span
from foldwise.forecasting.periods import Calendar, uneven_times
from foldwise.forecasting.settings import Forecast
from foldwise.tabular.features.settings import Features
from foldwise.tabular.models.base import TabularModel
from foldwise.tabular.recipe import TabularRecipe
from foldwise.tabular.selection.base import NoSelection, Selection
from foldwise.targets.base import Target
from foldwise.targets.series import Series
from foldwise.task import ColumnUse, Model, Recipe

_SPARSEST = 0.1
"""If a smaller share of the inferred periods have any row, the times are taken to be uneven."""


class ForecastRecipe(Recipe):
    """Forecast each series by a model of its own history, or by a tabular model of its lags."""

    task = "forecast"
    default_model = "combination"
    asked_for_by = "forecast"
    borrows_models_of = ("tabular",)
    tunable = ("model", "features", "selection", "forecast")

    model: Model
    features: Features = Features()
    selection: Selection = NoSelection()
    forecast: Forecast = Forecast()

    @classmethod
    def suits(cls, dataset: Dataset) -> bool:
        return dataset.user is None

    def check(self, key: str) -> None:
        if self.forecast.horizon is None:
            raise InputError("forecast.horizon is missing. Set it to the periods to forecast.")
        if self.features.target_transform != "none":
            raise needless(
                "features.target_transform",
                "does not apply to a forecast, which already transforms each series that is always "
                "positive",
            )
        if isinstance(self.model, TabularModel):
            self.tabular(self.model).check(key)
        elif self.selection.name != "none":
            fix = Fix.setting("model", "ridge")
            raise InputError(
                f"model={self.model.name} has no features to select among. Name a model of the "
                f"lags, such as {fix}.",
                fix,
            )

    def check_setup(self, dataset: Dataset, split: Split) -> None:
        time = dataset.time or (split.column if isinstance(split, Timed) else None)
        if time is None:
            raise InputError("A forecast needs dataset.time. Set it to the column of dates.")
        for key in *NUMBER_ROLES, "test_path", "positive", *dataset.outcome_keys:
            if getattr(dataset, key) is not None:
                raise needless(f"dataset.{key}", "does not apply to a forecast")
        is_plain = isinstance(split, Timed) and not split.gap and split.column in (None, time)
        if not is_plain and split.name != "none":
            raise InputError(
                "A forecast is tested from rolling origins along dataset.time, so its split can "
                "only be time or none, and split.folds is its one setting. Remove the others."
            )

    def tabular(self, model: TabularModel, columns: pd.Index | tuple[()] = ()) -> TabularRecipe:
        """The recipe for the table of lags. Settings that name the file's `columns` are spent."""
        features, is_used = self.features, lambda name: not present([name], columns)
        include = tuple(filter(is_used, features.include or ())) or None
        drop, levels = (
            tuple(filter(is_used, own)) for own in (features.drop, features.categorical)
        )
        features = replace(features, include=include, drop=drop, categorical=levels)
        return TabularRecipe(model=model, features=features, selection=self.selection)

    def other_columns(self, data: Cleaned) -> tuple[list[str], list[str]]:
        """The columns to use lagged, and those whose future is known."""
        dataset, frame, features = data.dataset, data.frame, self.features
        known = list(resolve(self.forecast.known, frame.columns, "forecast.known"))
        spoken_for = {*dataset.roles.values(), dataset.time, *dataset.group_columns}
        for name in known:
            if name in spoken_for or column_kind(frame[name]) == "date":
                raise InputError(
                    f"forecast.known cannot name '{name}', which is the target, a date or part of "
                    "a series' name. Remove it."
                )
        wanted = set(frame) if features.include is None else present(features.include, frame)
        wanted -= {*spoken_for, *known, *data.row_names, *present(features.drop, frame)}
        return [n for n in frame if n in wanted and column_kind(frame[n]) != "date"], known

    @property
    def column_use(self) -> ColumnUse:
        features = self.features
        only = None if features.include is None else (*features.include, *self.forecast.known)
        is_summed = self.forecast.duplicates == "sum"
        return ColumnUse(only, features.drop, features.level_columns, sums_target=is_summed)

    @property
    def data_key(self) -> Hashable:
        return self.forecast.step, self.forecast.duplicates, self.forecast.gaps

    def prepared(self, data: Cleaned) -> Cleaned:
        """Leave one row for each series and period, with the time that stands for the period."""
        dataset, settings = data.dataset, self.forecast
        if column_kind(data.frame[dataset.target]) != "number":
            raise InputError(f"A forecast needs numbers, but '{dataset.target}' holds text.")
        read = observations(data, settings.step)
        is_inferred = settings.step == "auto" and settings.gaps != "zero"
        if (
            is_inferred
            and np.count_nonzero(np.diff(np.sort(read.periods))) + 1
            < _SPARSEST * read.periods.max()
        ):
            raise uneven_times(data.frame[dataset.time])
        changes, state = [], data.state
        if settings.duplicates == "sum" and settings.step != "auto":
            state = state | {"period_span": (span := usual_span(read))}
            if len(cut := partial_periods(read, span)):
                read = read.take(np.flatnonzero(~np.isin(read.periods, cut)))
                names = " and ".join(period_names(read, cut))
                changes.append(f"{names} left out, since the rows cover only part of the period")
        seen = merged = read.combined(settings.duplicates, data.instants.get(str(dataset.time)))
        if settings.fills_zeros:
            seen = merged.with_zeros(int(merged.periods.max()))
        if extra := len(read.frame) - len(merged.frame):
            how = "added to" if settings.duplicates == "sum" else "averaged with"
            changes.append(f"{counted(extra, 'row')} {how} another of the same series and period")
        if added := len(seen.frame) - len(merged.frame):
            changes.append(f"{counted(added, 'period')} with no row taken as zero")
        summary = {"Periods": aggregate_line("; ".join(changes), "periods")} if changes else {}
        output = data.output | Output(summary=summary)
        return replace(data, frame=seen.on_calendar(), output=output, state=state, instants={})

    def target_of(self, data: Cleaned) -> Target:
        settings = self.forecast
        seen, horizon = observations(data, settings.step), settings.horizon or 1
        season = settings.season or seen.layout.calendar.seasons[0]
        is_short = int(seen.periods.max()) + 1 < season + max(season, horizon)
        return Series(horizon, season, settings.step, is_short)

    def folding(self, split: Split, data: Cleaned, seed: int) -> Folding:
        seen = observations(data, self.forecast.step)
        divide, folds = partial(backtest_folds, seen, self.forecast.horizon or 1), []
        if isinstance(split, Timed):
            is_default = split.folds == min(Timed.folds, seen.frame[seen.layout.time].nunique() - 1)
            folds = divide(all_rows(data), split.folds, not is_default)
        return Folding(folds, divide, error_clusters(seen, folds), tests_latest=True)

    @property
    def needs_checkpoints(self) -> bool:
        return self.selection.is_search


def observations(data: Cleaned, step: str) -> Observations:
    """Place the rows of `data` on the calendar of `forecast.step`."""
    dataset, time = data.dataset, str(data.dataset.time)
    calendar = Calendar.of(data.frame[time], step)
    return Observations.of(
        data.frame, Layout(str(dataset.target), time, dataset.group_columns, calendar)
    )
