"""`${seed}`, `${now:%H-%M}` and OmegaConf's other interpolations."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import cast

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from foldwise.config.documents import Document, flattened, merged
from foldwise.config.hydra_keys import unused
from foldwise.core.errors import InputError

_HYDRA_VALUE = re.compile(r"(?<!\\)\$\{hydra[.:]([\w.]+)")
_MASK = "\\ufdd0"
"""A Unicode noncharacter, as JSON escapes it, which stands in for a literal dollar sign."""


def masked(document: Document) -> Document:
    """Hide every dollar sign, so that nothing in the document is read as an interpolation."""
    return cast(Document, json.loads(json.dumps(document).replace("$", _MASK)))


def unmasked(document: Document) -> Document:
    """Restore the dollar signs that `masked` hid."""
    return cast(Document, json.loads(json.dumps(document).replace(_MASK, "$")))


class Interpolator:
    """Resolves the configs of one study, so that `${now:...}` is the same in all its jobs."""

    def __init__(self) -> None:
        self._previous = OmegaConf.create()

    def resolve(self, document: Document, defaults: Callable[[], Document]) -> Document:
        """Resolve the interpolations in `document`. `defaults` supplies the keys that it omits."""
        if "${" not in repr(document):
            return document
        texts = " ".join(text for text in map(str, flattened(document).values()) if "${" in text)
        if match := _HYDRA_VALUE.search(texts):
            raise unused(f"hydra.{match[1]}")
        # OmegaConf is slow, so pass only the sections that interpolations are in or refer to.
        whole = merged(defaults(), document)
        needed = {key: value for key, value in whole.items() if key in texts or "${" in repr(value)}
        try:
            config = OmegaConf.create(needed)
            OmegaConf.copy_cache(self._previous, config)
            resolved = cast(Document, OmegaConf.to_container(config, resolve=True))
        except OmegaConfBaseException as error:
            raise InputError(
                f"Cannot resolve {error.full_key}: {str(error).splitlines()[0]}. "
                "Write \\${ to keep ${ as text."
            ) from None
        self._previous = config
        return {key: resolved.get(key, value) for key, value in document.items()}
