"""Read a Llama-like model's config and weights without Transformers, which takes seconds to import."""

import json
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from monitor.encoder.source import weight_files
from monitor.encoder.windows import WINDOW_TOKENS
from monitor.schema.errors import MonitorError
from monitor.schema.extras import needs_extra

# These architectures have the layers of `reader.DecoderLayer`, provided that they use this activation.
PACKED_MODELS = {"llama": "silu", "mistral": "silu", "qwen2": "silu", "gemma": "gelu_pytorch_tanh"}

LinearWeights = tuple[Tensor, Tensor | None]  # the weight [out_features, in_features] and the bias


class ModelConfig(NamedTuple):
    """Holds what the decoder layers need to know besides their weights."""

    num_heads: int
    num_kv_heads: int
    head_dim: int
    rms_norm_eps: float
    silu: bool  # the MLP's activation is SiLU if true, and the tanh form of GELU if false
    rope: Tensor  # [position, 2, head_dim] the cosines, and the signed sines for the head's swapped halves

    @property
    def kv_width(self) -> int:
        """Return the size of a token's keys and values, which end its row of queries, keys and values."""
        return 2 * self.num_kv_heads * self.head_dim


class LayerWeights(NamedTuple):
    """Holds one decoder layer's weights in float32. Projections of the same input are concatenated."""

    input_norm: Tensor
    qkv_proj: LinearWeights
    o_proj: LinearWeights
    post_attention_norm: Tensor
    gate_up_proj: LinearWeights
    down_proj: LinearWeights


class _StateDict(dict[str, Tensor]):
    """Maps names to tensors, and reports a missing one as an error for the user."""

    def __init__(self, error_prefix: str) -> None:
        self._error_prefix = error_prefix

    def __missing__(self, name: str) -> Tensor:
        raise MonitorError(self._error_prefix + name)


def intended_activation(model_type: str | None, hidden_act: str | None) -> str | None:
    """Correct the first Gemma configs, which say `gelu` for models trained with its tanh form."""
    return PACKED_MODELS["gemma"] if (model_type, hidden_act) == ("gemma", "gelu") else hidden_act


class Checkpoint:
    """Reads a model folder in the Hugging Face format, one layer at a time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._json = json.loads((folder / "config.json").read_bytes())
        self._gemma = self._json.get("model_type") == "gemma"

    @property
    def packable(self) -> bool:
        """Say whether `PackedReader` can run this model."""
        config = self._json
        model_type = config.get("model_type")
        return (
            (model_type, intended_activation(model_type, config.get("hidden_act"))) in PACKED_MODELS.items()
            and (config.get("sliding_window") or WINDOW_TOKENS) >= WINDOW_TOKENS
            and not config.get("quantization_config")
        )

    @property
    def num_layers(self) -> int:
        return int(self._json["num_hidden_layers"])

    @cached_property
    def config(self) -> ModelConfig:
        config = self._json
        num_heads = config["num_attention_heads"]
        num_kv_heads = config.get("num_key_value_heads") or num_heads
        head_dim = config.get("head_dim") or config["hidden_size"] // num_heads
        inv_freq, attention_factor = self._rope_parameters(head_dim)
        angles = torch.outer(torch.arange(WINDOW_TOKENS), inv_freq)
        cos, sin = angles.cos() * attention_factor, angles.sin() * attention_factor
        rope = torch.cat([cos, cos, -sin, sin], dim=1).unflatten(1, (2, head_dim))
        return ModelConfig(num_heads, num_kv_heads, head_dim, config["rms_norm_eps"], not self._gemma, rope)

    def embedding(self) -> tuple[Tensor, float]:
        """Return the embedding matrix, in the file's own dtype, and the factor that scales its rows."""
        weight = self._read("embed_tokens.")["weight"].clone()
        return weight, weight.shape[1] ** 0.5 if self._gemma else 1.0

    def layer(self, index: int) -> LayerWeights:
        tensors = self._read(f"layers.{index}.")

        def merged(*names: str) -> LinearWeights:
            biases = [tensors[f"{name}_proj.bias"] for name in names if f"{name}_proj.bias" in tensors]
            weight = torch.cat([tensors[f"{name}_proj.weight"] for name in names]).float()
            return weight, torch.cat(biases).float() if biases else None

        def norm_weight(name: str) -> Tensor:
            # Gemma stores each norm weight minus one.
            return tensors[f"{name}_layernorm.weight"].float().add(int(self._gemma))

        return LayerWeights(
            norm_weight("input"),
            merged("self_attn.q", "self_attn.k", "self_attn.v"),
            merged("self_attn.o"),
            norm_weight("post_attention"),
            merged("mlp.gate", "mlp.up"),
            merged("mlp.down"),
        )

    def _read(self, prefix: str) -> dict[str, Tensor]:
        """Return the tensors whose names start with `prefix`, as views of the memory-mapped files.

        Callers keep only copies, because mapped pages count as resident memory.
        """
        tensors = _StateDict(f"the weights in {self._folder} lack {prefix}")
        for path in weight_files(self._folder):
            try:
                file = safe_open(path, "pt")
            except SafetensorError as error:
                raise MonitorError(f"{path} is damaged ({error}); get it again") from None
            with file:
                for name in file.keys():  # noqa: SIM118
                    if (short := name.removeprefix("model.")).startswith(prefix):
                        tensors[short.removeprefix(prefix)] = file.get_tensor(name)
        return tensors

    def _rope_parameters(self, head_dim: int) -> tuple[Tensor, float]:
        """Return RoPE's inverse frequencies, and the factor that scales its cosines and sines."""
        config = self._json
        rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
        if (kind := rope.get("rope_type", rope.get("type", "default"))) == "default":
            theta = rope.get("rope_theta", config.get("rope_theta", 10_000))
            return 1 / theta ** (torch.arange(0, head_dim, 2) / head_dim), 1.0
        with needs_extra("interpret"):
            from transformers import AutoConfig
            from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

        inv_freq, attention_factor = ROPE_INIT_FUNCTIONS[kind](AutoConfig.from_pretrained(self._folder))
        return inv_freq, attention_factor
