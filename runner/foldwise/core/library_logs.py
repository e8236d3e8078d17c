"""Quietening a library's log for a moment, without changing the calling program's settings."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

_LOCK = RLock()
"""Without it, one thread could save the level that another had just set, and restore that."""


@contextmanager
def only_errors_from(name: str) -> Iterator[None]:
    """Hide everything below an error from the logger of that name, for the length of a block."""
    logger = logging.getLogger(name)
    with _LOCK:
        level = logger.level
        logger.setLevel(logging.ERROR)
        try:
            yield
        finally:
            logger.setLevel(level)
