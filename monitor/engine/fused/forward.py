"""The function that a graph captures: the reader, the SAE, the heads and drift's counts, at a fixed shape."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from monitor.detectors.drift import SAMPLED, joined_tally
from monitor.detectors.fused_heads import fuse_heads
from monitor.detectors.probes import Probes
from monitor.encoder.cuda.features import FusedSae
from monitor.encoder.cuda.inputs import Group, Inputs
from monitor.encoder.cuda.reader import FusedReader
from monitor.encoder.encoder import Encoder
from monitor.encoder.linear import linear_dtype
from monitor.encoder.reader import PackedReader
from monitor.encoder.readers import unwrapped


class Outputs(NamedTuple):
    """Holds a pass's outputs on the device, spare rows included."""

    measures: Tensor  # all that the host needs, end to end, so that it takes one copy
    residual: Tensor
    keep: Tensor
    peaks: Tensor


class Measures(NamedTuple):
    """Holds the `measures` of a pass on the host, without the spare rows."""

    logits: NDArray[np.float64]
    activation: NDArray[np.float64]
    active: NDArray[np.float64]
    tally: NDArray[np.float64]
    norms: NDArray[np.float64]  # their sum, which is not finite if any residual is not


class Forward:
    def __init__(self, encoder: Encoder, probes: Probes) -> None:
        reader, self._normalize = unwrapped(encoder.reader)
        assert isinstance(reader, PackedReader)
        dtype = linear_dtype(encoder.precision)
        self._reader, self._sae, self._max_norm = FusedReader(reader), encoder.sae, encoder.spec.max_norm
        self._features = FusedSae(encoder.sae, probes.membership(encoder.sae.size), dtype)
        # Heads need the three more bits that float16 has, and not the range of bfloat16.
        self._heads = fuse_heads(
            probes.heads, encoder.device, torch.float16 if dtype.itemsize == 2 else dtype
        )
        self._outputs = sum(head.shape.outputs for head in probes.heads)
        self._sets = 1 + len(probes.feature_sets)

    def __call__(self, inputs: Inputs) -> Outputs:
        residual = self._normalize(self._reader.residual(inputs))
        norms = torch.linalg.vector_norm(residual, dim=1)
        keep, pre_activations = norms <= self._max_norm, self._sae.pre_activations(residual)
        pools = self._features.pool(pre_activations, keep, inputs)
        rebuilt = self._features.reconstruct(pre_activations[::SAMPLED])
        tally = joined_tally(pools.fired, inputs.in_chat * keep, residual, rebuilt)
        logits = [block.logits(residual, keep, inputs.bounds) for block in self._heads]
        by_segment = torch.cat([*logits, pools.activation], dim=1)
        measures = torch.cat([by_segment.flatten(), pools.active.flatten(), tally, norms.sum()[None]])
        return Outputs(measures, residual, keep, pools.peaks)

    def unpack(self, measures: NDArray[np.float32], group: Group) -> Measures:
        """Cut up the host's copy of `Outputs.measures`. The result shares no memory with it."""
        (_, used, graph), width = group, self._outputs + self._sets
        ends = np.cumsum([graph.segments * width, graph.passages * self._sets]).tolist()
        by_segment = measures[: ends[0]].reshape(-1, width)[: used.segments]
        active = measures[ends[0] : ends[1]].reshape(-1, self._sets)[: used.passages]
        logits, activation = by_segment[:, : self._outputs], by_segment[:, self._outputs :]
        parts = logits, activation, active, measures[ends[1] : -1], measures[-1:]
        return Measures(*(part.astype(np.float64) for part in parts))
