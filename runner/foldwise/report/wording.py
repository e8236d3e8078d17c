"""Formatting numbers and names for display."""

from __future__ import annotations

import math
import re
import unicodedata

from foldwise.core.wording import shown

MAX_LABEL_LENGTH = 48
"""The most characters in a chart's label, so that it fits across a phone."""


def with_error(value: float, error: float | None) -> str:
    """Format as `54.7 ± 2.4`: the error to two digits, and the value to the same place."""
    if not error or not 1e-6 <= error < 1e12:
        return shown(value) + (f" ± {error:.2g}" if error else "")
    places = 1 - math.floor(math.log10(float(f"{error:.2g}")))
    return " ± ".join(f"{round(part, places):,.{max(places, 0)}f}" for part in (value, error))


def percent(share: float) -> str:
    """Format a share as a percentage, never rounding it to 0% or 100% unless it is exactly that."""
    text = f"{share:.0%}" if abs(share) >= 0.0995 or share == 0 else f"{share:.1%}"
    return "<0.1%" if text == "0.0%" else ">99%" if text == "100%" and share < 1 else text


def shortened(text: str, most: int = 40) -> str:
    """Cut the middle out of text over `most` characters, as long names often differ at the end."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}"


def quoted(name: str) -> str:
    """A column's or a class's name in quotation marks, for use in a sentence."""
    return f"“{shortened(name)}”"


def term_label(term: str) -> str:
    """A term's name for display. `Age=<25` would read as a comparison, so it is `Age: <25`."""
    return re.sub(r"(?<![<>=!])=(?=[<>≤≥])", ": ", term)


def slug(text: str) -> str:
    """Reduce text to letters, digits and hyphens, for use as a file name or an anchor."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "-", plain.lower())[:60].strip("-")
