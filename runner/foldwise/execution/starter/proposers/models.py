"""Writing the question, and choosing the models to compare."""

from __future__ import annotations

from foldwise.data.dataset import Dataset
from foldwise.data.draft import Draft, Proposer
from foldwise.targets.base import TargetRequest
from foldwise.targets.choice import default_model_name, target_kind


class Defaults(Proposer):
    """Supplies the question and the model, if no other proposer has."""

    name = "defaults"
    position = 90
    is_optional = False

    def applies_to(self, dataset: Dataset) -> bool:
        return True

    def propose(self, draft: Draft) -> None:
        draft.models = draft.models or [default_model_name(draft.data)]
        if not draft.section("question"):
            target, choice = draft.dataset.target, "Which items will each user choose next?"
            draft.set("question", f"How well can {target} be predicted?" if target else choice)


class Rival(Proposer):
    """Adds a flexible model to the sweep, to show what the plain one leaves unexplained."""

    name = "model=auto"
    position = 95

    def propose(self, draft: Draft) -> None:
        kind = target_kind(TargetRequest(data=draft.data))
        draft.models.append("gradient_boosting" if kind.has_objective else "auto")
