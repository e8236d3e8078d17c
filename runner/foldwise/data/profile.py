"""Summary tables of the data before and after cleaning, so that a report needs no raw data.

The limits here bound the time taken and the size of the report. They affect no model or score.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from foldwise.core.arrays import Floats, Integers, Rows
from foldwise.core.binning import log_edges, round_edges, spread_sample
from foldwise.core.lazy import np, pa, pd
from foldwise.core.parallel import in_threads
from foldwise.core.results import Table
from foldwise.data.cleaned import Cleaned
from foldwise.data.outcomes import find_classes
from foldwise.data.values.kinds import column_kind

_MOST_COLUMNS = 200
"""How many columns are described, besides those with a role."""
_MOST_ROWS = 50_000
_MOST_CELLS = 2_000_000
"""A table with more rows or cells than these two limits is described from a sample."""
_BINS = 30
_LEVELS = 30
"""How many of a text column's most frequent levels are listed."""
_TEXT_LENGTH = 200
_CORRELATED_COLUMNS = 20
"""How many numeric columns are in the table of correlations."""
_SAMPLE_COLUMNS, _SAMPLE_ROWS, _SAMPLE_CELLS = 60, 1_000, 24_000
"""The limits on sample.csv, from which scatter plots are drawn."""

_QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}
_COLUMN_FIELDS = {
    **dict.fromkeys(("stage", "column", "role", "kind", "scale"), "string"),
    **dict.fromkeys(("table_columns", "rows", "gaps", "sampled_rows", "distinct"), "int64"),
    **dict.fromkeys(("mean", "min", *_QUANTILES, "max", "target_correlation"), "float64"),
}
_TARGET_FIELDS = ("target_mean", "target_q25", "target_median", "target_q75")
_BIN_FIELDS = {
    **dict.fromkeys(("stage", "column", "level"), "string"),
    **dict.fromkeys(("low", "high"), "float64"),
    "count": "int64",
    **dict.fromkeys(_TARGET_FIELDS, "float64"),
}


_Cell: TypeAlias = "str | float | None"
_Sample: TypeAlias = "Rows | slice"


class _Described(NamedTuple):
    facts: dict[str, _Cell]
    """The column's row in columns.csv."""
    bins: dict[str, list[_Cell]]
    """Its rows in distributions.csv."""


class _SortedTarget(NamedTuple):
    values: Floats
    """The target, in ascending order."""
    order: Rows


def profile(data: Cleaned) -> dict[str, Table]:
    """Build the tables `columns`, `distributions`, `correlations` and `sample`.

    Counts of gaps, minima and maxima are exact. For a large table, the rest comes from a sample.
    """
    frame, target = data.frame, data.dataset.target
    raw = frame if data.raw is None else data.raw
    roles = {name: role for role, name in data.dataset.roles.items()}
    names = _leading(frame, roles)
    columns = {name: frame[name] for name in names}
    same = {name for name, column in columns.items() if _unchanged(raw, column)}
    rows = _profiled_rows(frame, names)
    outcome = _outcome(data, rows)
    sorted_target = (
        None if outcome is None else _SortedTarget(np.sort(outcome), np.argsort(outcome))
    )
    threads = 1 if isinstance(rows, slice) else pa.cpu_count()
    results = in_threads(lambda c: _describe(c, rows, sorted_target), columns.values(), threads)
    after = dict(zip(names, results, strict=True))
    raw_names = _leading(raw, roles)
    raw_rows = _profiled_rows(raw, raw_names)
    before = {name: _describe(raw[name], raw_rows, None) for name in raw_names if name not in same}

    numeric = {
        name: _drawable(_numbers(columns[name])[rows])
        for name, (facts, _) in after.items()
        if facts["kind"] == "number" and facts["distinct"] not in (0, 1) and roles.get(name) != "id"
    }
    if outcome is not None and numeric:
        with_target = _correlations(list(numeric.values()), [outcome])[:, 0]
        for name, value in zip(numeric, with_target, strict=True):
            after[name].facts["target_correlation"] = value
        strength = dict(zip(numeric, np.nan_to_num(np.abs(with_target)), strict=True))
        order = sorted(numeric, key=lambda name: (name != target, -strength[name]))
        numeric = {name: numeric[name] for name in order}

    described = []
    for name in dict.fromkeys([*raw_names, *names]):
        stages = ("before", raw, before), ("both" if name in same else "after", frame, after)
        for stage, table, found in stages:
            if name in found:
                labels = {"stage": stage, "column": name, "role": roles.get(name)}
                facts, bins = found[name]
                described.append(
                    _Described(facts | labels | {"table_columns": table.shape[1]}, bins)
                )
    return _summaries(described) | _relations(numeric)


