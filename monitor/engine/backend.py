"""A back end runs one pass, from windows to the result that every detector reads."""

from collections.abc import Sequence
from typing import Protocol

import torch

from monitor.detectors.probes import PassResult, Probes
from monitor.detectors.stacked import StackedHeads
from monitor.encoder.encoder import Encoder, Encoding
from monitor.encoder.windows import Window


class Backend(Protocol):
    def run(self, windows: Sequence[Window]) -> PassResult: ...


class PlainBackend:
    """Runs the encoder, and then all probes in plain PyTorch, with one copy of their results to the host."""

    def __init__(self, encoder: Encoder, probes: Probes) -> None:
        self.encoder, self.probes = encoder, probes
        for head in probes.heads:
            head.to(encoder.device)  # evidence differentiates each head by itself
        self._heads = StackedHeads(probes.heads, encoder.device) if probes.heads else None
        self._member = probes.membership(encoder.sae.size).to(encoder.device)

    def run(self, windows: Sequence[Window]) -> PassResult:
        return self.measure(self.encoder.encode(windows))

    def measure(self, encoding: Encoding) -> PassResult:
        """Run the probes on the reader's output."""
        layout, (token, feature, value) = encoding.layout, encoding.features
        logits = [self._heads.logits(encoding)] if self._heads else []
        activation = value.new_zeros(len(layout.passage), self._member.shape[1])
        activation.index_add_(0, layout.segment[token], self._member[feature] * value[:, None])
        by_segment = torch.cat([*logits, activation], dim=1)
        active = encoding.peaks.sign() @ self._member
        flat = torch.cat([by_segment.flatten(), active.flatten(), encoding.residual.sum()[None]]).cpu()
        if not flat.isfinite().all():
            raise FloatingPointError("the reader's output is not finite")  # NaN would pass as clean
        values, cut, sets = flat.double().numpy(), by_segment.numel(), self._member.shape[1]
        table = values[:cut].reshape(by_segment.shape)
        return PassResult(
            self.probes, table[:, :-sets], table[:, -sets:], values[cut:-1].reshape(active.shape), encoding
        )
