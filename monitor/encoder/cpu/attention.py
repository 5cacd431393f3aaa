"""One kernel that applies RoPE and causal attention to every window of a packed sequence.

Each lane of a vector holds one query, so the softmax needs no sums across lanes. A block of queries takes
the heads that share their keys position by position, so that few of its scores are masked.
"""

from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor

from monitor.encoder.checkpoint import ModelConfig
from monitor.encoder.cpu.launch import inline, kernel
from monitor.encoder.cpu.simd import (
    LANES,
    broadcast,
    exp,
    interleave,
    keep_first,
    load,
    maximum,
    scratch,
    store,
)

_TILE = 8  # this many rows of a product share each load of a vector


def attention(qkv: Tensor, scales: Tensor, past: Tensor, lengths: list[int], config: ModelConfig) -> Tensor:
    """Attend within windows of these `lengths`, whose rows are `qkv * scales`.

    Every window follows the same earlier tokens, whose keys (before RoPE) and values are the rows of `past`.
    """
    num_heads, num_kv_heads, head_dim = config.num_heads, config.num_kv_heads, config.head_dim
    kv_width, max_len = config.kv_width, len(past) + max(lengths)
    shapes = (sum(lengths), num_heads * head_dim + kv_width), kv_width
    if (qkv.shape, past.shape[1]) != shapes or max_len > len(config.rope):
        raise ValueError("the shapes do not fit")
    out = torch.empty(len(qkv), num_heads * head_dim)
    starts = torch.tensor([0, *accumulate(lengths)], dtype=torch.int32)
    sizes = len(lengths), len(past), num_heads, num_kv_heads, head_dim, max_len + _TILE
    _attention(len(lengths) * num_heads, qkv, scales, past, config.rope, starts, out, *sizes)
    return out


@inline
def _apply_rope(x: Any, head: int, at: int, rope: Any, position: int, head_dim: int, scale: Any) -> Any:
    """Load one vector from offset `at` of the head that begins at `head`, scale it, and apply RoPE."""
    half, cos_at = head_dim >> 1, 2 * position * head_dim + at
    own, swapped = load(x, head + at), load(x, head + (at + half if at < half else at - half))
    return own * scale * load(rope, cos_at) + swapped * scale * load(rope, cos_at + head_dim)


@inline
def _transpose(source: Any, target: Any, size: int) -> None:
    """Transpose a matrix of `LANES` rows and `size` elements by five perfect shuffles, overwriting it."""
    for _ in range(5):
        for at in range(0, size >> 1, LANES):
            low, high = interleave(load(source, at), load(source, at + (size >> 1)))
            store(target, 2 * at, low)
            store(target, 2 * at + LANES, high)
        source, target = target, source


@inline
def _matmul_tile(
    left: Any, at: int, row: int, term: int, right: Any, start: int, step: int, terms: int
) -> Any:
    """Multiply `_TILE` rows of `left`, with the strides `row` and `term`, by `terms` vectors of `right`."""
    a = b = c = d = e = f = g = h = broadcast(0)
    for index in range(terms):
        x, first = load(right, start + index * step), at + index * term
        a, b = a + x * left[first], b + x * left[first + row]
        c, d = c + x * left[first + 2 * row], d + x * left[first + 3 * row]
        e, f = e + x * left[first + 4 * row], f + x * left[first + 5 * row]
        g, h = g + x * left[first + 6 * row], h + x * left[first + 7 * row]
    return a, b, c, d, e, f, g, h


@inline
def _softmax(scores: Any, num_keys: int, masked: int, group_size: int) -> Any:
    """Replace [keys, LANES] scores with softmax numerators, and return their sums.

    The first key is hidden from `masked` lanes, which is at most zero, and each next from `group_size` more.
    """
    peak, summed = broadcast(-np.inf), broadcast(0)
    for key in range(num_keys):
        peak = maximum(peak, keep_first(masked + key * group_size, -np.inf, load(scores, key * LANES)))
    for key in range(num_keys):
        weights = keep_first(masked + key * group_size, 0, exp(load(scores, key * LANES) - peak))
        store(scores, key * LANES, weights)
        summed = summed + weights
    return summed


@kernel(*[torch.float32] * 4, torch.int32, torch.float32, *[int] * 6)
def _attention(begin: int, end: int, args: Any) -> None:
    """Run the tasks from `begin` to `end`. A window has as many for each key head as that has query heads."""
    qkv, scales, past, rope, starts, out = args[0][:6]
    num_windows, past_len, num_heads, num_kv_heads, head_dim, max_len = args[0][6:]
    group_size, kv_width = num_heads // num_kv_heads, 2 * num_kv_heads * head_dim
    width = num_heads * head_dim + kv_width
    keys, values = scratch(max_len * head_dim), scratch(max_len * head_dim)
    staged, queries = scratch(LANES * head_dim), scratch(head_dim * LANES)
    scores, inverse_sums = scratch(max_len * LANES), scratch(LANES)
    # Windows come sorted by length, so threads share the work evenly only if heads are the outer loop.
    for task in range(begin, end):
        group, part = divmod(task, group_size)
        kv_head, window = divmod(group, num_windows)
        first_row, length = starts[window], starts[window + 1] - starts[window]
        if task == begin or part == 0:
            for position in range(past_len + length):
                source, key, scale = past, position * kv_width + kv_head * head_dim, np.float32(1)
                if position >= past_len:
                    row = first_row + position - past_len
                    source, key, scale = qkv, row * width + (num_heads + kv_head) * head_dim, scales[row]
                for at in range(0, head_dim, LANES):
                    rotated = _apply_rope(source, key, at, rope, position, head_dim, scale)
                    store(keys, position * head_dim + at, rotated)
                    store(values, position * head_dim + at, load(source, key + kv_width // 2 + at) * scale)
        for block in range(part * LANES, length * group_size, group_size * LANES):
            count = min(LANES, length * group_size - block)
            for lane in range(count):
                token, head = divmod(block + lane, group_size)
                query = (first_row + token) * width + (kv_head * group_size + head) * head_dim
                scale = scales[first_row + token] / np.sqrt(head_dim)
                for at in range(0, head_dim, LANES):
                    rotated = _apply_rope(qkv, query, at, rope, past_len + token, head_dim, scale)
                    store(staged, lane * head_dim + at, rotated)
            _transpose(staged, queries, LANES * head_dim)
            num_keys = past_len + (block + count - 1) // group_size + 1
            for key in range(0, num_keys, _TILE):
                tile = _matmul_tile(keys, key * head_dim, head_dim, 1, queries, 0, LANES, head_dim)
                for index in range(_TILE):
                    store(scores, (key + index) * LANES, tile[index])
            masked = -past_len * group_size - block
            store(inverse_sums, 0, 1 / _softmax(scores, num_keys, masked, group_size))
            for lane in range(0, count, _TILE):
                for at in range(0, head_dim, LANES):
                    tile = _matmul_tile(scores, lane, 1, LANES, values, at, head_dim, num_keys)
                    for index in range(min(_TILE, count - lane)):
                        token, head = divmod(block + lane + index, group_size)
                        target = ((first_row + token) * num_heads + kv_head * group_size + head) * head_dim
                        store(out, target + at, tile[index] * inverse_sums[lane + index])
