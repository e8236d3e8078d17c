"""Powers and products of numeric columns."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Annotated

from foldwise.config.settings import Between
from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.lazy import np
from foldwise.tabular.design.base import Term, term_count
from foldwise.tabular.features.columns import TermValues
from foldwise.tabular.features.steps.base import FeatureStep, LeaveOneOutSupport, TrainingSet
from foldwise.tabular.features.transform import Transform


class Polynomial(FeatureStep):
    name, position = "products", 50

    degree: Annotated[int, Between(1, 100)] = 1
    """Add all products of numeric columns up to this degree."""
    interactions: bool = True
    """Whether products mix columns, or else are powers only."""

    def fit(self, training: TrainingSet) -> Iterator[Product]:
        if self.degree == 1:
            return iter(())
        numbers, encoder = training.number_columns, training.encoder
        # They are counted before they are listed, since there may be billions.
        size = len(numbers)
        count = math.comb(size + self.degree, size) - 1 if self.interactions else size * self.degree
        fix = "Lower features.degree, set features.interactions=false"
        training.check_term_count(term_count(encoder.terms) - size + count, fix)
        return self.products(numbers, set(encoder.features))

    def products(self, numbers: list[str], taken: set[str]) -> Iterator[Product]:
        """Yield the products of `numbers` by rising degree, with names that are not `taken`."""
        for degree in range(2, self.degree + 1):
            mixed = combinations_with_replacement(numbers, degree)
            for factors in mixed if self.interactions else ((n,) * degree for n in numbers):
                powers = Counter(factors)
                name = product_name(powers)
                while name in taken:
                    name += "'"
                taken.add(name)
                yield Product(name, dict(powers))

    def leave_one_out(self, training: TrainingSet) -> LeaveOneOutSupport:
        return LeaveOneOutSupport()


def product_name(powers: Mapping[str, int]) -> str:
    """The name of a product, such as `a^2:b`."""
    return ":".join(name if power == 1 else f"{name}^{power}" for name, power in powers.items())


@dataclass(frozen=True)
class Product(Transform):
    name = "product"
    has_fixed_names = True

    powers: dict[str, int]

    @property
    def sources(self) -> list[str]:
        return list(self.powers)

    @property
    def terms(self) -> list[Term]:
        return [self.term_of([Term(name, name) for name in self.powers])._replace(name=self.column)]

    def term_of(self, factors: Sequence[Term]) -> Term:
        """The term that multiplies one term from each source."""
        powers = dict(zip(factors, self.powers.values(), strict=True))
        return Term(
            product_name({factor.name: power for factor, power in powers.items()}),
            self.column,
            product=True,
            is_reference=any(factor.is_reference for factor in factors),
            factors=tuple(Counter(powers).elements()),
        )

    def apply(self, *factors: Floats) -> TermValues:
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.asarray(math.prod(map(pow, factors, self.powers.values())))
        if (np.abs(values) > 1e150).any():
            raise InputError(
                f"The term {self.column} is too large to compute with. Lower features.degree, or "
                "set features.scale=standard."
            )
        return values
