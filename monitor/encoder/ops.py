"""The operations of a decoder layer, and their plain PyTorch form, which faster ones are tested against."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

import torch
from torch import Tensor
from torch.nn import functional

from monitor.encoder.checkpoint import LinearWeights, ModelConfig
from monitor.encoder.linear import Linear
from monitor.encoder.packing import Packed, pack
from monitor.encoder.private_ops import probe, probe_input
from monitor.encoder.windows import WINDOW_TOKENS, Window

Out = TypeVar("Out")  # a linear layer's output, in the form that the back end's next operation reads


class Ops(Protocol[Out]):
    """A back end supplies these operations, from which `DecoderLayer` is built."""

    dtype: torch.dtype  # that of the queries, keys and values

    def linear(self, weights: LinearWeights) -> Callable[[Tensor], Out]:
        """Build a linear layer."""

    def norm_linear(self, weights: LinearWeights, norm_weight: Tensor) -> Callable[[Tensor], Out]:
        """Build a linear layer that applies RMSNorm to its input first."""

    def gated_linear(self, weights: LinearWeights) -> Callable[[Out], Out]:
        """Build a linear layer of `activation(gate) * up`, where gate and up are its input's two halves."""

    def attention(self, qkv: Out, bos_qkv: Tensor, packed: Packed) -> Tensor:
        """Apply RoPE and causal attention within each window. Every window starts with the row `bos_qkv`."""

    def cached_attention(self, qkv: Out, rows: slice, kv: Tensor) -> Tensor:
        """Do the same for the last tokens of one window, which are these `rows` of `qkv`.

        `kv` has a row of keys (before RoPE) and values for each of the window's tokens. This fills in those
        of the last tokens.
        """

    def add_residual(self, residual: Tensor, update: Out) -> Tensor:
        """Return the sum of the two, which may be written into `residual`."""


@dataclass
class NormLinear:
    """Applies RMSNorm, and then a linear layer whose inputs have the type `dtype`."""

    linear: Linear
    weight: Tensor
    eps: float
    dtype: torch.dtype

    def __call__(self, x: Tensor) -> Tensor:
        return self.linear(functional.rms_norm(x, self.weight.shape, self.weight, self.eps).to(self.dtype))


@dataclass
class GatedLinear:
    """Applies a linear layer to `activation(gate) * up`. The activation is SiLU, or else GELU."""

    linear: Linear
    silu: bool

    def __call__(self, x: Tensor) -> Tensor:
        gate, up = x.chunk(2, dim=1)
        activated = functional.silu(gate) if self.silu else functional.gelu(gate, approximate="tanh")
        return self.linear(activated * up)


