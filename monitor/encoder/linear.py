"""Matrix products with weights laid out once for the CPU's own kernels (oneDNN)."""

import os
import platform

import torch
from torch import Tensor, nn

from monitor.options import Precision

_ROWS_HINT = 256
_BLOCK = 64

# oneDNN keeps a kernel for each size of pass; at its default of 1,024 a process grows by 600 MB.
for _name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_name, "96")


def cpu_has(*features: str) -> bool:
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(feature) for feature in features)


def can_pack(device: torch.device, precision: Precision) -> bool:
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    if device.type != "cpu" or not x86 or not torch.backends.mkldnn.is_available():
        return False
    return precision != "bfloat16" or cpu_has("avx512_bf16", "amx_bf16")


def linear(weight: Tensor, bias: Tensor | None, device: torch.device, precision: Precision) -> nn.Module:
    """The fastest `x @ weight.T + bias` here. It takes any float type and returns its own."""
    dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
    weight, bias = weight.to(device, dtype), None if bias is None else bias.to(device, dtype)
    if not can_pack(device, precision):
        return PlainLinear(weight, bias)
    if precision == "int8" and weight.shape[1] % _BLOCK == 0:
        return Int8Linear(weight, bias)
    return PackedLinear(weight, bias)


class PlainLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight, self.bias = weight, bias

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x.to(self.weight.dtype), self.weight, self.bias)


class PackedLinear(PlainLinear):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__(torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _ROWS_HINT), bias)

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype)
        out: Tensor = torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")
        return out


class Int8Linear(nn.Module):
    """Eight-bit weights and inputs, with one scale for each output and one for each token.

    A few channels are far larger than the rest and would use up the range. Turning inputs and weights by the
    same Hadamard matrix spreads them out and leaves the product unchanged.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.turn = PackedLinear(_hadamard(_BLOCK), None)
        self.bias = bias
        weight = self._turned(weight)
        # Without VNNI, products are summed in pairs in 16 bits, which full-range weights would overflow.
        self.scale = _largest(weight)[:, 0] / (127 if cpu_has("avx512_vnni", "avx_vnni") else 63)
        self.zero = torch.zeros(len(weight), dtype=torch.long)
        whole = weight.div_(self.scale[:, None]).round_().to(torch.int8)
        self.weight = torch.ops.onednn.qlinear_prepack(whole, None)

    def forward(self, x: Tensor) -> Tensor:
        x = self._turned(x)
        scale = _largest(x).div_(127)
        # The kernel wants unsigned inputs around 128. Flipping the top bit is far quicker than a cast.
        whole = x.div_(scale).round_().to(torch.int8).view(torch.uint8).bitwise_xor_(128)
        out: Tensor = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, 128, self.weight, self.scale, self.zero, None, 1.0, 0, torch.float32, "none", [], ""
        ).mul_(scale)
        return out if self.bias is None else out.add_(self.bias)

    def _turned(self, x: Tensor) -> Tensor:
        return self.turn.forward(x.reshape(-1, _BLOCK)).view(x.shape)


def _largest(x: Tensor) -> Tensor:
    # Two reductions are quicker than writing out `abs`.
    return torch.maximum(x.amax(-1, keepdim=True), x.amin(-1, keepdim=True).neg_()).clamp_min_(1e-12)


def _hadamard(size: int) -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]))
    return matrix.div_(size**0.5)
