"""The packed reader's layers, with a Triton kernel for all that lies between two matrix products."""

import math

import torch
import triton
from torch import Tensor

from monitor.encoder.cuda import kernels
from monitor.encoder.cuda.inputs import Inputs
from monitor.encoder.ops import GatedLinear, NormLinear
from monitor.encoder.reader import PackedReader


class FusedReader:
    """Computes what a `PackedReader` with `TorchOps` does, and shares its weights."""

    def __init__(self, reader: PackedReader) -> None:
        self._reader, self._config = reader, reader.config
        rope, half, first_bos = self._config.rope, self._config.head_dim // 2, reader.layers[0][1]
        self._cos, self._sin = (rope[:, row, half:].contiguous().to(first_bos.device) for row in (0, 1))
        # At position 0 RoPE turns nothing, but some of its kinds scale the keys.
        factors = torch.ones(first_bos.shape)
        factors[:, : -self._config.kv_width // 2] = rope[0, 0, 0]
        self._layers = [(layer, bos.float() * factors.to(bos.device)) for layer, bos in reader.layers]

    def residual(self, inputs: Inputs) -> Tensor:
        """Return the float32 residual [N, width], spare tokens included."""
        residual = self._reader.embed(inputs.tokens)
        update: Tensor | None = None
        for layer, bos_qkv in self._layers:
            qkv = _add_norm_linear(layer.qkv_proj, residual, update)
            update = layer.o_proj(self._attention(qkv, bos_qkv, inputs))
            update = _gated_linear(layer.down_proj, _add_norm_linear(layer.gate_up_proj, residual, update))
        assert update is not None
        return residual + update

    def _attention(self, qkv: Tensor, bos_qkv: Tensor, inputs: Inputs) -> Tensor:
        (count, width), config = qkv.shape, self._config
        heads, kv_heads, head_dim = config.num_heads, config.num_kv_heads, config.head_dim
        turned = heads + kv_heads
        kernels.rope[(count,)](
            qkv,
            inputs.positions,
            self._cos,
            self._sin,
            width,
            turned,
            triton.next_power_of_2(turned),
            head_dim // 2,
        )
        out, block = qkv.new_empty(count, heads * head_dim), 64 if count % 64 == 0 else 32
        scale = math.log2(math.e) / head_dim**0.5
        kernels.attend[(heads, count // block)](
            qkv,
            bos_qkv,
            inputs.starts,
            out,
            scale,
            heads,
            kv_heads,
            head_dim,
            block,
            num_warps=4,
            num_stages=2,
        )
        return out


def _add_norm_linear(layer: object, residual: Tensor, update: Tensor | None) -> Tensor:
    """Add `update` to `residual` in place, and apply the layer to the sum."""
    assert isinstance(layer, NormLinear)
    normed, (count, width) = torch.empty_like(residual, dtype=layer.dtype), residual.shape
    block = triton.next_power_of_2(width)
    kernels.add_norm[(count,)](
        residual, update, layer.weight, normed, layer.eps, width, block, update is not None
    )
    return layer.linear(normed)


def _gated_linear(layer: object, gate_up: Tensor) -> Tensor:
    assert isinstance(layer, GatedLinear)
    if not layer.silu:
        return layer(gate_up)
    count, width = len(gate_up), gate_up.shape[1] // 2
    gated = gate_up.new_empty(count, width)
    kernels.swiglu[(triton.cdiv(width, 1024), count)](gate_up, gated, width, 1024)
    return layer.linear(gated)
