"""Which kind of target a column is, given the dataset's settings and the model."""

from __future__ import annotations

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.messages import Finding
from foldwise.core.results import Output, aggregate_line
from foldwise.core.wording import counted, listed
from foldwise.data.cleaned import Cleaned
from foldwise.data.outcomes import class_counts, has_two_values, suited_family
from foldwise.data.values.kinds import column_kind
from foldwise.tabular.models.base import FamilyModel, TabularModel
from foldwise.targets.amount import Amount
from foldwise.targets.base import Target
from foldwise.targets.classes import Classes

_MOST_CLASSES = 100
_FEW_ROWS = 10
_POWERS = {"gaussian": 0, "poisson": 1, "negative_binomial": 1, "gamma": 2}
"""Negative binomial fits are scored as Poisson's are, so that the two can be compared."""


def target_of(data: Cleaned, model: TabularModel) -> Target:
    """Raises InputError if the column cannot be of the kind that the settings call for."""
    dataset, column = data.dataset, data.frame[data.dataset.target]
    family: str = model.family if isinstance(model, FamilyModel) else "auto"
    if _holds_classes(data, model, family):
        if dataset.exposure is not None or family not in ("auto", "binomial"):
            key = f"model.family={family}" if dataset.exposure is None else "dataset.exposure"
            raise InputError(
                f"{key} is for counts and amounts, but '{column.name}' holds classes. Remove it."
            )
        return _classes(data)
    if dataset.positive is not None or family == "binomial":
        key = "model.family=binomial" if family == "binomial" else "dataset.positive"
        raise InputError(
            f"{key} is for classes, but model={model.name} takes '{column.name}' as a number. "
            "Remove it, or set dataset.target_kind=classes with a model such as logistic."
        )
    needs_family = "amount" in model.target_kinds and "number" not in model.target_kinds
    if family == "auto" and dataset.exposure is None and not needs_family:
        return model.number_target()
    family = suited_family(column) if family == "auto" else family
    _check_support(column, family)
    power = model.power if isinstance(model, FamilyModel) else FamilyModel.power
    return Amount(family, float(_POWERS.get(family, power)), dataset.exposure)


def described_target(target: Target, actual: Floats) -> Output:
    """What the run took the target for, and a finding if a class is too rare to be judged."""
    if isinstance(target, Amount):
        power = f" with power {target.power:g}" if target.family == "tweedie" else ""
        per = f", per unit of {target.exposure}" if target.exposure else ""
        return Output(summary={"Family": aggregate_line(f"{target.family}{power}{per}")})
    if not isinstance(target, Classes):
        return Output()
    counts = dict(zip(target.labels, np.bincount(actual.astype(int)).tolist(), strict=True))
    summary = listed((f"{label} ({n / len(actual):.1%})" for label, n in counts.items()), most=12)
    if len(counts) == 2:
        summary += f"; the positive class is {target.labels[1]}"
    findings = []
    if rare := [label for label, count in counts.items() if count < _FEW_ROWS]:
        template = (
            "Fewer than {least} rows are of the class {classes}, so its scores rest on chance and "
            "some folds may lack it. Gather more rows, or merge classes with a `replace` rule."
        )
        findings.append(Finding("rare_class", template, least=_FEW_ROWS, classes=rare))
    return Output(findings=findings, summary={"Classes": aggregate_line(summary)})


def check_training_set(target: Target, actual: Floats) -> None:
    """Refuse rows from which no probability or rate can be learnt."""
    if isinstance(target, Classes) and actual.min() == actual.max():
        found = f"of the class '{target.labels[int(actual[0])]}'"
    elif isinstance(target, Amount) and target.power and not actual.any():
        found = "0"
    else:
        return
    raise InputError(
        f"All {len(actual):,} rows of a training set are {found}, so there is nothing to learn "
        "from it. Use split=kfold, fewer folds, or more data."
    )


def _holds_classes(data: Cleaned, model: TabularModel, family: str) -> bool:
    dataset, column = data.dataset, data.frame[data.dataset.target]
    if dataset.target_kind != "auto":
        return dataset.target_kind == "classes"
    if column_kind(column) == "text" or model.target_kinds == ("classes",):
        return True
    is_amount = dataset.exposure is not None or family not in ("auto", "binomial")
    return not is_amount and has_two_values(column) and model.takes_classes()


def _classes(data: Cleaned) -> Classes:
    name, column = data.dataset.target, data.frame[data.dataset.target]
    if (count := column.nunique()) > _MOST_CLASSES or count > max(len(column) / 2, 2):
        fix = "Choose another column, or merge classes with a `replace` rule."
        if column_kind(column) == "number":
            fix = "To predict it as a number, use a model such as ols or glm."
        raise InputError(
            f"dataset.target: '{name}' has {count:,} different values in "
            f"{counted(len(column), 'row')}, which is too many for classes. {fix}"
        )
    counts = class_counts(column, data.dataset)
    if lone := [f"'{value}'" for value, rows in counts.items() if rows == 1]:
        raise InputError(
            f"dataset.target: only one row of '{name}' is {listed(lone)}, so such a class cannot "
            "be both learnt and tested. Merge it into another with a `replace` rule, or leave it "
            "out with a `drop` rule."
        )
    return Classes(tuple(counts))


def _check_support(column: pd.Series, family: str) -> None:
    if family == "gaussian":
        return
    if (bad := column[column <= 0 if family == "gamma" else column < 0]).size:
        limit = "above 0" if family == "gamma" else "at least 0"
        raise InputError(
            f"model.family={family} needs '{column.name}' to be {limit}, but it is "
            f"{bad.iloc[0]:g} in row {bad.index[0]}. Drop such rows with a cleaning rule, or set "
            f"model.family={'gaussian' if bad.min() < 0 else 'tweedie'}."
        )
