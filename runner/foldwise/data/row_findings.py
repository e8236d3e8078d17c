"""Findings on columns that say what a row is, although the `dataset` section does not."""

from __future__ import annotations

import re

from foldwise.core.columns import normalise_name
from foldwise.core.fixes import Fix
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.core.results import State
from foldwise.data.cleaned import Cleaned
from foldwise.data.outcomes import has_two_values
from foldwise.data.values.kinds import column_kind

_COUNT = re.compile(r"n|counts?|freq|frequency|num|number|(n|num|number)[ _].+|.+[ _]count")
_DURATION = re.compile(
    r"time|duration|tenure|surv|follow.?up|(?<![a-z])(day|week|month|year)s(?![a-z])|^t$|^week$"
)
_EVENT = re.compile(
    r"status|cens|fustat|(?<![a-z])(event|died|dead|death|relapsed?|failed|arrest|churn(ed)?)(?![a-z])"
)


def is_named_like_count(name: str) -> bool:
    """Whether a name is one such as `n` or `Freq`."""
    return _COUNT.fullmatch(normalise_name(name)) is not None


def event_column(data: Cleaned) -> str | None:
    """The column that seems to say whether the target, a follow-up time, ended in an event."""
    frame, target = data.frame, data.dataset.target
    if target is None or data.dataset.outcome_columns or column_kind(frame[target]) != "number":
        return None
    if not _DURATION.search(normalise_name(target)) or frame[target].min() < 0:
        return None
    named = (name for name in frame if name != target and _EVENT.search(normalise_name(name)))
    found = next((name for name in named if has_two_values(frame[name])), None)
    return None if has_two_values(frame[target]) else found


def row_findings(data: Cleaned) -> list[Finding]:
    """Findings on weights that look like counts, and on a target that looks censored."""
    findings: list[Finding] = []
    weight = data.dataset.weight
    if weight and is_named_like_count(weight) and not (data.frame[weight] % 1).any():
        template = (
            "The weights in '{column}' look like counts, but dataset.weight treats each line as "
            "one observation. If a line stands for that many identical rows, set {fix}."
        )
        fix = Fix.setting("dataset.frequency", weight) + Fix.removing("dataset.weight")
        findings.append(AggregateFinding("counts_as_weights", template, column=weight, fix=fix))
    if event := event_column(data):
        template = (
            "'{target}' and '{column}' look like a censored follow-up time and its event. A row "
            "without the event only shows that the true time is longer, so this model's effects "
            "and predictions are biased. Use a survival model, such as Cox regression."
        )
        fields: State = {"target": data.dataset.target, "column": event}
        findings.append(AggregateFinding("censored", template, **fields))
    return findings
