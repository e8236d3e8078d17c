"""`${seed}`, `${now:%H-%M}` and OmegaConf's other interpolations."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import cast

from omegaconf import OmegaConf
from omegaconf.basecontainer import BaseContainer
from omegaconf.errors import OmegaConfBaseException

from foldwise.config.documents import Document, flattened, merged, nested
from foldwise.config.hydra_keys import unused
from foldwise.config.paths import PATH_KEYS
from foldwise.core.errors import InputError

_HYDRA_VALUE = re.compile(r"(?<!\\)\$\{hydra[.:]([\w.]+)")
_MASK = "\\ufdd0"
"""A Unicode noncharacter, as JSON escapes it, which stands in for a literal dollar sign."""
_LOCK = Lock()


def masked(document: Document) -> Document:
    """Hide every dollar sign, so that nothing in the document is read as an interpolation."""
    return cast(Document, json.loads(json.dumps(document).replace("$", _MASK)))


def unmasked(document: Document) -> Document:
    """Restore the dollar signs that `masked` hid."""
    return cast(Document, json.loads(json.dumps(document).replace(_MASK, "$")))


@contextmanager
def hydra_resolvers() -> Iterator[None]:
    """Provide `${now:...}` and Hydra's other resolvers, then restore the calling program's.

    The block also holds the lock on Hydra's global state.
    """
    from hydra.core.utils import setup_globals

    with _LOCK:
        # OmegaConf has no public way to read a resolver back.
        saved = dict(BaseContainer._resolvers)
        try:
            setup_globals()
            yield
        finally:
            BaseContainer._resolvers = saved


def with_literal_separators(document: Document) -> Document:
    r"""Escape the backslash in a path such as `runs\${seed}`, which would escape the `${`."""

    def escaped(path: object) -> object:
        if isinstance(path, list):
            return [escaped(item) for item in path]
        return re.sub(r"(\\+)(?=\$\{)", r"\1\1", path) if isinstance(path, str) else path

    values = flattened(document)
    return merged(document, *(nested(k, escaped(values[k])) for k in PATH_KEYS if k in values))


class Interpolator:
    """Resolves the configs of one study, so that `${now:...}` is the same in all its jobs."""

    def __init__(self) -> None:
        self._previous = OmegaConf.create()

    def resolve(self, document: Document, defaults: Callable[[], Document]) -> Document:
        """Resolve the interpolations in `document`. `defaults` supplies the keys that it omits."""
        if "${" not in repr(document):
            return document
        if os.sep == "\\":
            document = with_literal_separators(document)
        texts = " ".join(text for text in map(str, flattened(document).values()) if "${" in text)
        if match := _HYDRA_VALUE.search(texts):
            raise unused(f"hydra.{match[1]}")
        # OmegaConf is slow, so pass only the sections that interpolations are in or refer to.
        whole = merged(defaults(), document)
        needed = {key: value for key, value in whole.items() if key in texts or "${" in repr(value)}
        try:
            config = OmegaConf.create(needed)
            OmegaConf.copy_cache(self._previous, config)
            with hydra_resolvers():
                resolved = cast(Document, OmegaConf.to_container(config, resolve=True))
        except OmegaConfBaseException as error:
            raise InputError(
                f"Cannot resolve {error.full_key}: {str(error).splitlines()[0]}. "
                "Write \\${ to keep ${ as text."
            ) from None
        self._previous = config
        return {key: resolved.get(key, value) for key, value in document.items()}
