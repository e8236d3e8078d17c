"""Numeric columns that are almost linear combinations of others, such as a total.

A model may give such columns large effects that cancel in every real row. Changing one of them
alone would expose those effects, so a collinear column is moved together with the columns that
predict it, and its importance is counted together with theirs.
"""

from __future__ import annotations

from typing import NamedTuple

from foldwise.core.arrays import Floats, Integers, Rows
from foldwise.core.binning import spread_sample
from foldwise.core.lazy import np
from foldwise.tabular.features.columns import Input, Inputs, Levels, input_rows

_LEAST_INFLATION, _COPY_INFLATION = 20, 5000
"""The variance inflation factor above which a column counts as collinear. It rises with the
length of the table, up to the second value, which corresponds to a correlation of 0.9999."""
_CLEAR_T = 3
"""A column whose slope on the target has a larger |t| has its own effect, and is not marked."""
_MOST_LEVELS, _MOST_COMPARED, _MOST_SOLVED = 50, 1000, 250
"""Limits on the work: a text column's levels, the columns that are correlated, and the columns in
the matrix that is inverted."""
_FEWEST_VALUES = 10
"""A column with no more distinct values than this, such as a flag, is never marked."""
_SAMPLE_CELLS, _SAMPLE_ROWS = 200_000, (1000, 20_000)
"""The sample holds about this many values, within these bounds on its rows."""
_MAIN_SLOPE = 0.2
"""The least standardised slope of a main part of a collinear column: 4% of its variance."""
_MORE_RELEVANT = 1.02
"""How much better than each of its parts a total must correlate with the target to stand for them.
A near copy should not displace its original by chance."""
_RIDGE = 1e-9
"""Added to the diagonal, so that exactly collinear columns leave the matrix invertible."""


class CollinearColumn(NamedTuple):
    """The regression of a collinear column on the columns that predict it."""

    slopes: dict[str, Floats]
    """For each predictor, its slope, or for a text column a slope per level."""
    own_share: float
    """The residual standard deviation, as a share of the column's own."""
    floor: float
    """The lowest value that it may be moved to, so that a positive column can still be logged."""
    closest: str
    """The predictor with the largest standardised slope."""
    parts: dict[str, float]
    """Its main numeric predictors, each with how far it moves per unit of this column. It is empty
    unless the column predicts the target better than any of its predictors, as a total may."""


