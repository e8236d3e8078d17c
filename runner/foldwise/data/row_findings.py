"""Findings on columns that say what a row is, although the `dataset` section does not."""

from __future__ import annotations

import re

from foldwise.core.columns import normalise_name
from foldwise.core.fixes import Fix
from foldwise.core.messages import AggregateFinding, Finding, Harm
from foldwise.data.cleaned import Cleaned

_COUNT = re.compile(r"n|counts?|freq|frequency|num|number|(n|num|number)[ _].+|.+[ _]count")


def is_named_like_count(name: str) -> bool:
    """Whether a name is one such as `n` or `Freq`."""
    return _COUNT.fullmatch(normalise_name(name)) is not None


def row_findings(data: Cleaned) -> list[Finding]:
    """Findings on weights that look like counts."""
    findings: list[Finding] = []
    weight = data.dataset.weight
    if weight and is_named_like_count(weight) and not (data.frame[weight] % 1).any():
        template = (
            "The weights in '{column}' look like counts, but dataset.weight treats each line as "
            "one observation. If a line stands for that many identical rows, set {fix}."
        )
        fix = Fix.setting("dataset.frequency", weight) + Fix.removing("dataset.weight")
        findings.append(
            AggregateFinding(
                "counts_as_weights", template, harm=Harm.CRITICAL, column=weight, fix=fix
            )
        )
    return findings
