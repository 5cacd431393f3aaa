"""What one would use without this project, each as fast as its own options make it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from monitor.encoder.source import locate
from monitor.encoder.spec import ReaderSpec

Tokens = Sequence[Sequence[int]]  # windows, each starting with BOS


def padded(windows: Tokens, size: int, device: torch.device) -> Iterator[tuple[list[int], Tensor, Tensor]]:
    """Batches sorted by length: the windows' indices, tokens padded on the right, and a mask of real ones."""
    order = sorted(range(len(windows)), key=lambda index: len(windows[index]))
    for start in range(0, len(order), size):
        indices = order[start : start + size]
        rows = [torch.tensor(windows[index]) for index in indices]
        tokens = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1).to(device)
        yield indices, tokens.clamp_min(0), tokens >= 0


class Stock:
    """TransformerLens and SAELens, stopping at the SAE's layer."""

    name = "TransformerLens + SAELens"

    def __init__(self, spec: ReaderSpec, sae: Path, device: torch.device, dtype: torch.dtype) -> None:
        from sae_lens import SAE

        self.spec, self.device = spec, device
        self.sae = SAE.load_from_disk(sae, device=str(device)).to(dtype)
        self.model = self.load(str(locate(spec.model, spec.revision)), dtype)

    def load(self, folder: str, dtype: torch.dtype) -> Any:
        from transformer_lens.model_bridge import TransformerBridge

        return TransformerBridge.boot_transformers(folder, device=str(self.device), dtype=dtype)

    def residual(self, tokens: Tensor) -> Tensor:
        hook = self.sae.cfg.metadata.hook_name
        _, cache = self.model.run_with_cache(tokens, names_filter=[hook], stop_at_layer=self.spec.layers)
        return cache[hook]

    @torch.inference_mode()
    def pools(self, windows: Tokens, batch: int) -> tuple[Tensor, Tensor]:
        """Each window's highest and summed activations, without BOS and outliers."""
        peaks, totals = torch.zeros(2, len(windows), self.sae.cfg.d_sae, device=self.device)
        for indices, tokens, real in padded(windows, batch, self.device):
            residual = self.residual(tokens)[:, 1:]  # causal, so padding on the right needs no mask
            keep = real[:, 1:] & (residual.norm(dim=-1) <= self.spec.max_norm)
            features = self.sae.encode(residual) * keep[..., None]
            peaks[indices], totals[indices] = features.amax(1).float(), features.sum(1).float()
        return peaks, totals


class Tuned(Stock):
    """Transformers with the unused layers cut off, and fused attention."""

    name = "Transformers, truncated"

    def load(self, folder: str, dtype: torch.dtype) -> Any:
        from transformers import AutoModel

        model = AutoModel.from_pretrained(folder, num_hidden_layers=self.spec.layers, dtype=dtype)
        model.norm = torch.nn.Identity()
        return model.to(self.device).eval()

    def residual(self, tokens: Tensor) -> Tensor:
        return self.model(tokens, use_cache=False).last_hidden_state
