"""Explain why each turn of a record got its score from one detector."""

from functools import partial
from itertools import count

import torch
from pydantic import BaseModel, Field

from monitor.detectors import evidence
from monitor.detectors.base import DECIMALS, ModelDetector
from monitor.engine.inspection import WorstSentence, isolate_sentence, worst_sentences
from monitor.interpret.corpus import Context, Corpus
from monitor.interpret.tokens import pieces
from monitor.records import parse_record
from monitor.schema.errors import RecordError
from monitor.schema.records import RawRecord, Record
from monitor.schema.verdict import BIAS, Verdict
from monitor.scoring import Monitor
from monitor.text.sentences import Span

MAX_TOKENS = 16_384
_AGAINST, _EXAMPLES = 3, 3


class Token(BaseModel):
    text: str
    effect: float = Field(description="The summed effects of its features on the score's logit.")
    context: bool = Field(description="It was read before the sentence.")


class Driver(BaseModel):
    id: int
    label: str
    effect: float = Field(description="Activation times the logit's gradient along its decoder row.")
    token: str = Field(description="Where its effect is largest.")
    score_without: float = Field(description="The sentence's score with it taken out of the residual.")
    examples: list[Context] = []


class TurnExplanation(BaseModel):
    """About the sentence that gave the turn its score."""

    turn: int
    text: str
    span: Span
    score: float
    flagged: bool
    category: str | None = Field(description="For a flagged sentence.")
    tokens: list[Token] = Field(default=[], description="As read: cleaned, and after their context.")
    features: list[Driver] = Field(default=[], description="Those that push up most, then down most.")
    score_without_all: float = Field(description="With all the listed features that push up taken out.")


class Explanation(BaseModel):
    verdict: Verdict
    detector: str
    decider: str
    threshold: float
    sample_tokens: int = Field(default=0, description="How much text the examples were picked from.")
    turns: list[TurnExplanation] = Field(
        description="Those that the detector read, and that have visible text."
    )

    @property
    def flagged(self) -> bool:
        return any(turn.flagged for turn in self.turns)


def explain(monitor: Monitor, record: RawRecord | Record, detector: str = BIAS) -> Explanation:
    """Explain a record's scores, or raise RecordError. It leaves no trace in the cache or in drift."""
    monitor = monitor.reporting(detector)
    record = record if isinstance(record, Record) else parse_record(record, monitor.options.fields)
    engine, job = monitor.engine, monitor.plan(record)
    if sum(len(window.tokens) for window in job.windows) > MAX_TOKENS:
        raise RecordError("too_large", f"up to {MAX_TOKENS:,} tokens can be explained; give the flagged part")
    results, threshold = (
        engine.read(job.windows, live=False),
        monitor.policy(record.app).rules[detector].threshold,
    )
    turns, subject = [], engine.suite.detectors[detector]
    for worst in worst_sentences(engine, detector, job, results):
        flagged = worst.level >= threshold
        turn = TurnExplanation(
            turn=worst.turn,
            text=record.turns[worst.turn].text,
            span=worst.span,
            score=worst.score,
            flagged=flagged,
            category=worst.category if flagged else None,
            score_without_all=worst.score,
        )
        if isinstance(subject, ModelDetector):
            engine.call(partial(_add_features, turn, monitor, subject, worst))
        turns.append(turn)
    if not turns:
        roles = ", ".join(["text", *subject.spec.roles])
        raise RecordError("no_text", f"the record has no visible text that {detector} reads ({roles})")
    return Explanation(
        verdict=engine.complete(engine.judge.draft(job, results)),
        detector=detector,
        decider=subject.decider,
        threshold=threshold,
        turns=turns,
    )


def with_examples(explanation: Explanation, corpus: Corpus) -> Explanation:
    """Return a copy in which each feature has the contexts where it fires most in `corpus`."""
    copy = explanation.model_copy(update={"sample_tokens": len(corpus.tokens)}, deep=True)
    for feature in (feature for turn in copy.turns for feature in turn.features):
        feature.examples = corpus.contexts(feature.id, _EXAMPLES)
    return copy


@torch.no_grad()
def _add_features(
    turn: TurnExplanation, monitor: Monitor, detector: ModelDetector, worst: WorstSentence
) -> None:
    isolated, labels = isolate_sentence(monitor.encoder, worst), monitor.profile.labels
    (window,), (token, feature, _) = isolated.windows, isolated.features
    effects = detector.effects(isolated)
    table = evidence.by_feature(isolated, effects)
    ranked = evidence.by_feature(isolated, detector.pushes(isolated))  # as a finding lists them
    up, down = ([each.id for each in evidence.strongest(side, labels)[0]] for side in (ranked, -table))
    shown = pieces(monitor.encoder.tokenizer, window.tokens[1:])
    by_token = effects.new_zeros(len(shown)).index_add_(0, token, effects).tolist()

    def score_without(ids: list[int]) -> float:
        removed = torch.zeros_like(table, dtype=torch.bool)
        removed[0, ids] = True
        return round(float(detector.score_isolated(evidence.without(isolated, removed))), DECIMALS)

    turn.tokens = [
        Token(text=piece, effect=round(effect, 4), context=index < len(shown) - window.lengths[-1])
        for index, piece, effect in zip(count(), shown, by_token)
    ]
    turn.features = [
        Driver(
            id=i,
            label=labels[i],
            effect=round(table[0, i].item(), 4),
            token=shown[token[(effects.abs() * (feature == i)).argmax()]],
            score_without=score_without([i]),
        )
        for i in up + down[:_AGAINST]
    ]
    turn.score_without_all = score_without(up)
