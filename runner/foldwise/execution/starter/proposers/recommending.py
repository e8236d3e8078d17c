"""Recognising a table of ratings or of clicks, and its columns of users and items."""

from __future__ import annotations

import re
from dataclasses import replace

from foldwise.core.columns import is_named_like_id, normalise_name
from foldwise.core.errors import InputError
from foldwise.core.lazy import pd
from foldwise.core.wording import listed
from foldwise.data.dataset import Dataset
from foldwise.data.draft import Draft, Proposer

_USER = re.compile(
    r"(user|customer|reviewer|rater|member|reader|viewer|visitor|u(?=id))[ _-]?(id|name)?"
)
_ITEM = re.compile(
    r"(item|movie|film|product|book|song|track|joke|game|anime|business|i(?=id))"
    r"[ _-]?(id)?|isbn|asin"
)
_ITEM_NAME = re.compile(
    rf"(({_ITEM.pattern})[ _-]?)?title|({_ITEM.pattern})[ _-]?name"
    r"|artist|album|article|page|url|sku"
)
_RATING = re.compile(r".*(rating|stars)|score|overall")
_COUNT = re.compile(
    r"(.*[ _-]|play|click|view)?count|(play|click|view|visit|purchase|listen)s|quantity|qty|weight"
)


class UsersAndItems(Proposer):
    """Names the user, the item, and the rating or count, if the table clearly has them."""

    name = "users and items"
    position = 0
    is_optional = False

    def applies_to(self, dataset: Dataset) -> bool:
        return True

    def propose(self, draft: Draft) -> None:
        frame = draft.file.raw
        dataset = _with_clicks(_with_ratings(draft.dataset, frame), frame)
        if dataset.user is not None:
            for key, name in dataset.roles.items():
                draft.set(f"dataset.{key}", name)
            draft.models = ["blend" if dataset.target else "auto_ranker"]
        elif dataset.target is None:
            raise InputError(
                "Say which column to predict with --target, or for a table of clicks add "
                f"dataset.user=COLUMN dataset.item=COLUMN. The file has: {listed(frame, 20)}."
            )


def _with_ratings(dataset: Dataset, frame: pd.DataFrame) -> Dataset:
    """Name the user, item and rating if the table is plainly one of ratings."""
    names = list(frame.columns)

    user, item = _named(_USER, frame), _named(_ITEM, frame)
    target = dataset.target or _named(_RATING, frame)
    # What is rated goes by many names, such as placeID, but it is the one other id.
    ids = [
        name
        for name in names
        if is_named_like_id(name) and name != user and not frame[name].is_unique
    ]
    if item is None and len(ids) == 1 and _RATING.fullmatch(normalise_name(target or "")):
        item = ids[0]
    item = item or _named(_ITEM_NAME, frame)
    if names[:3] == ["column_1", "column_2", "column_3"] and len(names) <= 4:
        pairs = frame.iloc[:, :2].select_dtypes("number")
        if target in (None, "column_3") and not (pairs % 1 > 0).any(axis=None):
            user, item, target = names[:3]
    if (
        dataset.user
        or not (user and item and target)
        or normalise_name(target) in map(normalise_name, (user, item))
    ):
        return dataset
    few_columns = len(names) <= 4 or _RATING.fullmatch(normalise_name(target))
    repeat = all(1 < frame[name].nunique() <= len(frame) / 1.2 for name in (user, item))
    if few_columns and repeat and frame.duplicated([user, item]).mean() < 0.1:
        return replace(dataset, user=user, item=item, target=target)
    return dataset


def _with_clicks(dataset: Dataset, frame: pd.DataFrame) -> Dataset:
    """Set the user, item and any count column, if the table has no target and looks like clicks."""
    user = dataset.user or _named(_USER, frame)
    item = dataset.item or _named(_ITEM, frame) or _named(_ITEM_NAME, frame)
    if list(frame.columns) == ["column_1", "column_2"] and not dataset.user:
        user, item = frame.columns
    if dataset.target or not (user and item) or (_named(_RATING, frame) and not dataset.user):
        return dataset
    if not dataset.user and (frame[user].is_unique or frame[item].is_unique):
        return dataset
    numbers = frame.select_dtypes("number")
    weight = dataset.weight or _named(_COUNT, numbers.loc[:, (numbers > 0).all()])
    return replace(dataset, user=user, item=item, weight=weight)


def _named(pattern: re.Pattern[str], frame: pd.DataFrame) -> str | None:
    """Return the first column whose normalised name matches the pattern."""
    return next((name for name in frame.columns if pattern.fullmatch(normalise_name(name))), None)
