"""One kernel from floats to the bytes that a product reads, with the norm or the gate on the way."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from monitor.encoder.cpu.launch import inline, kernel
from monitor.encoder.cpu.simd import (
    LANES,
    absolute,
    exp,
    fill,
    hadamard,
    largest,
    load,
    maximum,
    neighbours,
    scratch,
    store,
    store_bytes,
    total,
)

BLOCK = 2 * LANES  # channels that are turned together


def quantize(
    x: Tensor, gain: Tensor, *, gate: Tensor | None = None, epsilon: float = -1, pair_limit: int = 254
) -> tuple[Tensor, Tensor]:
    """Bytes around 128 and [rows, 1] scales for `x * gain`, each block of it turned by a Hadamard matrix.

    With `epsilon`, rows are RMS-normed first. With [rows, 1] `gate` scales, `x` is twice as wide, and
    SiLU of its first half times its second is taken. No two neighbours sum to more than `pair_limit`.
    """
    rows, width, gated = len(x), len(gain), gate is not None
    if width % BLOCK or x.shape[1] != width * (1 + gated) or (gate is not None and len(gate) != rows):
        raise ValueError("the shapes do not fit")
    whole, scales = torch.empty(rows, width, dtype=torch.uint8), torch.empty(rows, 1)
    _quantize(rows, x, x if gate is None else gate, gain, whole, scales, width, gated, epsilon, pair_limit)
    return whole, scales


@inline
def _input(x: Any, gates: Any, row: int, at: int, width: int, gated: int) -> Any:
    if not gated:
        return load(x, row * width + at)
    gate = load(x, 2 * row * width + at) * gates[row]
    return gate * load(x, (2 * row + 1) * width + at) * gates[row] / (1 + exp(0 - gate))


@kernel(torch.float32, torch.float32, torch.float32, torch.uint8, torch.float32, int, int, float, int)
def _quantize(begin: int, end: int, given: Any) -> None:
    x, gates, gain, whole, scales, width, gated, epsilon, pair_limit = given[0]
    turned = scratch(width)
    for row in range(begin, end):
        squares, peak, pair_peak = fill(0), fill(1e-20), fill(0)
        for at in range(0, width, BLOCK):
            a, b = _input(x, gates, row, at, width, gated), _input(x, gates, row, at + LANES, width, gated)
            squares = squares + (a * a + b * b)
            a, b = hadamard(a * load(gain, at)), hadamard(b * load(gain, at + LANES))
            a, b = a + b, a - b
            peak = maximum(peak, maximum(absolute(a), absolute(b)))
            if pair_limit < 254:
                pair_peak = maximum(
                    pair_peak, maximum(absolute(a + neighbours(a)), absolute(b + neighbours(b)))
                )
            store(turned, at, a)
            store(turned, at + LANES, b)
        # Rounding can add one to a pair's sum.
        step = max(largest(peak) / 127, largest(pair_peak) / (pair_limit - 1))
        for at in range(0, width, LANES):
            store_bytes(whole, row * width + at, load(turned, at) * (1 / step) + 128.5)
        mean = total(squares) / width
        # Bytes cannot hold a NaN, so the scale carries it on.
        scales[row] = step / BLOCK**0.5 * (1 + 0 * mean if epsilon < 0 else 1 / np.sqrt(mean + epsilon))
