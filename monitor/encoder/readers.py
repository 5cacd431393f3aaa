"""Choose the reader that can run a model, and prepare its output as the SAE expects it."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from monitor.encoder.checkpoint import Checkpoint
from monitor.encoder.reader import PackedReader, Reader
from monitor.encoder.spec import ReaderSpec
from monitor.encoder.windows import Window
from monitor.errors import MonitorError
from monitor.options import Precision


def runs_packed(folder: Path, spec: ReaderSpec) -> bool:
    return spec.hook is None and Checkpoint(folder).packable


def open_reader(folder: Path, spec: ReaderSpec, device: torch.device, precision: Precision) -> Reader:
    reader: Reader
    if runs_packed(folder, spec):
        reader = PackedReader(Checkpoint(folder), spec.layers, spec.bos, device, precision)
    elif precision == "int8":
        raise MonitorError("this model or hook runs through TransformerLens, in float32 or bfloat16 only")
    else:
        from monitor.encoder.lens import LensReader  # seconds of imports

        reader = LensReader(folder, spec.layers, spec.hook_name, device, getattr(torch, precision))
    return _Prepared(reader, spec) if spec.centered or spec.normalization != "none" else reader


class _Prepared:
    """Done here and not in the SAE, so that decoder rows are in the units of the residual that heads read."""

    def __init__(self, reader: Reader, spec: ReaderSpec) -> None:
        self._reader, self._spec = reader, spec

    def residual(self, windows: Sequence[Window]) -> Tensor:
        x, normalization = self._reader.residual(windows), self._spec.normalization
        if self._spec.centered or normalization == "layer_norm":
            x = x - x.mean(1, keepdim=True)
        if normalization == "layer_norm":
            return x / (x.std(1, keepdim=True) + 1e-5)
        if normalization == "constant_norm_rescale":
            x = torch.nn.functional.normalize(x, dim=1) * x.shape[1] ** 0.5
        return x
