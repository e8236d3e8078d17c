"""What a run stores about metrics from outside foldwise, so that reading it needs no user code."""

from __future__ import annotations

from collections.abc import Iterable

from foldwise.core.results import State
from foldwise.metrics.base import Metric

ROW_LOSSES = "row_losses"
"""The table of each test row's loss under such metrics, in the order of predictions.csv."""
_FACTS = ("label", "meaning", "higher_is_better", "is_headline", "definition")


class StoredMetric(Metric):
    """A metric as a manifest describes it. It can be shown and ranked by, but not computed."""

    target_kinds = ()

    def __init__(self, name: str, facts: State) -> None:
        self._facts = facts
        vars(self).update({fact: facts[fact] for fact in _FACTS if fact != "definition"}, name=name)

    @property
    def is_built_in(self) -> bool:
        return False

    @property
    def definition(self) -> str:
        return str(self._facts["definition"])


def manifest_entries(metrics: Iterable[Metric]) -> State:
    """The manifest's `own_metrics`, if any of these metrics is not built in."""
    outside = (metric for metric in metrics if not metric.is_built_in)
    facts = {metric.name: {fact: getattr(metric, fact) for fact in _FACTS} for metric in outside}
    return {"own_metrics": facts} if facts else {}


def stored_metrics(*manifests: State) -> dict[str, Metric]:
    """The metrics that these manifests describe, by name."""
    described = (manifest.get("own_metrics", {}).items() for manifest in manifests)
    return {name: StoredMetric(name, facts) for items in described for name, facts in items}
