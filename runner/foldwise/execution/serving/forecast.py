"""The coming periods, from a stored forecast run."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from foldwise.core.errors import InputError
from foldwise.core.lazy import pd
from foldwise.core.parallel import single_threaded_blas
from foldwise.execution.serving.predict import Predictor, check_level
from foldwise.forecasting.saved import SavedForecast


class ForecastPredictor(Predictor):
    """A predictor that can also move its origin on, given newer rows."""

    def forecast(
        self, source: Path | pd.DataFrame | None, level: float, arguments: Sequence[str] = ()
    ) -> pd.DataFrame:
        """Forecast after any rows of `source`. `arguments` say how to read a file."""
        if not isinstance(model := self.model, SavedForecast):
            raise InputError(
                f"{self.run.path} is not a forecast. Run the experiment with dataset.time and "
                "forecast.horizon, or use `foldwise predict`."
            )
        check_level(level)
        with self.own_code(), single_threaded_blas():
            return model.forecast(None if source is None else self._rows(source, arguments), level)

    def _rows(self, source: Path | pd.DataFrame, arguments: Sequence[str]) -> pd.DataFrame:
        """The cleaned rows of `source`, without those that the run's rules would have dropped."""
        new = self._read(source, arguments)
        if new.unread:
            raise InputError(f"Row {new.unread[0] + 1} has the wrong number of fields. Correct it.")
        dropped = {
            row for note in new.notes if note.kind == "cleaning_would_drop" for row in note.rows
        }
        return new.frame.drop(new.frame.index[sorted(dropped)])