class TorchOps:
    """Runs a layer in plain PyTorch."""

    def __init__(
        self,
        config: ModelConfig,
        device: torch.device,
        make_linear: Callable[..., Linear],
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self._config, self._device, self._make_linear = config, device, make_linear
        self.dtype = dtype
        self._rope = config.rope.to(device, dtype)
        self.flash = device.type == "cuda" and dtype == torch.bfloat16 and _flash_works(config, device)

    def linear(self, weights: LinearWeights) -> Linear:
        return self._make_linear(*weights)

    def norm_linear(self, weights: LinearWeights, norm_weight: Tensor) -> Callable[[Tensor], Tensor]:
        weight, eps = norm_weight.to(self._device), self._config.rms_norm_eps
        return NormLinear(self.linear(weights), weight, eps, self.dtype)

    def gated_linear(self, weights: LinearWeights) -> Callable[[Tensor], Tensor]:
        return GatedLinear(self.linear(weights), self._config.silu)

    def attention(self, qkv: Tensor, bos_qkv: Tensor, packed: Packed) -> Tensor:
        num_kv_heads = self._config.num_kv_heads
        qk, v = _prepare_qkv(
            qkv, packed.sources, packed.positions, bos_qkv=bos_qkv, rope=self._rope, num_kv_heads=num_kv_heads
        )
        q, k = qk[:, :-num_kv_heads], qk[:, -num_kv_heads:]
        attend = _flash_attention if self.flash else _batched_attention
        return attend(q, k, v, packed).index_select(0, packed.rows).flatten(1)

    def cached_attention(self, qkv: Tensor, rows: slice, kv: Tensor) -> Tensor:
        new, (length, kv_width), heads = qkv[rows], kv.shape, (-1, self._config.head_dim)
        start = length - len(new)
        kv[start:] = new[:, -kv_width:]
        k, v = kv.unflatten(1, heads).chunk(2, dim=1)
        q = _apply_rope(new[:, :-kv_width].unflatten(1, heads), self._rope[start:length])
        q, k, v = (each.transpose(0, 1)[None] for each in (q, _apply_rope(k, self._rope[:length]), v))
        visible = torch.ones(len(new), length, dtype=torch.bool, device=kv.device).tril(start)
        out = functional.scaled_dot_product_attention(q, k, v, visible, enable_gqa=True)
        return out[0].transpose(0, 1).flatten(1)

    def add_residual(self, residual: Tensor, update: Tensor) -> Tensor:
        return residual + update


def _prepare_qkv(
    qkv: Tensor, sources: Tensor, positions: Tensor, *, bos_qkv: Tensor, rope: Tensor, num_kv_heads: int
) -> tuple[Tensor, Tensor]:
    """Put the BOS row before each window, and return the queries and keys after RoPE, and the values."""
    head_dim = rope.shape[2]
    rows = torch.cat([qkv, bos_qkv]).index_select(0, sources).unflatten(1, (-1, head_dim))
    qk, v = rows[:, :-num_kv_heads], rows[:, -num_kv_heads:]
    return _apply_rope(qk, rope.index_select(0, positions)), v


def _apply_rope(x: Tensor, rope: Tensor) -> Tensor:
    """Rotate [tokens, heads, head_dim] by each token's row of `ModelConfig.rope`."""
    cos, sin = rope.split(1, dim=1)
    return torch.addcmul(x * cos, x.roll(x.shape[2] // 2, 2), sin)


def _flash_attention(q: Tensor, k: Tensor, v: Tensor, packed: Packed) -> Tensor:
    """Attend within all windows in one call of the variable-length flash attention kernel."""
    # The public `varlen_attn` prefers cuDNN on an H100, which builds a new plan for each new shape.
    cu_seqlens, max_len = packed.bounds, WINDOW_TOKENS
    out: Tensor = torch.ops.aten._flash_attention_forward(
        q, k, v, cu_seqlens, cu_seqlens, max_len, max_len, 0.0, is_causal=True, return_debug_mask=False
    )[0]
    return out


def _flash_works(config: ModelConfig, device: torch.device) -> bool:
    packed = pack([Window((0,) * length, (length - 1,), 0, ()) for length in (3, 7)], device)
    heads = [config.num_heads, config.num_kv_heads, config.num_kv_heads]
    qkv = probe_input(len(packed.positions), sum(heads), config.head_dim).to(device, torch.bfloat16)
    q, k, v = qkv.split(heads, dim=1)
    expected = _batched_attention(q.float(), k.float(), v.float(), packed)
    return probe("flash attention", lambda: _flash_attention(q, k, v, packed), expected)


def _batched_attention(q: Tensor, k: Tensor, v: Tensor, packed: Packed) -> Tensor:
    """Attend within each run of equally long windows as one batch, which needs no padding and no mask."""
    sizes = [count * length for count, length in packed.runs]
    outs = []
    for run, *parts in zip(packed.runs, q.split(sizes), k.split(sizes), v.split(sizes), strict=True):
        run_q, run_k, run_v = (part.unflatten(0, run).transpose(1, 2) for part in parts)
        out = functional.scaled_dot_product_attention(run_q, run_k, run_v, is_causal=True, enable_gqa=True)
        outs.append(out.transpose(1, 2).flatten(0, 1))
    return outs[0] if len(outs) == 1 else torch.cat(outs)
