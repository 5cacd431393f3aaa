"""The reader model, truncated after the SAE's layer and run on packed windows."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any, Generic, Protocol

import torch
from torch import Tensor

from monitor.encoder.checkpoint import Checkpoint, LayerWeights, ModelConfig
from monitor.encoder.heap import trim_heap
from monitor.encoder.kv_cache import KvCache
from monitor.encoder.linear import Linear
from monitor.encoder.ops import Ops, Out, TorchOps
from monitor.encoder.packing import Packed, pack
from monitor.encoder.windows import WINDOW_TOKENS, Window, joined
from monitor.schema.errors import MonitorError


class Reader(Protocol):
    def residual(self, windows: Sequence[Window]) -> Tensor:
        """Return the float32 residual [N, width] of every token but BOS, in the order of the windows."""


Extend = Callable[[Sequence[tuple[Window, KvCache]]], list[Tensor]]  # as `PackedReader.extend`


class DecoderLayer(Generic[Out]):
    """Holds a Llama-like decoder layer's work before attention (`qkv_proj`) and after it."""

    def __init__(self, weights: LayerWeights, ops: Ops[Out]) -> None:
        self.qkv_proj: Callable[[Tensor], Out] = ops.norm_linear(weights.qkv_proj, weights.input_norm)
        self.o_proj = ops.linear(weights.o_proj)
        self.gate_up_proj = ops.norm_linear(weights.gate_up_proj, weights.post_attention_norm)
        self.down_proj = ops.gated_linear(weights.down_proj)
        self._add_residual = ops.add_residual

    def after_attention(self, residual: Tensor, attention_output: Tensor) -> Tensor:
        """Add the attention's output projection, and then the MLP's output, to the residual stream."""
        residual = self._add_residual(residual, self.o_proj(attention_output))
        return self._add_residual(residual, self.down_proj(self.gate_up_proj(residual)))


class PackedReader:
    """Runs a checkpoint's first `layers` on windows that are packed into one sequence, without padding."""

    def __init__(
        self, checkpoint: Checkpoint, layers: int, bos: int, device: torch.device, ops: Ops[Any]
    ) -> None:
        if layers > checkpoint.num_layers:
            raise MonitorError(
                f"the SAE reads after layer {layers}, but the reader has {checkpoint.num_layers}"
            )
        embedding, self._embedding_scale = checkpoint.embedding()
        self._device, self._embedding, self._ops = device, embedding.to(device), ops
        self.config, self._kv_width = checkpoint.config, checkpoint.config.kv_width
        self.layers: list[tuple[DecoderLayer[Any], Tensor]] = []
        bos_residual = embedding[[bos]].float() * self._embedding_scale
        for weights in map(checkpoint.layer, range(layers)):
            bos_residual, bos_qkv = forward_bos(bos_residual, weights, checkpoint.config)
            self.layers.append((DecoderLayer(weights, ops), bos_qkv.to(device, ops.dtype)))
            trim_heap()

    def residual(self, windows: Sequence[Window]) -> Tensor:
        return self.forward(pack(windows, self._device))

    def forward(self, packed: Packed) -> Tensor:
        residual = self.embed(packed.tokens)
        for layer, bos_qkv in self.layers:
            attention_output = self._ops.attention(layer.qkv_proj(residual), bos_qkv, packed)
            residual = layer.after_attention(residual, attention_output)
        return residual

    def extend(self, growing: Sequence[tuple[Window, KvCache]]) -> list[Tensor]:
        """Return each window's residual, reading only the tokens that its cache lacks."""
        fresh = [window.tokens[cache.rewind(window) :] for window, cache in growing]
        rows = [slice(*ends) for ends in pairwise(accumulate(map(len, fresh), initial=0))]
        keys_values, residuals = zip(*(self._tables(*each) for each in growing), strict=True)
        residual = self.embed(torch.tensor(joined(fresh), device=self._device))
        for (layer, _), *tables in zip(self.layers, *keys_values, strict=True):
            qkv = layer.qkv_proj(residual)
            outputs = [self._ops.cached_attention(qkv, *each) for each in zip(rows, tables, strict=True)]
            residual = layer.after_attention(residual, torch.cat(outputs))
        for own, table in zip(rows, residuals, strict=True):
            table[own.start - own.stop :] = residual[own]
        return list(residuals)

    def embed(self, tokens: Tensor) -> Tensor:
        """Start the residual stream, which stays in float32 whatever the precision of the linear layers."""
        return self._embedding.index_select(0, tokens).float().mul_(self._embedding_scale)

    def _tables(self, window: Window, cache: KvCache) -> tuple[Tensor, Tensor]:
        """Return a cache's rows for a window: [layers, tokens, kv_width] with BOS, and residuals without."""
        if cache.tables is None:
            bos = torch.stack([bos_qkv[0, -self._kv_width :] for _, bos_qkv in self.layers])
            keys_values = bos.new_empty(len(bos), WINDOW_TOKENS, self._kv_width)
            keys_values[:, 0] = bos
            cache.tables = (
                keys_values,
                torch.empty(WINDOW_TOKENS, self._embedding.shape[1], device=self._device),
            )
        return cache.tables[0][:, : len(window.tokens)], cache.tables[1][1 : len(window.tokens)]


def forward_bos(residual: Tensor, weights: LayerWeights, config: ModelConfig) -> tuple[Tensor, Tensor]:
    """Run the BOS token through one layer, and return its new residual and its query, key and value.

    This is done once, in float32: BOS is the same in every window, and its very large activations would
    not survive a lower precision.
    """
    layer = DecoderLayer(weights, TorchOps(config, residual.device, Linear))
    qkv = layer.qkv_proj(residual)
    # BOS attends only to itself, so the attention's output is its own values.
    values = qkv.view(-1, config.head_dim)[-config.num_kv_heads :]
    attention_output = values.repeat_interleave(config.num_heads // config.num_kv_heads, 0).view(1, -1)
    return layer.after_attention(residual, attention_output), qkv
