"""Swap the slow parts of a Transformers decoder layer for faster ones that compute the same."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from monitor.encoder.linear import linear
from monitor.options import Precision


def tune(layer: Any, device: torch.device, precision: Precision) -> None:
    attention, mlp = layer.self_attn, layer.mlp
    groups = [
        (attention, ("q_proj", "k_proj", "v_proj")),
        (attention, ("o_proj",)),
        (mlp, ("gate_proj", "up_proj")),
        (mlp, ("down_proj",)),
    ]
    for owner, names in groups:
        parts = [getattr(owner, name) for name in names]
        bias = None if parts[0].bias is None else torch.cat([part.bias for part in parts])
        product = linear(torch.cat([part.weight for part in parts]), bias, device, precision)
        modules = _share(product, [part.out_features for part in parts]) if len(parts) > 1 else [product]
        for name, module in zip(names, modules, strict=True):
            setattr(owner, name, module)


class _Call(nn.Module):
    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.forward = function


def _share(product: nn.Module, widths: list[int]) -> list[nn.Module]:
    """Projections of one input as one product: the first computes all, and the rest, called next, collect."""
    waiting: list[Tensor] = []

    def first(x: Tensor) -> Tensor:
        waiting[:] = product.forward(x).split(widths, dim=-1)
        return waiting.pop(0)

    return [_Call(first), *(_Call(lambda _: waiting.pop(0)) for _ in widths[1:])]
