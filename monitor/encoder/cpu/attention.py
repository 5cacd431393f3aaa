"""One kernel for RoPE and causal attention in every window of a packed row."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from monitor.encoder.checkpoint import Shape
from monitor.encoder.cpu.launch import inline, kernel
from monitor.encoder.cpu.simd import LANES, exp, fill, first, largest, load, maximum, scratch, store, total
from monitor.encoder.packing import Packed

_TILE = 4  # queries that share each load of a key or value


def attend(qkv: Tensor, scales: Tensor, bos: Tensor, packed: Packed, shape: Shape) -> Tensor:
    """`Steps.attend` for `qkv * scales`."""
    heads, shared, size = shape[:3]
    windows, longest = len(packed.bounds) - 1, max(length for _, length in packed.runs)
    if qkv.shape != (len(packed.tokens), (heads + 2 * shared) * size) or longest > len(shape.turns):
        raise ValueError("the shapes do not fit")
    out, room = torch.empty(len(qkv), heads * size), -(-longest // LANES) * LANES
    _attend(
        windows * heads, qkv, scales, bos, shape.turns, packed.bounds, out, windows, heads, shared, size, room
    )
    return out


@inline
def _turned(x: Any, head: int, at: int, turns: Any, position: int, size: int) -> Any:
    """RoPE, for the lanes from `at` of the head that starts at `head`."""
    own, other, turn = load(x, head + at), load(x, head + (at + size // 2) % size), 2 * position * size + at
    return own * load(turns, turn) + other * load(turns, turn + size)


@inline
def _multiply(left: Any, stride: int, right: Any, start: int, step: int, terms: int) -> Any:
    """A tile of `left`'s rows times `terms` vectors of `right`."""
    a = b = c = d = fill(0)
    for term in range(terms):
        x = load(right, start + term * step)
        a, b = a + x * left[term], b + x * left[stride + term]
        c, d = c + x * left[2 * stride + term], d + x * left[3 * stride + term]
    return a, b, c, d


@inline
def _softmax(scores: Any, start: int, seen: int, length: int) -> Any:
    """In place, over the first `seen` of `length`, and zero after. Returns what to divide by."""
    peak, summed = fill(-np.inf), fill(0)
    for at in range(0, length, LANES):
        peak = maximum(peak, first(seen - at, load(scores, start + at), -np.inf))
    top = largest(peak)
    for at in range(0, length, LANES):
        weights = first(seen - at, exp(load(scores, start + at) - top), 0)
        store(scores, start + at, weights)
        summed = summed + weights
    return total(summed)


@kernel(*[torch.float32] * 4, torch.int32, torch.float32, *[int] * 5)
def _attend(begin: int, end: int, given: Any) -> None:
    qkv, scales, bos, turns, bounds, out, windows, heads, shared, size, room = given[0]
    group, width = heads // shared, (heads + 2 * shared) * size
    keys = scratch(room * size)  # [room / LANES, size, LANES]
    values = scratch(room * size)  # [room, size]
    queries, scores, sums = scratch(_TILE * size), scratch(_TILE * room), scratch(_TILE)
    # Windows come sorted by length, so threads share the work evenly only if heads are the outer loop.
    for task in range(begin, end):
        key_head, window = divmod(task // group, windows)
        head = key_head * group + task % group
        length, before = bounds[window + 1] - bounds[window], bounds[window] - window - 1
        if task == begin or task % group == 0:
            for position in range(length):
                source, row, scale = bos, 0, np.float32(1)
                if position:
                    source, row, scale = qkv, (before + position) * width, scales[before + position]
                key, value = row + (heads + key_head) * size, row + (heads + shared + key_head) * size
                for at in range(0, size, LANES):
                    store(queries, at, _turned(source, key, at, turns, position, size) * scale)
                    store(values, position * size + at, load(source, value + at) * scale)
                column = position // LANES * LANES * size + position % LANES
                for at in range(size):
                    keys[column + at * LANES] = queries[at]
        for start in range(1, length, _TILE):
            stop = min(start + _TILE, length)
            for position in range(start, stop):
                query, scale = (
                    (before + position) * width + head * size,
                    scales[before + position] / np.sqrt(size),
                )
                for at in range(0, size, LANES):
                    turned = _turned(qkv, query, at, turns, position, size)
                    store(queries, (position - start) * size + at, turned * scale)
            for at in range(0, stop, LANES):
                tile = _multiply(queries, size, keys, at * size, LANES, size)
                for row in range(_TILE):
                    store(scores, row * room + at, tile[row])
            for row in range(stop - start):
                sums[row] = _softmax(scores, row * room, start + row + 1, stop)
            for at in range(0, size, LANES):
                tile = _multiply(scores, room, values, at, size, stop)
                for row in range(stop - start):
                    store(
                        out, ((before + start + row) * heads + head) * size + at, tile[row] * (1 / sums[row])
                    )
