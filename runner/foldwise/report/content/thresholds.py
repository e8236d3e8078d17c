"""The test rows of a classifier, counted at each threshold."""

from __future__ import annotations

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.metrics.curves import Cuts
from foldwise.report.drawing.theme import PALETTE
from foldwise.report.view import FolderView


def class_codes(run: FolderView, column: str) -> Integers:
    """Convert a column of class labels in predictions.csv to class numbers."""
    labels = run.table("predictions")[column].combine_chunks().dictionary_encode()
    values = run.manifest["target"]["values"]
    positions = np.array([values.index(label) for label in labels.dictionary.to_pylist()])
    return np.asarray(positions[labels.indices.to_numpy()])


def threshold_counts(run: FolderView, weights: Floats | None) -> dict[str, Cuts]:
    """The counts at each threshold: for the positive class, or one-vs-rest for the commonest."""
    actual, labels = class_codes(run, "actual"), run.classes
    sizes = np.bincount(actual, minlength=len(labels))
    drawn = [1] if len(labels) == 2 else sorted(np.argsort(-sizes)[: len(PALETTE)].tolist())
    columns = run.arrays("predictions", *(f"p_{label}" for label in labels))
    return {
        labels[code]: Cuts(columns[code], actual == code, weights)
        for code in drawn
        if 0 < sizes[code] < len(actual)
    }


def band_ends(cuts: Cuts, most: int, least: int) -> Integers:
    """Group the thresholds into up to `most` bins of at least `least` rows. Returns their ends."""
    total = int(cuts.rows[-1])
    size, ends, done = max(total / most, least), [], 0
    while done + 2 * size <= total + 1e-9:
        ends.append(int(np.searchsorted(cuts.rows, done + size)))
        done = int(cuts.rows[ends[-1]])
    if ends and total - done < least:
        ends.pop()
    return np.array([*ends, len(cuts.rows) - 1])
