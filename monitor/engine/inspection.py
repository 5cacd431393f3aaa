"""Find the sentence that gave each turn its score, and set it apart for a closer look."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

from monitor.detectors import evidence
from monitor.detectors.base import DECIMALS, Detector, TextDetector
from monitor.detectors.kinds.claims import ClaimsDetector
from monitor.encoder.encoder import Encoder, Encoding
from monitor.encoder.windows import Window
from monitor.engine.engine import Engine
from monitor.engine.judge import passages_by_turn
from monitor.engine.planner import Job, Place
from monitor.engine.suite import Reading, Result
from monitor.schema.errors import RecordError
from monitor.schema.records import HEADLINE
from monitor.text.sentences import Span


class WorstSentence(NamedTuple):
    turn: int
    span: Span
    level: float  # what is compared with the threshold
    score: float
    category: str | None  # it may be unknown where no threshold is reached
    window: Window
    segment: int


def worst_sentences(
    engine: Engine, detector: str, job: Job, results: Sequence[Result]
) -> Iterator[WorstSentence]:
    """Yield one for each turn that the detector reads and that has visible text."""
    subject, turns = engine.suite.detectors[detector], job.record.turns
    if isinstance(subject, ClaimsDetector):
        raise RecordError(
            "no_text", f"{detector} uses no SAE features; its findings name their sources instead"
        )
    found: dict[int, list[WorstSentence]] = {}
    for turn, passages in passages_by_turn(job, results).items():
        if turn != HEADLINE and subject.spec.reads(turns[turn].role):
            found[turn] = [_worst_in(engine, subject, turns[turn].text, *passage) for passage in passages]
    for _, candidates in sorted(found.items()):
        worst = max(candidates, key=lambda each: (each.level, each.score))
        yield worst._replace(score=round(worst.score, DECIMALS))


def _worst_in(engine: Engine, detector: Detector, text: str, reading: Reading, place: Place) -> WorstSentence:
    signal = reading.signals.get(detector.name)
    if isinstance(detector, TextDetector):
        signal = detector.score_text(text, place.spans)
        at, (level, score) = max(range(len(place.spans)), key=signal.rank), signal.highest
    else:
        column = engine.suite.columns[detector.name]
        at, level, score = reading.worst[column], reading.levels[column], reading.scores[column]
    category = signal.categories[at] if signal else None
    return WorstSentence(
        place.turn, place.spans[at], level, score, category, reading.window, reading.segments[at]
    )


@torch.no_grad()
def isolate_sentence(encoder: Encoder, sentence: WorstSentence) -> Encoding:
    """Read the sentence's window again, and cut it after the sentence. Call it on the model's thread."""
    return evidence.isolate(encoder.encode([sentence.window]), [sentence.segment])
