"""A headline's sparse feature vector and its sentiment."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.detectors.head import at_end
from monitor.encoder.encoder import Encoding
from monitor.profile.profile import Profile
from monitor.verdict import SENTIMENTS, Headline, Vector


class HeadlineReading(NamedTuple):
    ids: NDArray[np.int32]
    values: NDArray[np.float32]
    scores: NDArray[np.float32]


class HeadlineDetector:
    def __init__(self, profile: Profile) -> None:
        self._head = profile.heads["sentiment"]
        self._size = len(profile.labels)

    def read(self, encoding: Encoding, wanted: Sequence[bool]) -> list[HeadlineReading | None]:
        readings: list[HeadlineReading | None] = [None] * len(wanted)
        if rows := [index for index, headline in enumerate(wanted) if headline]:
            scores = at_end(self._head.logits(encoding), encoding.layout.passages)[rows].softmax(1)
            for row, peaks, own in zip(
                rows, encoding.peaks[rows].cpu().numpy(), scores.cpu().numpy(), strict=True
            ):
                ids = np.flatnonzero(peaks).astype(np.int32)
                readings[row] = HeadlineReading(ids, peaks[ids], own.copy())
        return readings

    def judge(self, readings: Sequence[HeadlineReading]) -> Headline:
        peaks = np.zeros(self._size)
        for reading in readings:
            peaks[reading.ids] = np.maximum(peaks[reading.ids], reading.values)
        ids = np.flatnonzero(peaks)
        scores = np.mean([reading.scores for reading in readings], axis=0, dtype=float)
        return Headline(
            features=Vector(ids=ids.tolist(), values=peaks[ids].round(3).tolist()),
            sentiment=SENTIMENTS[scores.argmax()],
            scores=dict(zip(SENTIMENTS, scores.round(4).tolist(), strict=True)),
        )
