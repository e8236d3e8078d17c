"""Lists and mappings written on one line, such as `[Price (USD), 'a,b']` or `{depth: 3}`.

Hydra's grammar refuses spaces, accents and brackets in a bare value. Here anything goes, and the
parts stay text until the type of their key says what they are.
"""

from __future__ import annotations

import re

_TOKEN = re.compile(
    r"""(?:^|(?<=[,:\[{(]))\s*(?:'(?:\\.|[^'])*'|"(?:\\.|[^"])*")(?=\s*(?:[,:\]})]|$))|\\,|.""",
    re.DOTALL,
)


def split(text: str, separator: str = ",") -> list[str]:
    """Split `text` at each separator that is outside brackets and quotes."""
    parts: list[list[str]] = [[]]
    depth = 0
    for token in _TOKEN.findall(text):
        depth += token in ("[", "{", "(")
        depth -= depth > 0 and token in ("]", "}", ")")
        if token == separator and depth == 0:
            parts.append([])
        else:
            parts[-1].append("," if token == "\\," and depth == 0 else token)
    return ["".join(part) for part in parts]


def scalar(text: str) -> str | None:
    """Remove the quotes around `text`. Unquoted, an empty text or `null` is None."""
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1].replace("\\" + text[0], text[0])
    return None if text in ("", "null") else text


def unpacked(value: object) -> object:
    """Parse the outermost list or mapping of inline text. Any other value is returned as it is."""
    if not isinstance(value, str) or value[:1] + value[-1:] not in ("[]", "{}"):
        return value
    items = [item.strip() for item in split(value[1:-1]) if item.strip()]
    if value[0] == "[":
        return [item if item == "null" else scalar(item) for item in items]
    pairs = (split(item, ":") for item in items)
    return {scalar(key.strip()): scalar(":".join(rest).strip()) for key, *rest in pairs}
