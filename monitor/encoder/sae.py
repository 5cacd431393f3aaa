"""Load a sparse autoencoder from SAELens's folder format, and encode residuals as sparse features."""

import json
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from monitor.encoder.linear import can_pack, make_linear
from monitor.schema.errors import MonitorError
from monitor.schema.options import Precision

SAE_FILES = ("cfg.json", "sae_weights.safetensors")
ARCHITECTURES = ("standard", "jumprelu", "topk")  # SAELens's names; a standard SAE is a ReLU one
_BLOCK_CELLS = {"cpu": 1 << 21, "cuda": 1 << 26}  # limits the dense [tokens, features] matrix of a block


class Features(NamedTuple):
    """Lists the A active features of some tokens, ordered by token."""

    token: Tensor  # [A]
    id: Tensor  # [A]
    value: Tensor  # [A]

    @classmethod
    def concatenate(cls, parts: Sequence["Features"], lengths: Sequence[int]) -> "Features":
        """Join the features of consecutive runs of tokens, which have these lengths."""
        starts = accumulate(lengths, initial=0)
        moved = [part._replace(token=part.token + next(starts)) for part in parts]
        return cls(*map(torch.cat, zip(*moved, strict=True)))

    def split(self, lengths: Sequence[int]) -> list["Features"]:
        """Cut the features into those of consecutive runs of tokens, which have these lengths."""
        runs = torch.arange(sum(lengths), device=self.token.device).split(list(lengths))
        return [self] if len(runs) == 1 else [self.of(run) for run in runs]

    def of(self, tokens: Tensor) -> "Features":
        """Select the features of `tokens`, and renumber those tokens from zero in the given order."""
        starts, stops = (torch.searchsorted(self.token, tokens, right=right) for right in (False, True))
        counts = stops - starts
        token = torch.repeat_interleave(counts)
        taken = torch.arange(len(token), device=token.device) + (stops - counts.cumsum(0))[token]
        return Features(token, self.id[taken], self.value[taken])


class Sae:
    """Encodes and decodes residuals, which the reader has already centred and normalised (`ReaderSpec`)."""

    def __init__(self, folder: Path, device: torch.device, precision: Precision = "float32") -> None:
        config = json.loads((folder / SAE_FILES[0]).read_bytes())
        check_architecture(config["architecture"])
        weights = {name: weight.float() for name, weight in load_file(folder / SAE_FILES[1]).items()}
        encoder, bias, decoder = weights["W_enc"].T, weights["b_enc"], weights["W_dec"]
        if config.get("rescale_acts_by_decoder_norm"):
            norms = decoder.norm(dim=1, keepdim=True).clamp_min(1e-8)
            encoder, bias, decoder = encoder * norms, bias * norms[:, 0], decoder / norms
        self.size, self.width = encoder.shape
        self.decoder = decoder.to(device)  # [size, width]
        self.decoder_bias = weights["b_dec"].to(device)
        self._subtracts_bias = config.get("apply_b_dec_to_input", True)
        self.top_k = config["k"] if config["architecture"] == "topk" else None
        self.threshold = weights.get("threshold", torch.zeros(self.size)).clamp_min(0).to(device)
        # Features near their threshold flip with small errors, so the SAE never runs in int8.
        use_bfloat16 = precision != "float32" and (device.type == "cuda" or can_pack(device, "bfloat16"))
        self._encode = make_linear(encoder, bias, device, "bfloat16" if use_bfloat16 else "float32")
        self._block_tokens = max(1, _BLOCK_CELLS[device.type] // self.size)

    def pre_activations(self, residual: Tensor) -> Tensor:
        """Return the dense [N, size] values to which the thresholds apply."""
        return self._encode(residual - self.decoder_bias if self._subtracts_bias else residual)

    def encode(self, residual: Tensor, keep: Tensor) -> Features:
        """Return the active features of `residual` [N, width], for the tokens where `keep` [N] is true."""
        blocks, parts = residual.split(self._block_tokens), []
        for block in blocks:
            values = self.pre_activations(block)
            active = values > self.threshold
            if self.top_k is not None:
                active &= torch.zeros_like(active).scatter_(1, values.topk(self.top_k).indices, True)
            # On a CPU, NumPy finds the few true cells six times as fast as torch.
            cells = (
                torch.from_numpy(np.flatnonzero(active.numpy()))
                if active.is_cpu
                else active.view(-1).nonzero()[:, 0]
            )
            parts.append(Features(cells // self.size, cells % self.size, values.take(cells).float()))
        token, feature, value = Features.concatenate(parts, [len(block) for block in blocks])
        kept = keep[token]
        return Features(token[kept], feature[kept], value[kept])

    def decode(self, features: Features, tokens: int) -> Tensor:
        """Reconstruct the residual [tokens, width] from its features."""
        starts = torch.searchsorted(features.token, torch.arange(tokens, device=features.token.device))
        summed = torch.nn.functional.embedding_bag(
            features.id, self.decoder, starts, mode="sum", per_sample_weights=features.value
        )
        return summed + self.decoder_bias


def check_architecture(name: str) -> None:
    if name not in ARCHITECTURES:
        raise MonitorError(f"the SAE's architecture is {name}; only ReLU, JumpReLU and TopK can be used")
