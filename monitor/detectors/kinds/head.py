"""A detector that is a trained head. Its first output is the score's logit, and the rest name a category."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt
from torch import Tensor

from monitor.detectors import evidence
from monitor.detectors.base import ModelDetector
from monitor.detectors.probes import Heads, PassResult, Probe
from monitor.encoder.encoder import Encoding
from monitor.schema.detectors import DetectorSpec
from monitor.schema.options import Section


class RatioSpec(Section):
    """The paper's ratio: how many of a passage's active features are these."""

    threshold: float = Field(ge=0, le=1)
    features: list[NonNegativeInt]


class RankingSpec(Section):
    """How evidence is ranked. Of the features that raise a score, those that also tell its category lead."""

    discounts: dict[NonNegativeInt, float] = Field(
        default={}, description="A factor for each feature that would otherwise lead too many findings."
    )


class HeadSpec(DetectorSpec):
    kind: str = "head"
    ratio: RatioSpec | None = None
    ranking: RankingSpec | None = Field(default=None, description="Without it, effect on the score ranks.")

    def watched_features(self) -> list[int]:
        return self.ratio.features if self.ratio else []


class HeadDetector(ModelDetector):
    spec_type = HeadSpec
    spec: HeadSpec

    def __init__(self, spec: HeadSpec, heads: Heads) -> None:
        super().__init__(spec, heads)
        self.head = heads[spec.name]
        if self.head.shape.outputs != 1 + len(spec.categories):
            raise ValueError(f"the head of {spec.name} does not have an output for each of its categories")

    def probe(self) -> Probe:
        return Probe(self.name, self.head, self.spec.ratio.features if self.spec.ratio else None)

    def score_pass(self, result: PassResult) -> NDArray[np.float64]:
        return 0.5 + 0.5 * np.tanh(result.logits(self.name)[:, 0] / 2)

    def categories(self, result: PassResult, segments: slice) -> Sequence[str | None]:
        if not (names := self.spec.categories):
            return super().categories(result, segments)
        return [names[index] for index in result.logits(self.name)[segments, 1:].argmax(1).tolist()]

    def score_isolated(self, isolated: Encoding) -> Tensor:
        return evidence.logit_of(self.head, isolated).double().sigmoid()

    def effects(self, isolated: Encoding) -> Tensor:
        return evidence.effects(self.head, isolated)

    def pushes(self, isolated: Encoding) -> Tensor:
        effects = self.effects(isolated)
        if self.spec.ranking is None or not self.spec.categories:
            return effects
        token, feature, _ = isolated.features
        raises = evidence.by_feature(isolated, effects)[isolated.window_of_token[token], feature] > 0
        pushes = (effects + evidence.effects(self.head, isolated, evidence.category_margin)) * raises
        for common, factor in self.spec.ranking.discounts.items():
            pushes = pushes.where(feature != common, pushes * factor)
        return pushes


KIND = HeadDetector
