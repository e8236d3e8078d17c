"""Columns that count: `dataset.frequency` repeats a row, and `dataset.trials` bounds its target."""

from __future__ import annotations

from foldwise.config.limits import Limits
from foldwise.core.arrays import Integers
from foldwise.core.errors import InputError
from foldwise.core.lazy import np
from foldwise.data.cleaning.ledger import Ledger
from foldwise.data.dataset import Dataset


def check_counts(ledger: Ledger, dataset: Dataset) -> None:
    """Refuse counts that are not whole numbers, and drop the rows that count nothing."""
    keys = {"frequency": dataset.frequency, "trials": dataset.trials}
    keys["target"] = dataset.trials and dataset.target
    for key, name in keys.items():
        if name is None:
            continue
        counts = ledger.frame[name]
        if (wrong := (counts < 0) | (counts % 1 != 0)).any():
            fix = "Correct it, or use dataset.weight if the column holds weights."
            if key == "target":
                fix = "With dataset.trials the target must count the successes, not be their share."
            raise InputError(
                f"dataset.{key}: '{name}' must hold whole numbers from 0 up, but it is "
                f"{counts[wrong].iloc[0]:g} on {ledger.context.place(wrong.idxmax())}. {fix}"
            )
    frame = ledger.frame
    if dataset.trials and (wrong := frame[dataset.target] > frame[dataset.trials]).any():
        raise InputError(
            f"dataset.trials: '{dataset.target}' is larger than '{dataset.trials}' on "
            f"{ledger.context.place(wrong.idxmax())}, but successes cannot outnumber their trials. "
            "Correct it, or use dataset.exposure for a count that has no upper limit."
        )
    for key in "frequency", "trials":
        if (name := keys[key]) is not None:
            ledger.drop(f"{key} of 0 ({name})", (ledger.frame[name] == 0).to_numpy(), name)


def expand(ledger: Ledger, dataset: Dataset, limits: Limits) -> Integers:
    """The position in `ledger.frame` of each row of the table that `dataset.frequency` expands."""
    counts = ledger.frame[dataset.frequency].to_numpy()
    if (total := counts.sum()) > limits.expanded_rows:
        raise InputError(
            f"dataset.frequency: '{dataset.frequency}' adds up to {total:,.0f} rows, over the "
            f"limit of {limits.expanded_rows:,}. Raise limits.expanded_rows, or for two classes "
            "give each line its successes as the target and its total as dataset.trials."
        )
    return np.repeat(np.arange(len(counts)), counts.astype(np.intp))
