"""One pass: windows through the reader and the SAE."""

import hashlib
import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor

from monitor.encoder.cuda import support
from monitor.encoder.heap import trim_heap
from monitor.encoder.kv_cache import MOST_OPEN, KvCache, KvCaches, Outputs
from monitor.encoder.linear import can_pack
from monitor.encoder.packing import Layout, lay_out
from monitor.encoder.readers import extender, open_reader, runs_packed
from monitor.encoder.sae import Features, Sae
from monitor.encoder.source import load_tokenizer, locate
from monitor.encoder.spec import ReaderSpec
from monitor.encoder.windows import Window
from monitor.schema.errors import MonitorError
from monitor.schema.options import Options, Precision

PerToken = TypeVar("PerToken", Tensor, Features)

_BATCH_TOKENS = {"cpu": 512, "cuda": 32768}
_TRIM_BATCHES = 64  # the heap is trimmed after this many full passes' worth of tokens


@dataclass
class Encoding:
    """What one pass gives every detector: N tokens, and their pools over P passages."""

    windows: Sequence[Window]
    layout: Layout
    residual: Tensor  # [N, width]
    keep: Tensor  # [N] False for the rare token whose norm would drown the rest
    sae: Sae
    # For the index of each window that a stream has grown: its outputs before this pass, and after it.
    growing: dict[int, tuple[Outputs, Outputs]] = field(default_factory=dict)

    @cached_property
    def features(self) -> Features:
        return self.per_token(self.sae.encode, Features.concatenate)

    @cached_property
    def peaks(self) -> Tensor:
        """[P, features] each feature's highest activation."""
        return self._pool("amax")

    @cached_property
    def totals(self) -> Tensor:
        """[P, features] each feature's summed activation."""
        return self._pool("sum")

    @cached_property
    def window_of_token(self) -> Tensor:
        """[N]"""
        lengths = torch.tensor([len(window.tokens) - 1 for window in self.windows])
        return torch.repeat_interleave(lengths).to(self.residual.device)

    def per_token(
        self,
        function: Callable[[Tensor, Tensor], PerToken],
        concatenate: Callable[[list[PerToken], list[int]], PerToken],
    ) -> PerToken:
        """Return `function(residual, keep)`, skipping the tokens that it has seen in a stream's last pass.

        The function must treat each token by itself. `concatenate` joins its results, given their lengths.
        """
        if not self.growing:
            return function(self.residual, self.keep)
        lengths = [len(window.tokens) - 1 for window in self.windows]
        earlier = {index: old for index, (old, _) in self.growing.items() if function in old.by_function}
        rows = torch.arange(len(self.residual)).split(lengths)
        unseen = [own[earlier[index].length :] if index in earlier else own for index, own in enumerate(rows)]
        taken = torch.cat(unseen)
        parts = list(function(self.residual[taken], self.keep[taken]).split([len(own) for own in unseen]))
        for index, (known, outputs) in earlier.items():
            parts[index] = concatenate([outputs[function], parts[index]], [known, lengths[index] - known])
        for index, (_, new) in self.growing.items():
            new.by_function[function] = parts[index]
        return parts[0] if len(parts) == 1 else concatenate(parts, lengths)

    def _pool(self, how: str) -> Tensor:
        token, feature, value = self.features
        count, size = len(self.layout.passages), self.sae.size
        cells = self.layout.passage[self.layout.segment[token]] * size + feature
        pooled = value.new_zeros((count + 1) * size).scatter_reduce_(0, cells, value, how)
        return pooled.view(-1, size)[:count]  # the last row took the context's tokens


class Model:
    """The reader and its tokenizer: all of an encoder that exists before there is an SAE."""

    def __init__(self, spec: ReaderSpec, options: Options) -> None:
        self.spec = spec
        self.device = choose_device(options.device)
        self.precision = choose_precision(options.precision, self.device, spec.int8)
        self.batch_tokens = options.batch_tokens or _BATCH_TOKENS[self.device.type]
        folder = locate(options.reader) if options.reader else locate(spec.model, spec.revision)
        self.folder = folder
        if options.precision == "auto" and not runs_packed(folder, spec):
            self.precision = "float32"  # TransformerLens would round the stream itself, BOS and all
        self.compile = options.compile and (self.device.type, self.precision) == support.FUSED_ON
        self.tokenizer = load_tokenizer(folder)
        self.reader = open_reader(folder, spec, self.device, self.precision)


