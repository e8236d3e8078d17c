"""Column names as people type them."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from foldwise.core.errors import InputError
from foldwise.core.wording import listed, suggestion

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|pid)$|^(patient|subject|unnamed: 0)$)|[a-z]I[dD]$"
)


def tidy(name: str) -> str:
    """A name without padding or line breaks, and with its accents composed."""
    return unicodedata.normalize("NFC", " ".join(name.replace("\ufeff", "").split()))


@lru_cache(maxsize=1 << 16)
def normalise_name(name: str) -> str:
    """What two spellings of one name have in common."""
    return tidy(name).casefold()


def is_named_like_id(name: str) -> bool:
    """Whether a name is one such as `id`, `user_id` or `placeID`."""
    return _ID_NAME.search(name) is not None


def matching(names: Iterable[str], available: Iterable[str]) -> dict[str, list[str]]:
    """The columns that each name could mean: itself, or else those alike but for case."""
    if not (names := list(names)):
        return {}
    alike: dict[str, list[str]] = {}
    for column in available:
        alike.setdefault(normalise_name(column), []).append(column)
    found = {name: alike.get(normalise_name(name), []) for name in names}
    return {name: [name] if name in columns else columns for name, columns in found.items()}


def present(names: Iterable[str], available: Iterable[str]) -> set[str]:
    """The columns that these names mean. A name that means none is passed over."""
    return {column for columns in matching(names, available).values() for column in columns}


def resolve(names: Iterable[str], available: Iterable[str], key: str) -> tuple[str, ...]:
    """The real name of each column that the setting `key` names."""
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
    """Each label as the one known level that it matches but for letter case, if there is one."""
    spellings: dict[str, str | None] = {}
    for level in known:
        spellings[level.casefold()] = None if level.casefold() in spellings else level
    return [spellings.get(label.casefold()) or label for label in labels]