def find_collinear_columns(inputs: Inputs, targets: Floats) -> dict[str, CollinearColumn]:
    """Find the collinear columns by backward elimination on their variance inflation factors.

    `targets` are rows by outputs. Among columns that determine one another equally well, the last
    is the one that is marked, so the importance goes to those listed first.
    """
    inputs = {n: x for n, x in inputs.items() if _width(x) <= _MOST_LEVELS}
    width = sum(map(_width, inputs.values()))
    if len(inputs) < 2 or all(isinstance(x, Levels) for x in inputs.values()):
        return {}
    rows = spread_sample(len(targets), int(np.clip(_SAMPLE_CELLS // width, *_SAMPLE_ROWS)))
    Z, spreads, keys = _standardised(inputs, rows)
    correlations, Y = Z @ Z.T, targets[rows] - targets[rows].mean(axis=0)
    kept = _most_correlated(correlations, min(_MOST_SOLVED, len(rows) // 3))
    # The model saw more rows than this sample, so it can separate more collinear columns.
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

    relevance = np.linalg.norm(Z @ Y, axis=1)

    def regressed(at: int) -> CollinearColumn:
        slopes, share = _regression(correlations, at, kept)
        significant = kept[np.abs(slopes) > max(0.01, _CLEAR_T * share / len(rows) ** 0.5)]
        by_predictor = {keys[c][0]: np.zeros(_width(inputs[keys[c][0]])) for c in significant}
        columns = np.array([c for c in kept if keys[c][0] in by_predictor], np.intp)
        slopes, share = _regression(correlations, at, columns)
        for column, slope in zip(columns, slopes * spreads[at] / spreads[columns], strict=True):
            by_predictor[keys[column][0]][keys[column][1]] = slope
        name = keys[at][0]
        if not columns.size:
            return CollinearColumn({}, share, _floor(inputs[name]), name, {})
        is_number = [not isinstance(inputs[keys[column][0]], Levels) for column in columns]
        is_main = (np.abs(slopes) >= _MAIN_SLOPE) & is_number
        is_main &= relevance[at] > _MORE_RELEVANT * relevance[columns].max()
        main = columns[is_main]
        # Each part moves by its regression on the total, scaled so that the total moves by one.
        moves = correlations[at, main] * spreads[main] / spreads[at]
        moves /= correlations[at, main] @ slopes[is_main] or 1
        parts = {keys[column][0]: float(move) for column, move in zip(main, moves, strict=True)}
        closest = keys[columns[np.abs(slopes).argmax()]][0]
        return CollinearColumn(by_predictor, share, _floor(inputs[name]), closest, parts)

    # The most relevant come first, since they have the first claim on their parts.
    return {keys[at][0]: regressed(at) for at in sorted(found, key=lambda at: -relevance[at])}


def group_leaders(collinear: dict[str, CollinearColumn]) -> dict[str, str]:
    """For each column whose importance is counted with another's, the name of that other.

    A total stands for its parts, unless another has claimed one of them. Any other collinear column
    joins its closest predictor.
    """
    leaders: dict[str, str] = {}
    for name, column in collinear.items():
        if column.parts and not column.parts.keys() & {*leaders, *leaders.values()}:
            leaders |= dict.fromkeys(column.parts, name)
        elif column.closest != name:
            leaders[name] = leaders.get(column.closest, column.closest)
    return leaders


def step_changes(
    name: str,
    ends: tuple[Input, Input],
    collinear: dict[str, CollinearColumn],
    inputs: Inputs,
    rows: Rows,
) -> tuple[Inputs, Inputs]:
    """The two changes between which the column `name` takes a step. A total moves by its parts."""
    if name not in collinear:
        return {name: ends[0]}, {name: ends[1]}
    width = np.asarray(ends[1]) - np.asarray(ends[0])
    moved: Inputs = {
        part: np.maximum(np.asarray(inputs[part])[rows] + move * width, _floor(inputs[part]))
        for part, move in collinear[name].parts.items()
    }
    return {}, moved


def move_collinear_columns(
    change: Inputs, collinear: dict[str, CollinearColumn], inputs: Inputs, rows: Rows
) -> Inputs:
    """Extend a `change` of some inputs with matching shifts of the columns collinear with them."""
    moved = dict(change)
    for name, (slopes, own_share, floor, _, _) in collinear.items():
        changed_slopes = {
            predictor: slopes[predictor] for predictor in change if predictor in slopes
        }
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


def _floor(column: Input) -> float:
    lowest = float(np.nanmin(np.asarray(column)))
    return lowest / 2 if lowest >= 0 else -np.inf


def _part(column: Input, slopes: Floats) -> Floats:
    return slopes[column.codes] if isinstance(column, Levels) else slopes * column


def _width(column: Input) -> int:
    return len(column.labels) if isinstance(column, Levels) else 1


def _standardised(inputs: Inputs, rows: Rows) -> tuple[Floats, Floats, list[tuple[str, int]]]:
    """Centre the numbers and level indicators, and scale them to unit length.

    Returns them as columns by rows, their original lengths, and each one's (input, level code).
    """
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
    """The positions of the `count` columns that correlate most strongly with some other column."""
    closest = np.abs(correlations - np.eye(len(correlations))).max(axis=1, initial=0)
    return np.sort(np.argsort(-closest, kind="stable")[:count])


def _regression(correlations: Floats, at: int, on: Integers) -> tuple[Floats, float]:
    """Regress one column on others. Return the slopes, and the residual SD over its own SD."""
    system = correlations[np.ix_(on, on)] + _RIDGE * np.eye(len(on))
    slopes = np.linalg.solve(system, correlations[on, at])
    return slopes, max(1 - slopes @ correlations[on, at], 0) ** 0.5
