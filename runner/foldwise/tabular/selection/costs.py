"""Forecasts of what a search will cost, and their wording in a plan."""

from decimal import Decimal

from foldwise.tabular.models.base import TabularModel
from foldwise.tabular.planning.costs import Shape


def fit_seconds(model: TabularModel, rows: int, terms: int) -> float:
    """About how long one fit of the model takes."""
    return model.cost(Shape(rows, terms, features=terms, widest=1, widest_name="")).seconds


def as_float(count: int) -> float:
    """A number of subsets, limited so that arithmetic on it cannot overflow."""
    return float(min(count, 10**100))


def count_text(count: int, searches: int = 1) -> str:
    """A number of subsets in words: `1,024`, or `1.2e+30 in each of 6 searches`."""
    text = f"{count:,}" if count < 10**16 else f"{Decimal(count):.1e}"
    return f"{text} in each of {searches:,} searches" if searches > 1 else text