def _outcome(data: Cleaned, rows: _Sample) -> Floats | None:
    """The target as a number, if it can be one. Of two classes, the positive one is 1."""
    # With a further column, such as a follow-up time's event, the target alone would mislead.
    if data.dataset.target is None or data.dataset.outcome_columns:
        return None
    column = data.frame[data.dataset.target]
    if column_kind(column) == "number":
        return _numbers(column)[rows]
    classes = list(find_classes(data).counts)
    return _numbers(column.iloc[rows] == classes[1]) if len(classes) == 2 else None


def _leading(frame: pd.DataFrame, roles: Iterable[str]) -> list[str]:
    """List the columns to describe: the first ones, and any with a role."""
    names: list[str] = frame.columns.tolist()
    return names[:_MOST_COLUMNS] + [name for name in names[_MOST_COLUMNS:] if name in roles]


def _unchanged(raw: pd.DataFrame, column: pd.Series) -> bool:
    if len(raw) != len(column) or column.name not in raw:
        return False
    return bool(raw[column.name].array.equals(column.array))


def _profiled_rows(frame: pd.DataFrame, names: list[str]) -> _Sample:
    most = min(_MOST_ROWS, _MOST_CELLS // max(len(names), 1))
    return spread_sample(len(frame), most) if len(frame) > most else slice(None)


def _numbers(column: pd.Series) -> Floats:
    """Convert a column to floats. Dates become milliseconds since 1970, as in Vega-Lite."""
    if column_kind(column) == "date":
        elapsed = column.to_numpy("datetime64[us]") - np.datetime64(0, "us")
        return np.asarray(elapsed / np.timedelta64(1, "ms"))
    return np.asarray(column.to_numpy(np.float64))


def _drawable(values: Floats) -> Floats:
    """Replace infinities and huge codes, which no chart axis can show, with NaN."""
    return np.where(np.abs(values) < 1e300, values, np.nan)


def _describe(column: pd.Series, rows: _Sample, target: _SortedTarget | None) -> _Described:
    if (kind := column_kind(column)) == "text":
        values = column.array
        facts, bins = _describe_text(values if isinstance(rows, slice) else values[rows], target)
        facts["gaps"] = int(np.count_nonzero(values.isna()))
    else:
        facts, bins = _describe_numbers(_numbers(column), rows)

    sampled = None if isinstance(rows, slice) else len(rows)
    return _Described(facts | {"kind": kind, "rows": len(column), "sampled_rows": sampled}, bins)


def _describe_numbers(everything: Floats, rows: _Sample) -> _Described:
    finite = np.isfinite(everything)
    values = np.sort(_drawable(everything[rows]))
    values = values[~np.isnan(values)]
    facts: dict[str, _Cell] = {"gaps": len(finite) - int(np.count_nonzero(finite)), "distinct": 0}
    if not len(values):
        return _Described(facts, {"count": []})
    filled = everything[finite] if facts["gaps"] else everything
    firsts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    quantiles = _quantiles(values, np.array(0), np.array(len(values)), list(_QUANTILES.values()))
    facts |= dict(zip(_QUANTILES, quantiles.tolist(), strict=True))
    facts |= {"distinct": len(firsts), "min": filled.min(), "max": filled.max()}
    facts["mean"] = (values / len(values)).sum()
    is_whole = not (values[firsts] % 1).any()
    if is_whole and values[-1] <= values[0] + _BINS < 1e15:
        levels = values[firsts]
        bins = {"low": (levels - 0.5).tolist(), "high": (levels + 0.5).tolist()}
        bins["level"] = [str(int(level)) for level in levels]
        return _Described(facts, bins | {"count": np.diff(firsts, append=len(values)).tolist()})
    low, high = float(values[0]), float(values[-1])
    # Even bins would put nearly all of a long tail's values in the first.
    facts["scale"] = "log" if low >= 0 and 100 * max(quantiles[2], 1) < high < 1e15 else None
    edges = log_edges(high) if facts["scale"] else round_edges(low, high, _BINS, is_whole)
    counts = np.diff(np.searchsorted(values, edges[:-1]), append=len(values))
    parts = {"low": edges[:-1], "high": edges[1:], "count": counts}
    return _Described(facts, {name: part[counts > 0].tolist() for name, part in parts.items()})


def _describe_text(
    values: pd.api.extensions.ExtensionArray, target: _SortedTarget | None
) -> _Described:
    codes, levels = values.factorize()
    counts = np.bincount(codes + 1, minlength=len(levels) + 1)[1:]
    top = np.argsort(-counts, kind="stable")[:_LEVELS]
    counts, labels = counts[top], pa.array(levels).take(top).to_pylist()
    bins = {"level": [str(label)[:_TEXT_LENGTH] for label in labels], "count": counts.tolist()}
    if target is not None and len(top):
        # Sort the targets by level, with gaps and rare levels last. Bytes sort in linear time.
        places = np.full(len(levels) + 1, _LEVELS, np.uint8)
        places[top] = range(len(top))
        ordered = target.values[np.argsort(places[codes[target.order]], kind="stable")]
        starts = np.cumsum(counts) - counts
        means = np.add.reduceat(ordered[: counts.sum()], starts) / counts
        quartiles = _quantiles(ordered, starts, counts, [0.25, 0.5, 0.75])
        bins |= dict(zip(_TARGET_FIELDS, [means.tolist(), *quartiles.tolist()], strict=True))
    return _Described({"distinct": len(levels)}, bins)


def _quantiles(ordered: Floats, starts: Integers, counts: Integers, shares: list[float]) -> Floats:
    """Linearly interpolated quantiles of each sorted run, with a row per share."""
    at = starts + np.multiply.outer(shares, counts - 1)
    below, above = ordered[np.floor(at).astype(np.intp)], ordered[np.ceil(at).astype(np.intp)]
    return below + (above - below) * (at % 1)


def _correlations(firsts: list[Floats], seconds: list[Floats]) -> Floats:
    """Pearson's r of each pair, over the rows where both have a value."""

    def prepared(columns: list[Floats]) -> tuple[Floats, Floats]:
        known = np.isfinite(values := np.array(columns))
        values[~known] = 0
        values /= np.abs(values).max(axis=1, keepdims=True)
        values -= values.sum(axis=1, keepdims=True) / known.sum(axis=1, keepdims=True)
        return values * known, known.astype(np.float64)

    with np.errstate(all="ignore"):
        (x, has_x), (y, has_y) = prepared(firsts), prepared(seconds)
        count, sum_x, sum_y = has_x @ has_y.T, x @ has_y.T, has_x @ y.T
        square_x, square_y = (x * x) @ has_y.T, has_x @ (y * y).T
        spread_x, spread_y = square_x - sum_x**2 / count, square_y - sum_y**2 / count
        r = (x @ y.T - sum_x * sum_y / count) / np.sqrt(spread_x * spread_y)
        r[(spread_x <= 1e-10 * square_x) | (spread_y <= 1e-10 * square_y)] = np.nan
    # The last digits of a BLAS product depend on its thread count.
    return r.round(6) + 0.0


def _summaries(described: list[_Described]) -> dict[str, Table]:
    bins: dict[str, list[_Cell]] = {name: [] for name in _BIN_FIELDS}
    for facts, own in described:
        for name, values in bins.items():
            values += own.get(name) or [facts.get(name)] * len(own["count"])
    columns = {name: [facts.get(name) for facts, _ in described] for name in _COLUMN_FIELDS}
    return {"columns": _typed(columns, _COLUMN_FIELDS), "distributions": _typed(bins, _BIN_FIELDS)}


def _typed(table: dict[str, list[_Cell]], kinds: dict[str, str]) -> Table:
    return {name: pa.array(table[name], kind, from_pandas=True) for name, kind in kinds.items()}


def _relations(numeric: dict[str, Floats]) -> dict[str, Table]:
    """Build the tables `correlations` and `sample`, keeping the first columns if there are too
    many."""
    if len(numeric) < 2:
        return {}
    names, columns = list(numeric), list(numeric.values())
    leading = columns[:_CORRELATED_COLUMNS]
    first, second = np.triu_indices(len(leading), 1)
    correlations = {
        "first": [names[position] for position in first],
        "second": [names[position] for position in second],
        "correlation": _correlations(leading, leading)[first, second],
    }
    names = names[:_SAMPLE_COLUMNS]
    rows = spread_sample(len(columns[0]), min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(names)))
    return {"correlations": correlations, "sample": {name: numeric[name][rows] for name in names}}
