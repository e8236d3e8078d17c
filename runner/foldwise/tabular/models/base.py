"""What every tabular model provides."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from foldwise.config.settings import Between, Columns
from foldwise.core.arrays import Floats, Integers, Rows
from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.lazy import np
from foldwise.core.registry import EXTENSIONS, Storable
from foldwise.core.results import Output, State
from foldwise.core.sql.dialects import no_sql
from foldwise.core.sql.values import Sql
from foldwise.data.cleaned import Cleaned
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.encoded import EncodedRows
from foldwise.tabular.design.matrices import Matrix
from foldwise.tabular.design.reference import against_reference, with_reference
from foldwise.tabular.inference.estimates import Estimates
from foldwise.tabular.linear.coefficients import coefficient_table
from foldwise.tabular.planning.shape import Shape
from foldwise.tabular.sql.terms import SqlRows
from foldwise.targets.base import Target, TargetRequest
from foldwise.targets.links import LINKS
from foldwise.targets.number import Number
from foldwise.task import Model

if TYPE_CHECKING:
    from foldwise.tabular.features.settings import Features


class FittedModel(Storable):
    """A model fitted to one design. A dataclass with a `name` is stored as its fields."""

    packages = (
        "foldwise.tabular.models",
        "foldwise.tabular.estimators",
        "foldwise.tabular.glm",
        *EXTENSIONS,
    )
    is_linear: ClassVar[bool] = False
    """Whether the estimate is linear in the terms with no link, so that it commutes with averaging.
    """
    refits_to_describe: ClassVar[bool] = False
    """Whether `describe` and `estimates` fit the design that they are given, starting from this
    fit. An imputation then needs no fit of its own."""

    @classmethod
    def from_fields(cls, fields: State, trust: bool) -> FittedModel:
        """Rebuild a stored model.

        Args:
            fields: What `state` returned, without its `kind`.
            trust: Whether code that the fields name may be imported.
        """
        return cls(**fields)

    @property
    def link(self) -> str:
        """The name of the link function, such as `logit`, on whose scale contributions add up."""
        return "identity"

    def on_link_scale(self, estimates: Floats) -> Floats:
        """Apply the link to `estimates`, giving rows by outputs. Two classes have one output."""
        found = estimates.reshape(len(estimates), -1)
        if found.shape[1] > 2 and self.link != "identity":
            logs = np.log(np.maximum(found, 1e-300))
            return np.asarray(logs - logs.mean(axis=1, keepdims=True))
        if found.shape[1] == 2:
            found = np.clip(found[:, 1:], 1e-15, 1 - 1e-15)
        return LINKS[self.link].linear(found)

    def means_and_slopes(self, eta: Floats) -> tuple[Floats, Floats]:
        """The means at the linear predictors `eta`, outputs by rows, and their derivatives in it.

        The derivatives have the shape (outputs, outputs, rows).
        """
        return eta, np.ones((1, *eta.shape))

    @property
    def linear_coefficients(self) -> Floats | None:
        """If the model is linear on its link's scale, each output's intercept and slopes."""
        return None

    def held_out(self) -> tuple[Rows, Floats] | None:
        """Return the test rows of the model's own inner folds and their out-of-fold estimates, if
        any."""
        return None

    def predict(self, X: Matrix) -> Floats:
        """Return an estimate for each row. For classes, that is a row of probabilities.

        Args:
            X: Rows by terms, in the order of the design that was fitted. It may be sparse.
        """
        raise NotImplementedError

    def predict_encoded(self, rows: EncodedRows) -> Floats:
        """Like `predict`, given the level codes of `rows` as well as their matrix.

        The pipeline always predicts through this method. Override it in a model that takes text
        columns as codes. One that `is_linear` may be given the matrix alone.
        """
        return self.predict(rows.X)

    def to_sql(self, rows: SqlRows) -> list[Sql]:
        """`predict` in SQL: one estimate for `rows`, or a probability for each class."""
        raise no_sql(
            f"The fitted model '{self.name}'",
            "The nearest that can are the models gradient_boosting and glm.",
        )

    def for_target(self, target: Target) -> FittedModel:
        """A copy that gives the estimates of `target`, whose `prediction_keys` were set anew."""
        keys = ", ".join(f"dataset.{key}" for key in target.prediction_keys)
        raise InputError(f"This model's {keys} cannot be changed. Run the experiment with it.")

    def new_group_variance(self, rows: EncodedRows) -> Floats:
        """For each of `rows`, return the extra error variance if its group was not in training."""
        return np.zeros(len(rows))

    def describe(self, design: Design, context: Context) -> Output:
        """Return tables, findings and summary lines. It is called only for the saved model.

        Args:
            design: The design that the model was fitted to.
            context: The seed and the number of threads.
        """
        return Output()

    def estimates(self, design: Design) -> Estimates | None:
        """Return the coefficients that `describe` lists for `design`, with their covariance.

        A model with tests should, since marginal effects and multiple imputation use them.
        """
        return None

    def exact_interval(self, design: Design) -> State | None:
        """Return the fields of an `ExactInterval` for the training `design`, if one exists."""
        return None


class TabularModel(Model):
    """A model of one column of a table, given the others as terms."""

    task = "tabular"
    always_explained: ClassVar[bool] = False
    """Whether importances are computed even where other models skip them to save time: in a long
    sweep, and under leave-one-out. Set it if the model has no table of coefficients."""
    extrapolates: ClassVar[bool] = True
    """Whether it carries a trend beyond the training rows. If not, it is fitted around the trend in
    `dataset.time`."""
    is_quick: ClassVar[bool] = False
    """Whether a fit to a small table takes milliseconds, so that threads would only slow it."""
    has_leave_one_out_formula: ClassVar[bool] = False
    """Whether it implements `leave_one_out`, so that `split=loo` needs no fit per row."""
    gives_held_out: ClassVar[bool] = False
    """Whether its fits implement `held_out`, so that tuning a threshold needs no extra fits."""
    fits_many_levels: ClassVar[bool] = False
    """Whether it takes a text column with many levels as one term of level numbers, whose
    `Term.levels` counts them. Otherwise it gets their target means."""
    has_group_effects: ClassVar[bool] = True
    """Whether its `groups` get fixed or random effects, which makes them the units of a panel. If
    not, they are strata: errors are not clustered by them, and a subset search keeps them."""

    @property
    def groups(self) -> Mapping[str, Columns]:
        """The columns to encode as group numbers and not as indicators, by config key."""
        return {}

    @property
    def stated_columns(self) -> Mapping[str, Columns]:
        """The columns that its settings give a role, by config key, the main one first.

        They are among the terms whatever `features` says, and are treated like those of
        `features.terms`: a gap drops its row, and the report leads with their estimates.
        """
        return {}

    @property
    def standard_errors(self) -> str | None:
        """The setting of its standard errors, such as `auto`, or None if it gives no tests."""
        return None

    def check_data(self, data: Cleaned) -> None:
        """Raise InputError, before any fit, if these settings cannot be run on the table `data`."""

    def check_target(self, target: Target) -> None:
        """Raise InputError if these settings do not suit `target`, whose kind is allowed."""

    def takes_classes(self) -> bool:
        """Whether a numeric target with just two values should be read as classes."""
        return "classes" in self.target_kinds

    def number_target(self) -> Target:
        """Return the kind of target that a plain numeric column should be read as."""
        return Number()

    def target_request(self, data: Cleaned) -> TargetRequest:
        """Describe what this model's settings say about how to read the target of `data`."""
        return TargetRequest(
            data=data,
            model_name=self.name,
            target_kinds=self.target_kinds,
            takes_classes=self.takes_classes,
            number_target=self.number_target(),
        )

    def fit(self, design: Design, context: Context) -> FittedModel:
        """Fit the model to one training set. Raise FitError, with the fix, if that cannot be done.

        Args:
            design: The training rows as terms, with their target and any weights. Other fits
                share it, so it must not be changed.
            context: The seed, the number of threads, and the inner folds for any tuning.
        """
        raise NotImplementedError

    def predicting_terms(self, design: Design) -> Integers | None:
        """The positions of the terms that a fit predicts from, if the others serve only to fit it.

        `FittedModel.predict` is then given these alone, and new rows need only their columns.
        """
        return None

    def memory(self, shape: Shape) -> float:
        """Estimate the peak bytes of one fit to a design of this `shape`.

        The default allows for a dense copy of the design. Override it only if a fit holds much
        more or much less. Time needs no such method, because it is measured on a sample.
        """
        return shape.dense_bytes

    def suited(self, features: Features) -> Features:
        """Return `features` with the defaults that suit this model in the keys left empty."""
        return features

    @property
    def centres_products(self) -> bool | None:
        """The default of `features.centre_products`.

        Return None if the fit depends only on the span of the terms, as it does without a penalty.
        """
        return True

    def subset_scoring(self, target: Target) -> object:
        """Return a `SubsetScoring` if the model has its own way to score subsets for `target`.

        With None, a selection refits the model for each subset that it cross-validates. That class
        is built on this one, so only an override can name it as the return type.
        """
        return None

    def tuned_for_selection(self, design: Design, context: Context) -> tuple[TabularModel, Output]:
        """The model that a selection cross-validates on each subset, and what to report of it.

        Override it to tune a setting once, on all of `design`, instead of for every subset.
        `context` gives the seed and the inner folds.
        """
        return self, Output()

    def chosen(self, fitted: FittedModel, design: Design) -> tuple[str, ...] | None:
        """If the model selects features, return those of `design` that `fitted` uses."""
        return None

    def leave_one_out(self, design: Design, rescaled: bool) -> Floats | None:
        """Return leave-one-out predictions by a closed form, with NaN for rows that need a refit.

        Args:
            design: All the rows.
            rescaled: Whether leaving out a row would also change how the columns are centred and
                scaled.
        """
        return None


