"""Handing freed memory back to the system."""

import ctypes
import sys


def release_free_memory() -> None:
    """Trim glibc's heaps, where each thread keeps what it has freed. Elsewhere, do nothing."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
