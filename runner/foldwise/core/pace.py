"""Stopping a run whose first folds or trials show that it will pass `limits.seconds`."""

from collections.abc import Iterable, Iterator
from time import monotonic
from typing import TypeVar

from foldwise.core.errors import InputError
from foldwise.core.estimates import duration

T = TypeVar("T")

_SHARE_BEFORE_JUDGING = 0.05
"""Until this share of the limit has passed, imports and compiling could distort the pace."""


def at_allowed_pace(
    items: Iterable[T], unit: str, total: int, limit: float, at_once: int = 1
) -> Iterator[T]:
    """Pass `items` on, and raise InputError once their pace would take them past `limit` seconds.

    Work that is half done is allowed to finish.

    Args:
        items: One for each piece of work, which may be done as it is produced or as it is used.
        unit: What a piece is called.
        total: How many pieces there will be.
        limit: `limits.seconds`.
        at_once: How many pieces are worked on side by side.
    """
    started = monotonic()
    for done, item in enumerate(items, 1):
        yield item
        # The pieces in progress may be nearly finished, so they count in the run's favour.
        elapsed, share = monotonic() - started, (done + at_once - 1) / total
        if share < 0.5 and elapsed > limit * max(share, _SHARE_BEFORE_JUDGING):
            raise InputError(
                f"Stopped after {done:,} of {total:,} {unit}s, because at this pace they would "
                f"take {duration(elapsed / share)}, over the limit of {limit:,} seconds. Use a "
                f"quicker model or fewer {unit}s, or raise limits.seconds."
            )
