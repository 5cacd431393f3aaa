"""A DeBERTa-v3 model for natural language inference (NLI), which says whether a premise entails a claim.

It is written here because Transformers is not in the base install, and its DeBERTa does not import under
every supported torch. A test holds it to Transformers' own.
"""

import json
import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional

from monitor.encoder.heap import trim_heap
from monitor.encoder.linear import can_pack, make_linear
from monitor.schema.errors import MonitorError
from monitor.schema.options import Precision

MAX_TOKENS = 320  # in one sequence
LABELS = ("entailment", "neutral", "contradiction")
_ARCHITECTURE = {
    "model_type": "deberta-v2",
    "hidden_act": "gelu",
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "norm_rel_ebd": "layer_norm",
    "type_vocab_size": 0,
}

Run = Callable[[Callable[[], Any]], Any]  # calls a function on the thread that may use torch
Apply = Callable[[Tensor], Tensor]


class _Layer(NamedTuple):
    qkv: Apply
    attention_out: Apply
    attention_norm: Apply
    up: Apply
    down: Apply
    output_norm: Apply
    position_queries: Tensor  # [heads, distances, head_dim], by query position less key position
    position_keys: Tensor  # the same, in reverse order


class Deberta:
    """The model's parts, which a caller runs layer by layer on one sequence."""

    def __init__(self, folder: Path, device: torch.device, precision: Precision, run: Run) -> None:
        """Load the weights a layer at a time through `run`, so that other work can go on in between."""
        config = json.loads((folder / "config.json").read_bytes())
        outputs = {name.lower(): int(index) for index, name in config.get("id2label", {}).items()}
        if any(config.get(key) != value for key, value in _ARCHITECTURE.items()) or outputs.keys() != {
            *LABELS
        }:
            raise MonitorError(f"{folder} is not a DeBERTa-v3 model for natural language inference")
        self.width: int = config["hidden_size"]
        self._config, self._device, self._precision = config, device, precision
        self._scale = (3 * self.width / config["num_attention_heads"]) ** -0.5
        fast = precision == "bfloat16" or (precision == "int8" and can_pack(device, "bfloat16"))
        self._dtype = torch.bfloat16 if fast else torch.float32  # of attention
        self._file = folder / "model.safetensors"
        run(partial(self._load_ends, [outputs[label] for label in LABELS]))
        self.layers: list[_Layer] = []
        for number in range(config["num_hidden_layers"]):
            self.layers.append(run(partial(self._load_layer, number)))
            trim_heap()  # converting a layer leaves holes of several times its size

    def embed(self, tokens: Sequence[int]) -> Tensor:
        """Return the [N, width] input of the first layer."""
        return self._embedding_norm(self._embeddings[torch.tensor(tokens)].to(self._device, torch.float32))

    def run_layer(self, layer: _Layer, hidden: Tensor) -> Tensor:
        """Return the [N, width] output of one layer."""
        attended = self._attend(layer, layer.qkv(hidden))
        hidden = layer.attention_norm(layer.attention_out(attended).add_(hidden))
        return layer.output_norm(layer.down(functional.gelu(layer.up(hidden))).add_(hidden))

    def classify(self, hidden: Tensor) -> Tensor:
        """Return the logits of LABELS, from the last layer's output."""
        pooled = functional.gelu(functional.linear(hidden[0], *self._pooler))
        return functional.linear(pooled, *self._classifier)

    def _attend(self, layer: _Layer, qkv: Tensor) -> Tensor:
        """Compute disentangled attention, whose scores add two terms for relative position."""
        length, heads = len(qkv), self._config["num_attention_heads"]
        query, key, value = qkv.view(length, 3, heads, -1).permute(1, 2, 0, 3).to(self._dtype).contiguous()
        distances = slice(MAX_TOKENS - length, MAX_TOKENS + length - 1)
        to_position = _diagonals(query @ layer.position_keys[:, distances].mT)
        from_position = _diagonals(key @ layer.position_queries[:, distances].mT).mT
        bias = to_position + from_position
        attended = functional.scaled_dot_product_attention(
            query[None], key[None], value[None], bias[None], scale=self._scale
        )
        return attended[0].transpose(0, 1).reshape(length, -1).float()

    def _load_ends(self, outputs: list[int]) -> None:
        self._embeddings = self._mapped("deberta.embeddings.word_embeddings.weight")
        self._embedding_norm = self._norm("deberta.embeddings.LayerNorm")
        buckets = _log_buckets(self._config["position_buckets"], self._config["max_position_embeddings"])
        positions = self._tensor("deberta.encoder.rel_embeddings.weight")[buckets.to(self._device)]
        self._positions = self._norm("deberta.encoder.LayerNorm")(positions)
        self._pooler = self._affine("pooler.dense")
        self._classifier = [each[outputs] for each in self._affine("classifier")]

    def _load_layer(self, number: int) -> _Layer:
        name, heads = f"deberta.encoder.layer.{number}", self._config["num_attention_heads"]
        projections = [
            self._affine(f"{name}.attention.self.{each}_proj") for each in ("query", "key", "value")
        ]
        position_queries, position_keys = (
            (functional.linear(self._positions, *each) * self._scale)
            .unflatten(1, (heads, -1))
            .transpose(0, 1)
            for each in projections[:2]
        )
        return _Layer(
            self._linear(*map(torch.cat, zip(*projections, strict=True))),
            self._linear(*self._affine(f"{name}.attention.output.dense")),
            self._norm(f"{name}.attention.output.LayerNorm"),
            self._linear(*self._affine(f"{name}.intermediate.dense")),
            self._linear(*self._affine(f"{name}.output.dense")),
            self._norm(f"{name}.output.LayerNorm"),
            position_queries.to(self._dtype).contiguous(),
            position_keys.flip(1).to(self._dtype).contiguous(),
        )

    def _linear(self, weight: Tensor, bias: Tensor) -> Apply:
        if self._precision != "int8":
            linear = make_linear(weight, bias, self._device, self._precision)
            return lambda x: linear(x).float()
        from monitor.encoder.cpu.ops import Int8Linear  # only int8 needs Numba

        int8 = Int8Linear((weight, bias))
        return lambda x: int8(x).values  # with a bias, the scales are applied already

    def _norm(self, name: str) -> Apply:
        (weight, bias), eps = self._affine(name), self._config["layer_norm_eps"]
        return lambda x: functional.layer_norm(x, weight.shape, weight, bias, eps)

    def _affine(self, name: str) -> tuple[Tensor, Tensor]:
        return self._tensor(f"{name}.weight"), self._tensor(f"{name}.bias")

    def _tensor(self, name: str) -> Tensor:
        return self._mapped(name).to(self._device, torch.float32)

    def _mapped(self, name: str) -> Tensor:
        """Map one tensor from the file, so that its pages leave memory when it does."""
        tensor: Tensor = safe_open(self._file, "pt").get_tensor(name)
        return tensor


def _log_buckets(buckets: int, longest: int) -> Tensor:
    """Return the position embedding of each distance in a sequence, in rising order. Far ones share one."""
    distance, exact = torch.arange(1 - MAX_TOKENS, MAX_TOKENS), buckets // 2
    growth = (distance.abs().clamp_min(exact) / exact).log() / math.log((longest - 1) / exact)
    far = ((growth * (exact - 1)).ceil() + exact).long() * distance.sign()
    return (distance.where(distance.abs() <= exact, far) + buckets).clamp(0, 2 * buckets - 1)


def _diagonals(scores: Tensor) -> Tensor:
    """View [heads, L, 2L - 1] scores as [heads, L, L], so that row i starts at column L - 1 - i."""
    heads, length, width = scores.shape
    return scores.as_strided((heads, length, length), (length * width, width - 1, 1), length - 1)
