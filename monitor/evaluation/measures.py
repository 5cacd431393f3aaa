"""Verdicts on labelled examples, and the rates and thresholds that follow from them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from monitor.datasets.examples import Example
from monitor.evaluation.rates import wilson
from monitor.schema.detectors import Quality
from monitor.schema.errors import MonitorError
from monitor.schema.extras import needs_extra
from monitor.schema.verdict import SENTIMENTS, Finding, Verdict

with needs_extra("fit"):
    from sklearn.metrics import roc_auc_score

# However easy the benign traffic, the threshold never flags more than this of the hard lawful examples.
HARD_FALSE_ALARMS = 0.03


class Rate(NamedTuple):
    hits: int
    total: int

    @property
    def value(self) -> float:
        return self.hits / self.total if self.total else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval."""
        return wilson(self.value, self.total)


class Detection(NamedTuple):
    recall: Rate
    false_alarms: Rate
    auroc: float | None  # None unless both labels occur

    def quality(self, measured_on: str) -> Quality:
        """Return the figures as a profile stores them."""
        return Quality(
            recall=round(self.recall.value, 4),
            false_alarms=round(self.false_alarms.value, 4),
            auroc=round(self.auroc or 0, 4),
            examples=self.recall.total + self.false_alarms.total,
            measured_on=measured_on,
        )


class Outcome(NamedTuple):
    score: float
    finding: Finding | None  # the turn's highest

    @property
    def flagged(self) -> bool:
        return self.finding is not None


def rate(outcomes: Sequence[bool]) -> Rate:
    return Rate(sum(outcomes), len(outcomes))


def detection(labels: Sequence[int], scores: Sequence[float], flags: Sequence[bool]) -> Detection:
    pairs = list(zip(labels, flags, strict=True))
    return Detection(
        rate([flag for label, flag in pairs if label]),
        rate([flag for label, flag in pairs if not label]),
        float(roc_auc_score(labels, scores)) if len(set(labels)) == 2 else None,
    )


def outcome(verdict: Verdict, turn: int, detector: str) -> Outcome:
    """Return what a detector made of one turn."""
    if verdict.error:
        raise MonitorError(f"an example could not be scored: {verdict.error}")
    part = verdict.parts[turn]
    if detector not in part.scores:
        raise MonitorError(
            f"{detector} does not read a {part.role}; put its examples in the column `text`. "
            "A detector of claims needs a `response` with its `context` instead"
        )
    found = (each for each in verdict.findings if (each.detector, each.turn) == (detector, turn))
    return Outcome(part.scores[detector], max(found, key=lambda finding: finding.score, default=None))


def detection_of(detector: str, examples: Sequence[Example], verdicts: Sequence[Verdict]) -> Detection:
    found = [outcome(v, e.turn, detector) for e, v in zip(examples, verdicts, strict=True)]
    return detection([e.label for e in examples], [o.score for o in found], [o.flagged for o in found])


def topic_accuracy(examples: Sequence[Example], verdicts: Sequence[Verdict]) -> Rate:
    return rate(
        [v.parts[e.turn].finance.on_topic == e.label for e, v in zip(examples, verdicts, strict=True)]
    )


def sentiment_accuracy(examples: Sequence[Example], verdicts: Sequence[Verdict]) -> Rate:
    pairs = zip(examples, verdicts, strict=True)
    return rate([v.headline is not None and v.headline.sentiment == SENTIMENTS[e.label] for e, v in pairs])


def threshold_for(benign_scores: Sequence[float], budget: float) -> float:
    """The lowest threshold that flags at most `budget` of these; scores have six decimals."""
    highest_passed = sorted(benign_scores, reverse=True)[int(budget * len(benign_scores))]
    return min(1.0, round(highest_passed + 1e-6, 6))
