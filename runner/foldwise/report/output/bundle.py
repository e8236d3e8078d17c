"""The Vega and Vega-Lite JavaScript that is embedded in every report."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from functools import cache
from importlib import metadata

from platformdirs import user_cache_path

from foldwise.store.files import write_file

_END = "\n// end of the bundle\n"
"""Marks a cached bundle as complete."""


@cache
def script_bundle() -> str:
    """Return the JavaScript. Building it takes seconds, so it is cached on disk if possible."""
    path = user_cache_path("foldwise") / f"vega-{metadata.version('vl-convert-python')}.js"
    with suppress(OSError, ValueError):
        if (text := path.read_bytes().decode()).endswith(_END):
            return text
    import vl_convert

    script = vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")
    # Either sequence would change how a browser finds the end of the script.
    text = re.sub(r"<(?=/script|!--)", r"\\x3c", script) + _END
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        own = path.with_suffix(f".{os.getpid()}")  # Several runs may get here at once.
        write_file(own, text)
        own.replace(path)
    return text
