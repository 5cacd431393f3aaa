"""A sparse autoencoder in SAELens's folder format, encoded block by block into sparse features."""

import json
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file
from torch import Tensor

from monitor.encoder.linear import can_pack, linear
from monitor.errors import MonitorError
from monitor.options import Precision

SAE_FILES = ("cfg.json", "sae_weights.safetensors")
_BLOCK_CELLS = {"cpu": 1 << 21, "cuda": 1 << 26}  # the most tokens times features held at once


class Features(NamedTuple):
    """The active features of N tokens, ordered by token."""

    token: Tensor  # [A]
    id: Tensor  # [A]
    value: Tensor  # [A]


class Sae:
    def __init__(self, folder: Path, device: torch.device, precision: Precision = "float32") -> None:
        config = json.loads((folder / SAE_FILES[0]).read_bytes())
        if config["architecture"] != "jumprelu" or config.get("apply_b_dec_to_input", True):
            raise MonitorError(f"{folder} is not a JumpReLU SAE that encodes its input as it is")
        weights = load_file(folder / SAE_FILES[1])
        self.width, self.size = weights["W_enc"].shape
        self.decoder = weights["W_dec"].to(device, torch.float32)  # [size, width]
        self._decoder_bias = weights["b_dec"].to(device, torch.float32)
        self._threshold = weights["threshold"].to(device, torch.float32)
        # Features near their threshold flip with small errors, so eight bits are too few here.
        halve = precision != "float32" and (device.type == "cuda" or can_pack(device, "bfloat16"))
        self._encode = linear(
            weights["W_enc"].T, weights["b_enc"], device, "bfloat16" if halve else "float32"
        )
        self._block = max(1, _BLOCK_CELLS[device.type] // self.size)

    def encode(self, residual: Tensor, keep: Tensor) -> Features:
        """`residual` is [N, width]; tokens that `keep` [N] leaves out get no features."""
        blocks = []
        for start in range(0, len(residual), self._block):
            values = self._encode(residual[start : start + self._block])
            token, feature = (values > self._threshold).nonzero(as_tuple=True)
            blocks.append((token + start, feature, values[token, feature].float()))
        token, feature, value = (torch.cat(column) for column in zip(*blocks, strict=True))
        kept = keep[token]
        return Features(token[kept], feature[kept], value[kept])

    def decode(self, features: Features, tokens: int) -> Tensor:
        """[tokens, width]: the residual as the features tell it."""
        starts = torch.searchsorted(features.token, torch.arange(tokens, device=features.token.device))
        summed = torch.nn.functional.embedding_bag(
            features.id, self.decoder, starts, mode="sum", per_sample_weights=features.value
        )
        return summed + self._decoder_bias
