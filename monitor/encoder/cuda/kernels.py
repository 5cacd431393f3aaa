"""The fused pass's Triton kernels. No shape depends on the data, so a CUDA graph can hold them all.

Their arithmetic and launch settings were measured on an H100, so change them only where you can run on a GPU.
Every tensor must be contiguous, and have fewer than 2**31 elements.
"""
# mypy: disable-error-code="untyped-decorator"

import triton
import triton.language as tl


@triton.jit
def add_norm(
    residual: tl.tensor,
    update: tl.tensor,
    weight: tl.tensor,
    out: tl.tensor,
    eps: tl.tensor,
    WIDTH: tl.constexpr,
    BLOCK: tl.constexpr,
    ADD: tl.constexpr,
) -> None:
    """Add one token's update to its residual in float32, and write the sum's RMSNorm to `out`."""
    column = tl.arange(0, BLOCK)
    inside, at = column < WIDTH, tl.program_id(0) * WIDTH + column
    x = tl.load(residual + at, inside, 0.0)
    if ADD:
        x += tl.load(update + at, inside, 0.0).to(tl.float32)
        tl.store(residual + at, x, inside)
    tl.store(
        out + at, x * tl.rsqrt(tl.sum(x * x) / WIDTH + eps) * tl.load(weight + column, inside, 0.0), inside
    )


@triton.jit
def rope(
    qkv: tl.tensor,
    positions: tl.tensor,
    cosines: tl.tensor,
    sines: tl.tensor,
    WIDTH: tl.constexpr,
    HEADS: tl.constexpr,
    BLOCK: tl.constexpr,
    HALF: tl.constexpr,
) -> None:
    """Rotate one token's first HEADS heads, which are its queries and its keys, in place."""
    token, head, d = tl.program_id(0), tl.arange(0, BLOCK)[:, None], tl.arange(0, HALF)[None, :]
    angle = tl.load(positions + token) * HALF + d
    cos, sin = tl.load(cosines + angle), tl.load(sines + angle)
    at, inside = qkv + token * WIDTH + head * 2 * HALF + d, (head < HEADS) & (d < HALF)
    a, b = tl.load(at, inside, 0.0).to(tl.float32), tl.load(at + HALF, inside, 0.0).to(tl.float32)
    tl.store(at, a * cos - b * sin, inside)
    tl.store(at + HALF, b * cos + a * sin, inside)


