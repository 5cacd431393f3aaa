"""Run a pass by replaying CUDA graphs, and wait for the device only once."""

import threading
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from monitor.detectors.probes import PassResult
from monitor.encoder.cuda import inputs
from monitor.encoder.cuda.graphs import Graphs
from monitor.encoder.cuda.inputs import Shape
from monitor.encoder.encoder import Encoding
from monitor.encoder.packing import lay_out
from monitor.encoder.windows import Window
from monitor.engine.backend import PlainBackend
from monitor.engine.fused.forward import Forward, Measures

_MOST_CELLS = 1 << 28  # limits a graph's dense [tokens, features] matrix


class FusedBackend:
    """Gives the results of `plain`, which also serves the passes that this cannot.

    It sets `launched` when the device has a pass's work, and the host has nothing to do but wait.
    """

    def __init__(self, plain: PlainBackend, launched: threading.Event) -> None:
        self._plain, self._encoder, self._launched = plain, plain.encoder, launched
        sizes = [size for size in inputs.SIZES if size * self._encoder.sae.size <= _MOST_CELLS]
        needed = 1 + sum(size < self._encoder.batch_tokens for size in sizes)
        self.shapes = [Shape.of_graph(size) for size in sizes[:needed]]
        self._forward = Forward(self._encoder, plain.probes)
        self._graphs = Graphs(self._forward, self.shapes, self._encoder.device)

    def run(self, windows: Sequence[Window]) -> PassResult:
        return self.replay(windows) or self._plain.run(windows)

    @torch.no_grad()
    def replay(self, windows: Sequence[Window]) -> PassResult | None:
        """Return None if a window fits no graph, or if a result is not finite, as when float16 overflows."""
        if not (groups := inputs.group(windows, self.shapes)):
            return None
        headlines = any(window.headline for window in windows)
        copies, residuals, keeps, peaks = [], [], [], []
        for group in groups:
            # These copies are queued behind the replay and ahead of the next, which overwrites the outputs.
            outputs, used = self._graphs.replay(group.windows, group.graph), group.used
            copies.append(outputs.measures.to("cpu", non_blocking=True, copy=True))
            residuals.append(outputs.residual[: used.tokens].clone())
            keeps.append(outputs.keep[: used.tokens].clone())
            if headlines:
                peaks.append(outputs.peaks[: used.passages].to(torch.float32, copy=True))
        self._launched.set()
        layout = lay_out(windows, self._encoder.device)
        encoding = Encoding(windows, layout, _joined(residuals), _joined(keeps), self._encoder.sae)
        if headlines:
            encoding.peaks = _joined(peaks)
        self._graphs.wait()
        parts = [
            self._forward.unpack(copy.numpy(), group) for copy, group in zip(copies, groups, strict=True)
        ]
        whole = Measures(*map(np.concatenate, zip(*parts, strict=True))) if len(parts) > 1 else parts[0]
        if not all(np.isfinite(each).all() for each in whole):
            return None
        tally = whole.tally.reshape(len(parts), -1).sum(0)
        return PassResult(self._plain.probes, whole.logits, whole.activation, whole.active, encoding, tally)


def _joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)
