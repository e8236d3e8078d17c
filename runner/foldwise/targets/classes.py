"""Classification: one of a few labels for each row."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from foldwise.core.arrays import Arrays, Floats, Integers
from foldwise.core.errors import InputError, needless
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pd
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.core.results import Output, aggregate_line
from foldwise.core.sql import maths
from foldwise.core.sql.values import Sql
from foldwise.core.wording import counted, listed
from foldwise.data.outcomes import ClassValue, find_classes, has_two_values
from foldwise.data.values.kinds import column_kind
from foldwise.data.values.numbers import FLOAT
from foldwise.data.values.text import as_text
from foldwise.metrics.base import Metric, Predictions
from foldwise.metrics.confusion import Cost
from foldwise.metrics.probabilities import ClassMetric
from foldwise.targets.base import Target, TargetRequest, nothing_to_learn
from foldwise.targets.families import Binomial, Family, Multinomial

_MOST_CLASSES = 100
"""A column with more distinct values is probably an id, free text or a measurement."""
_FEW_ROWS = 10
"""A class with fewer rows is reported as too rare to score reliably."""


@dataclass(frozen=True)
class Classes(Target):
    """A class is encoded as its position in `values`. A model estimates class probabilities."""

    name = "classes"
    description = "a column of classes"
    main_metric = "log_loss"
    default_model = "logistic"
    claim_order = 10
    has_classes = True
    deviance_per_loss = 2

    values: tuple[str | float, ...]
    """The classes, in the target's own type. With two, the second is the positive one."""
    costs: tuple[float, ...] = ()
    """The costs of a false positive and of a false negative, if the config gives them."""
    positive_is_guess: bool = False
    """Whether neither the config, the codes nor the labels showed which class is positive."""
    order: tuple[str, ...] = ()
    """The labels from lowest to highest, if the data has codes or grades that order them."""

    def __post_init__(self) -> None:
        for name in "values", "costs", "order":  # JSON gives lists.
            object.__setattr__(self, name, tuple(getattr(self, name)))

    @classmethod
    def claims(cls, request: TargetRequest) -> bool:
        stated = request.data.dataset.target_kind
        if stated != "auto":
            return stated == cls.name
        if column_kind(request.column) == "text" or request.target_kinds == (cls.name,):
            return True
        is_amount = _amount_setting(request) is not None
        return not is_amount and has_two_values(request.column) and request.takes_classes()

    @classmethod
    def from_data(cls, request: TargetRequest) -> Target:
        column = request.column
        if key := _amount_setting(request):
            raise needless(key, f"is for counts and amounts, but '{column.name}' holds classes")
        if (count := column.nunique()) > _MOST_CLASSES or count > max(len(column) / 2, 2):
            fix = "Choose another column, or merge classes with a `replace` rule."
            if column_kind(column) == "number":
                fix = (
                    "To predict it as a number, use a model such as ols or glm. If it counts "
                    "successes, name the column of their trials as dataset.trials."
                )
            raise InputError(
                f"dataset.target: '{column.name}' has {count:,} different values in "
                f"{counted(len(column), 'row')}, which is too many for classes. {fix}"
            )
        counts, is_guess = find_classes(request.data)
        if lone := [f"'{value}'" for value, rows in counts.items() if rows == 1]:
            raise InputError(
                f"dataset.target: only one row of '{column.name}' is {listed(lone)}, so such a "
                "class cannot be both learnt and tested. Merge it into another with a `replace` "
                "rule, or leave it out with a `drop` rule."
            )
        values = _in_own_type(list(counts), request.data.target_type)
        stated = request.data.grades.get(str(column.name)) or list(request.data.target_codes)
        order = [label for label in stated if label in counts]
        return cls(values, (), is_guess, tuple(order) if len(order) == len(counts) else ())

    def check_training_set(self, actual: Floats) -> None:
        if actual.min() == actual.max():
            raise nothing_to_learn(len(actual), f"of the class '{self.labels[int(actual[0])]}'")

    def response_matrix(self, actual: Floats) -> Floats:
        return np.asarray(actual[:, None] == np.arange(len(self.values)))

    @property
    def output_labels(self) -> list[str]:
        return self.labels if len(self.values) > 2 else []

    @property
    def links(self) -> tuple[str, ...]:
        return ("logit",) if self.output_labels else ("logit", "probit", "cloglog")

    def glm_family(self, link: str | None = None) -> Family:
        if self.output_labels:
            return Multinomial("logit", len(self.values))
        return Binomial(link or "logit")

    def with_costs(self, false_positive: float, false_negative: float) -> Target:
        return replace(self, costs=(false_positive, false_negative))

    @property
    def class_values(self) -> tuple[str | float, ...]:
        return self.values

    @property
    def class_order(self) -> list[str]:
        if self.order or not all(map(FLOAT.fullmatch, self.labels)):
            return list(self.order)
        return sorted(self.labels, key=float)

    @property
    def metrics(self) -> list[Metric]:
        return [metric for metric in super().metrics if self.costs or not isinstance(metric, Cost)]

    @property
    def columns(self) -> tuple[str, ...]:
        return ("predicted", *(f"p_{label}" for label in self.labels))

    @property
    def likelihood_measure(self) -> str:
        return "probability"

    def configured(self, metric: Metric) -> Metric:
        assert isinstance(metric, ClassMetric)
        if isinstance(metric, Cost):
            return Cost(self.columns[1:], *self.costs)
        return replace(metric, columns=self.columns[1:])

    def encode(self, column: pd.Series) -> Floats:
        codes, found = pd.factorize(column)
        positions = {as_text(value): position for position, value in enumerate(self.values)}
        if column_kind(column) == "number":  # The class 01 is read as 1.
            positions |= {str(int(text)): at for text, at in positions.items() if text.isdecimal()}
        known = [positions.get(as_text(value), np.nan) for value in found]
        return np.asarray(np.array([*known, np.nan], float)[codes])

    def strata(self, actual: Floats) -> Integers:
        """Number the classes in sorted order, as scikit-learn's stratified splits do."""
        return np.argsort(np.argsort(self.values))[actual.astype(np.intp)]

    def shares(self, actual: Floats, weights: Floats | None) -> Floats:
        """Each class's weighted share of the rows. An absent class counts as half a row."""
        totals = np.bincount(actual.astype(np.intp), weights, len(self.values))
        padded = np.where(totals > 0, totals, totals.sum() / len(actual) / 2)
        return padded / float(padded.sum())

    def prediction(self, estimates: Floats) -> Arrays:
        probabilities = dict(zip(self.columns[1:], np.ascontiguousarray(estimates.T), strict=True))
        return {"predicted": estimates.argmax(axis=1).astype(np.float64), **probabilities}

    def estimates(self, prediction: Arrays) -> Floats:
        return np.column_stack([prediction[name] for name in self.columns[1:]])

    def priorities(self, prediction: Arrays) -> Floats:
        """The probability of the positive class or, of more than two, of the likeliest."""
        estimates = self.estimates(prediction)
        return estimates[:, 1] if len(self.values) == 2 else np.asarray(estimates.max(axis=1))

    def sql_prediction(self, estimates: list[Sql], threshold: float | None) -> dict[str, Sql]:
        pairs = zip(self.columns[1:], estimates, strict=True)
        probabilities = {name: estimate.named(name) for name, estimate in pairs}
        own = list(probabilities.values())
        values = [int(v) if not isinstance(v, str) and v == int(v) else v for v in self.values]
        if len(own) == 2:
            predicted = (own[1] > (own[0] if threshold is None else threshold)).where(*values[::-1])
        else:
            top = maths.greatest(*own).named("highest")
            predicted = top.query.case(zip(own, values, strict=True), None, top)
        return {"predicted": predicted, **probabilities}

    def baseline(
        self, train_actual: Floats, train_weights: Floats | None, row_count: int
    ) -> Arrays:
        one_row = self.prediction(self.shares(train_actual, train_weights)[None])
        return {name: np.repeat(value, row_count) for name, value in one_row.items()}

    def decode(self, codes: Floats) -> pd.Series:
        known = np.nan_to_num(codes, nan=-1).astype(np.intp)
        return pd.Series(pd.array(list(self.values)).take(known, allow_fill=True))

    def read(self, table: Mapping[str, Floats]) -> Predictions:
        codes = {name: self.encode(pd.Series(table[name])) for name in ("actual", "predicted")}
        return super().read({**table, **codes})

    def residuals(self, actual: Floats, prediction: Arrays) -> Floats:
        """The difference in class codes, which is 0 exactly where the prediction is right."""
        return np.asarray(actual - prediction["predicted"])

    @property
    def baseline_description(self) -> str:
        return "guessing by how common each class is"

    def describe(self, actual: Floats) -> Output:
        """The share of each class, and a finding if a class is too rare to be scored."""
        counts = dict(zip(self.labels, np.bincount(actual.astype(int)).tolist(), strict=True))
        shares = (f"{label} ({count / len(actual):.1%})" for label, count in counts.items())
        summary = listed(shares, most=12)
        if len(counts) == 2:
            summary += f"; the positive class is {self.labels[1]}"
        findings: list[Finding] = []
        if self.positive_is_guess:
            summary += ", which is a guess"
            template = (
                "The positive class is taken to be '{positive}', which is only a guess. Precision, "
                "recall, the costs and the signs of the effects all refer to it. Confirm it with "
                "{confirm}, or use {change}."
            )
            change, confirm = (Fix.setting("dataset.positive", label) for label in self.labels)
            findings.append(
                AggregateFinding(
                    "guessed_positive",
                    template,
                    positive=self.labels[1],
                    confirm=confirm,
                    change=change,
                )
            )
        if rare := [label for label, count in counts.items() if count < _FEW_ROWS]:
            template = (
                "Rare classes: {classes}. The scores of a class with under {least} rows rest on "
                "chance, and some folds may lack it. Gather more rows, or merge classes with a "
                "`replace` rule."
            )
            findings.append(Finding("rare_class", template, least=_FEW_ROWS, classes=rare))
        return Output(findings=findings, summary={"Classes": aggregate_line(summary)})


def _in_own_type(values: list[ClassValue], source_type: str) -> tuple[ClassValue, ...]:
    """Convert the classes back to the type that they had in a DataFrame or a typed file."""
    labels = list(map(str, values))
    if source_type == "boolean" and set(labels) == {"False", "True"}:
        return tuple(label == "True" for label in labels)
    if source_type == "integer" and all(re.fullmatch(r"-?\d+", label) for label in labels):
        return tuple(map(int, labels))
    return tuple(labels if source_type == "string" else values)


def _amount_setting(request: TargetRequest) -> str | None:
    """The setting in `request` that only makes sense for counts and amounts, if there is one."""
    if request.data.dataset.exposure is not None:
        return "dataset.exposure"
    return None if request.family in ("auto", "binomial") else f"model.family={request.family}"
