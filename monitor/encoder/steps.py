"""The steps of a decoder layer in plain PyTorch: the reference that faster kinds are tested against."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor
from torch.nn import functional

from monitor.encoder.checkpoint import Shape, Weights
from monitor.encoder.linear import PlainLinear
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
    """`fuse` may replace each function of small operations with one that computes the same."""

    def __init__(
        self,
        shape: Shape,
        device: torch.device,
        linear: Callable[..., PlainLinear],
        fuse: Callable[[Any], Any] = lambda function: function,
    ) -> None:
        self._shape, self._device, self._linear = shape, device, linear
        self._turns = shape.turns.to(device)
        self._norm, self._gate, self._arrange = map(fuse, (_norm, _gate, _arrange))

    def product(self, weights: Weights) -> PlainLinear:
        return self._linear(*weights)

    def normed_product(self, weights: Weights, gain: Tensor) -> Product:
        product = self.product(weights)
        fixed = {"gain": gain.to(self._device), "epsilon": self._shape.epsilon, "dtype": product.weight.dtype}
        return lambda x: product(self._norm(x, **fixed))

    def gated_product(self, weights: Weights) -> Product:
        product = self.product(weights)
        return lambda x: product(self._gate(x, silu=self._shape.silu))

    def attend(self, qkv: Tensor, bos: Tensor, packed: Packed) -> Tensor:
        shared = self._shape.shared_heads
        qk, v = self._arrange(
            qkv, packed.sources, packed.positions, bos=bos, turns=self._turns, shared=shared
        )
        attend = _flash if v.is_cuda and v.dtype == torch.bfloat16 else _by_runs
        return attend(qk[:, :-shared], qk[:, -shared:], v, packed).index_select(0, packed.rows).flatten(1)

    def add(self, stream: Tensor, change: Tensor) -> Tensor:
        return stream + change


def _norm(x: Tensor, *, gain: Tensor, epsilon: float, dtype: torch.dtype) -> Tensor:
    return functional.rms_norm(x, gain.shape, gain, epsilon).to(dtype)


def _gate(x: Tensor, *, silu: bool) -> Tensor:
    gate, up = x.chunk(2, dim=1)
    return (functional.silu(gate) if silu else functional.gelu(gate, approximate="tanh")) * up


def _arrange(
    qkv: Tensor, sources: Tensor, positions: Tensor, *, bos: Tensor, turns: Tensor, shared: int
) -> tuple[Tensor, Tensor]:
    """Attention's rows, with a BOS before each window: queries and keys after RoPE, and values."""
    size = turns.shape[2]
    rows = torch.cat([qkv, bos.to(qkv.dtype)]).index_select(0, sources).unflatten(1, (-1, size))
    qk, v = rows[:, :-shared], rows[:, -shared:]
    cos, sin = turns.to(qk.dtype).index_select(0, positions).split(1, dim=1)
    return torch.addcmul(qk * cos, qk.roll(size // 2, 2), sin), v


def _flash(q: Tensor, k: Tensor, v: Tensor, packed: Packed) -> Tensor:
    # Not `varlen_attn`: on an H100 it prefers cuDNN, which makes a plan for each new shape.
    bounds, longest = packed.bounds, WINDOW_TOKENS
    out: Tensor = torch.ops.aten._flash_attention_forward(
        q, k, v, bounds, bounds, longest, longest, dropout_p=0.0, is_causal=True, return_debug_mask=False
    )[0]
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
