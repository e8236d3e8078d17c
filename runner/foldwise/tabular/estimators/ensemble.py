"""A fitted model that is a weighted average of learners' estimates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from foldwise.core.arrays import Floats, Rows
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.core.results import Output, State
from foldwise.core.sql import maths
from foldwise.core.sql.values import Sql, total
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.encoded import EncodedRows
from foldwise.tabular.design.matrices import Matrix
from foldwise.tabular.learners.base import Learner, ResponseScale
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.sql.terms import SqlRows


class Member(NamedTuple):
    weight: float
    scale: ResponseScale
    learner: Learner
    band: Sequence[float] | None = None
    """How far its estimate may fall below that of the first member, and rise above it."""


@dataclass(frozen=True)
class Ensemble(FittedModel):
    name = "ensemble"

    members: list[Member]
    sharpness: float = 1
    """The power that calibrates averaged probabilities."""
    description: Output = field(default_factory=Output)
    inner_estimates: tuple[Rows, Floats] | None = None

    @classmethod
    def from_fields(cls, fields: State, trust: bool) -> FittedModel:
        members = [
            Member(**own)._replace(
                scale=ResponseScale.restore(own["scale"]), learner=Learner.restore(own["learner"])
            )
            for own in fields["members"]
        ]
        for member in members:
            member.learner.check()
        return cls(members, fields["sharpness"])

    @property
    def link(self) -> str:
        """Members are averaged on the response scale, so only a single member keeps its link."""
        return self.members[0].scale.family.link if len(self.members) == 1 else "identity"

    def held_out(self) -> tuple[Rows, Floats] | None:
        return self.inner_estimates

    def predict(self, X: Matrix) -> Floats:
        """Predict from terms alone. With categorical columns, use `predict_encoded` instead."""
        return self.predict_encoded(EncodedRows(X))

    def predict_encoded(self, rows: EncodedRows) -> Floats:
        each = [m.scale.estimates(m.learner.margins(rows)) for m in self.members]
        pairs = zip(self.members, each, strict=True)
        estimates = [m.weight * within_band(own, each[0], m.band) for m, own in pairs]
        return sharpened(np.sum(estimates, axis=0), self.sharpness)

    def new_group_variance(self, rows: EncodedRows) -> Floats:
        spreads = np.zeros(len(rows))
        for weight, scale, learner, _ in self.members:
            own = np.sqrt(learner.new_level_variance(rows.X))
            if (new := np.flatnonzero(own)).size:
                margins, step = learner.margins(rows[new]), own[new, None]
                high, low = scale.estimates(margins + step), scale.estimates(margins - step)
                spreads[new] += weight * (high - low) / 2
        return spreads**2

    def to_sql(self, rows: SqlRows) -> list[Sql]:
        members: list[list[Sql]] = []
        for member in self.members:
            each = member.scale.sql_estimates(member.learner.to_sql(rows))
            if not members:
                first = each[0].named("estimate") if len(self.members) > 1 else each[0]
            elif member.band:
                each = [first + maths.clipped(each[0] - first, *member.band)]
            members.append([float(member.weight) * own for own in each])
        estimates = [total(rows.query, own) for own in zip(*members, strict=True)]
        if self.sharpness == 1:
            return estimates
        logs = (maths.log(maths.greatest(own, 1e-80)) for own in estimates)
        return maths.softmax([self.sharpness * own for own in logs])

    def describe(self, design: Design, context: Context) -> Output:
        return self.description

    def state(self) -> State:
        members = [
            own._asdict() | {"scale": own.scale.state(), "learner": own.learner.state()}
            for own in self.members
        ]
        return {"kind": self.name, "members": members, "sharpness": self.sharpness}


def within_band(estimates: Floats, first: Floats, band: Sequence[float] | None) -> Floats:
    """Clip `estimates` to a `band` around the `first` member's."""
    return estimates if band is None else estimates.clip(first + band[0], first + band[1])


def sharpened(probabilities: Floats, power: float) -> Floats:
    """Raise each row of probabilities to `power` and renormalise it (temperature scaling)."""
    if power == 1:
        return probabilities
    raised = probabilities**power
    return np.asarray(raised / raised.sum(axis=1, keepdims=True))
