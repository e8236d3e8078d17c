"""A stored forecaster, with the history that it forecasts from."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.messages import Note
from foldwise.core.results import State
from foldwise.core.wording import counted, listed
from foldwise.forecasting.intervals import Widths
from foldwise.forecasting.models.base import Forecaster, restored
from foldwise.forecasting.observations import Layout, Observations
from foldwise.forecasting.panel import Panel
from foldwise.forecasting.partial_periods import partial_periods, period_names
from foldwise.forecasting.periods import Calendar, as_text
from foldwise.targets.series import Series

_PLAIN_FIELDS = "lagged", "known", "duplicates", "gaps", "span"


@dataclass(frozen=True)
class SavedForecast:
    """Implements `SavedModel` for the forecast task."""

    forecaster: Forecaster
    widths: Widths | None
    """None if there was no backtest."""
    history: Observations
    target: Series
    lagged: list[str]
    known: list[str]
    duplicates: str
    gaps: str
    span: list[float] | None
    """The part of a period that rows must span, if they are added up into longer periods."""

    def state(self) -> State:
        layout, frame = self.history.layout, self.history.frame
        names = [*layout.groups, layout.target, *self.lagged, *self.known]
        return {
            "forecaster": self.forecaster.state(),
            "widths": self.widths and vars(self.widths),
            "layout": asdict(layout),
            "periods": self.history.periods.astype(np.int32),
            "history": {name: _packed(frame[name]) for name in names},
            **{key: getattr(self, key) for key in _PLAIN_FIELDS},
        }

    @classmethod
    def restore(cls, state: State, target: Series, trust: bool) -> SavedForecast:
        calendar = Calendar(**state["layout"]["calendar"])
        layout = Layout(**state["layout"] | {"calendar": calendar})
        columns = {name: _unpacked(column) for name, column in state["history"].items()}
        frame = pd.DataFrame(columns | {layout.time: calendar.times(state["periods"])})
        return cls(
            restored(state["forecaster"], trust),
            state["widths"] and Widths(**state["widths"]),
            Observations.of(frame, layout),
            target,
            *(state[key] for key in _PLAIN_FIELDS),
        )

    @property
    def columns(self) -> list[str]:
        layout = self.history.layout
        return [*layout.groups, layout.time, *self.known]

    def forecast(self, new: pd.DataFrame | None, level: float) -> pd.DataFrame:
        """The coming periods of each series that is still going.

        The cleaned rows `new` extend or correct the history. Those without a target give the
        future of the known columns. `attrs["left_out"]` names the series that are left out, and
        `attrs["partial"]` the periods whose rows were too few to add up.
        """
        seen, partial = (self.history, []) if new is None or not len(new) else self._extended(new)
        panel = self._panel(seen)
        self._require_known(seen, panel)
        table = self.table(seen, panel, self.bands(panel, self.forecaster.forecast(panel), level))
        table.attrs["partial"] = partial
        return table

    def bands(self, panel: Panel, forecast: Floats, level: float) -> Arrays:
        """`predicted`, `lower` and `upper`, each as series by periods ahead."""
        predicted = np.maximum(forecast, panel.floor)
        margins = self.widths.margins(panel, level) if self.widths else np.nan
        lower = np.maximum(predicted - margins, panel.floor)
        return {"predicted": predicted, "lower": lower, "upper": predicted + margins}

    @staticmethod
    def table(seen: Observations, panel: Panel, bands: Arrays) -> pd.DataFrame:
        """`bands` with a line for each current series and coming period."""
        series, ahead = np.nonzero(np.repeat(panel.is_current[:, None], panel.horizon, axis=1))
        columns = {name: band[series, ahead] for name, band in bands.items()}
        added = pd.DataFrame({"horizon": ahead + 1, **columns})
        times = {seen.layout.time: panel.calendar.times(panel.length + ahead)}
        table = seen.keys.iloc[series].reset_index(drop=True).assign(**times)
        table = table.rename(columns=lambda name: f"{name}_input" if name in added else name)
        table = pd.concat([table, added], axis=1)
        table.attrs["left_out"] = [panel.names[at] for at in np.flatnonzero(~panel.is_current)]
        return table

    def predict(self, frame: pd.DataFrame, level: float) -> tuple[Arrays, list[Note]]:
        """The forecast for each row's series and time, from the end of the stored history."""
        if self.known:
            raise InputError(
                f"This forecast needs {listed(self.known)} for every coming period at once. Give "
                "the file to `foldwise forecast`."
            )
        asked, panel = Observations.of(frame, self.history.layout), self._panel(self.history)
        series = pd.Index(panel.names).get_indexer_for(asked.names)[asked.series]
        ahead = asked.periods - panel.length
        is_coming = (series >= 0) & (ahead >= 0) & (ahead < panel.horizon)
        bands = self.bands(panel, self.forecaster.forecast(panel), level)
        columns = {name: band[series, ahead * is_coming] for name, band in bands.items()}
        columns["scale"] = panel.scale[series]
        reason = "it is not a coming period of a known series; `foldwise forecast` takes newer rows"
        notes = [Note("not_forecast", ~is_coming, reason)]
        return {name: np.where(is_coming, own, np.nan) for name, own in columns.items()}, notes

    def _panel(self, seen: Observations) -> Panel:
        rows = np.flatnonzero(~np.isnan(seen.actual))
        return Panel.of(
            seen, rows, self.lagged, self.known, self.target.horizon, self.target.season
        )

    def _extended(self, new: pd.DataFrame) -> tuple[Observations, list[str]]:
        """The history with the rows `new`, whose values replace any for the same period, and the
        periods whose values were passed over because `new` covers only part of them."""
        old, layout = self.history, self.history.layout
        if layout.target not in new and not self.known:
            raise InputError(
                f"The newer rows have no column '{layout.target}' with values. Add it."
            )
        new = new.reindex(columns=old.frame.columns).astype(old.frame.dtypes.drop(layout.time))
        added = Observations.of(new, layout)
        cut = partial_periods(added, self.span) if self.span else added.periods[:0]
        new[layout.target] = new[layout.target].mask(np.isin(added.periods, cut))
        added = replace(added, frame=new).combined(self.duplicates)
        last = int(old.periods.max())
        if (is_far := added.periods > 2 * last + self.target.horizon + len(new)).any():
            raise InputError(
                f"Row {added.frame.index[is_far][0]} lies longer after the last known period than "
                "the whole history lasts. Correct its time, or run the experiment on the new data."
            )
        rows = added.on_calendar()[added.periods >= 0]
        both = pd.concat([old.frame, rows], ignore_index=True)
        seen = Observations.of(both.groupby(Observations.of(both, layout).cells).last(), layout)
        if self.gaps == "zero":
            seen = seen.with_zeros(int(seen.periods[~np.isnan(seen.actual)].max()))
        return seen, period_names(seen, cut)

    def _require_known(self, seen: Observations, panel: Panel) -> None:
        """Raise InputError unless each coming period has a row with the known columns."""
        if not self.known:
            return
        numbers = seen.frame[self.known].select_dtypes("float")
        ahead = seen.periods - panel.length
        rows = (ahead >= 0) & (ahead < panel.horizon) & numbers.notna().all(axis=1).to_numpy()
        is_lacking = np.repeat(panel.is_current[:, None], panel.horizon, axis=1)
        is_lacking[seen.series[rows], ahead[rows]] = False
        if is_lacking.any():
            series, step = np.argwhere(is_lacking)[0]
            [time] = seen.layout.calendar.times(np.array([panel.length + step]))
            raise InputError(
                f"The forecast needs {listed(self.known)} for each coming period, and lacks "
                f"{counted(int(is_lacking.sum()), 'row')}, first for '{seen.names[series]}' at "
                f"{as_text(time)}. Give a file with the columns {listed(self.columns, 20)} for "
                f"the next {counted(panel.horizon, 'period')}."
            )


def _packed(column: pd.Series) -> object:
    """A column as it is stored: an array, or the codes and labels of text."""
    if column.dtype.kind in "fM":
        return column.to_numpy()
    codes, labels = column.factorize()
    return {"codes": codes.astype(np.int32), "labels": list(labels)}


def _unpacked(column: State | np.ndarray) -> object:
    if isinstance(column, np.ndarray):
        return column
    return pd.array(column["labels"], "str").take(column["codes"], allow_fill=True)
