"""The short reason that is shown beside a recommended item."""

from __future__ import annotations

from foldwise.core.wording import counted
from foldwise.ratings.inputs.ids import IdIndex
from foldwise.ratings.inputs.matrix import RatingMatrix
from foldwise.ratings.models.base import NEIGHBOUR, Summand
from foldwise.ratings.rankers.base import HISTORY

_WORTH_NAMING = 0.1
"""The user's own items are named too if they add this share of what the main reason does."""
_OF_TASTE = "suits the user's tastes, as learnt from their ratings"
_TEMPLATES = {
    "item offset": "rated {mean:.2f} on average by {users}",
    "item mean": "rated {mean:.2f} on average by {users}",
    "popularity": "popular: chosen by {users}",
    "item popularity": "the user rates items this popular highly",
    "genres": "the user rates its genres highly",
    "user activity": "users as active as this one rate it highly",
    "what the user chose to rate": "users who chose the same items rate it highly",
    "who rated the item": "the user rates items with the same audience highly",
}


def reason(summands: list[Summand], item: int, matrix: RatingMatrix, items: IdIndex) -> str:
    """Describe the kind of summand that, in total, raised the item's score the most."""
    totals: dict[str, float] = {}
    for summand in summands:
        totals[summand.name] = totals.get(summand.name, 0) + summand.amount
    users = counted(int(matrix.item_counts[item]), "user")
    if not any(total > 0 for total in totals.values()):
        return f"nothing known of the user raises it; chosen by {users}"
    name = max(totals, key=totals.__getitem__)
    if name in (NEIGHBOUR, HISTORY):
        return _closest(summands, name, items)
    mean = matrix.by_item.row(item)[1].mean()
    text = _TEMPLATES.get(name, _OF_TASTE).format(mean=mean, users=users)
    # Popularity leads for most items, and alone it would not say why this user gets this one.
    if totals.get(HISTORY, 0) > _WORTH_NAMING * totals[name]:
        return f"{text}; also {_closest(summands, HISTORY, items)}"
    return text


def _closest(summands: list[Summand], name: str, items: IdIndex) -> str:
    """Describe the item or the neighbour that added most."""
    best = max((one for one in summands if one.name == name), key=lambda one: one.amount)
    if best.item_index is None:
        return f"a similar user rated it {best.rating:g}"
    did = "chose" if best.rating is None else f"rated {best.rating:g}"
    return f"like {items.quoted(best.item_index)}, which the user {did}"
