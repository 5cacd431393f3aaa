"""A detector that watches SAE features, with no training. A sentence scores their share of its activation."""

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt
from torch import Tensor

from monitor.detectors import evidence
from monitor.detectors.base import ModelDetector
from monitor.detectors.probes import PassResult, Probe
from monitor.encoder.encoder import Encoding
from monitor.schema.detectors import DetectorSpec

_TINY = 1e-9  # stands in for the total of a sentence with no active feature


class FeaturesSpec(DetectorSpec):
    kind: str = "features"
    features: list[NonNegativeInt] = Field(min_length=1)

    def watched_features(self) -> list[int]:
        return self.features


class FeaturesDetector(ModelDetector):
    spec_type = FeaturesSpec
    spec: FeaturesSpec

    def probe(self) -> Probe:
        return Probe(self.name, features=self.spec.features)

    def score_pass(self, result: PassResult) -> NDArray[np.float64]:
        shares: NDArray[np.float64] = result.activation(self.name) / result.activation().clip(_TINY)
        return shares.clip(0, 1)

    def score_isolated(self, isolated: Encoding) -> Tensor:
        return evidence.by_feature(isolated, self.effects(isolated)).sum(1)

    def effects(self, isolated: Encoding) -> Tensor:
        token, feature, value = isolated.features
        watched = torch.isin(feature, torch.tensor(self.spec.features, device=feature.device))
        totals = isolated.totals.sum(1).clamp_min(_TINY)[isolated.window_of_token[token]]
        return value * watched * evidence.in_sentence(isolated) / totals


KIND = FeaturesDetector
