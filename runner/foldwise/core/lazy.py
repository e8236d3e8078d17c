"""Heavy libraries, imported on first use.

A component's settings sit in the same file as its maths. Taking `np` and `pd` from here lets a
config be checked, and `--help` be printed, without waiting for either.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["linalg", "np", "pa", "pc", "pd", "sparse", "special"]


class _Module:
    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, attribute: str) -> object:
        value = getattr(import_module(self.__name), attribute)
        setattr(self, attribute, value)
        return value


if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import pyarrow as pa
    import pyarrow.compute as pc
    from scipy import linalg, sparse, special
else:
    np = _Module("numpy")
    pd = _Module("pandas")
    pa = _Module("pyarrow")
    pc = _Module("pyarrow.compute")
    linalg = _Module("scipy.linalg")
    sparse = _Module("scipy.sparse")
    special = _Module("scipy.special")