class Encoder(Model):
    def __init__(self, spec: ReaderSpec, sae_folder: Path, options: Options) -> None:
        super().__init__(spec, options)
        self.sae = Sae(sae_folder, self.device, self.precision)
        # A GPU reads a whole window in about the time that it takes for one sentence.
        self._extend = extender(self.reader) if self.device.type == "cpu" else None
        self.kv_caches = KvCaches(MOST_OPEN if self._extend else 0)
        self._untrimmed = 0
        trim_heap()

    @cached_property
    def identity(self) -> str:
        """Differs wherever the residuals would differ by more than rounding."""
        digest = hashlib.sha256(
            self.spec.model_dump_json(
                exclude={"model", "revision", "max_norm", "int8"}, exclude_defaults=True
            ).encode()
        )
        for path in sorted(self.folder.glob("model*.safetensors")):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:16]

    def encode(self, windows: Sequence[Window], residual: Tensor | None = None) -> Encoding:
        """Run one pass. Give `residual` where the reader's output is already known."""
        caches = self.kv_caches.of(windows) if residual is None else {}
        if residual is None:
            with torch.inference_mode():
                residual = self._read_growing(windows, caches) if caches else self.reader.residual(windows)
            self._untrimmed += len(residual)
            if self._untrimmed > _TRIM_BATCHES * self.batch_tokens:
                self._untrimmed = 0
                trim_heap()
        keep = torch.linalg.vector_norm(residual, dim=1) <= self.spec.max_norm
        growing = {index: cache.advance(windows[index]) for index, cache in caches.items()}
        return Encoding(windows, lay_out(windows, self.device), residual, keep, self.sae, growing)

    def _read_growing(self, windows: Sequence[Window], caches: dict[int, KvCache]) -> Tensor:
        """Return the residual of a pass in which some windows have a cache."""
        assert self._extend
        grown = self._extend([(windows[index], cache) for index, cache in caches.items()])
        parts = dict(zip(caches, grown, strict=True))
        if others := {index: window for index, window in enumerate(windows) if index not in caches}:
            lengths = [len(window.tokens) - 1 for window in others.values()]
            parts.update(zip(others, self.reader.residual(list(others.values())).split(lengths), strict=True))
        return torch.cat([parts[index] for index in range(len(windows))])


def choose_device(name: str) -> torch.device:
    if name == "auto":
        if not torch.cuda.is_available():
            return torch.device("cpu")
        try:
            return choose_device("cuda")
        except MonitorError as error:
            logging.getLogger(__name__).warning("%s; using the CPU", error)
            return torch.device("cpu")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise MonitorError("bad setting: device must be auto, cpu, cuda or cuda:N")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise MonitorError(f"the device {name} is not available")
    if device.type == "cuda" and not support.has_kernels(device):
        raise MonitorError(
            f"torch {torch.__version__} has no kernels for {torch.cuda.get_device_name(device)}"
        )
    return device


def choose_precision(name: Precision | str, device: torch.device, int8_passed: bool) -> Precision:
    if name == "int8" and not can_pack(device, "int8"):
        raise MonitorError("int8 needs Linux, and an x86 CPU as the device")
    if name in ("float32", "bfloat16"):
        return name
    if device.type == "cuda":
        # Flash attention and fast bfloat16 both start with Ampere.
        return "bfloat16" if torch.cuda.get_device_capability(device)[0] >= 8 else "float32"
    if (name == "int8" or int8_passed) and can_pack(device, "int8"):
        from monitor.encoder.cpu.ops import int8_works  # only int8 needs Numba

        if int8_works():
            return "int8"
    return "float32"
