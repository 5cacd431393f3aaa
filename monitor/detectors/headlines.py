"""The verdict's `headline` view: a sparse feature vector, a sentiment, and the tree's prediction."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from monitor.detectors.probes import Heads, PassResult, Probe
from monitor.detectors.tree import Tree
from monitor.schema.verdict import SENTIMENTS, Headline, Vector

SENTIMENT = "sentiment"  # the head that rates a headline


class Peaks(NamedTuple):
    """The highest activation of each feature that was active."""

    ids: NDArray[np.int32]
    values: NDArray[np.float32]


class HeadlineReading(NamedTuple):
    peaks: Peaks
    scores: list[float] | None  # by sentiment; None where the profile has no such head


def sparse_rows(peaks: Tensor) -> list[Peaks]:
    """Turn a [passages, features] table into one sparse row for each passage."""
    # NumPy scans booleans several times as fast as floats.
    rows = ((row, np.flatnonzero(row != 0).astype(np.int32)) for row in peaks.cpu().numpy())
    return [Peaks(ids, row[ids]) for row, ids in rows]


def vector_of(passages: Sequence[Peaks], size: int) -> NDArray[np.float64]:
    """Return a whole headline's vector, as it is published and as trees read it."""
    vector = np.zeros(size)
    for ids, values in passages:
        vector[ids] = np.maximum(vector[ids], values.astype(np.float64).round(3))
    return vector


class HeadlineView:
    def __init__(self, heads: Heads, labels: Sequence[str], tree: Tree | None) -> None:
        self.probe = Probe(SENTIMENT, heads.get(SENTIMENT))
        self._labels, self._tree = labels, tree

    def read(self, result: PassResult, wanted: Sequence[bool]) -> list[HeadlineReading | None]:
        """Read the passages that are `wanted`, and give None for the others."""
        readings: list[HeadlineReading | None] = [None] * len(wanted)
        if rows := [index for index, headline in enumerate(wanted) if headline]:
            last = [result.passages[row][-1] for row in rows]  # each has seen its whole passage
            rated = _softmax(result.logits(SENTIMENT)[last]) if self.probe.head else [None] * len(rows)
            for row, peaks, scores in zip(rows, sparse_rows(result.encoding.peaks[rows]), rated, strict=True):
                readings[row] = HeadlineReading(peaks, scores)
        return readings

    def judge(self, readings: Sequence[HeadlineReading]) -> Headline:
        vector = vector_of([reading.peaks for reading in readings], len(self._labels))
        ids = np.flatnonzero(vector != 0)
        rated = [reading.scores for reading in readings if reading.scores is not None]
        scores = {name: sum(each) / len(each) for name, *each in zip(SENTIMENTS, *rated, strict=True) if each}
        return Headline(
            features=Vector(ids=ids.tolist(), values=vector[ids].tolist()),
            sentiment=max(scores, key=scores.__getitem__, default=None),
            scores={name: round(score, 4) for name, score in scores.items()},
            prediction=self._tree.predict(vector, self._labels) if self._tree else None,
        )


def _softmax(logits: NDArray[np.float64]) -> list[list[float]]:
    odds = np.exp(logits - logits.max(1, keepdims=True))
    rows: list[list[float]] = (odds / odds.sum(1, keepdims=True)).tolist()
    return rows
