"""The steps of a decoder layer in plain PyTorch: the reference that faster kinds are tested against."""

from collections.abc import Callable
from typing import Protocol, TypeVar

import torch
from torch import Tensor
from torch.nn import functional

from monitor.encoder.checkpoint import Shape, Weights
from monitor.encoder.packing import Packed
from monitor.encoder.windows import WINDOW_TOKENS

Out = TypeVar("Out")  # a product's result, in whatever form the next step reads fastest
Product = Callable[[Tensor], Tensor]


class Steps(Protocol[Out]):
    def product(self, weights: Weights) -> Callable[[Tensor], Out]: ...

    def normed_product(self, weights: Weights, gain: Tensor) -> Callable[[Tensor], Out]:
        """With RMSNorm in front."""

    def gated_product(self, weights: Weights) -> Callable[[Out], Out]:
        """Of the input's activated first half times its second half."""

    def attend(self, qkv: Out, bos: Tensor, packed: Packed) -> Tensor:
        """RoPE and causal attention within each window. `bos` is the row of `qkv` that starts them all."""

    def add(self, stream: Tensor, change: Out) -> Tensor:
        """It may write into `stream`."""


class PlainSteps:
    def __init__(self, shape: Shape, device: torch.device, linear: Callable[..., Product]) -> None:
        self._shape, self._device, self._linear = shape, device, linear
        self._turns = shape.turns.to(device)

    def product(self, weights: Weights) -> Product:
        return self._linear(*weights)

    def normed_product(self, weights: Weights, gain: Tensor) -> Product:
        product, gain, epsilon = self.product(weights), gain.to(self._device), self._shape.epsilon
        return lambda x: product(functional.rms_norm(x, gain.shape, gain, epsilon))

    def gated_product(self, weights: Weights) -> Product:
        product, silu = self.product(weights), self._shape.silu

        def gated(x: Tensor) -> Tensor:
            gate, up = x.chunk(2, dim=1)
            return product(
                (functional.silu(gate) if silu else functional.gelu(gate, approximate="tanh")) * up
            )

        return gated

    def attend(self, qkv: Tensor, bos: Tensor, packed: Packed) -> Tensor:
        heads, shared, size = self._shape[:3]
        rows = torch.cat([qkv, bos.to(qkv.dtype)]).index_select(0, packed.sources).unflatten(1, (-1, size))
        qk, v = rows.split([heads + shared, shared], dim=1)
        cos, sin = self._turns.to(qk.dtype).index_select(0, packed.positions).split(1, dim=1)
        q, k = torch.addcmul(qk * cos, qk.roll(size // 2, 2), sin).split([heads, shared], dim=1)
        attend = _flash if q.is_cuda and q.dtype == torch.bfloat16 else _by_runs
        return attend(q, k, v, packed).index_select(0, packed.rows).flatten(1)

    def add(self, stream: Tensor, change: Tensor) -> Tensor:
        return stream + change


def _flash(q: Tensor, k: Tensor, v: Tensor, packed: Packed) -> Tensor:
    from torch.nn.attention.varlen import varlen_attn  # a second of imports

    bounds, longest, causal = packed.bounds, WINDOW_TOKENS, (-1, 0)
    out = varlen_attn(q, k, v, bounds, bounds, longest, longest, window_size=causal, enable_gqa=True)
    assert isinstance(out, Tensor)
    return out


def _by_runs(q: Tensor, k: Tensor, v: Tensor, packed: Packed) -> Tensor:
    """Equally long windows form an ordinary batch, which needs neither padding nor a mask."""
    sizes = [count * length for count, length in packed.runs]
    outs = []
    for run, *parts in zip(packed.runs, q.split(sizes), k.split(sizes), v.split(sizes), strict=True):
        run_q, run_k, run_v = (part.unflatten(0, run).transpose(1, 2) for part in parts)
        out = functional.scaled_dot_product_attention(run_q, run_k, run_v, is_causal=True, enable_gqa=True)
        outs.append(out.transpose(1, 2).flatten(0, 1))
    return outs[0] if len(outs) == 1 else torch.cat(outs)
