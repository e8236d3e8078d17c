"""The Kaplan-Meier curves that a run stores: of all its rows, and by each column of few levels."""

from __future__ import annotations

from foldwise.parts import Arrays, Cleaned, Floats, Integers, Table, np, pa, pd
from foldwise.survival.kaplan_meier import KaplanMeier, log_rank

MOST_LEVELS = 6
"""More curves than this cannot be told apart in one chart."""
_MOST_COLUMNS = 8
_MOST_STEPS = 200
"""A curve with more steps is stored at this many evenly spaced times."""
_MOST_TICKS = 6
"""The most times after 0 at which the numbers at risk are given."""


def round_times(end: float, most: int) -> Floats:
    """Evenly spaced round times from 0 up to `end`, in at most `most` steps."""
    power = 10.0 ** np.floor(np.log10(end / most))
    step = next(m * power for m in (1, 2, 5, 10) if end / (m * power) < most + 1)
    return np.array([float(f"{k * step:.12g}") for k in range(int(end / step + 1e-9) + 1)])


def curve_tables(data: Cleaned, actual: Floats, columns: list[str]) -> dict[str, Table]:
    """kaplan_meier.csv, at_risk.csv and survival_groups.csv. The whole table has no `column`."""
    few = [name for name in columns if _has_few_levels(data.frame[name])][:_MOST_COLUMNS]
    weights, units = data.weights, data.structure.groups
    ticks = round_times(float(actual[:, 0].max()), _MOST_TICKS)
    tables: dict[str, list[Arrays]] = {"kaplan_meier": [], "at_risk": [], "survival_groups": []}
    for name in [None, *few]:
        codes, levels = _levels(data.frame[name]) if name else (np.zeros(len(actual), int), [None])
        # The log-rank test takes the rows to be independent and of equal weight.
        is_testable = name is not None and weights is None and units is None
        p_value = log_rank(actual, codes) if is_testable else np.nan
        for code, level in enumerate(levels):
            rows = np.flatnonzero(codes == code)
            curve = KaplanMeier(actual[rows], None if weights is None else weights[rows])
            found = {
                "kaplan_meier": _steps(curve, None if units is None else units[rows]),
                "at_risk": {"time": ticks, "at_risk": (actual[rows, :1] >= ticks).sum(axis=0)},
                "survival_groups": _totals(curve) | {"log_rank_p_value": np.array([p_value])},
            }
            for table, own in found.items():
                count = len(next(iter(own.values())))
                labels = {"column": np.full(count, name), "level": np.full(count, level)}
                tables[table].append(labels | own)
    return {name: _stacked(parts) for name, parts in tables.items()}


def _has_few_levels(column: pd.Series) -> bool:
    # The first rows settle it for nearly every column of numbers.
    is_few = column.iloc[:100].nunique() <= MOST_LEVELS and column.dtype.kind != "M"
    return bool(is_few and 2 <= column.nunique(dropna=False) <= MOST_LEVELS)


def _levels(column: pd.Series) -> tuple[Integers, list[str | None]]:
    codes, values = pd.factorize(column, sort=True, use_na_sentinel=False)
    texts = (f"{value:.12g}" if isinstance(value, float) else str(value) for value in values)
    return codes, ["(gap)" if gap else text for text, gap in zip(texts, values.isna(), strict=True)]


def _steps(curve: KaplanMeier, units: Integers | None) -> Arrays:
    times = np.unique([0, *curve.times[curve.ended > 0], curve.times[-1]])
    if len(times) > _MOST_STEPS:
        times = np.linspace(0, times[-1], _MOST_STEPS)
    lower, upper = curve.limits(times, units)
    return {"time": times, "survival": curve.survival(times), "lower": lower, "upper": upper}


def _totals(curve: KaplanMeier) -> Arrays:
    halved = curve.times[curve.survival(curve.times) <= 0.5 + 1e-12]
    return {
        "rows": np.array([len(curve.events)]),
        "events": np.array([int(curve.events.sum())]),
        "median": np.append(halved, np.nan)[:1],
    }


def _stacked(parts: list[Arrays]) -> Table:
    table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return table | {name: pa.array(table[name].tolist(), "string") for name in ("column", "level")}
