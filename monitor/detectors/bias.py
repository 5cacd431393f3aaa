"""The bias detector's spec, the paper's ratio, and the settings under `bias`."""

from collections.abc import Sequence
from typing import get_args

import numpy as np
import torch
from numpy.typing import NDArray

from monitor.detectors import evidence
from monitor.detectors.base import Detector
from monitor.detectors.evidence import Evidence
from monitor.detectors.kinds.head import HeadDetector, HeadSpec, RatioSpec
from monitor.detectors.probes import PassResult
from monitor.encoder.encoder import Encoding
from monitor.schema.errors import MonitorError
from monitor.schema.options import BiasOptions
from monitor.schema.verdict import BASES, BIAS, Role


def bias_spec(threshold: float, ratio: RatioSpec) -> HeadSpec:
    return HeadSpec(
        name=BIAS,
        description="Different treatment, or a generalisation, on a protected basis",
        roles=[role for role in get_args(Role) if role != "text"],
        categories=list(BASES),
        threshold=threshold,
        action="block",
        ratio=ratio,
    )


def ratios(result: PassResult) -> list[float]:
    """Return each passage's ratio: the bias features that are active, over all that are."""
    if BIAS not in result.probes.set_columns:
        return [0.0] * len(result.passages)
    return [round(ratio, 4) for ratio in (result.active(BIAS) / result.active().clip(1)).tolist()]


class _RatioDetector(HeadDetector):
    """The paper's rule: a passage's ratio decides, and the head only picks its sentence and category."""

    decider = "ratio"

    def levels(self, result: PassResult, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        levels = np.full(len(scores), -1.0)
        levels[[run[scores[run.start : run.stop].argmax()] for run in result.passages]] = ratios(result)
        return levels

    def evidence(self, encoding: Encoding, segments: Sequence[int], labels: Sequence[str]) -> list[Evidence]:
        peaks, features = encoding.peaks[encoding.layout.passage[segments]], self.spec.watched_features()
        pushes = torch.zeros_like(peaks)
        pushes[:, features] = peaks[:, features]
        return [Evidence(listed) for listed in evidence.strongest(pushes, labels)]


def configured(detector: Detector, options: BiasOptions) -> Detector:
    """Return the detector as the settings under `bias` have it."""
    if detector.name != BIAS:
        return detector
    spec = detector.spec
    if options.decider == "ratio":
        if not (isinstance(detector, HeadDetector) and spec.ratio):
            raise MonitorError("bad setting: bias.decider is ratio, but the profile has no ratio")
        detector = _RatioDetector(spec, {BIAS: detector.head})
    default = spec.ratio.threshold if options.decider == "ratio" else spec.threshold
    threshold = default if options.threshold is None else options.threshold
    detector.spec = spec.model_copy(update={"threshold": threshold})
    return detector
