"""The failures that users see as a short message, and the wording they share."""

from collections.abc import Iterable
from difflib import get_close_matches


class FoldwiseError(Exception):
    """Work that was asked for properly and could not be done."""

    exit_status = 1


class InputError(FoldwiseError):
    """Bad config or data. The message names the key, column or line, and the fix."""

    exit_status = 2


class FitError(FoldwiseError):
    """A model could not be fitted. The message names the fix."""


def listed(names: Iterable[object], most: int = 8) -> str:
    """Join names for a message, cutting a long list short."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def counted(count: int, noun: str) -> str:
    """`1 row`, `2,500 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rounded(value: float) -> str:
    """Four significant digits, or a whole number where those would need an exponent."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def suggestion(typed: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence that offers the known name nearest to `typed`, or else lists them."""
    names = {name.casefold(): name for name in known}
    if close := get_close_matches(typed.casefold(), names, n=1):
        return f"Did you mean '{prefix}{names[close[0]]}'?"
    return f"Choose from: {listed(names.values(), most=20)}." if names else "There are none."
