"""Finding out by experiment which columns a user's cleaning function reads, and for what.

The answer decides which columns new rows must have, and whether a feature is made from the target.
"""

from __future__ import annotations

from foldwise.core.arrays import Flags
from foldwise.core.errors import FoldwiseError
from foldwise.core.lazy import np, pd
from foldwise.core.results import State
from foldwise.data.cleaning.frame_function import FrameFunction
from foldwise.data.values.kinds import column_kind

_SAMPLE_ROWS = 5000
"""The most rows that an experiment uses, so that its cost does not grow with the table."""


def probe(function: FrameFunction, frame: pd.DataFrame, result: pd.DataFrame) -> State:
    """Describe how `function` made `result` from `frame`, in JSON values.

    Returns:
        `columns`: those of `frame`. `removed`: those that it drops. `reads`: the dtype and a
        stand-in value of each column without which it fails or gives another result. `sources`: for
        each column that it writes, those that the values depend on. `filters`: those that decide
        which rows it keeps. `reads_other_rows`: whether a row's values depend on other rows.
    """
    kept = frame.loc[result.index] if len(result) < len(frame) else frame
    outputs = [n for n in result if n not in frame or not _same(kept[n], result[n]).all()]
    sample = frame.sample(min(len(frame), _SAMPLE_ROWS), random_state=0).sort_index()
    expected = _attempt(function, sample)
    if expected is None:
        sample, expected = frame, result
    reads = [n for n in frame if _is_needed(function, sample, expected, n, n in outputs)]
    sources: dict[str, list[str]] = {name: [] for name in outputs}
    filters = []
    for name in reads:
        changed, moves_rows = _influenced(function, sample, expected, name, outputs)
        for output in changed:
            sources[output].append(name)
        filters += [name] if moves_rows else []
    for name in outputs:
        # The sample may have missed the few rows that the function changes.
        sources[name] = sources[name] or [n for n in reads if n == name or n not in filters]
    used = {*filters, *(name for own in sources.values() for name in own)}
    half = _attempt(function, sample.iloc[::2])
    return {
        "columns": list(frame),
        "removed": [name for name in frame if name not in result],
        "reads": {name: _stand_in_entry(kept[name], name in used) for name in reads},
        "sources": sources,
        "filters": filters,
        "reads_other_rows": half is not None and bool(_differing(half, expected, outputs)),
    }


def stand_in(use: State, name: str, index: pd.Index) -> pd.Series:
    """A constant column to pass in place of `name`, with a value that the function has kept."""
    dtype, value = use["reads"][name]
    return pd.Series([value] * len(index), index, dtype)


def _stand_in_entry(kept: pd.Series, is_used: bool) -> list[object]:
    """The dtype and a value. Text that has no effect, such as a dropped name, is not stored."""
    kind, known = column_kind(kept), kept.dropna()
    dtype = {"number": "float64", "date": "datetime64[us]", "text": "str"}[kind]
    if known.empty or (kind == "text" and not is_used):
        return [dtype, None]
    return [dtype, float(known.iloc[0]) if kind == "number" else str(known.iloc[0])]


def _attempt(function: FrameFunction, frame: pd.DataFrame) -> pd.DataFrame | None:
    try:
        return function(frame)
    except FoldwiseError:
        return None


def _is_needed(
    function: FrameFunction,
    sample: pd.DataFrame,
    expected: pd.DataFrame,
    name: str,
    is_output: bool,
) -> bool:
    """Whether the function fails, or gives another result, without the column `name`."""
    found = _attempt(function, sample.drop(columns=name))
    wanted = expected if is_output else expected.drop(columns=name, errors="ignore")
    return found is None or not found.equals(wanted)


def _influenced(
    function: FrameFunction,
    sample: pd.DataFrame,
    expected: pd.DataFrame,
    name: str,
    outputs: list[str],
) -> tuple[list[str], bool]:
    """The outputs that change when a column is shuffled, and whether the kept rows change."""
    shuffled = sample[name].sample(frac=1, random_state=0).set_axis(sample.index)
    found = _attempt(function, sample.assign(**{name: shuffled}))
    if found is None or shuffled.equals(sample[name]):
        return outputs, len(expected) < len(sample)
    return _differing(found, expected, outputs), not found.index.equals(expected.index)


def _differing(one: pd.DataFrame, other: pd.DataFrame, names: list[str]) -> list[str]:
    """The columns among `names` that differ on the rows that both tables have."""
    rows = one.index.intersection(other.index)
    shared = [name for name in names if name in one and name in other]
    same = {name for name in shared if _same(one.loc[rows, name], other.loc[rows, name]).all()}
    return [name for name in names if name not in same]


def _same(one: pd.Series, other: pd.Series) -> Flags:
    if column_kind(one) != column_kind(other):
        return np.zeros(len(one), bool)
    if column_kind(one) == "number":
        return np.asarray(np.isclose(one, other, rtol=1e-14, atol=0, equal_nan=True))
    both_missing = one.isna().to_numpy() & other.isna().to_numpy()
    return np.asarray(both_missing | (one.to_numpy(object) == other.to_numpy(object)))
