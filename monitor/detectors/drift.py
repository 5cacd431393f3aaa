"""How far recent chat traffic lies from the text that the profile was calibrated on."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from monitor.encoder.encoder import Encoding
from monitor.profile.profile import Profile

HALF_LIFE = 20_000  # tokens
ENOUGH = 5_000  # tokens; with fewer, chance alone gives a large distance
_SAMPLED = 8  # reconstructing one token in this many is enough for an average
_MOVERS = 5


class DriftReport(NamedTuple):
    reconstruction_error: float  # the part of the residual that the SAE leaves unexplained
    reference_error: float
    distance: float  # Jensen-Shannon divergence of feature frequencies, in bits: 0 to 1
    movers: list[tuple[int, str, float]]  # feature, label, log2 of its frequency over the reference


def tally(encoding: Encoding, counted: Tensor) -> Tensor:
    """Over the `counted` [N] tokens: how often each feature fired, then tokens, error and energy."""
    token, feature, _ = encoding.features
    counted = counted & encoding.keep
    fired = torch.bincount(feature[counted[token]], minlength=encoding.sae.size)
    sampled = torch.arange(0, len(counted), _SAMPLED, device=counted.device)
    sample = encoding.residual[::_SAMPLED]
    rebuilt = encoding.sae.decode(encoding.features.of(sampled), len(sample))
    squares = torch.stack([(sample - rebuilt).square().sum(1), sample.square().sum(1)]) * counted[::_SAMPLED]
    return torch.cat([fired, counted.sum()[None], squares.sum(1)]).double()


class Drift:
    """Counts fade by tokens read, not by time, so a quiet hour neither raises nor hides drift."""

    def __init__(self, profile: Profile) -> None:
        self._reference = profile.reference.double()
        self._labels = profile.labels
        self._recent = torch.zeros_like(self._reference)
        self._lock = threading.Lock()

    def observe(self, encoding: Encoding, wanted: Sequence[bool]) -> None:
        layout = encoding.layout
        counted = torch.tensor([*wanted, False], device=layout.passage.device)[layout.passage[layout.segment]]
        new = tally(encoding, counted).cpu()
        with self._lock:
            self._recent = self._recent * 0.5 ** (float(new[-3]) / HALF_LIFE) + new

    def report(self) -> DriftReport | None:
        with self._lock:
            recent = self._recent
        if recent[-3] < ENOUGH:
            return None
        now, then = ((counts[:-3] + 0.5) / (counts[:-3] + 0.5).sum() for counts in (recent, self._reference))
        middle = (now + then) / 2
        parts = (now * (now / middle).log2() + then * (then / middle).log2()) / 2
        moved = parts.topk(min(_MOVERS, len(parts))).indices.tolist()
        return DriftReport(
            float(recent[-2] / recent[-1]),
            float(self._reference[-2] / self._reference[-1]),
            float(parts.sum()),
            [(i, self._labels[i], float((now[i] / then[i]).log2())) for i in moved],
        )
