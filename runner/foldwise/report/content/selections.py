"""What a run's selection chose, and by which score."""

from __future__ import annotations

import re

from foldwise.report.glossary import scale_words
from foldwise.report.view import FolderView, Record, pluck

_CRITERIA = {"cv": "Cross-validated MSE", "adj_r2": "Adjusted R²", "cp": "Cp"}


def score_name(run: FolderView) -> str:
    """What the selection scored subsets by."""
    criterion = run.setting("selection.criterion") or "score"
    name = _CRITERIA.get(criterion, criterion.upper())
    if criterion == "cv" and not run.metric.compared_as:
        name = f"Cross-validated {run.metric.label}"
    return f"{name}, log scale" if scale_words(run) else name


def features_of(run: FolderView, subsets: list[Record]) -> list[list[str]]:
    """Each subset's features. They are stored joined by bars, but a name may hold a bar itself."""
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
    """Whether steps.csv is the run's own search. An exact one stores forward search's beside it."""
    return run.has("steps") and run.setting("selection.name") not in ("exhaustive", "best_subset")


def loss_sign(run: FolderView) -> int:
    """What turns a score into one for which lower is better."""
    return -1 if run.setting("selection.criterion") == "adj_r2" else 1