class FamilyModel(TabularModel):
    """A model of numbers, of classes, or of counts and amounts under a family."""

    target_kinds: ClassVar[tuple[str, ...]] = ("number", "classes", "amount", "successes")
    family: Literal[
        "auto", "gaussian", "binomial", "poisson", "negative_binomial", "gamma", "tweedie"
    ] = "auto"
    """The target's distribution. `auto` treats classes as classes. Under `glm` or an exposure it
    takes `poisson` for counts, `gamma` for amounts, and `tweedie` if some are 0."""
    power: Annotated[float, Between(1, 2, strictly=True)] = 1.5
    """Under `tweedie`, the power of the mean that the variance grows with."""

    def target_request(self, data: Cleaned) -> TargetRequest:
        return replace(super().target_request(data), family=self.family, power=self.power)


@dataclass(frozen=True)
class FittedLinear(FittedModel):
    name = "linear"
    is_linear = True

    coefficients: Floats
    """The intercept, then a slope per term in the original units."""

    @property
    def linear_coefficients(self) -> Floats:
        return np.atleast_2d(self.coefficients)

    def predict(self, X: Matrix) -> Floats:
        return np.asarray(X @ self.coefficients[1:] + self.coefficients[0])

    def to_sql(self, rows: SqlRows) -> list[Sql]:
        return [rows.linear(self.coefficients)]

    def describe(self, design: Design, context: Context) -> Output:
        estimates = against_reference(design, self.coefficients)
        return Output({"coefficients": coefficient_table(with_reference(design), estimates)})

    def state(self) -> State:
        """Store only the coefficients. The fields of subclasses are needed only by `describe`."""
        return {"kind": self.name, "coefficients": self.coefficients}
