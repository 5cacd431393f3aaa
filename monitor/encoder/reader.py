"""The reader model, cut after the SAE's layer and run on packed windows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AutoConfig, AutoModel
from transformers.utils import logging

from monitor.encoder.attention import packed_attention
from monitor.encoder.layers import tune
from monitor.encoder.packing import pack
from monitor.encoder.windows import Window
from monitor.errors import MonitorError
from monitor.options import Precision

# Architectures whose layers are laid out as `layers.tune` expects, with plain causal attention.
PACKED_MODELS = ("llama", "mistral", "qwen2", "gemma")

AttentionInterface.register("packed", packed_attention)


class Reader(Protocol):
    def residual(self, windows: Sequence[Window]) -> Tensor:
        """[N, width] in float32: every token but BOS, window after window."""


class PackedReader:
    def __init__(
        self, folder: Path, layers: int, bos: int, device: torch.device, precision: Precision
    ) -> None:
        self._device = device
        self._bos: dict[nn.Module, list[Tensor]] = {}
        self._model = model = _load(folder, layers)
        model.norm = nn.Identity()  # the SAE reads the stream before the final norm
        with torch.no_grad():
            self._read_bos(bos)
            for layer in model.layers:
                tune(layer, device, precision)
        # A copy of what is left lets go of the mapped weights file, which counts as resident memory.
        for weight in model.parameters():
            weight.data = weight.data.to(device, copy=True)
        model.to(device)
        self._bos = {module: [part.to(device) for part in parts] for module, parts in self._bos.items()}

    def residual(self, windows: Sequence[Window]) -> Tensor:
        packed = pack(windows, self._device)
        # The stream stays in float32; only the products work in fewer bits.
        hidden: Tensor = self._model(
            inputs_embeds=self._model.embed_tokens(packed.tokens[None]).float(),
            position_ids=packed.positions[None],
            use_cache=False,
            packed=packed,
            bos=self._bos,
        ).last_hidden_state
        return hidden[0]

    def _read_bos(self, bos: int) -> None:
        """Once, in float32: its huge activations do not survive fewer bits, and every token sees it."""
        model = self._model
        hidden = model.embed_tokens(torch.tensor([[bos]])).float()
        turn = model.rotary_emb(hidden, torch.zeros(1, 1, dtype=torch.long))
        for layer in model.layers:
            wide = {name: weight.float() for name, weight in layer.named_parameters()}
            arguments = {"position_embeddings": turn, "packed": None, "bos": self._bos}
            hidden = torch.func.functional_call(layer, wide, (hidden,), arguments)


def _load(folder: Path, layers: int) -> AutoModel:
    config = AutoConfig.from_pretrained(folder)
    if layers > config.num_hidden_layers:
        raise MonitorError(
            f"the SAE reads after layer {layers}, but the reader has {config.num_hidden_layers}"
        )
    config.num_hidden_layers = layers
    with quietly():
        model = AutoModel.from_pretrained(
            folder, config=config, dtype="auto", attn_implementation="packed", use_safetensors=True
        )
    return model.eval().requires_grad_(False)


@contextmanager
def quietly() -> Iterator[None]:
    """Transformers would list every weight of the layers that are left out."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
