"""Reading which features a run's selection chose, and by which criterion."""

from __future__ import annotations

import re

from foldwise.report.glossary import scale_words
from foldwise.report.view import FolderView, Record, pluck

_CRITERIA = {"cv": "Cross-validated MSE", "adj_r2": "Adjusted R²", "cp": "Cp"}


def score_name(run: FolderView) -> str:
    """The label of the criterion by which the selection scored subsets."""
    criterion = run.setting("selection.criterion") or "score"
    name = _CRITERIA.get(criterion, criterion.upper())
    if criterion == "cv" and not run.metric.compared_as:
        name = f"Cross-validated {run.metric.label}"
    return f"{name}, log scale" if scale_words(run) else name


def features_of(run: FolderView, subsets: list[Record]) -> list[list[str]]:
    """Split each subset's `a|b|c` into feature names, allowing for names that hold a `|`."""
    barred = [name for name in run.cleaned_columns() if "|" in name]
    names = [*map(re.escape, sorted(barred, key=len, reverse=True)), "[^|]+"]
    pattern = re.compile(rf"({'|'.join(names)})(?:\||$)")
    return [pattern.findall(subset["features"] or "") for subset in subsets]


def chosen_features(run: FolderView) -> list[str] | None:
    """What the run's selection chose, or None if it had none."""
    if run.has("subsets"):
        return features_of(run, run.records("subsets", chosen=True))[0]
    if run.setting("selection.name") not in (None, "none") and run.has("stability"):
        return pluck(run.records("stability", chosen=True), "feature")
    return None


def is_greedy(run: FolderView) -> bool:
    """Whether the selection was greedy. Exact searches also store steps.csv, for comparison."""
    return run.has("steps") and run.setting("selection.name") not in ("exhaustive", "best_subset")


def loss_sign(run: FolderView) -> int:
    """The factor, 1 or -1, that makes lower values of the selection's criterion better."""
    return -1 if run.setting("selection.criterion") == "adj_r2" else 1
