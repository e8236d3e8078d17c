"""Powers and products of numeric columns."""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import combinations_with_replacement, product
from typing import Annotated, Any

from foldwise.config.settings import Between
from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np
from foldwise.core.sql.values import Sql
from foldwise.core.wording import listed, shown
from foldwise.tabular.design.base import Term, term_count
from foldwise.tabular.features.columns import TermValues
from foldwise.tabular.features.steps.base import FeatureStep, LeaveOneOutSupport, TrainingSet
from foldwise.tabular.features.transform import Transform
from foldwise.tabular.sql.terms import SqlColumn, as_terms

_MOST_CANCELLATION = 1e3
"""Raw powers are centred once they are this many times larger than the curvature that they hold. A
calendar year passes it at degree 3, where a fit from the Gram matrix starts to lose the term."""
_LONG_TABLE = 20_000
"""From this many rows, centres are rounded. The folds then agree, and can share one Gram matrix."""


class Centring(FeatureStep):
    """What the steps that make products share."""

    centre_products: bool | None = None
    """Whether to subtract each column's training mean before multiplying, so that its origin does
    not matter. By default yes, except for models without a penalty, whose fit is the same either
    way; those centre only where raw powers would lose digits."""

    def centres(self, training: TrainingSet, names: list[str], degree: int) -> dict[str, float]:
        """What to subtract from each of the columns `names`, in products of up to `degree`."""
        if self.centre_products is False:
            return {}
        centres, farthest = {}, 0.0
        for name in names:
            values = training.numbers(name)
            centre, span = float(values.mean()), float(np.ptp(values))
            farthest = max(farthest, abs(centre) / span if span else 0)
            if span and len(values) >= _LONG_TABLE:
                step = 2.0 ** math.floor(math.log2(values.std() / 5))
                centre = round(centre / step) * step
            centres[name] = centre
        loses_digits = farthest > _MOST_CANCELLATION ** (1 / max(degree - 1, 1))
        return centres if self.centre_products or loses_digits else {}


class Polynomial(Centring):
    name, position = "products", 50

    degree: Annotated[int, Between(1, 100)] = 1
    """Add all products of numeric columns up to this degree."""
    interactions: bool = True
    """Whether products mix columns, or else are powers only."""

    def fit(self, training: TrainingSet) -> Iterator[Product]:
        if self.degree == 1:
            return iter(())
        numbers, encoder = training.number_columns, training.encoder
        self._check_count(training)
        centres = self.centres(training, numbers, self.degree)
        return self.products(numbers, set(encoder.features), centres)

    def _check_count(self, training: TrainingSet) -> None:
        """Count the terms before they are listed, since there may be billions."""
        size = len(training.number_columns)
        others = term_count(training.encoder.terms) - size

        def count(degree: int, mixed: bool = self.interactions) -> int:
            return others + (math.comb(size + degree, size) - 1 if mixed else size * degree)

        fitting = (d for d in range(2, self.degree) if count(d) <= training.most_terms)
        fixes = [Fix.setting("features.degree", max(fitting, default=1))]
        if count(self.degree, mixed=False) <= training.most_terms:
            fixes.append(Fix.setting("features.interactions", False))
        advice = f"Set {' or '.join(map(str, fixes))}"
        training.check_term_count(count(self.degree), advice, *fixes)

    def products(
        self, numbers: list[str], taken: set[str], centres: Mapping[str, float] | None = None
    ) -> Iterator[Product]:
        """Yield the products of `numbers` by rising degree, with names that are not `taken`."""
        for degree in range(2, self.degree + 1):
            mixed = combinations_with_replacement(numbers, degree)
            for factors in mixed if self.interactions else ((n,) * degree for n in numbers):
                powers = Counter(factors)
                name = product_name(powers)
                while name in taken:
                    name += "'"
                taken.add(name)
                own = {factor: centres[factor] for factor in powers} if centres else {}
                yield Product(name, dict(powers), centres=own)

    def leave_one_out(self, training: TrainingSet) -> LeaveOneOutSupport:
        return LeaveOneOutSupport(rescales=bool(self.centre_products))

    def summary(self, training: TrainingSet) -> Mapping[str, str]:
        products = (made for made in training.transforms if isinstance(made, Product))
        centres = {name: centre for made in products for name, centre in made.centres.items()}
        text = listed(f"{name} at {shown(centre)}" for name, centre in centres.items())
        return {"Products": f"of centred columns: {text}"} if centres else {}


def product_name(powers: Mapping[str, int]) -> str:
    """The name of a product, such as `a^2:b`."""
    return ":".join(name if power == 1 else f"{name}^{power}" for name, power in powers.items())


@dataclass(frozen=True)
class Product(Transform):
    name = "product"
    has_fixed_names = True

    powers: dict[str, int]
    centres: dict[str, float] = field(default_factory=dict, kw_only=True)
    """What is subtracted from each factor first, for those that are centred."""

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

    def centred(self, factors: Sequence[Any]) -> Iterator[Any]:
        """The values of each factor, less any centre."""
        for name, values in zip(self.powers, factors, strict=True):
            yield values - self.centres[name] if self.centres.get(name) else values

    def apply(self, *factors: Floats) -> TermValues:
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.asarray(math.prod(map(pow, self.centred(factors), self.powers.values())))
        if (np.abs(values) > 1e150).any():
            fix = Fix.setting("features.scale", "standard")
            raise InputError(
                f"The term {self.column} is too large to compute with. Lower features.degree, or "
                f"set {fix}.",
                fix,
            )
        return values

    def to_sql(self, *factors: SqlColumn) -> SqlColumn:
        """Every product of one term from each factor, which also serves an `Interaction`."""

        def raised(name: str, term: Sql) -> Sql:
            term, power = term - self.centres.get(name, 0), self.powers[name]
            return term if power == 1 else term.call("POWER(_0, _1)", float(power))

        blocks = [
            [raised(name, term) for term in as_terms(factor)]
            for name, factor in zip(self.powers, factors, strict=True)
        ]
        return [reduce(operator.mul, terms) for terms in product(*blocks)]
