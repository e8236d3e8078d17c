"""The `forecast` section."""

from __future__ import annotations

from typing import Annotated, Literal

from foldwise.config.settings import Between, Columns, Count, Settings

StepName = Literal["auto", "hour", "day", "business_day", "week", "month", "quarter", "year"]


class Forecast(Settings):
    """Forecast the coming periods of each series of `dataset.group`, along `dataset.time`."""

    horizon: Count | None = None
    """How many periods to forecast. Setting it makes this a forecast task."""
    season: Count | None = None
    """The periods in a seasonal cycle, or 1 for none. By default it follows from the step: 24 for
    hours, 7 for days, 52 for weeks, 12 for months."""
    lags: Annotated[int, Between(1, 1000)] = 4
    """How many of the latest values are features, beside the seasonal lags and rolling means."""
    known: Columns = ()
    """Columns whose future is known, such as a planned price. The others are only used lagged."""
    step: StepName = "auto"
    """The length of a period. `auto` infers it. Under any other, a time counts in the period that
    it falls in."""
    duplicates: Literal["error", "sum", "mean"] = "error"
    """What to do with several rows for one series and period."""
    gaps: Literal["unknown", "zero"] | None = None
    """What a period with no row means, once its series has begun. By default it is `zero` if
    `duplicates` is `sum`, since the rows are then events, and otherwise `unknown`."""

    @property
    def fills_zeros(self) -> bool:
        return self.gaps == "zero" if self.gaps else self.duplicates == "sum"
