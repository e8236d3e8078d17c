"""What is done to the features once the rules have run, as the training rows decided it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from runner.core.lazy import np, pd
from runner.core.results import State
from runner.data.cleaning.ledger import Ledger
from runner.data.values.kinds import column_kind
from runner.data.values.missing_codes import find_missing_codes, mask_missing


def tick_boxes(raw: pd.DataFrame, ledger: Ledger, names: Collection[str]) -> list[str]:
    """Those of the cleaned columns that hold only 1 or a gap, as they did in the file."""

    def is_tick_box(column: pd.Series) -> bool:
        values = column.to_numpy() if column_kind(column) == "number" else np.zeros(1)
        # The first rows rule out nearly every column.
        return (
            not (np.abs(values[:20] - 1) > 0).any() and _range(values) == [1, 1] and column.hasnans
        )

    return [
        name
        for name in names
        if is_tick_box(ledger.frame[name])
        and all(is_tick_box(raw[source]) for source in ledger.origins[name])
    ]


def training_ranges(frame: pd.DataFrame, names: Collection[str]) -> dict[str, list[float]]:
    """The least and greatest value of each of these columns that has numbers."""
    numbers = {
        name: frame[name].to_numpy() for name in names if column_kind(frame[name]) == "number"
    }
    return {
        name: ends for name, values in numbers.items() if not np.isnan(ends := _range(values))[0]
    }


def _range(values: np.ndarray) -> list[float]:
    return [float(reduce(values, initial=np.nan)) for reduce in (np.fmin.reduce, np.fmax.reduce)]


def fill_ticks(ledger: Ledger, ticks: Collection[str]) -> None:
    """An empty tick box is a 0. The rules come first, and still see it as a gap."""
    filled = {name: ledger.frame[name].fillna(0) for name in ticks if name in ledger.frame}
    ledger.frame = ledger.frame.assign(**filled) if filled else ledger.frame


def refuse_missing_codes(ledger: Ledger, state: State, names: Collection[str]) -> None:
    """In new rows, refuse a value such as -999 that is far from all that training had."""
    context = replace(ledger.context, bad_cells=[])
    for name in names if "ranges" in state else ():
        if column_kind(column := ledger.frame[name]) == "text":
            continue
        values, trained = column.to_numpy(), state["ranges"].get(name, [])
        # Whatever lies within the training range is taken as real.
        outside = values[(values < trained[0]) | (values > trained[1])] if trained else values
        evidence = np.append(outside, trained) if trained else outside
        if len(outside) and (
            codes := find_missing_codes(evidence, context.conventions.dataset.not_missing)
        ):
            masked = mask_missing(values, codes)
            if len(rows := column.index[np.isnan(masked) & ~np.isnan(values)]):
                fix = f"Set dataset.missing or dataset.not_missing to [{','.join(codes)}]."
                what = f"{codes[0]} in column '{name}'"
                context.refuse([name], rows, what, "looks like a code for a gap", fix)
                ledger.frame = ledger.frame.assign(**{name: masked})
    ledger.keep_bad_cells(context)
