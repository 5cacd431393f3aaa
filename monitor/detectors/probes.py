"""What detectors ask a pass to measure, and the result of fixed shape that a back end gives them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from monitor.detectors.head import Head
from monitor.encoder.encoder import Encoding


class Probe(NamedTuple):
    """A head to run, a set of SAE features to sum, or both. Results are looked up by its name."""

    name: str
    head: Head | None = None
    features: Sequence[int] | None = None


@dataclass
class Probes:
    """Every probe of a profile, with its columns in a pass's result."""

    heads: list[Head] = field(default_factory=list)
    feature_sets: list[Sequence[int]] = field(default_factory=list)
    head_columns: dict[str, slice] = field(default_factory=dict)
    set_columns: dict[str | None, int] = field(default_factory=lambda: {None: 0})  # None: all features

    @classmethod
    def of(cls, probes: Iterable[Probe]) -> "Probes":
        merged, width = cls(), 0
        for probe in probes:
            if probe.head is not None:
                merged.heads.append(probe.head)
                merged.head_columns[probe.name] = slice(width, width := width + probe.head.shape.outputs)
            if probe.features is not None:
                merged.feature_sets.append(probe.features)
                merged.set_columns[probe.name] = len(merged.feature_sets)
        return merged

    def membership(self, size: int) -> Tensor:
        """Return a [features, 1 + sets] table, with a one where a set holds a feature."""
        table = torch.zeros(size, 1 + len(self.feature_sets))
        for column, features in enumerate([range(size), *self.feature_sets]):
            table[list(features), column] = 1
        return table


class PassResult(NamedTuple):
    """One pass over S segments in P passages. The arrays are on the host, and `encoding` on the device.

    A back end may leave the activation of a segment at zero if it is only context.
    """

    probes: Probes
    all_logits: NDArray[np.float64]  # [S, outputs of every head]
    all_activation: NDArray[np.float64]  # [S, 1 + sets] summed over all features, then over each set
    all_active: NDArray[np.float64]  # [P, 1 + sets] distinct active features, likewise
    encoding: Encoding  # for evidence, headline vectors and drift
    tally: NDArray[np.float64] | None = None  # drift's, of all passages but headlines, if the pass made it

    @property
    def passages(self) -> list[range]:
        return self.encoding.layout.passages

    def logits(self, probe: str) -> NDArray[np.float64]:
        """Return a head's [S, outputs] logits."""
        return self.all_logits[:, self.probes.head_columns[probe]]

    def activation(self, probe: str | None = None) -> NDArray[np.float64]:
        """Return each segment's summed activation on a probe's features, or on all of them."""
        return self.all_activation[:, self.probes.set_columns[probe]]

    def active(self, probe: str | None = None) -> NDArray[np.float64]:
        """Return how many of a probe's features, or of all, are active in each passage."""
        return self.all_active[:, self.probes.set_columns[probe]]


Heads = Mapping[str, Head]
