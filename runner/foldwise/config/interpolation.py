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
"""In JSON, a code point that Unicode keeps out of all text. It stands for a literal dollar sign."""


def masked(document: Document) -> Document:
    """A document in which nothing is taken for an interpolation, until it is `unmasked`."""
    return cast(Document, json.loads(json.dumps(document).replace("$", _MASK)))


def unmasked(document: Document) -> Document:
    return cast(Document, json.loads(json.dumps(document).replace(_MASK, "$")))


class Interpolator:
    """Resolves the configs of one study, so that `${now:...}` is one time for all its jobs."""

    def __init__(self) -> None:
        self._previous = OmegaConf.create()

    def resolve(self, document: Document, defaults: Callable[[], Document]) -> Document:
        """`defaults` gives the values of the keys that the document leaves out."""
        if "${" not in repr(document):
            return document
        texts = " ".join(text for text in map(str, flattened(document).values()) if "${" in text)
        if match := _HYDRA_VALUE.search(texts):
            raise unused(f"hydra.{match[1]}")
        # OmegaConf is slow, so it gets only the sections that hold or are named in one.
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
