"""Choose the kind of target for a data set, by asking each kind in turn."""

from __future__ import annotations

from foldwise.core.registry import is_built_in
from foldwise.data.cleaned import Cleaned
from foldwise.targets.base import Target, TargetRequest
from foldwise.targets.number import Number


def target_kind(request: TargetRequest) -> type[Target]:
    """The first kind of target that claims `request`, or `Number` if none does."""
    kinds = sorted(
        Target.options().values(),
        key=lambda kind: (kind.claim_order, not is_built_in(kind), kind.name),
    )
    return next((kind for kind in kinds if kind.claims(request)), Number)


def default_model_name(data: Cleaned) -> str:
    """The name of the model to fit to `data` if the config names none."""
    return target_kind(TargetRequest(data=data)).default_model
