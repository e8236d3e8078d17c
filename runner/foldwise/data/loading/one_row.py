"""A single row to predict, as a service gets them.

Reading and cleaning take about as long for a column of one cell as for one of thousands. But a
number in the training range, or tidy text, that no rule mentions would come through them as it is.
So such cells go round them.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Sequence

from foldwise.config.limits import Limits
from foldwise.core.columns import normalise_name
from foldwise.core.lazy import np, pd
from foldwise.core.results import State
from foldwise.data.cleaning.base import Cleaning, Rule
from foldwise.data.loading.new_rows import NewRows, load_new
from foldwise.data.values.missing_codes import mask_missing
from foldwise.data.values.text import GAPS


class OneRowLoader:
    """Gives the model what `load_new` would, for a DataFrame of one row."""

    def __init__(
        self, cleaning: Cleaning, state: State, needed: Sequence[str], limits: Limits
    ) -> None:
        self._cleaning, self._state, self._needed, self._limits = cleaning, state, needed, limits
        rules = normalise_name(" ".join(map(Rule.__str__, cleaning.rules)))
        sources = {raw for name, made in state["origins"].items() if made != [name] for raw in made}
        self._kinds = {
            name: kind
            for name, kind in state["kinds"].items()
            if normalise_name(name) not in rules and name not in sources and not state["headings"]
        }
        """The columns that no rule mentions."""
        self._unused = self._kinds.keys() - {*needed, state["target"]}
        codes = {name for name, style in state.get("styles", {}).items() if style.get("codes")}
        for name in *state["labels"], *state.get("ticks", ()), *codes:
            self._kinds.pop(name, None)
        # A rule that names no columns looks at them all.
        self._keeps_gaps = all(getattr(rule, "columns", None) != () for rule in cleaning.rules)
        self._gaps = {*GAPS, *state["missing"]}

    def load(self, row: pd.DataFrame) -> NewRows:
        cells = dict(zip(row.columns.tolist(), row.to_numpy(object)[0], strict=True))
        if len({normalise_name(str(name)) for name in cells}) < row.shape[1]:
            return self._in_full(row, self._needed)
        plain = {name: value for name, value in cells.items() if self._is_plain(name, value)}
        numbers = {name: plain[name] for name in plain if self._kinds[name] == "number"}
        texts = {name: plain[name] for name in plain if name not in numbers}
        index = pd.RangeIndex(1, 2, name="row")
        values = mask_missing(np.array([list(numbers.values())], float), self._state["missing"])
        parts = [
            pd.DataFrame(values, index, _names(numbers)),
            pd.DataFrame(np.array([list(texts.values())], object), index, _names(texts), object),
        ]
        rest = [name for name in cells if name not in plain and name not in self._unused]
        needed = [name for name in self._needed if name not in plain]
        if not (rest or needed):
            return NewRows(row, pd.concat(parts, axis=1), [], [])
        if not rest:  # A column is missing, and `load_new` has the message for that.
            return self._in_full(row, self._needed)
        others = pd.DataFrame({name: [cells[name]] for name in rest})
        read = self._in_full(others, needed)
        return read._replace(original=row, frame=pd.concat([*parts, read.frame], axis=1))

    def _in_full(self, row: pd.DataFrame, needed: Sequence[str]) -> NewRows:
        return load_new(row, self._cleaning, self._state, needed, self._limits)

    def _is_plain(self, name: str, value: object) -> bool:
        kind = self._kinds.get(name)
        if value is None or (isinstance(value, float) and value != value):
            return self._keeps_gaps and kind in ("number", "text") and name != self._state["target"]
        if kind == "number" and isinstance(value, int | float) and not isinstance(value, bool):
            low, high = self._state.get("ranges", {}).get(name, (1, 0))
            return bool(low <= value <= high and abs(value) < 2**53)
        return (
            kind == "text"
            and isinstance(value, str)
            and value not in self._gaps
            and value == value.strip()
            and value.isprintable()
            and unicodedata.is_normalized("NFC", value)
        )


def _names(cells: Iterable[str]) -> pd.Index:
    """As objects, which pandas looks up faster than its own strings."""
    return pd.Index(list(cells), object)
