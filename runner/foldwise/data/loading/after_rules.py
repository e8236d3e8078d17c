"""Steps that follow the cleaning rules, and are learnt from the training rows."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

from foldwise.core.lazy import np, pd
from foldwise.core.results import State
from foldwise.data.cleaning.ledger import Ledger
from foldwise.data.loading.evidence import Evidence, with_range
from foldwise.data.values.kinds import column_kind, number_columns
from foldwise.data.values.missing_codes import extremes, find_missing_codes, holds_one_of

LOOKS_LIKE_CODE = "looks like a code for a gap"


def tick_boxes(raw: pd.DataFrame, ledger: Ledger, ranges: dict[str, list[float]]) -> list[str]:
    """Find the tick-box columns: those that hold only 1 or a gap, both in the file and after
    cleaning."""

    def is_tick_box(column: pd.Series) -> bool:
        return bool(column.hasnans and (column.dropna() == 1).all())

    return [
        name
        for name, ends in ranges.items()
        if ends == [1, 1]
        and is_tick_box(ledger.frame[name])
        and all(is_tick_box(raw[source]) for source in ledger.origins[name])
    ]


def number_ranges(frame: pd.DataFrame, names: Collection[str]) -> dict[str, list[float]]:
    """Return the minimum and maximum of each numeric column in `names`, if both are finite."""
    ranges, wanted = {}, set(names)
    for name, values in number_columns(frame).items():
        if name in wanted and len(values):
            ends = [float(np.fmin.reduce(values)), float(np.fmax.reduce(values))]
            if math.isfinite(sum(ends)):
                ranges[name] = ends
    return ranges


def fill_ticks(ledger: Ledger, ticks: Collection[str]) -> None:
    """Fill the gaps of tick-box columns with 0. This follows the rules, which still see gaps."""
    filled = {name: ledger.frame[name].fillna(0) for name in ticks if name in ledger.frame}
    ledger.frame = ledger.frame.assign(**filled) if filled else ledger.frame


def refuse_missing_codes(
    ledger: Ledger,
    state: State,
    names: Collection[str],
    evidence: Evidence | None = None,
    settled: Mapping[str, list[str]] | None = None,
) -> None:
    """In new rows, reject a missing-value code such as -999 that is far outside the training range.

    For one batch, `evidence` takes what it shows, and `settled` has the whole file's codes.
    """
    if state["ranges"] is None:  # Without the training ranges, a code cannot be told from a value.
        return
    context = replace(ledger.context, bad_cells=[])
    summaries = state.get("joins", {}).get("summaries", ())  # A count may really be 999.
    for name in names:
        if column_kind(column := ledger.frame[name]) == "text" or name in summaries:
            continue
        outliers = values = column.to_numpy()
        if trained := state["ranges"].get(name):
            # Whatever lies within the training range is taken as real.
            outliers = values[(values < trained[0]) | (values > trained[1])]
        if settled is not None and name in settled:
            codes = settled[name]
        else:
            real = context.conventions.dataset.not_missing
            codes = find_missing_codes(with_range(outliers, trained), real)
        if evidence is not None:
            evidence.outliers[name], evidence.codes[name] = extremes(outliers), codes
        if codes and (found := holds_one_of(values, codes)).any():
            what = f"{codes[0]} in column '{name}'"
            fix = f"Set dataset.missing or dataset.not_missing to [{','.join(codes)}]."
            context.refuse([name], column.index[found], what, LOOKS_LIKE_CODE, fix)
            ledger.frame = ledger.frame.assign(**{name: column.mask(found)})
    ledger.keep_bad_cells(context)
