"""What a tabular run will cost, and its refusal if that is too much."""

from __future__ import annotations

from typing import TYPE_CHECKING

from foldwise.config.limits import Limits
from foldwise.core.cost import Cost
from foldwise.tabular.planning.costs import Shape, together

if TYPE_CHECKING:
    from foldwise.tabular.recipe import TabularRecipe

_PROGRAM_BYTES = 2.5e8
_SHUFFLED_ROWS = 1500


def forecast(
    recipe: TabularRecipe, shape: Shape, fits: int, jobs: int, limits: Limits
) -> dict[str, str]:
    """The estimated time and memory of so many fits. Raises InputError if over the limits."""
    one, cores = recipe.model.cost(shape), min(jobs, fits)
    if recipe.model.needs_importances:
        one = together(one, shape._replace(rows=min(shape.rows, _SHUFFLED_ROWS)).dense(1e-8))
    if recipe.selection.name != "none":
        # A subset search also keeps two Gram matrices a fold, and forecasts its own time.
        kept = Cost(0, 80 * shape.terms**2 if recipe.is_search else 0)
        one = together(one, shape.gram(2), kept)
    table = 16 * shape.rows * shape.features
    cost = Cost(fits * one.seconds, _PROGRAM_BYTES + table + cores * one.bytes)
    cost.check(cores, limits.seconds, limits.memory_bytes, _cause(recipe, shape, fits))
    return cost.facts(cores)


def _cause(recipe: TabularRecipe, shape: Shape, fits: int) -> str:
    if shape.widest > max(shape.terms / 4, 100):
        other = ", or use model=ridge with no selection" if shape.is_least_squares else ""
        return (
            f"'{shape.widest_name}' has {shape.widest:,} levels, and each is a term for "
            f"model={recipe.model.name}. Add it to features.drop{other}"
        )
    return (
        f"It fits model={recipe.model.name} {fits:,} times to {shape.rows:,} rows of "
        f"{shape.terms:,} terms. Use fewer rows, columns, folds or trials"
    )
