"""Choose the reader that can run a model, and prepare its output as the SAE expects it."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from monitor.encoder.checkpoint import Checkpoint
from monitor.encoder.linear import linear_dtype, make_linear
from monitor.encoder.ops import TorchOps
from monitor.encoder.reader import Extend, PackedReader, Reader
from monitor.encoder.spec import ReaderSpec
from monitor.encoder.windows import Window
from monitor.schema.errors import MonitorError
from monitor.schema.options import Precision


def runs_packed(folder: Path, spec: ReaderSpec) -> bool:
    """Say whether the packed reader covers this model and hook, so that TransformerLens is not needed."""
    return spec.hook is None and Checkpoint(folder).packable


def open_reader(folder: Path, spec: ReaderSpec, device: torch.device, precision: Precision) -> Reader:
    reader: Reader
    if runs_packed(folder, spec):
        reader = _open_packed(Checkpoint(folder), spec, device, precision)
    elif precision == "int8":
        raise MonitorError("this model or hook runs through TransformerLens, which has no int8")
    else:
        from monitor.encoder.lens import LensReader  # it takes seconds to import

        reader = LensReader(folder, spec.layers, spec.hook_name, device, getattr(torch, precision))
    return _NormalizedReader(reader, spec) if spec.centered or spec.normalization != "none" else reader


def unwrapped(reader: Reader) -> tuple[Reader, Callable[[Tensor], Tensor]]:
    """Return the reader of the model's own residual, and the function that prepares that for the SAE."""
    return (
        (reader.inner, reader.normalize) if isinstance(reader, _NormalizedReader) else (reader, lambda x: x)
    )


def extender(reader: Reader) -> Extend | None:
    """Return the reader's way to read only the new tokens of growing windows, if it has one."""
    if isinstance(reader, _NormalizedReader) and (extend := extender(reader.inner)):
        return lambda growing: [reader.normalize(each) for each in extend(growing)]
    return reader.extend if isinstance(reader, PackedReader) else None


def _open_packed(
    checkpoint: Checkpoint, spec: ReaderSpec, device: torch.device, precision: Precision
) -> Reader:
    reader = partial(PackedReader, checkpoint, spec.layers, spec.bos, device)
    if precision == "int8":
        from monitor.encoder.cpu.ops import Int8Ops  # only int8 needs Numba

        return reader(Int8Ops(checkpoint.config))
    linear = partial(make_linear, device=device, precision=precision)
    return reader(TorchOps(checkpoint.config, device, linear, linear_dtype(precision)))


class _NormalizedReader:
    """Centres and normalises a reader's output as the SAE expects.

    Doing so here, not in the SAE, keeps the SAE's decoder rows in the units of the residual that heads read.
    """

    def __init__(self, reader: Reader, spec: ReaderSpec) -> None:
        self.inner, self._spec = reader, spec

    def residual(self, windows: Sequence[Window]) -> Tensor:
        return self.normalize(self.inner.residual(windows))

    def normalize(self, x: Tensor) -> Tensor:
        normalization = self._spec.normalization
        if self._spec.centered or normalization == "layer_norm":
            x = x - x.mean(1, keepdim=True)
        if normalization == "layer_norm":
            return x / (x.std(1, keepdim=True) + 1e-5)
        if normalization == "constant_norm_rescale":
            x = torch.nn.functional.normalize(x, dim=1) * x.shape[1] ** 0.5
        return x
