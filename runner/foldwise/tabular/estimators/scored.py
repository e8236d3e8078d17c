"""A fitted model that is a learner's scores, converted by the target's own `Readout`."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from foldwise.core.arrays import Floats
from foldwise.core.context import Context
from foldwise.core.results import Output, State
from foldwise.core.sql.dialects import no_sql
from foldwise.core.sql.values import Sql
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.encoded import EncodedRows
from foldwise.tabular.design.matrices import Matrix
from foldwise.tabular.learners.base import Learner
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.sql.terms import SqlRows
from foldwise.targets.base import Target
from foldwise.targets.objective import Readout


@dataclass(frozen=True)
class Scored(FittedModel):
    name = "scored"

    learner: Learner
    readout: Readout
    description: Output = field(default_factory=Output)

    @classmethod
    def of(cls, learner: Learner, design: Design, description: Output) -> Scored:
        """Complete a `learner` that was fitted to the objective of `design`."""
        objective = design.target.objective(design.y, design.row_weights)
        return cls(learner, objective.readout(learner.margins(design.encoded)[:, 0]), description)

    @classmethod
    def from_fields(cls, fields: State, trust: bool) -> FittedModel:
        learner = Learner.restore(fields["learner"])
        learner.check()
        return cls(learner, Readout.restore(fields["readout"]))

    @property
    def link(self) -> str:
        return self.readout.scale

    def on_link_scale(self, estimates: Floats) -> Floats:
        return self.readout.scores(estimates)[:, None]

    def for_target(self, target: Target) -> FittedModel:
        return replace(self, readout=self.readout.for_target(target))

    def predict(self, X: Matrix) -> Floats:
        return self.predict_encoded(EncodedRows(X))

    def predict_encoded(self, rows: EncodedRows) -> Floats:
        return self.readout.estimates(self.learner.margins(rows)[:, 0])

    def to_sql(self, rows: SqlRows) -> list[Sql]:
        raise no_sql("Boosting for this target", "Score new rows with `foldwise predict`.")

    def describe(self, design: Design, context: Context) -> Output:
        return self.description

    def state(self) -> State:
        return {"kind": self.name, "learner": self.learner.state(), "readout": self.readout.state()}
