"""Measure how far recent chat traffic lies from the text that the profile was calibrated on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from monitor.encoder.encoder import Encoding

HALF_LIFE = 20_000  # tokens
ENOUGH = 5_000  # tokens; with fewer, chance alone gives a large distance
SAMPLED = 8  # reconstructing one token in this many is enough for an average
_MOVERS = 5


class DriftReport(NamedTuple):
    reconstruction_error: float  # the part of the residual that the SAE leaves unexplained
    reference_error: float
    distance: float  # Jensen-Shannon divergence of feature frequencies, in bits: 0 to 1
    movers: list[tuple[int, str, float]]  # feature, label, log2 of its frequency over the reference


class _Counts(NamedTuple):
    """The parts of a tally."""

    fired: NDArray[np.float64]  # [features] tokens on which each fired
    tokens: float
    squared_error: float
    squared_norm: float

    @classmethod
    def of(cls, tally: NDArray[np.float64]) -> "_Counts":
        return cls(tally[:-3], *tally[-3:].tolist())

    @property
    def frequencies(self) -> NDArray[np.float64]:
        return (self.fired + 0.5) / float((self.fired + 0.5).sum())

    @property
    def error(self) -> float:
        return self.squared_error / self.squared_norm if self.squared_norm else 0.0


def tally(encoding: Encoding, counted: Tensor) -> Tensor:
    """Count over the [N] `counted` tokens, into one vector that can be added up and stored."""
    token, feature, _ = encoding.features
    counted = counted & encoding.keep
    fired = torch.bincount(feature[counted[token]], minlength=encoding.sae.size)
    sampled = torch.arange(0, len(counted), SAMPLED, device=counted.device)
    rebuilt = encoding.sae.decode(encoding.features.of(sampled), len(sampled))
    return joined_tally(fired, counted, encoding.residual, rebuilt).double()


def joined_tally(fired: Tensor, counted: Tensor, residual: Tensor, rebuilt: Tensor) -> Tensor:
    """Lay a tally out, given the SAE's reconstruction of one token in `SAMPLED`."""
    sample = residual[::SAMPLED]
    squares = torch.stack([(sample - rebuilt).square().sum(1), sample.square().sum(1)]) * counted[::SAMPLED]
    return torch.cat([fired, counted.sum()[None], squares.sum(1)])


class Drift:
    """Counts fade by tokens read, not by time, so a quiet hour neither raises nor hides drift."""

    def __init__(self, reference: Tensor, labels: Sequence[str]) -> None:
        stored = reference.cpu().double().numpy()
        self._reference, self._labels = _Counts.of(stored), labels
        self._recent = np.zeros_like(stored)  # replaced, never changed, so other threads can read it

    def observe(
        self, encoding: Encoding, wanted: Sequence[bool], known: NDArray[np.float64] | None = None
    ) -> None:
        """Count the passages that are `wanted`. Give their tally where it is `known` already."""
        if not any(wanted):
            return
        new = tally(encoding, encoding.layout.tokens_in(wanted)).cpu().numpy() if known is None else known
        self._recent = self._recent * 0.5 ** (_Counts.of(new).tokens / HALF_LIFE) + new

    def report(self) -> DriftReport | None:
        """Compare recent traffic with the reference. Return None until there has been enough."""
        recent = _Counts.of(self._recent)
        if recent.tokens < ENOUGH:
            return None
        now, then = recent.frequencies, self._reference.frequencies
        middle = (now + then) / 2
        parts = (now * np.log2(now / middle) + then * np.log2(then / middle)) / 2
        moved = np.argsort(-parts)[:_MOVERS].tolist()
        return DriftReport(
            recent.error,
            self._reference.error,
            float(parts.sum()),
            [(i, self._labels[i], float(np.log2(now[i] / then[i]))) for i in moved],
        )
