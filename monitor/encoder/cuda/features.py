"""The SAE and the pools of its features, with shapes that do not depend on how many are active."""

from typing import NamedTuple

import torch
from torch import Tensor

from monitor.encoder.cuda import kernels
from monitor.encoder.cuda.inputs import Inputs
from monitor.encoder.cuda.support import FEATURE_BLOCK
from monitor.encoder.sae import Sae


class Pools(NamedTuple):
    activation: Tensor  # [S, sets] summed over each set; zero for a segment that is only context
    active: Tensor  # [P, sets] distinct active features
    peaks: Tensor  # [P, features] in the dtype of the SAE's encoder
    fired: Tensor  # [features] the tokens of chat passages on which each was active


class FusedSae:
    """Pools a ReLU or JumpReLU SAE's features. `membership` [features, sets] says which sets hold each."""

    def __init__(self, sae: Sae, membership: Tensor, dtype: torch.dtype) -> None:
        self._sae, self._decoder = sae, sae.decoder.to(dtype)
        self._membership = membership.T.contiguous().to(sae.decoder.device)

    def pool(self, pre_activations: Tensor, keep: Tensor, inputs: Inputs) -> Pools:
        (sets, size), passages = self._membership.shape, len(inputs.passages)
        blocks = size // FEATURE_BLOCK
        peaks, fired = pre_activations.new_zeros(passages, size), inputs.tokens.new_zeros(size)
        activation = self._membership.new_zeros(len(inputs.bounds), blocks, sets)
        active = self._membership.new_zeros(passages, blocks, sets)
        read = pre_activations, self._sae.threshold, keep, inputs.bounds, inputs.passages, self._membership
        kernels.pool_features[(blocks, passages)](
            *read, peaks, activation, active, fired, size, sets, 8, FEATURE_BLOCK
        )
        return Pools(activation.sum(1), active.sum(1), peaks, fired)

    def reconstruct(self, pre_activations: Tensor) -> Tensor:
        """Return what `Sae.decode` does for the features of these tokens."""
        values = pre_activations * (pre_activations > self._sae.threshold)
        return values.to(self._decoder.dtype) @ self._decoder + self._sae.decoder_bias
