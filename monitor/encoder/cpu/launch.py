"""Compile kernels with Numba, and run them on torch's own threads.

A thread pool of Numba's own would spin on the cores that oneDNN's threads need.
"""

import ctypes
import hashlib
import struct
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import torch
from numba import types

from monitor.encoder.cpu import simd

_NUMBA_TYPES = {
    torch.float32: types.CPointer(types.float32),
    torch.int32: types.CPointer(types.int32),
    torch.uint8: types.CPointer(types.uint8),
    int: types.int64,
    float: types.float64,
}
# Numba's cache notices changes only in a kernel's own file, so this hash becomes part of the kernel's name.
_SIMD_VERSION = hashlib.sha256(Path(simd.__file__).read_bytes()).hexdigest()[:8]

inline = numba.njit(inline="always", error_model="numpy")


def kernel(*kinds: Any, variant: str = "") -> Callable[[Any], Callable[..., None]]:
    """Compile a function of `begin, end, args` into a parallel kernel whose arguments have these types.

    The function runs the tasks from `begin` to `end`, and finds its arguments in `args[0]`, with tensors as
    pointers. Call the kernel with the number of tasks and then the arguments. Indices are not checked.
    `variant` keeps different forms of one function apart in Numba's cache.
    """
    args_type = types.Tuple([_NUMBA_TYPES[kind] for kind in kinds])
    signature = types.void(types.int64, types.int64, types.CPointer(args_type))
    layout = struct.Struct("".join("d" if kind is float else "q" for kind in kinds))

    def decorate(function: Any) -> Callable[..., None]:
        function.__qualname__ += _SIMD_VERSION + variant
        try:
            compiled = numba.cfunc(signature, cache=True, error_model="numpy")(function)
        except (RuntimeError, OSError):  # no folder is writable, or the disk is full
            compiled = numba.cfunc(signature, error_model="numpy")(function)

        def launch(tasks: int, *arguments: Any) -> None:
            args = layout.pack(*(_to_c_value(*pair) for pair in zip(arguments, kinds, strict=True)))
            if _parallel_for()(0, tasks, 1, compiled.address, args):
                raise RuntimeError(f"the kernel {function.__name__} did not run")

        return launch

    return decorate


@cache
def _parallel_for() -> Any:
    """Look up the parallel loop of torch's C interface. Like every ctypes call, it releases the GIL."""
    function = ctypes.CDLL(torch._C.__file__).torch_parallel_for
    function.argtypes = [ctypes.c_int64] * 3 + [ctypes.c_void_p] * 2
    return function


def _to_c_value(argument: Any, kind: Any) -> Any:
    if kind is int or kind is float:
        return argument
    if argument.dtype != kind or not (argument.is_cpu and argument.is_contiguous()):
        raise TypeError(f"a kernel needs a contiguous tensor of {kind} on the CPU")
    return argument.data_ptr()
