"""Upgrades of older folder formats. They happen in memory, on loading, and change no stored file.

No code outside this package knows an old format. To introduce format N + 1, write a `Migration`
from format N in `formatN.py` and append it to `_STEPS`, which also raises `FORMAT`.
"""

from foldwise.store.migrations.base import Migration
from foldwise.store.migrations.format1 import FromFormat1
from foldwise.store.migrations.format2 import FromFormat2

_STEPS: tuple[Migration, ...] = (FromFormat1(), FromFormat2())
"""The first step upgrades format 1 to format 2, the second format 2 to format 3, and so on."""

FORMAT = len(_STEPS) + 1
"""The format that this release writes."""


def migrations_from(stored_format: int) -> tuple[Migration, ...]:
    """The steps that bring a folder of this format up to date, in the order to apply them."""
    if stored_format < 1:
        raise ValueError(f"There is no format {stored_format}.")
    return _STEPS[stored_format - 1 :]
