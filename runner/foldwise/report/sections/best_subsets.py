"""The table of the best subsets, with their ranks among all subsets."""

from __future__ import annotations

from foldwise.report.blocks import Blocks, DataTable, Section
from foldwise.report.content.selections import features_of, is_greedy, loss_sign, score_name
from foldwise.report.view import FolderView, Record

section = Section("Subsets", 31)

_LEADERS = 100
"""How many of the best subsets an exhaustive search stores."""


@section.aggregate("subsets")
def best(run: FolderView) -> Blocks:
    subsets = run.records("subsets")
    for subset, names in zip(subsets, features_of(run, subsets), strict=True):
        subset["features"] = names
    by_size = {subset["size"]: subset for subset in reversed(subsets)}
    best_of_size = "best of its size" if _has_proven_sizes(run) else "best found of its size"
    notes = [(subsets[0], "chosen"), *((subset, best_of_size) for subset in by_size.values())]
    if run.has("steps") and not is_greedy(run):
        notes.append((_forward_pick(run, subsets), "forward search's pick"))
    records = [
        {"rank": _overall_rank(run, subset), "size": subset["size"], "score": subset["score"]}
        | {"note": ", ".join(text for one, text in notes if one is subset) or None}
        | {"features": ", ".join(subset["features"]) or "(none)"}
        | {key: subset.get(key) for key in ("terms", "rss", "deviance", "loss")}
        for subset in subsets
    ]
    listed = (
        "The best overall and of each size" if run.has("subset_sizes") else "The best of each size"
    )
    caption = f"{listed}. Score: {score_name(run)}, which is optimistic."
    if run.has("subset_sizes"):
        caption += " A rank is among all subsets, and is left out where it is not known."
    yield DataTable("The best subsets", caption, records, mark="note")


def _has_proven_sizes(run: FolderView) -> bool:
    """Whether the search proved that its subset of each size is the best of that size."""
    return run.has("subset_sizes") or "sizes_proven" in run.folder.summary_by_key


def _forward_pick(run: FolderView, subsets: list[Record]) -> Record:
    """The record of the subset that forward search chose. It is appended to `subsets` if absent."""
    path = run.records("steps", taken=True)
    added = features_of(run, [{"features": step["feature"]} for step in path[1:]])
    names = [*(run.setting("selection.always") or ()), *(name for own in added for name in own)]
    if found := [subset for subset in subsets if set(subset["features"]) == set(names)]:
        return found[0]
    subsets.append({"size": path[-1]["size"], "score": path[-1]["score"], "features": names})
    return subsets[-1]


def _overall_rank(run: FolderView, subset: Record) -> int | None:
    """The subset's rank among all subsets, or None if that is not known.

    The `rank` in subsets.csv counts only the stored subsets, so it is too low beyond the best 100.
    """
    if run.has("subset_sizes") and subset.get("rank", _LEADERS + 1) <= _LEADERS:
        return int(subset["rank"])
    if not run.has("all_subsets"):
        return None
    gaps = loss_sign(run) * (subset["score"] - run.arrays("all_subsets", "score")[0])
    return int((gaps > 1e-9 * abs(subset["score"])).sum()) + 1
