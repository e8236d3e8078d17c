"""Heavy libraries, imported on first use.

A component's settings sit in the same file as its maths. Taking `np` and `pd` from here lets a
config be checked, and `--help` be printed, without waiting for either.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["linalg", "load_scipy", "np", "pa", "pc", "pd", "sparse", "special"]


class _Module:
    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, attribute: str) -> object:
        if self.__name.startswith("scipy."):
            load_scipy()
        value = getattr(import_module(self.__name), attribute)
        setattr(self, attribute, value)
        return value


@cache
def load_scipy() -> None:
    """Import `scipy.linalg`, in two thirds of the usual time.

    SciPy copies every attribute of NumPy, which would load NumPy's Fortran compiler and its test
    tools. It gets lazy modules in their place, and NumPy is left as it was.
    """
    attributes = vars(import_module("numpy"))
    unused = {n: _Module(f"numpy.{n}") for n in ("f2py", "testing") if n not in attributes}
    attributes.update(unused)
    try:
        import_module("scipy.linalg")
    finally:
        for name in unused:
            attributes.pop(name, None)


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