@triton.jit
def attend(
    qkv: tl.tensor,
    bos_qkv: tl.tensor,
    starts: tl.tensor,
    out: tl.tensor,
    scale: tl.tensor,
    HEADS: tl.constexpr,
    KV_HEADS: tl.constexpr,
    HEAD_DIM: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Attend for BLOCK tokens of one head. Each sees BOS, and the tokens from its window's start to itself.

    Blocks ignore the edges of windows, so short windows waste nothing. The number of tokens is a multiple of
    BLOCK, and `scale` is log2(e) / sqrt(HEAD_DIM).
    """
    head, first = tl.program_id(0), tl.program_id(1) * BLOCK
    width: tl.constexpr = (HEADS + 2 * KV_HEADS) * HEAD_DIM
    rows, d = first + tl.arange(0, BLOCK), tl.arange(0, HEAD_DIM)
    keys = (HEADS + head // (HEADS // KV_HEADS)) * HEAD_DIM + d
    values = keys + KV_HEADS * HEAD_DIM
    q = tl.load(qkv + rows[:, None] * width + head * HEAD_DIM + d[None, :])
    start = tl.load(starts + rows)
    top = tl.sum(q.to(tl.float32) * tl.load(bos_qkv + keys)[None, :], 1) * scale
    mass = tl.full((BLOCK,), 1.0, tl.float32)
    total = tl.zeros((BLOCK, HEAD_DIM), tl.float32) + tl.load(bos_qkv + values)[None, :]
    for at in range(tl.load(starts + first) // BLOCK * BLOCK, first + BLOCK, BLOCK):
        columns = at + tl.arange(0, BLOCK)
        scores = tl.dot(q, tl.trans(tl.load(qkv + columns[:, None] * width + keys[None, :]))) * scale
        seen = (columns[None, :] >= start[:, None]) & (columns[None, :] <= rows[:, None])
        scores = tl.where(seen, scores, -float("inf"))
        higher = tl.maximum(top, tl.max(scores, 1))
        weights, fade = tl.exp2(scores - higher[:, None]), tl.exp2(top - higher)
        v = tl.load(qkv + columns[:, None] * width + values[None, :])
        total = tl.dot(weights.to(v.dtype), v, total * fade[:, None])
        mass, top = mass * fade + tl.sum(weights, 1), higher
    tl.store(out + rows[:, None] * HEADS * HEAD_DIM + head * HEAD_DIM + d[None, :], total / mass[:, None])


@triton.jit
def swiglu(gate_up: tl.tensor, out: tl.tensor, WIDTH: tl.constexpr, BLOCK: tl.constexpr) -> None:
    """Compute `silu(gate) * up` for BLOCK columns of one token."""
    token, column = tl.program_id(1), tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside, at = column < WIDTH, gate_up + token * 2 * WIDTH + column
    gate, up = tl.load(at, inside, 0.0).to(tl.float32), tl.load(at + WIDTH, inside, 0.0).to(tl.float32)
    tl.store(out + token * WIDTH + column, gate * tl.sigmoid(gate) * up, inside)


@triton.jit
def pool_features(
    pre_activations: tl.tensor,
    thresholds: tl.tensor,
    keep: tl.tensor,
    bounds: tl.tensor,
    passages: tl.tensor,
    membership: tl.tensor,
    peaks: tl.tensor,
    activation: tl.tensor,
    active: tl.tensor,
    fired: tl.tensor,
    FEATURES: tl.constexpr,
    SETS: tl.constexpr,
    ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Apply the SAE's thresholds to BLOCK features of one passage, and pool them.

    For each of the [SETS, FEATURES] `membership`'s sets, it writes this block's part of a segment's
    `activation` and of the passage's `active` features. `bounds` and `passages` are those of `Inputs`.
    """
    block, passage = tl.program_id(0), tl.program_id(1)
    first_segment, stop_segment = tl.load(passages + passage * 3), tl.load(passages + passage * 3 + 1)
    if stop_segment > first_segment:
        feature = block * BLOCK + tl.arange(0, BLOCK)
        threshold = tl.load(thresholds + feature)[None, :]
        peak, count = tl.zeros((ROWS, BLOCK), tl.float32), tl.zeros((ROWS, BLOCK), tl.int32)
        for segment in range(first_segment, stop_segment):
            first, stop = tl.load(bounds + segment * 4 + 2), tl.load(bounds + segment * 4 + 3)
            total = tl.zeros((ROWS, BLOCK), tl.float32)
            for at in range(first, stop, ROWS):
                rows = at + tl.arange(0, ROWS)
                kept = tl.load(keep + rows, rows < stop, 0) != 0
                cells = pre_activations + rows[:, None] * FEATURES + feature[None, :]
                x = tl.load(cells, kept[:, None], 0.0).to(tl.float32)
                x = tl.where(x > threshold, x, 0.0)
                peak, total, count = tl.maximum(peak, x), total + x, count + (x > 0).to(tl.int32)
            _sum_sets(tl.sum(total, 0), membership + feature, activation, segment, FEATURES, SETS)
        highest = tl.max(peak, 0)
        tl.store(peaks + passage * FEATURES + feature, highest)
        _sum_sets((highest > 0).to(tl.float32), membership + feature, active, passage, FEATURES, SETS)
        counts = tl.sum(count, 0) * tl.load(passages + passage * 3 + 2)
        tl.atomic_add(fired + feature, counts, counts > 0, sem="relaxed")


@triton.jit
def _sum_sets(
    values: tl.tensor,
    membership: tl.tensor,
    out: tl.tensor,
    row: tl.tensor,
    FEATURES: tl.constexpr,
    SETS: tl.constexpr,
) -> None:
    """Sum a block's values over each set of features, into `out` [rows, blocks, SETS]."""
    sums = out + (row * tl.num_programs(0) + tl.program_id(0)) * SETS
    for index in range(SETS):
        tl.store(sums + index, tl.sum(values * tl.load(membership + index * FEATURES)))


@triton.jit
def pool_segments(
    hidden: tl.tensor,
    weights: tl.tensor,
    pool_of_unit: tl.tensor,
    bounds: tl.tensor,
    out: tl.tensor,
    WIDTH: tl.constexpr,
    POOLS: tl.constexpr,
    ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Pool BLOCK hidden units of any heads over one segment, its turn's earlier text, and the prompt."""
    column, segment = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.program_id(1)
    inside = column < WIDTH
    pool = tl.load(pool_of_unit + column, inside, 0)
    for part in tl.static_range(3):
        first, stop = tl.load(bounds + segment * 4 + 2 - part), tl.load(bounds + segment * 4 + 3 - part)
        total, mass = tl.zeros((ROWS, BLOCK), tl.float32), tl.zeros((ROWS, BLOCK), tl.float32)
        for at in range(first, stop, ROWS):
            rows = (at + tl.arange(0, ROWS))[:, None]
            valid = (rows < stop) & inside[None, :]
            weight = tl.load(weights + rows * POOLS + pool[None, :], valid, 0.0)
            total += weight * tl.load(hidden + rows * WIDTH + column[None, :], valid, 0.0).to(tl.float32)
            mass += weight
        means = out + (segment * 3 + part) * WIDTH + column
        tl.store(means, tl.sum(total, 0) / (tl.sum(mass, 0) + 1e-2), inside)  # as `head.weighted_mean`
