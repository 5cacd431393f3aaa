"""Causal attention within each window of a packed row, for Transformers' own layers to call."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention.varlen import varlen_attn
from torch.nn.functional import scaled_dot_product_attention

from monitor.encoder.packing import Packed
from monitor.encoder.windows import WINDOW_TOKENS


def packed_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: None,
    *,
    scaling: float,
    packed: Packed | None,
    bos: dict[nn.Module, list[Tensor]],
    **_: Any,
) -> tuple[Tensor, None]:
    """Takes [1, heads, N, size] and returns [N, heads, size]. With no `packed`, the token is BOS: keep it."""
    parts = [each[0].transpose(0, 1).to(value.dtype) for each in (query, key, value)]
    if packed is None:
        bos[module] = parts
        return parts[2].repeat_interleave(query.shape[1] // value.shape[1], dim=1), None
    q, k, v = (
        torch.cat([part, first.to(part)]).index_select(0, packed.sources)
        for part, first in zip(parts, bos[module], strict=True)
    )
    attend = _flash if q.is_cuda and q.dtype == torch.bfloat16 else _by_runs
    return attend(q, k, v, scaling, packed).index_select(0, packed.rows), None


def _flash(q: Tensor, k: Tensor, v: Tensor, scale: float, packed: Packed) -> Tensor:
    bounds, longest, causal = packed.bounds, WINDOW_TOKENS, (-1, 0)
    out = varlen_attn(
        q, k, v, bounds, bounds, longest, longest, scale=scale, window_size=causal, enable_gqa=True
    )
    assert isinstance(out, Tensor)
    return out


def _by_runs(q: Tensor, k: Tensor, v: Tensor, scale: float, packed: Packed) -> Tensor:
    """Equally long windows form an ordinary batch, which needs neither padding nor a mask."""
    sizes = [count * length for count, length in packed.runs]
    outs = []
    for run, *parts in zip(packed.runs, q.split(sizes), k.split(sizes), v.split(sizes), strict=True):
        run_q, run_k, run_v = (part.unflatten(0, run).transpose(1, 2) for part in parts)
        out = scaled_dot_product_attention(run_q, run_k, run_v, is_causal=True, scale=scale, enable_gqa=True)
        outs.append(out.transpose(1, 2).flatten(0, 1))
    return outs[0] if len(outs) == 1 else torch.cat(outs)
