"""Int8 matrix multiplication for CPUs with AVX-512 VNNI, or with only AVX2.

One kernel serves any number of rows, whereas oneDNN compiles one for each. It also fetches the next weights
while it multiplies the current ones, which matters most with few rows.
"""

from itertools import product
from typing import Any

import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from torch import Tensor

from monitor.encoder.cpu.launch import kernel
from monitor.encoder.cpu.simd import address, instruction, llvm, prefetch, splat
from monitor.encoder.linear import cpu_has

_VNNI = cpu_has("avx512_vnni")
# The sums of a tile of `_ROWS` by `PANEL` columns take three quarters of the registers.
_ROWS, PANEL, _LANES = (6, 64, 16) if _VNNI else (6, 16, 8)
_WORD = 4  # one instruction sums the products of this many adjacent bytes
_LINE = 16  # words in a cache line
_SUMS, _FLOATS = ir.VectorType(ir.IntType(32), _LANES), ir.VectorType(ir.FloatType(), _LANES)
_BYTES, _SHORTS = ir.VectorType(ir.IntType(8), _WORD * _LANES), ir.VectorType(ir.IntType(16), 2 * _LANES)


class Matmul:
    """Computes `x @ weight.T * scales + bias` for uint8 `x` and int8 `weight`, both from `quantize`."""

    def __init__(self, weight: Tensor, scales: Tensor, bias: Tensor) -> None:
        self._columns, self._width = weight.shape
        # The kernel reads the weight as [panels, words in a row, PANEL], from first to last.
        panels = weight.view(torch.int32).unflatten(0, (-1, PANEL))
        self._weights = panels.transpose(1, 2).contiguous(), scales, bias

    def __call__(self, x: Tensor) -> Tensor:
        rows, width = x.shape
        if width != self._width:
            raise ValueError("the shapes do not fit")
        out, tiles = torch.empty(rows, self._columns), -(-rows // _ROWS) * (self._columns // PANEL)
        _matmul(tiles, x.view(torch.int32), *self._weights, out, rows, self._columns, width // _WORD)
        return out


def _multiply_add(builder: Any, sums: Any, x: Any, weight: Any) -> Any:
    """Add the products of each lane's four unsigned bytes in `x` and four signed bytes in `weight`."""
    x, weight = builder.bitcast(x, _BYTES), builder.bitcast(weight, _BYTES)
    if _VNNI:
        return llvm(builder, "x86.avx512.vpdpbusd.512", _SUMS, sums, x, weight)
    pairs = llvm(builder, "x86.avx2.pmadd.ub.sw", _SHORTS, x, weight)
    return builder.add(sums, llvm(builder, "x86.avx2.pmadd.wd", _SUMS, pairs, _SHORTS(1)))


@instruction(types.void, None, *[types.intp] * 4)
def _tile(builder: Any, args: Any, first_row: Any, column: Any, ahead: Any, stride: Any) -> None:
    """Compute one tile, and at each step prefetch two lines of weights, `stride` words on from `ahead`."""
    x, weight, scales, bias, out, num_rows, columns, words = cgutils.unpack_tuple(builder, args)
    integer, add, mul = column.type, builder.add, builder.mul

    def load(pointer: Any, index: Any, kind: Any) -> Any:
        return builder.load(address(builder, pointer, index, kind), align=4)

    # A tile that overhangs the matrix repeats its last row.
    last = add(num_rows, integer(-1))
    rows = [llvm(builder, "smin.i64", integer, add(first_row, integer(n)), last) for n in range(_ROWS)]
    cells = list(product(rows, map(integer, range(0, PANEL, _LANES))))
    sums = [cgutils.alloca_once_value(builder, _SUMS(0)) for _ in cells]
    with cgutils.for_range(builder, words) as step:
        for line in (0, _LINE):
            prefetch(builder, weight, add(add(ahead, integer(line)), mul(step.index, stride)))
        start = add(mul(column, words), mul(step.index, integer(PANEL)))
        for (row, offset), summed in zip(cells, sums, strict=True):
            left = splat(builder, load(x, add(mul(row, words), step.index), _SUMS.element), _SUMS)
            right = load(weight, add(start, offset), _SUMS)
            builder.store(_multiply_add(builder, builder.load(summed), left, right), summed)
    for (row, offset), summed in zip(cells, sums, strict=True):
        at = add(column, offset)
        value = builder.fmul(builder.sitofp(builder.load(summed), _FLOATS), load(scales, at, _FLOATS))
        target = address(builder, out, add(mul(row, columns), at), _FLOATS)
        builder.store(builder.fadd(value, load(bias, at, _FLOATS)), target, align=4)


@kernel(torch.int32, torch.int32, *[torch.float32] * 3, int, int, int, variant=f"panel{PANEL}")
def _matmul(begin: int, end: int, args: Any) -> None:
    """Run the tasks from `begin` to `end`, which are the tiles of one panel after another."""
    rows, _, words = args[0][5:]
    tiles = -(-rows // _ROWS)
    stride = -(-PANEL // tiles)  # each of a panel's tiles prefetches its share of the next panel
    for task in range(begin, end):
        column, tile = task // tiles * PANEL, task % tiles
        # The panel after this thread's last is another thread's, so it is not fetched.
        following = column + PANEL if task - tile + tiles < end else column
        _tile(args[0], tile * _ROWS, column, (following + tile * stride) * words, stride)
