"""What a kind of detector implements. It scores sentences, and the policy decides what follows."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from monitor.detectors.evidence import Evidence, by_feature, by_token, isolate, strongest
from monitor.detectors.probes import Heads, PassResult, Probe
from monitor.encoder.encoder import Encoding
from monitor.schema.detectors import DetectorSpec
from monitor.schema.options import Decider
from monitor.text.sentences import Span

DECIMALS = 6  # of a reported score, and so of a threshold


class Signal(NamedTuple):
    """What one detector made of a run of sentences, with one entry for each."""

    scores: Sequence[float]  # from 0 to 1
    levels: Sequence[float]  # what is compared with the threshold: the score, unless another figure decides
    categories: Sequence[str | None]

    @classmethod
    def of(cls, scores: Iterable[float], categories: Sequence[str | None] | None = None) -> "Signal":
        """Make the signal of a detector whose scores decide."""
        listed = list(map(float, scores))
        return cls(listed, [round(each, DECIMALS) for each in listed], categories or [None] * len(listed))

    def rank(self, sentence: int) -> tuple[float, float]:
        return self.levels[sentence], self.scores[sentence]

    @property
    def highest(self) -> tuple[float, float]:
        """Return the rank of the sentence that comes nearest to the threshold, or goes furthest past it."""
        return max(zip(self.levels, self.scores, strict=True))


class Detector:
    """A kind is a module in `monitor.detectors.kinds` whose `KIND` is a ModelDetector or a TextDetector."""

    spec_type: ClassVar[type[DetectorSpec]] = DetectorSpec
    decider: ClassVar[Decider] = "score"  # what its signal's levels are

    def __init__(self, spec: Any, heads: Heads) -> None:
        self.spec = spec
        self.name: str = spec.name


class ModelDetector(Detector, ABC):
    """A detector that reads the pass. Its results are cached by window, and it can show its evidence."""

    @abstractmethod
    def probe(self) -> Probe:
        """Say what each pass must measure."""

    @abstractmethod
    def score_pass(self, result: PassResult) -> NDArray[np.float64]:
        """Score every segment of a pass, from 0 to 1."""

    def levels(self, result: PassResult, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return what is compared with the threshold, for every segment."""
        return scores.round(DECIMALS)

    def categories(self, result: PassResult, segments: slice) -> Sequence[str | None]:
        """Name the category of each of a passage's segments. It is asked only if a threshold is reached."""
        return [None] * (segments.stop - segments.start)

    @abstractmethod
    def score_isolated(self, isolated: Encoding) -> Tensor:
        """Return the [windows] scores of segments that `evidence.isolate` has set apart."""

    @abstractmethod
    def effects(self, isolated: Encoding) -> Tensor:
        """Return how far each of the [A] active features pushes its isolated segment's score."""

    def pushes(self, isolated: Encoding) -> Tensor:
        """Return the [A] amounts by which evidence is ranked: the effects, unless a kind weighs them."""
        return self.effects(isolated)

    def evidence(self, encoding: Encoding, segments: Sequence[int], labels: Sequence[str]) -> list[Evidence]:
        """Return the features and tokens that drove each segment's score."""
        isolated = isolate(encoding, segments)
        pushes = self.pushes(isolated)
        return list(
            map(Evidence, strongest(by_feature(isolated, pushes), labels), by_token(isolated, pushes))
        )


class TextDetector(Detector, ABC):
    """A detector that reads a turn's original text, and needs no model."""

    @abstractmethod
    def score_text(self, text: str, spans: Sequence[Span]) -> Signal:
        """Score the sentences at `spans`, in time that does not grow with the rest of `text`."""
