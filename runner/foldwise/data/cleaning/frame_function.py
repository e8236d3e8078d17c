"""Calling a user's function on a table, and matching the rows that it returns to those it got."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.own_code import calling
from foldwise.data.values.kinds import column_kind

_ROW = "foldwise_row"
"""The name of the index that the function gets. It is lost if the function resets the index."""


@dataclass(frozen=True)
class FrameFunction:
    """A function from a DataFrame to a DataFrame, which may filter, sort or reindex its rows."""

    function: Callable[[pd.DataFrame], object]
    label: str
    """What error messages call it."""

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The function's result, with the index and row order of `frame`, which is not modified."""
        numbered = frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name=_ROW))
        result = self._call(numbered)
        numbers = result.index if result.index.name == _ROW else self._traced(numbered, result)
        if not (numbers.is_unique and numbers.isin(numbered.index).all()):
            raise InputError(
                f"{self.label} adds or repeats rows. Copies of a row would fall on both sides of "
                "the split, so a rule may only drop rows. Add them to the file instead."
            )
        result = result.drop(columns=_ROW, errors="ignore").set_axis(numbers).sort_index()
        index = frame.index[result.index.to_numpy(np.intp) - 1]
        columns = {str(name): _typed(values, frame.get(name)) for name, values in result.items()}
        return pd.DataFrame({name: values.array for name, values in columns.items()}, index)

    def _call(self, frame: pd.DataFrame) -> pd.DataFrame:
        with calling(self.label):
            result = self.function(frame.copy())
        if not isinstance(result, pd.DataFrame):
            raise InputError(
                f"{self.label} must return the DataFrame, but it returned "
                f"{'None' if result is None else 'a ' + type(result).__name__}."
            )
        if result.columns.has_duplicates:
            name = result.columns[result.columns.duplicated()][0]
            raise InputError(f"{self.label} returns two columns named '{name}'. Rename one.")
        return result

    def _traced(self, numbered: pd.DataFrame, result: pd.DataFrame) -> pd.Index:
        """Which rows `result` has, found by a second call with the row numbers as a column."""
        if _ROW in result:  # `reset_index()` has kept them.
            return pd.Index(result[_ROW])
        marked = self._call(numbered.assign(**{_ROW: numbered.index}).rename_axis(None))
        if _ROW in marked and marked.drop(columns=_ROW).set_axis(range(len(marked))).equals(
            result.set_axis(range(len(result)))
        ):
            return pd.Index(marked[_ROW])
        if result.index.isin(numbered.index).all():  # The index has lost only its name.
            return result.index
        raise InputError(
            f"{self.label} replaces the index, so its rows cannot be matched to the file's. Keep "
            "the index: leave out reset_index and ignore_index, and use join in place of merge."
        )


def _typed(values: pd.Series, before: pd.Series | None) -> pd.Series:
    """A column in one of the types that cleaned data has: floats, dates or text."""
    if before is not None and values.dtype == before.dtype:
        return values
    values = values.infer_objects()
    if values.dtype == object and pd.api.types.infer_dtype(values) in ("boolean", "empty"):
        return values.astype(float)
    if (kind := column_kind(values)) == "date":
        return values.dt.tz_localize(None).dt.as_unit("us")
    if values.dtype.kind == "m":
        return values / pd.Timedelta(days=1)
    return values.astype(float if kind == "number" else "str")
