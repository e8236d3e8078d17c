"""Storing fitted state as JSON, with its arrays and bytes in an .npz file. No pickle is used."""

from __future__ import annotations

import io
import json

from foldwise.core.arrays import Arrays
from foldwise.core.lazy import np
from foldwise.core.results import State

_ARRAY, _BYTES = "__array__", "__bytes__"


def state_files(stem: str, state: State) -> dict[str, bytes]:
    """Serialise a state as `stem.json` and, if it has arrays or bytes, `stem.npz`."""
    arrays: Arrays = {}

    def set_aside(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray | bytes):
            raise TypeError(f"A {type(value).__name__} cannot be stored.")
        name = str(len(arrays))
        arrays[name] = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else value
        return {_BYTES if isinstance(value, bytes) else _ARRAY: name}

    files = {f"{stem}.json": json.dumps(state, default=set_aside, ensure_ascii=False).encode()}
    if arrays:
        packed = io.BytesIO()
        np.savez(packed, allow_pickle=False, **arrays)
        files[f"{stem}.npz"] = packed.getvalue()
    return files


def read_arrays(content: bytes) -> Arrays:
    """Load the arrays from the content of a state's `.npz` file."""
    with np.load(io.BytesIO(content), allow_pickle=False) as stored:
        return dict(stored)


def read_state(content: bytes, arrays: Arrays) -> State:
    """Rebuild a state from the content of its `.json` file and from its arrays."""

    def put_back(value: State) -> object:
        if value.keys() == {_ARRAY}:
            return arrays[value[_ARRAY]]
        return arrays[value[_BYTES]].tobytes() if value.keys() == {_BYTES} else value

    return dict(json.loads(content, object_hook=put_back))
