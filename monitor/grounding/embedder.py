"""A sentence-transformers model, loaded when first used."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from safetensors import SafetensorError
from tokenizers import Tokenizer

from monitor.schema.errors import MonitorError
from monitor.schema.extras import needs_extra

# Safetensors only: other weight files are pickles, which can run code.
_FILES = ["*.json", "model.safetensors", "*/model.safetensors"]
_BATCH = 16  # larger batches are no faster on a CPU, and cost a worker memory

T = TypeVar("T")


class RunModel(Protocol):
    """Calls a function that uses torch, on whichever thread it chooses, and returns its result."""

    def __call__(self, work: Callable[[], T], /) -> T: ...


def run_here(work: Callable[[], T], /) -> T:
    return work()


class Embedder:
    """Turns texts into unit vectors. It uses torch only inside `run_model`."""

    def __init__(self, name: str, device: str, run_model: RunModel = run_here) -> None:
        self.name, self._device, self._run_model = name, device, run_model

    @cached_property
    def folder(self) -> Path:
        """Find the model's files, and download them only if they are not cached."""
        if _complete(folder := Path(self.name).expanduser()):
            return folder
        cause = "files are missing"
        for cached in () if folder.is_dir() else (True, False):
            try:
                folder = Path(snapshot_download(self.name, allow_patterns=_FILES, local_files_only=cached))
            except Exception as error:  # a proxy's page or a cut connection can fail anywhere in the client
                cause = getattr(error, "strerror", None) or type(error).__name__
                continue
            if _complete(folder):
                return folder
            cause = "files are missing"
        raise MonitorError(
            f"cannot get {self.name} ({cause}): check the name and the network, or name a folder with its "
            "config.json, tokenizer.json and model.safetensors in index.embedder"
        )

    @cached_property
    def _model(self) -> Any:
        folder = self.folder
        try:
            return self._load(folder)
        except (OSError, ValueError, SafetensorError) as error:
            raise MonitorError(
                f"cannot load the embedder in {folder} ({type(error).__name__}); "
                "if its download was cut short, delete its files and run again"
            ) from error

    def _load(self, folder: Path) -> Any:
        # The imports take seconds, so they stay outside `run_model`.
        import torch

        with needs_extra("retrieval"):
            from sentence_transformers import SentenceTransformer
            from transformers import CONFIG_MAPPING, MODEL_MAPPING
            from transformers.utils.logging import disable_progress_bar

        from monitor.encoder.encoder import choose_device
        from monitor.encoder.linear import can_pack
        from monitor.grounding.quantizing import quantized, suits_int8

        disable_progress_bar()
        config = json.loads((folder / "config.json").read_bytes())
        if (kind := config.get("model_type")) in CONFIG_MAPPING:
            MODEL_MAPPING.get(CONFIG_MAPPING[kind], None)  # imports the architecture

        def load() -> Any:
            device = choose_device(self._device)
            in_int8 = suits_int8(config, device)
            dtype = torch.bfloat16 if can_pack(device, "bfloat16") and not in_int8 else torch.float32
            model = SentenceTransformer(
                str(folder),
                device=str(device),
                local_files_only=True,
                model_kwargs={"use_safetensors": True, "dtype": dtype},
            )
            return quantized(model) if in_int8 else model

        return self._run_model(load)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    @cached_property
    def fingerprint(self) -> str:
        """Hash the weights, so that a model from the hub and its copy in a folder count as the same."""
        with (self.folder / "model.safetensors").open("rb") as weights:
            return hashlib.file_digest(weights, "sha256").hexdigest()[:16]

    def documents(self, texts: Sequence[str]) -> NDArray[np.float32]:
        encode = self._model.encode_document
        return _unit(self._run_model(lambda: encode(list(texts), batch_size=_BATCH, show_progress_bar=False)))

    def queries(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Embed queries in passes of equal length, since padding moves a bfloat16 vector by up to 0.002."""
        encode = self._model.encode_query
        by_length = defaultdict(list)
        for text in texts:
            by_length[len(self._tokenizer.encode(text))].append(text)

        def embed() -> dict[str, Any]:
            vectors: dict[str, Any] = {}
            for group in by_length.values():
                found = encode(group, batch_size=_BATCH, show_progress_bar=False)
                vectors.update(zip(group, found, strict=True))
            return vectors

        vectors = self._run_model(embed)
        return _unit(np.stack([vectors[text] for text in texts]))

    def query(self, text: str) -> NDArray[np.float32]:
        return np.asarray(self.queries([text])[0])


def _unit(vectors: Any) -> NDArray[np.float32]:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True), np.float32)


def _complete(folder: Path) -> bool:
    return all((folder / name).is_file() for name in ("config.json", "tokenizer.json", "model.safetensors"))
