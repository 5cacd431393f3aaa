"""A profile's detectors and views, which turn a pass's result into one reading for each passage."""

from collections.abc import Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.detectors import bias
from monitor.detectors.base import ModelDetector, Signal
from monitor.detectors.evidence import Evidence
from monitor.detectors.finance import FinanceReading, FinanceView
from monitor.detectors.headlines import HeadlineReading, HeadlineView
from monitor.detectors.language import LanguageCheck
from monitor.detectors.probes import PassResult, Probes
from monitor.encoder.windows import Window
from monitor.policy.rules import Policies
from monitor.profile.profile import Profile
from monitor.schema.options import Options
from monitor.schema.verdict import BIAS


class Reading(NamedTuple):
    """What was made of one passage. It depends on neither the record's app nor the turn's role."""

    window: Window
    segments: range  # within the window
    tokens: int
    # These three describe each detector's worst sentence, in the order of `Suite.columns`.
    worst: Sequence[int]
    levels: Sequence[float]
    scores: Sequence[float]
    signals: Mapping[str, Signal]  # of the detectors whose threshold it reaches in some app
    evidence: dict[tuple[str, int], Evidence]  # by detector and sentence; filled when a verdict needs it
    ratio: float
    finance: FinanceReading
    headline: HeadlineReading | None
    languages: frozenset[str]

    def rank(self, column: int) -> tuple[float, float]:
        return self.levels[column], self.scores[column]


Result = tuple[Reading, ...]  # one window's


class Suite:
    def __init__(self, profile: Profile, options: Options) -> None:
        self.detectors = {each.name: bias.configured(each, options.bias) for each in profile.detectors()}
        self.policies = Policies([each.spec for each in self.detectors.values()], options)
        self.finance = FinanceView(profile.manifest.finance, profile.heads, options.rag)
        self.headlines = HeadlineView(profile.heads, profile.labels, profile.tree)
        self._language, self.labels = LanguageCheck(profile.heads), profile.labels
        self._running: list[ModelDetector] = []
        self._thresholds: list[float] = []  # each one's lowest in any app
        for name, detector in self.detectors.items():
            # The verdict's `bias` view does not depend on what is done with findings.
            rules = [rule for rule in self.policies.rules(name) if not rule.off or name == BIAS]
            if rules and isinstance(detector, ModelDetector):
                self._running.append(detector)
                self._thresholds.append(min(rule.threshold for rule in rules))
        self.columns = {detector.name: column for column, detector in enumerate(self._running)}
        views = (self.finance, self.headlines, self._language)
        self.probes = Probes.of([*(each.probe() for each in self._running), *(view.probe for view in views)])

    def read(self, result: PassResult) -> list[Result]:
        """Return a result for each window of the pass. Only the model's thread may call this."""
        windows, passages = result.encoding.windows, result.passages
        homes = [window for window in windows for _ in window.passages]
        headline = [window.headline for window in homes]
        scores, levels = np.empty((2, len(result.activation()), len(self._running)))  # [segments, detectors]
        for column, detector in enumerate(self._running):
            scores[:, column] = detector.score_pass(result)
            levels[:, column] = detector.levels(result, scores[:, column])
        worst, worst_levels, worst_scores = _worst_sentences(levels, scores, passages)
        signals: list[dict[str, Signal]] = [{} for _ in passages]
        for passage, column in np.argwhere(worst_levels >= self._thresholds).tolist():
            if not headline[passage]:
                detector, rows = self._running[column], slice(passages[passage].start, passages[passage].stop)
                signals[passage][detector.name] = Signal(
                    scores[rows, column].tolist(),
                    levels[rows, column].tolist(),
                    detector.categories(result, rows),
                )
        readings = map(
            Reading,
            homes,
            (run for window in windows for run in window.passages),
            (sum(window.lengths[run.start : run.stop]) for window in windows for run in window.passages),
            worst.tolist(),
            worst_levels.tolist(),
            worst_scores.tolist(),
            signals,
            ({} for _ in passages),
            bias.ratios(result),
            self.finance.read(result),
            self.headlines.read(result, headline),
            self._language.read(result),
        )
        return [tuple(islice(readings, len(window.passages))) for window in windows]


def _worst_sentences(
    levels: NDArray[np.float64], scores: NDArray[np.float64], passages: Sequence[range]
) -> tuple[NDArray[np.intp], NDArray[np.float64], NDArray[np.float64]]:
    """Return the [passages, detectors] number, level and score of the first sentence that ranks highest."""
    segments, counts = list(chain.from_iterable(passages)), np.array([len(run) for run in passages])
    starts, levels, scores = counts.cumsum() - counts, levels[segments], scores[segments]
    level = np.maximum.reduceat(levels, starts)
    scores = np.where(levels == level.repeat(counts, axis=0), scores, -1)
    score = np.maximum.reduceat(scores, starts)
    rows = np.where(scores == score.repeat(counts, axis=0), np.arange(len(segments))[:, None], len(segments))
    return np.minimum.reduceat(rows, starts) - starts[:, None], level, score
