"""The memory that a tabular run needs, and what to do about a run that is too large."""

from __future__ import annotations

from foldwise.core.estimates import PROGRAM_BYTES
from foldwise.tabular.planning.shape import Shape
from foldwise.tabular.recipe import TabularRecipe


def run_memory(recipe: TabularRecipe, shape: Shape, fits_at_once: int) -> float:
    """Estimate the peak bytes of the whole process."""
    per_fit = recipe.model.memory(shape)
    if recipe.selection.name != "none":
        per_fit += shape.gram_bytes
    if recipe.selection.is_search:
        per_fit += 80 * shape.terms**2  # Two Gram matrices for each of five inner folds.
    table = 16 * shape.rows * shape.features
    return PROGRAM_BYTES + table + fits_at_once * per_fit


def advice(recipe: TabularRecipe, shape: Shape, fits: int) -> str:
    """Say what makes the run large, and how to shrink it."""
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
