"""Numeric columns that other columns all but fix, such as a total or a copy in other units.

A model may give such columns large effects that cancel in every real row. Changing one of them
alone would show those effects, so a follower is moved with the columns that lead it.
"""

from __future__ import annotations

from typing import NamedTuple

from foldwise.core.arrays import Floats, Integers, Rows
from foldwise.core.binning import spread_sample
from foldwise.core.lazy import np
from foldwise.tabular.features.columns import Input, Inputs, Levels, input_rows

_LEAST_INFLATION, _COPY_INFLATION = 20, 5000
"""Of a slope's variance. The second is that of a correlation of 0.9999."""
_CLEAR_T = 3
"""A column with so clear a slope on the target has an effect of its own, and follows no other."""
_MOST_LEVELS, _MOST_COMPARED, _MOST_SOLVED = 50, 1000, 250
_FEWEST_VALUES = 10
_SAMPLE_CELLS, _SAMPLE_ROWS = 200_000, (1000, 20_000)
_RIDGE = 1e-9


class CollinearColumn(NamedTuple):
    slopes: dict[str, Floats]
    """On each leader: one number, or for a text column one for each level."""
    own_share: float
    """The part of its standard deviation that its leaders leave."""
    floor: float
    """What it is never moved below, so that a positive column can still be logged."""


def find_followers(inputs: Inputs, targets: Floats) -> dict[str, CollinearColumn]:
    """`targets` are rows by outputs. Of columns that fix one another alike, the last follows."""
    inputs = {n: x for n, x in inputs.items() if _width(x) <= _MOST_LEVELS}
    width = sum(map(_width, inputs.values()))
    if len(inputs) < 2 or all(isinstance(x, Levels) for x in inputs.values()):
        return {}
    rows = spread_sample(len(targets), int(np.clip(_SAMPLE_CELLS // width, *_SAMPLE_ROWS)))
    Z, spreads, keys = _standardised(inputs, rows)
    correlations, Y = Z @ Z.T, targets[rows] - targets[rows].mean(axis=0)
    kept = _most_correlated(correlations, min(_MOST_SOLVED, len(rows) // 3))
    # The model has seen more rows than this sample, and can tell closer columns apart.
    least = min(_LEAST_INFLATION * len(targets) / len(rows), _COPY_INFLATION)
    found = []
    while len(kept) > 1:
        inverse = np.linalg.inv(correlations[np.ix_(kept, kept)] + _RIDGE * np.eye(len(kept)))
        inflation, spare = np.diag(inverse) * (1 - len(kept) / len(rows)), len(rows) - len(kept)
        if inflation.max() < least:
            break
        slopes = inverse @ (Z[kept] @ Y)
        noise = np.maximum(((Y - Z[kept].T @ slopes) ** 2).sum(axis=0), 1e-4 * (Y**2).sum(axis=0))
        is_clear = (slopes**2 * spare > _CLEAR_T**2 * np.outer(np.diag(inverse), noise)).any(axis=1)
        inflation[is_clear] = 0
        for at in np.flatnonzero(inflation >= least):
            # Columns of a few values, such as flags, cannot be moved by a fraction.
            inflation[at] *= len(np.unique(Z[kept[at], :1000])) > _FEWEST_VALUES
        if inflation.max() < least:
            break
        found.append(kept[np.flatnonzero(inflation >= 0.9 * inflation.max())[-1]])
        kept = kept[kept != found[-1]]

    def follower(at: int) -> CollinearColumn:
        slopes, share = _regression(correlations, at, kept)
        leading = kept[np.abs(slopes) > max(0.01, _CLEAR_T * share / len(rows) ** 0.5)]
        by_leader = {keys[c][0]: np.zeros(_width(inputs[keys[c][0]])) for c in leading}
        columns = np.array([c for c in kept if keys[c][0] in by_leader], np.intp)
        slopes, share = _regression(correlations, at, columns)
        for column, slope in zip(columns, slopes * spreads[at] / spreads[columns], strict=True):
            by_leader[keys[column][0]][keys[column][1]] = slope
        lowest = float(np.nanmin(np.asarray(inputs[keys[at][0]])))
        return CollinearColumn(by_leader, share, lowest / 2 if lowest >= 0 else -np.inf)

    return {keys[at][0]: follower(at) for at in sorted(found)}


def with_followers(
    change: Inputs, followers: dict[str, CollinearColumn], inputs: Inputs, rows: Rows
) -> Inputs:
    """New values for some inputs of these rows, made to keep the followers where they belong."""
    moved = dict(change)
    for name, (slopes, own_share, floor) in followers.items():
        changed_slopes = {leader: slopes[leader] for leader in change if leader in slopes}
        if name in change:
            changed_slopes[name] = np.array([own_share])
        if changed_slopes:
            shifts = (
                _part(change[other], slope) - _part(input_rows(inputs[other], rows), slope)
                for other, slope in changed_slopes.items()
            )
            own = np.asarray(inputs[name])[rows]
            moved[name] = np.maximum(own + sum(map(np.nan_to_num, shifts)), floor)
    return moved


def _part(column: Input, slopes: Floats) -> Floats:
    return slopes[column.codes] if isinstance(column, Levels) else slopes * column


def _width(column: Input) -> int:
    return len(column.labels) if isinstance(column, Levels) else 1


def _standardised(inputs: Inputs, rows: Rows) -> tuple[Floats, Floats, list[tuple[str, int]]]:
    """Numbers and levels by rows, centred and of length 1; their lengths; each one's origin."""
    columns: dict[tuple[str, int], Floats] = {}
    for name, column in inputs.items():
        if len(columns) >= _MOST_COMPARED:
            break
        if isinstance(column, Levels):
            codes = column.codes[rows]
            columns |= {(name, code): codes == code for code in np.unique(codes)[1:].tolist()}
        else:
            columns[name, 0] = column[rows]
    Z = np.array(list(columns.values()), float)
    is_gap = np.isnan(Z)
    Z[is_gap] = 0
    Z -= Z.sum(axis=1, keepdims=True) / np.maximum((~is_gap).sum(axis=1, keepdims=True), 1)
    Z[is_gap] = 0
    lengths = np.linalg.norm(Z, axis=1)
    varies = np.flatnonzero((np.ptp(Z, axis=1) > 0) & np.isfinite(lengths) & (lengths > 0))
    keys = list(columns)
    return Z[varies] / lengths[varies, None], lengths[varies], [keys[at] for at in varies]


def _most_correlated(correlations: Floats, count: int) -> Integers:
    """With too many columns for the rows, those that have the closest partners, in order."""
    closest = np.abs(correlations - np.eye(len(correlations))).max(axis=1, initial=0)
    return np.sort(np.argsort(-closest, kind="stable")[:count])


def _regression(correlations: Floats, at: int, on: Integers) -> tuple[Floats, float]:
    """One column's slopes on some others, and the share of its standard deviation that is left."""
    system = correlations[np.ix_(on, on)] + _RIDGE * np.eye(len(on))
    slopes = np.linalg.solve(system, correlations[on, at])
    return slopes, max(1 - slopes @ correlations[on, at], 0) ** 0.5
