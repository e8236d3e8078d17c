"""highest_risk.csv: the test rows that are likeliest to be positive, with the reasons."""

from __future__ import annotations

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.core.results import Output
from foldwise.tabular.explain.contributions import background, term_groups
from foldwise.tabular.explain.rows import contributions, input_texts
from foldwise.tabular.features.columns import input_rows
from foldwise.tabular.features.designs import DesignBuilder, Encoding
from foldwise.tabular.models.base import FittedModel
from foldwise.targets.base import Target
from foldwise.task import Evaluation

_ROWS, _REASONS = 10, 3
"""How many rows are listed, and the most reasons for each."""


def main_reasons(contributions: Floats) -> Integers:
    """The positions of the few `contributions` that raise a row's prediction most."""
    return np.argsort(-contributions, kind="stable")[: min(_REASONS, (contributions > 1e-9).sum())]


def highest_risk(
    target: Target,
    builder: DesignBuilder,
    encoding: Encoding,
    positions: Integers,
    fitted: FittedModel,
    evaluation: Evaluation,
) -> Output:
    """Rank the test rows by their held-out probability, and explain the first by the saved model.

    The table has a line for each reason. A row that nothing raises has one line without a feature.
    `positions` are those of the model's terms among the encoder's.
    """
    if len(target.class_values) != 2 or not evaluation.folds or not len(positions):
        return Output()
    first_repeat = evaluation.sample(len(evaluation.rows))
    risks: Floats = target.estimates(evaluation.predictions)[first_repeat, 1]
    top = np.flatnonzero(risks >= np.sort(risks)[-_ROWS:][0])
    top = top[np.argsort(-risks[top], kind="stable")[:_ROWS]]
    rows, inputs = evaluation.rows[first_repeat[top]], builder.inputs
    columns, groups = term_groups(encoding.encoder, positions)
    encoded = encoding.encoder.encode(inputs, rows).with_terms(positions)
    typical = background(fitted, encoding, inputs, positions)
    parts = contributions(fitted, typical, encoded, groups)[:, 1:, -1]
    lines = []
    for row, risk, own in zip(rows.tolist(), risks[top].tolist(), parts, strict=True):
        reasons: list[tuple[object, ...]] = []
        for group in main_reasons(own):
            name = ":".join(columns[group])
            value = (
                input_texts(input_rows(inputs[name], np.array([row])))[0]
                if name in inputs
                else None
            )
            reasons.append((name, value, float(own[group])))
        lines += [(builder.frame.index[row], risk, *one) for one in reasons or [(None,) * 3]]
    names = "row", "probability", "feature", "value", "contribution"
    return Output({"highest_risk": dict(zip(names, zip(*lines, strict=True), strict=True))})
