"""Array views that numba does not count references to. Only kernel modules import this.

numba updates an atomic counter whenever an array is sliced or passed to a subroutine. In a kernel
that does little work per call, such as a tree's small nodes, this can double the time.
"""

from __future__ import annotations

from typing import Any, TypeVar

from numba import carray, types
from numba.extending import intrinsic, overload

T = TypeVar("T")


def borrowed(value: T) -> T:
    """Inside a kernel, view an array, or each array in a tuple, without reference counting.

    The views do not keep their memory alive. So pass only the kernel's own arguments, which its
    caller holds, and never return a view.
    """
    return value


@overload(borrowed, strict=False)  # Strict checking would ask the lambdas for annotations.
def _compile_borrowed(value: Any) -> Any:
    if isinstance(value, types.Array) and value.layout == "C":
        return lambda value: carray(_pointer(value.ctypes.data), value.shape, value.dtype)
    if isinstance(value, types.BaseNamedTuple):
        named_tuple = value.instance_class
        return lambda value: named_tuple(*borrowed(value[:]))
    if isinstance(value, types.BaseTuple) and len(value):
        return lambda value: (borrowed(value[0]),) + borrowed(value[1:])  # noqa: RUF005
    return lambda value: value


@intrinsic
def _pointer(typing_context: Any, address: Any) -> Any:
    """Cast an integer address to the void pointer that `carray` takes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(address), generate
