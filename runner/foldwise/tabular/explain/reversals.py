"""Effects that run against the raw data, because a correlated feature is held equal."""

from __future__ import annotations

from collections.abc import Mapping

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.tabular.explain.grids import EffectGrid
from foldwise.tabular.features.columns import Input, Inputs, Levels

_CLEAR_Z = 2
"""How many standard errors the raw association must lie on the other side of zero."""


def reversing_features(
    columns: Inputs, grids: Mapping[str, EffectGrid], curves: Mapping[str, Floats], outcome: Floats
) -> dict[str, list[str | None]]:
    """For each point of each curve, the feature that does most to reverse its raw direction.

    It is None unless the rows that the curve raises clearly have a lower `outcome`. A number's
    curve is judged as a whole, and each level by itself.
    """
    effects = {name: _by_row(columns[name], grids[name], curves[name]) for name in grids}
    outcome = outcome - outcome.mean()

    def reversed_by(name: str, effect: Floats) -> str | None:
        effect = effect - effect.mean()
        products = effect * outcome
        if products.sum() >= -_CLEAR_Z * np.linalg.norm(products):
            return None
        against = {other: float(effect @ own) for other, own in effects.items() if other != name}
        return min(
            (other for other in against if against[other] < 0),
            key=against.__getitem__,
            default=None,
        )

    found = {}
    for name, grid in grids.items():
        if grid.has_levels:
            each = (_by_row(columns[name], grid, alone) for alone in np.diag(curves[name]))
            found[name] = [reversed_by(name, effect) for effect in each]
        else:
            found[name] = [reversed_by(name, effects[name])] * len(grid.values)
    return found


def _by_row(column: Input, grid: EffectGrid, curve: Floats) -> Floats:
    """The curve's value in each row. It is 0, the average, for a gap or a level with no point."""
    if not isinstance(column, Levels):
        return np.nan_to_num(np.interp(column, np.array(grid.values), curve))
    by_code = np.zeros(len(column.labels))
    by_code[[column.labels.index(str(value)) for value in grid.values]] = curve
    return np.asarray(by_code[column.codes])
