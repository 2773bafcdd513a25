"""How the hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums and ignoring NaN is what lets LLVM vectorise, so callers pass finite values only.
_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy"}


def compiled(function: Function) -> Function:
    """Compile on the first call, release the GIL, and cache the result on disk."""
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # numba found no writable folder for its cache
        return cast(Function, numba.njit(nogil=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """For a part of compiled functions, which Python does not call. Vectors pass through it in registers."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))
