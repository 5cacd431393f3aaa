"""Run the default embedder's linear layers in int8 on a CPU, with the reader's kernels."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from monitor.encoder.linear import can_pack


def suits_int8(config: Mapping[str, Any], device: torch.device) -> bool:
    """Say whether a model can run in int8 here. Only MPNet's vectors are known to bear the rounding."""
    if config.get("model_type") != "mpnet" or not can_pack(device, "int8"):
        return False
    from monitor.encoder.cpu.ops import int8_works  # only int8 needs Numba

    return int8_works()


def quantized(model: nn.Module) -> nn.Module:
    """Replace a float32 model's linear layers, and return it."""
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear):
                setattr(parent, name, _Int8Layer(child))
    return model


class _Int8Layer(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        from monitor.encoder.cpu.ops import Int8Linear

        super().__init__()
        self._linear = Int8Linear((linear.weight.detach(), linear.bias.detach().clone()))

    def forward(self, x: Tensor) -> Tensor:
        rows = self._linear(
            x.flatten(0, -2).contiguous()
        ).values  # with a bias, the scales are applied already
        return rows.reshape(*x.shape[:-1], -1)
