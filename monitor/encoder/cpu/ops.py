"""A decoder layer's operations in int8, with a scale for each output channel and for each token."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from monitor.encoder.checkpoint import LinearWeights, ModelConfig
from monitor.encoder.cpu.attention import attention
from monitor.encoder.cpu.quantize import BLOCK, quantize
from monitor.encoder.linear import cpu_has
from monitor.encoder.packing import Packed
from monitor.encoder.private_ops import probe, probe_input
from monitor.schema.errors import MonitorError

_UNSUPPORTED = f"int8 needs a reader with SiLU whose widths and head size are multiples of {BLOCK}"
_VNNI = cpu_has("avx512_vnni", "avx_vnni")


class Scaled(NamedTuple):
    """Represents `values * scales`. The multiplication is left to the kernel that reads it next."""

    values: Tensor  # [N, out_features]
    scales: Tensor  # [N, 1]


class Int8Ops:
    """Implements `Ops` with int8 linear layers and fused Numba kernels."""

    dtype = torch.float32

    def __init__(self, config: ModelConfig) -> None:
        if not config.silu or config.head_dim % BLOCK:
            raise MonitorError(_UNSUPPORTED)
        self._config = config

    def linear(self, weights: LinearWeights) -> Callable[[Tensor], Scaled]:
        return Int8Linear(weights)

    def norm_linear(self, weights: LinearWeights, norm_weight: Tensor) -> Callable[[Tensor], Scaled]:
        linear = Int8Linear(weights, norm_weight)
        return lambda x: linear(x, eps=self._config.rms_norm_eps)

    def gated_linear(self, weights: LinearWeights) -> Callable[[Scaled], Scaled]:
        linear = Int8Linear(weights)
        return lambda x: linear(x.values, gate_scales=x.scales)

    def attention(self, qkv: Scaled, bos_qkv: Tensor, packed: Packed) -> Tensor:
        lengths = [length - 1 for count, length in packed.runs for _ in range(count)]
        return attention(*qkv, bos_qkv[:, -self._config.kv_width :], lengths, self._config)

    def cached_attention(self, qkv: Scaled, rows: slice, kv: Tensor) -> Tensor:
        values, scales = qkv.values[rows], qkv.scales[rows]
        torch.mul(values[:, -kv.shape[1] :], scales, out=kv[-len(values) :])
        return attention(values, scales, kv[: -len(values)], [len(values)], self._config)

    def add_residual(self, residual: Tensor, update: Scaled) -> Tensor:
        return residual.addcmul_(*update)


class Int8Linear:
    """Computes a linear layer with int8 weights and inputs.

    A few outlier channels would use up the int8 range. Two transformations even the channels out without
    changing the result: part of each weight column's magnitude is moved to the input (smoothing), and both
    sides are rotated by the same Hadamard matrix.
    """

    def __init__(self, weights: LinearWeights, norm_weight: Tensor | float = 1.0) -> None:
        weight, self._bias = weights
        if any(size % BLOCK for size in weight.shape):
            raise MonitorError(_UNSUPPORTED)
        smoothing = torch.linalg.vecdot(weight, weight, dim=0).clamp_min(1e-12) ** 0.25
        self._channel_scales = smoothing * norm_weight
        # Without VNNI, the CPU sums each two adjacent products in 16 bits, which must not overflow.
        quantized, scales = quantize(weight, 1 / smoothing, pair_limit=254 if _VNNI else 128)
        # Inputs have a zero point of 128. oneDNN subtracts its effect faster as a bias than as a zero point.
        scales = scales[:, 0]
        offset = (quantized.sum(1, dtype=torch.int32) - 128 * quantized.shape[1]) * 128 * scales
        self._matmul = _make_matmul(quantized.bitwise_xor_(128).view(torch.int8), scales, -offset)

    def __call__(self, x: Tensor, gate_scales: Tensor | None = None, eps: float = -1) -> Scaled:
        quantized, scales = quantize(x, self._channel_scales, gate_scales=gate_scales, eps=eps)
        values = self._matmul(quantized)
        if self._bias is None:
            return Scaled(values, scales)
        return Scaled(torch.addcmul(self._bias, values, scales), torch.ones_like(scales))


@cache
def int8_works() -> bool:
    """Probe the private parts of torch that int8 needs: its parallel loop and oneDNN's int8 matmul."""
    x, weight = probe_input(5, BLOCK), probe_input(2 * BLOCK, BLOCK)
    return probe("int8", lambda: torch.mul(*Int8Linear((weight, None))(x)), x @ weight.T)


def _make_matmul(weight: Tensor, scales: Tensor, bias: Tensor) -> Callable[[Tensor], Tensor]:
    """Return this CPU's fastest function for `x @ weight.T * scales + bias`, where `x` is uint8."""
    only_avx2 = cpu_has("avx2") and not (_VNNI or cpu_has("avx512_f"))
    if only_avx2 or (cpu_has("avx512_vnni") and not cpu_has("amx_int8")):
        from monitor.encoder.cpu.matmul import Matmul  # importing it compiles the kernel

        return Matmul(weight, scales, bias)
    packed = torch.ops.onednn.qlinear_prepack(weight, None)
    zero_points = torch.zeros(len(weight), dtype=torch.long)
    qlinear = torch.ops.onednn.qlinear_pointwise.default
    return lambda x: qlinear(
        x, 1.0, 0, packed, scales, zero_points, bias, 1.0, 0, torch.float32, "none", [], ""
    )
