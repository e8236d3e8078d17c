"""Match column names as people type them, ignoring letter case and spacing."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from foldwise.core.errors import InputError
from foldwise.core.wording import listed, suggestion

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|pid)$|^(patient|subject|unnamed: 0)$)|[a-z]I[dD]$"
)
_CODE_NAME = re.compile(
    r"(.*[\W_])?(state|county|region|district|zip|type|category|sku|upc|ean|isbn)|.*(code|subclass)"
)


def tidy(name: str) -> str:
    """Strip padding and line breaks from a name, and put its accents in Unicode's composed form."""
    return unicodedata.normalize("NFC", " ".join(name.replace("\ufeff", "").split()))


@lru_cache(maxsize=1 << 16)
def normalise_name(name: str) -> str:
    """Return the form of a name in which spellings that differ in case or spacing are equal."""
    return tidy(name).casefold()


def is_named_like_id(name: str) -> bool:
    """Whether a name is one such as `id`, `user_id` or `placeID`."""
    return _ID_NAME.search(name) is not None


def is_named_like_code(name: str) -> bool:
    """Whether a name is one such as `zip`, `product_code` or `sku`, whose numbers are labels."""
    return _CODE_NAME.fullmatch(normalise_name(name)) is not None


def matching(names: Iterable[str], available: Iterable[str]) -> dict[str, list[str]]:
    """Map each name to the columns it could mean: an exact match, or else any that ignore case."""
    if not (names := list(names)):
        return {}
    alike: dict[str, list[str]] = {}
    for column in available:
        alike.setdefault(normalise_name(column), []).append(column)
    found = {name: alike.get(normalise_name(name), []) for name in names}
    return {name: [name] if name in columns else columns for name, columns in found.items()}


def present(names: Iterable[str], available: Iterable[str]) -> set[str]:
    """Return the `available` columns that `names` match, skipping names that match none."""
    return {column for columns in matching(names, available).values() for column in columns}


def resolve(names: Iterable[str], available: Iterable[str], key: str) -> tuple[str, ...]:
    """Return the exact column for each name, or raise InputError if it is unknown or ambiguous.

    Args:
        names: The names as the user typed them.
        available: The table's columns.
        key: The config key that holds the names, for the error message.
    """
    if not (names := list(names)):
        return ()
    available = list(available)
    found = matching(names, available)
    for name, columns in found.items():
        if not columns:
            raise InputError(f"{key}: there is no column '{name}'. {suggestion(name, available)}")
        if len(columns) > 1:
            raise InputError(f"{key}: '{name}' could be any of {listed(columns)}. Type it exactly.")
    return tuple(found[name][0] for name in names)


def in_known_case(labels: Iterable[str], known: Iterable[str]) -> list[str]:
    """Respell each label as the `known` level that it matches ignoring case, if only one does."""
    spellings: dict[str, str | None] = {}
    for level in known:
        spellings[level.casefold()] = None if level.casefold() in spellings else level
    return [spellings.get(label.casefold()) or label for label in labels]
