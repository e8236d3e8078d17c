"""The powers and interactions that `features.terms` asks for, and the order that it gives."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from foldwise.config.settings import Columns
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd, sparse
from foldwise.tabular.design.base import Term, term_count
from foldwise.tabular.features.columns import TermValues, as_sparse
from foldwise.tabular.features.encoder import Arrange
from foldwise.tabular.features.formula import (
    Monomial,
    columns_in,
    parse_terms,
    powers,
    with_real_names,
)
from foldwise.tabular.features.steps.base import LeaveOneOutSupport, TrainingSet
from foldwise.tabular.features.steps.products import Centring, Product, product_name
from foldwise.tabular.features.steps.scale import Rescale
from foldwise.tabular.features.transform import Transform


class Terms(Centring):
    """Builds the stated terms. `Functions` reads the same key, and has already made logs and
    splines."""

    name, position = "terms", 55

    terms: Columns | None = None
    """The whole right-hand side, in place of `include`: `[age, age^2, sex:age, sex*region,
    log(area), spline(income)]`. `a*b` is `a`, `b` and `a:b`. Backticks hold odd names."""

    @property
    def named_columns(self) -> Mapping[str, Columns]:
        return {"terms": columns_in(self.terms or ())}

    def check_columns(self, frame: pd.DataFrame, kinds: Mapping[str, str]) -> None:
        for monomial in with_real_names(parse_terms(self.terms or ()), frame.columns):
            for factor in monomial:
                if kinds[factor.column] == "date" and len(monomial) > 1:
                    raise InputError(
                        f"features.terms has {product_name(powers(monomial))}, but "
                        f"'{factor.column}' holds dates. Derive a number from it with a cleaning "
                        "rule, and use that."
                    )

    def fit(self, training: TrainingSet) -> Iterator[Transform]:
        if self.terms is None:
            return
        monomials = with_real_names(parse_terms(self.terms), training.inputs)
        present = {frozenset(powers(monomial).items()) for monomial in monomials}
        features = training.encoder.terms_by_feature
        products = [_product(own, present, training) for own in monomials if len(own) > 1]
        for product in products:
            yield self._centred(product, present, training)
        wanted = [product_name(powers(monomial)) for monomial in monomials]
        made = {*features, *(product.column for product in products)}
        # Drop columns that served only as factors. A date's parts and a model's groups stay.
        parts = {name for own in monomials for f in own for name in (f.column, f.name)}
        others = [name for name in features if name not in parts]
        yield Arrange("", [name for name in wanted if name in made] + others)

    def _centred(
        self, product: Product, present: set[frozenset[tuple[str, int]]], training: TrainingSet
    ) -> Product:
        """Centre the numbers in `product`, if the lower-order terms that this adds are stated."""
        own, numbers = product.powers, training.number_columns
        choices = (range(p + 1) if name in numbers else [p] for name, p in own.items())
        lower = (
            frozenset(item for item in zip(own, reduced, strict=True) if item[1])
            for reduced in itertools.product(*choices)
        )
        if not all(monomial in present for monomial in lower if monomial):
            return product
        degree = max(sum(power for _, power in monomial) for monomial in present)
        names = [name for name in own if name in numbers]
        return replace(product, centres=self.centres(training, names, degree))

    def leave_one_out(self, training: TrainingSet) -> LeaveOneOutSupport | None:
        """A product without its lower-order terms depends on the centring, so it has no closed
        form."""
        is_centred = any(isinstance(made, Rescale) for made in training.transforms)
        has_products = any(len(monomial) > 1 for monomial in parse_terms(self.terms or ()))
        return None if is_centred and has_products else LeaveOneOutSupport()


def _product(
    monomial: Monomial, present: set[frozenset[tuple[str, int]]], training: TrainingSet
) -> Product:
    """The transform of one product. `present` holds the powers of every stated monomial."""
    own, features = powers(monomial), training.encoder.terms_by_feature
    name, numbers = product_name(own), training.number_columns
    if name in features:
        raise InputError(f"features.terms: {name} is also the name of a column. Rename the column.")
    if all(factor in numbers for factor in own):
        return Product(name, own)
    for factor, power in own.items():
        if power > 1 and factor not in numbers:
            raise InputError(f"features.terms has {name}, but only a number can have a power.")
        if any(term.is_group for term in features[factor]):
            raise InputError(
                f"features.terms has {name}, but the model uses '{factor}' for its groups. Derive "
                "a copy of the column with a cleaning rule, and use that in the interaction."
            )
    # As in R, a level is measured from its reference only beside the product without its column.
    contrasts = [frozenset(own.items() - {item}) in present for item in own.items()]
    terms = [
        [[term.name, term.place, term.is_reference and contrast] for term in features[factor]]
        for factor, contrast in zip(own, contrasts, strict=True)
    ]
    for factor, contrast in zip(own, contrasts, strict=True):
        if not contrast and _lacks_reference(features[factor]):
            raise InputError(
                f"features.terms has {name}, which needs every level of '{factor}', but "
                "features.unseen=reference leaves one out. Write * for :, or remove that setting."
            )
    count = math.prod(term_count(features[factor]) for factor in own)
    training.check_term_count(count, f"Take {name} out of features.terms")
    return Interaction(name, own, terms)


def _lacks_reference(terms: list[Term]) -> bool:
    return any(term.indicator for term in terms) and term_count(terms) == len(terms)


@dataclass(frozen=True)
class Interaction(Product):
    """Every product of one term from each factor, where some factor is text or a spline."""

    name = "interaction"

    factor_terms: list[list[list[Any]]]
    """For each factor, the `name`, `place` and `is_reference` of each of its terms."""

    @property
    def terms(self) -> list[Term]:
        choices = [
            [Term(name, factor, place=place, is_reference=flag) for name, place, flag in terms]
            for factor, terms in zip(self.powers, self.factor_terms, strict=True)
        ]
        products = list(itertools.product(*choices))
        listed = sorted(products, key=lambda factors: [term.place for term in factors])
        places = {factors: place for place, factors in enumerate(listed)}
        return [self.term_of(factors)._replace(place=places[factors]) for factors in products]

    def apply(self, *factors: TermValues) -> sparse.csc_array:
        raised = zip(map(as_sparse, self.centred(factors)), self.powers.values(), strict=True)
        return reduce(_row_products, (block.power(power) for block, power in raised))


def _row_products(left: sparse.csc_array, right: sparse.csc_array) -> sparse.csc_array:
    one, other = np.indices((left.shape[1], right.shape[1])).reshape(2, -1)
    return left[:, one] * right[:, other]
