"""Compile kernels with Numba, and run them on torch's own threads.

Numba's threads would be a second team, spinning on the cores that oneDNN's need.
"""

import ctypes
import hashlib
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import torch
from numba import types

from monitor.encoder.cpu import simd

# Part of torch's stable C interface. It lets go of the GIL, as every ctypes call does.
_parallel_for = ctypes.CDLL(torch._C.__file__).torch_parallel_for
_parallel_for.argtypes = [ctypes.c_int64] * 3 + [ctypes.c_void_p] * 2

_KINDS = {
    torch.float32: types.CPointer(types.float32),
    torch.int32: types.CPointer(types.int32),
    torch.uint8: types.CPointer(types.uint8),
    int: types.int64,
    float: types.float64,
}
# Numba's cache notices a change only in a kernel's own file.
_SIMD_VERSION = hashlib.sha256(Path(simd.__file__).read_bytes()).hexdigest()[:8]

inline = numba.njit(inline="always", error_model="numpy")


def kernel(*kinds: Any) -> Callable[[Any], Callable[..., None]]:
    """For a function of `begin, end, given`, with its arguments in `given[0]` and tensors as pointers.

    Call the result with the number of tasks, then the arguments. Nothing checks its indices.
    """
    signature = types.void(types.int64, types.int64, types.CPointer(types.Tuple([_KINDS[k] for k in kinds])))
    layout = struct.Struct("".join("d" if kind is float else "q" for kind in kinds))

    def decorate(function: Any) -> Callable[..., None]:
        function.__qualname__ += _SIMD_VERSION
        try:
            compiled = numba.cfunc(signature, cache=True, error_model="numpy")(function)
        except (RuntimeError, OSError):  # no folder is writable, or the disk is full
            compiled = numba.cfunc(signature, error_model="numpy")(function)

        def launch(tasks: int, *arguments: Any) -> None:
            given = layout.pack(*(_word(*pair) for pair in zip(arguments, kinds, strict=True)))
            if _parallel_for(0, tasks, 1, compiled.address, given):
                raise RuntimeError(f"the kernel {function.__name__} did not run")

        return launch

    return decorate


def _word(argument: Any, kind: Any) -> Any:
    if kind is int or kind is float:
        return argument
    if argument.dtype != kind or not (argument.is_cpu and argument.is_contiguous()):
        raise TypeError(f"a kernel needs a contiguous tensor of {kind} on the CPU")
    return argument.data_ptr()
