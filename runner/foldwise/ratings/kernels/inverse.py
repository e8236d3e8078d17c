"""Inverting a Gram matrix in place. LAPACK is called directly, as SciPy's wrappers hold the GIL."""

import ctypes

from numba.extending import get_cython_function_address

from foldwise.core.arrays import Floats
from foldwise.core.compiling import kernel

_ROUTINE = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)


def invert(square: Floats) -> bool:
    """Invert a symmetric matrix in place, given its upper triangle in C order.

    Returns False if it is not positive definite.
    """
    size, failure = ctypes.c_int(len(square)), ctypes.c_int()
    width = ctypes.byref(size)
    for name in "dpotrf", "dpotri":
        routine = _ROUTINE(get_cython_function_address("scipy.linalg.cython_lapack", name))
        # In LAPACK's order it is the lower triangle.
        routine(b"L", width, square.ctypes.data, width, ctypes.byref(failure))
        if failure.value:
            return False
    _mirror(square)
    return True


@kernel
def _mirror(square: Floats) -> None:
    """Copy the upper triangle to the lower, in strips that stay in the cache."""
    for first in range(0, len(square), 32):
        for row in range(first + 1, len(square)):
            for column in range(first, min(first + 32, row)):
                square[row, column] = square[column, row]
